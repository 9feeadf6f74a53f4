use std::sync::LazyLock;

use agui_core::{Conversation, Event, Message, ToJson, compact};
use agui_schema::{Level, Registry, Rendered};
use agui_testkit::strategy;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

use crate::{deltas, quoted, registry, schemas};

static REGISTRY: LazyLock<Registry> = LazyLock::new(registry);
static VALIDATORS: LazyLock<Vec<jsonschema::Validator>> = LazyLock::new(|| {
    ["table", "chart", "list", "form"]
        .map(|name| jsonschema::validator_for(&schemas()[name]).unwrap())
        .into()
});

fn stream(output: &str, size: usize) -> (Rendered, Vec<Event>) {
    let mut stream = REGISTRY.stream("m");
    let mut events: Vec<_> = deltas(output, size).filter_map(|delta| stream.push(delta)).collect();
    let (rendered, last) = stream.finish();
    events.extend(last);
    (rendered, events)
}

/// The client's message after each event.
fn states(events: &[Event]) -> Vec<Message> {
    let mut conversation = Conversation::new();
    let apply = |event| {
        assert_eq!(conversation.apply(event).warning, None);
        conversation.messages()[0].clone()
    };
    events.iter().map(apply).collect()
}

fn passes(component: &Value) -> bool {
    component["type"] == "any" || VALIDATORS.iter().any(|validator| validator.is_valid(component))
}

/// A component, damaged in up to three places.
fn output() -> impl Strategy<Value = String> {
    let texts = || {
        vec(
            prop_oneof![
                strategy::text(),
                Just("a text that is long enough to be drawn before its end".into())
            ],
            0..4,
        )
    };
    let fields = vec((strategy::text(), select(&["text", "number"][..])), 0..3);
    let component = prop_oneof![
        (texts(), vec(texts(), 0..4)).prop_map(|(columns, rows)| format!(r#"{{"type":"table","columns":{},"rows":{}}}"#, json!(columns), json!(rows))),
        (texts(), vec(0..2000, 0..4)).prop_map(|(labels, values)| json!({"type": "chart", "labels": labels, "values": values}).to_string()),
        fields.prop_map(|fields| {
            let fields = json!(Vec::from_iter(fields.iter().map(|(name, kind)| json!({"name": name, "kind": kind}))));
            format!(r#"{{"type":"form","title":"A title of some length","fields":{fields:#},"note":{{"text":1}}}}"#)
        }),
        strategy::json().prop_map(|value| format!(r#"{{"type":"any","value":{value}}}"#)),
    ];
    let junk = select(
        &[
            "",
            "",
            ",",
            "\"",
            "]",
            "}",
            "[",
            "{",
            "1,",
            "null,",
            "$",
            "\\",
            "\"rows\":[],",
            "\"rows\":1,",
            "\"type\":\"list\",",
            "\"x\":",
        ][..],
    );
    (component, vec((any::<Index>(), select(&[0, 0, 1, 3, 9999][..]), junk), 0..=3)).prop_map(
        |(mut text, faults)| {
            for (at, length, junk) in faults {
                let start = text.floor_char_boundary(at.index(text.len() + 1));
                text.replace_range(start..text.ceil_char_boundary(start + length), junk);
            }
            text
        },
    )
}

proptest! {
    #![proptest_config(strategy::seeded(3000))]

    #[test]
    fn the_client_sees_only_valid_states_and_ends_with_the_result(output in output(), size in 1..12usize) {
        let (rendered, events) = stream(&output, size);
        let whole = REGISTRY.render(&output);
        prop_assert_eq!((rendered.level, &rendered.component, &rendered.text), (whole.level, &whole.component, &whole.text));

        let states = json!(states(&events));
        let (last, earlier) = states.as_array().unwrap().split_last().unwrap();
        for state in earlier.iter().filter(|state| state["role"] == "activity") {
            prop_assert!(passes(&state["content"]) && state["metadata"]["status"] == "streaming", "{}", state);
        }
        match (rendered.component, rendered.text) {
            (Some(component), None) => prop_assert!(passes(&component) && last["content"] == component),
            (None, Some(text)) => prop_assert!(!text.trim().is_empty() && (last["content"] == *text || last["content"]["text"] == *text)),
            both => prop_assert!(false, "{:?}", both),
        }
        prop_assert_eq!(rendered.level == Level::Valid, rendered.reasons.is_empty());
        if rendered.level == Level::Valid {
            prop_assert_eq!(&last["content"], &serde_json::from_str::<Value>(&output.replace(r"\ud", r"\u0"))?);
        }
    }
}

#[test]
fn a_table_is_one_snapshot_and_then_patches() {
    let (_, events) = stream(&quoted("{'type':'table','columns':['A'],'rows':[['1'],['2']]}"), 1);
    assert_eq!(json!(events[0])["activityType"], "table");
    assert!(events[1..].iter().all(|event| matches!(event, Event::ActivityDelta(_))));
    let states = json!(states(&events));
    assert_eq!(states[0]["content"], json!({"type": "table", "columns": [], "rows": []}));
    assert!(
        states.as_array().unwrap().iter().any(|state| state["content"]["rows"] == json!([["1"]]))
    );
    assert_eq!(states[events.len() - 1]["metadata"], json!({"status": "valid"}));
}

#[test]
fn the_text_fallback_replaces_what_was_drawn_or_else_is_a_message() {
    let last = |output| json!(states(&stream(&quoted(output), 4).1).last());
    assert_eq!(last("No."), json!({"id": "m", "role": "assistant", "content": "No."}));
    let replaced = last("{'type':'table','columns':['A']}");
    assert_eq!(
        (&replaced["activityType"], &replaced["content"]),
        (&json!("text"), &json!({"type": "text", "text": "A"}))
    );
}

#[test]
fn bytes_sent_are_linear_in_both_dialects() {
    let table = |rows| {
        quoted(&format!(
            "{{'type':'table','columns':[],'rows':[{}[]]}}",
            "['some','cells'],".repeat(rows)
        ))
    };
    let essay = |rows| {
        quoted(&format!("{{'type':'list','items':['{}']}}", "one long string. ".repeat(rows)))
    };
    for make in [&table as &dyn Fn(usize) -> String, &essay] {
        let per_byte = |rows| {
            let output = make(rows);
            let (events, mut writer) = (stream(&output, 4).1, compact::Writer::new());
            for event in &events {
                writer.push(event);
            }
            let renders: Vec<_> = writer.drain().collect();
            assert!(
                renders.len() > 10
                    && json!(renders.last())["component"]
                        == serde_json::from_str::<Value>(&output).unwrap()
            );
            let sent = [
                events.iter().map(|event| event.to_json().len()).sum::<usize>(),
                renders.iter().map(|event| event.to_json().len()).sum(),
            ];
            sent.map(|bytes| bytes as f64 / output.len() as f64)
        };
        let (small, large) = (per_byte(200), per_byte(4000));
        assert!(large[0] < small[0] * 1.3 && large[1] < small[1] * 1.3, "{small:?} {large:?}");
    }
}
