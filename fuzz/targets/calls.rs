//! A call of a component's tool comes to the same result, whole or one character at a time.
#![no_main]

use std::sync::LazyLock;

use agui_schema::Registry;
use serde_json::json;

static REGISTRY: LazyLock<Registry> = LazyLock::new(|| {
    let mut registry = Registry::new();
    let list = json!({ "type": "array", "items": { "type": "string" } });
    registry.register("note", json!({ "properties": { "lines": list } })).unwrap();
    registry
});

libfuzzer_sys::fuzz_target!(|arguments: &str| {
    let mut stream = REGISTRY.stream("id").of_call("note");
    for character in arguments.chars() {
        stream.push(character.encode_utf8(&mut [0; 4]));
    }
    assert_eq!(stream.finish().0.component, REGISTRY.render_call("note", arguments).component);
});
