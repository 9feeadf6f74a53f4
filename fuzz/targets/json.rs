//! Streaming JSON agrees with serde_json, and a component's repair does not depend on its deltas.
#![no_main]

use std::sync::LazyLock;

use agui_core::{Conversation, Message};
use agui_schema::{PartialJson, Registry};
use serde_json::{Value, json};

static REGISTRY: LazyLock<Registry> = LazyLock::new(|| {
    let list = |items: Value| json!({"type": "array", "items": items});
    let strings = list(json!({"type": "string"}));
    let table = json!({"columns": strings, "rows": list(strings.clone()), "values": list(json!({"type": "number"}))});
    let mut registry = Registry::new();
    registry
        .register(
            "table",
            json!({"properties": table, "required": ["rows"], "additionalProperties": false}),
        )
        .unwrap();
    registry.register("any", json!({})).unwrap();
    registry
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    let characters = || text.split_inclusive(|_| true);
    let mut json = PartialJson::new();
    for delta in characters() {
        _ = json.push(delta);
    }
    if let (Ok(ours), Ok(theirs)) = (json.finish(), serde_json::from_str::<Value>(text)) {
        assert_eq!(*ours.value(), theirs);
    }

    let (mut stream, mut client) = (REGISTRY.stream("m"), Conversation::new());
    let drawn = Vec::from_iter(characters().filter_map(|delta| stream.push(delta)));
    let (rendered, last) = stream.finish();
    for event in drawn.iter().chain(&last) {
        assert_eq!(client.apply(event).warning, None);
    }
    let whole = REGISTRY.render(text);
    assert_eq!(
        (rendered.level, &rendered.component, &rendered.text),
        (whole.level, &whole.component, &whole.text)
    );
    if let (Some(component), Message::Activity(shown)) = (rendered.component, &client.messages()[0])
    {
        assert_eq!(*shown.content, component);
    }
});
