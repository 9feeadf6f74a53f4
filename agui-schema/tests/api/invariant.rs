//! Every value that is drawn was written by the model, in that place; and every state passes its schema.

use agui_core::{Conversation, Message};
use agui_schema::{Level, PartialJson, Registry, Rendered};
use agui_testkit::strategy::seeded;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

use crate::deltas;
use crate::generated::{DEFAULT, any_schema, any_value, plan, writer};

/// What `output` comes to, and each state of the component that a client has on the way.
pub fn drawn(registry: &Registry, output: &str, size: usize) -> (Rendered, Vec<Value>) {
    let mut stream = registry.stream("m");
    let mut events = Vec::new();
    for delta in deltas(output, size) {
        events.extend(stream.push(delta));
        events.extend(stream.catch_up());
    }
    let (rendered, last) = stream.finish();
    events.extend(last);

    let (mut conversation, mut states) = (Conversation::new(), Vec::new());
    for event in &events {
        assert_eq!(conversation.apply(event).warning, None);
        if let Message::Activity(activity) = &conversation.messages()[0]
            && activity.activity_type != "text"
        {
            states.push(activity.content.to_value());
        }
    }
    assert!(rendered.component.is_none() || rendered.component.as_ref() == states.last());
    (rendered, states)
}

/// The pointer and the text of each scalar that is not empty.
fn scalars(value: &Value, pointer: &str, found: &mut Vec<(String, String)>) {
    match value {
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                scalars(item, &format!("{pointer}/{index}"), found);
            }
        }
        Value::Object(members) => {
            for (key, member) in members {
                scalars(
                    member,
                    &format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1")),
                    found,
                );
            }
        }
        Value::String(text) if text.is_empty() => {}
        Value::String(text) => found.push((pointer.into(), text.clone())),
        other => found.push((pointer.into(), other.to_string())),
    }
}

/// The scalars that `text` has as long as it is JSON, also those that a repeated key replaces.
fn as_written(text: &str) -> Vec<(String, String)> {
    let (mut json, mut found) = (PartialJson::new(), Vec::new());
    let text = &text[text.find('{').unwrap_or(0)..];
    for delta in deltas(text, 1) {
        if json.push(delta).is_err() {
            break;
        }
        scalars(json.value().unwrap_or(&Value::Null), "", &mut found);
        found.sort_unstable();
        found.dedup();
    }
    found
}

/// Whether `drawn` is the start of `meant`, but for one character that damage has added, taken or moved.
fn is_nearly_start_of(drawn: &str, meant: &str) -> bool {
    let mut left = Vec::from_iter(meant.chars().take(drawn.len() + 1));
    let mut foreign = 0;
    for character in drawn.chars() {
        match left.iter().position(|known| *known == character) {
            Some(position) => _ = left.remove(position),
            None => foreign += 1,
        }
    }
    foreign <= 1
}

#[derive(Clone, Copy, Debug)]
enum Damage {
    Cut,
    Delete,
    Insert(char),
    Swap,
}

fn damage() -> impl Strategy<Value = Damage> {
    prop_oneof![
        1 => Just(Damage::Cut),
        3 => Just(Damage::Delete),
        3 => select(Vec::from_iter(r#"{}[],:"'\ 7x"#.chars())).prop_map(Damage::Insert),
        2 => Just(Damage::Swap),
    ]
}

fn damaged(text: &str, damage: Damage, at: usize) -> String {
    let mut bytes = Vec::from(text);
    match damage {
        Damage::Cut => bytes.truncate(at),
        Damage::Delete => _ = bytes.remove(at),
        Damage::Insert(character) => bytes.insert(at, character as u8),
        Damage::Swap => bytes.swap(at.saturating_sub(1), at),
    }
    String::from_utf8(bytes).unwrap()
}

proptest! {
    #![proptest_config(seeded(2000))]

    /// A value may be where the damaged text, read as plain JSON, has it; nobody can know better.
    /// Anywhere else it must be where it was meant to be.
    #[test]
    fn each_state_of_a_damaged_document_has_only_what_was_written_where_it_was_written(
        plan in plan(),
        mut writer in writer(),
        damage in damage(),
        (place, at_punctuation) in (any::<Index>(), any::<bool>()),
        size in 1..9usize,
    ) {
        let mut schema = plan.schema();
        let mut registry = Registry::new();
        registry.register("it", schema.clone()).unwrap();
        schema["properties"]["type"] = true.into();
        let validator = jsonschema::validator_for(&schema).unwrap();

        let whole = plan.write(&mut writer).replacen('{', r#"{"type":"it","#, 1);
        let meant: Value = serde_json::from_str(&whole).unwrap();
        prop_assert_eq!(registry.render(&whole).level, Level::Valid);
        let places = whole.bytes().enumerate().filter(|(_, byte)| !at_punctuation || byte.is_ascii_punctuation());
        let output = damaged(&whole, damage, place.get(&Vec::from_iter(places)).0);

        let (rendered, states) = drawn(&registry, &output, size);
        prop_assert_eq!(&rendered, &registry.render(&output));
        let written = as_written(&output);
        let is_whole = serde_json::from_str::<Value>(&output).is_ok();
        for state in states {
            prop_assert!(validator.is_valid(&state), "{state} of {output}");
            let mut found = Vec::new();
            scalars(&state, "", &mut found);
            for (pointer, text) in found {
                let is_as_written = written.iter().any(|known| known.0 == pointer && known.1.starts_with(&text));
                let is_as_meant = match meant.pointer(&pointer) {
                    Some(Value::String(own)) => is_nearly_start_of(&text, own),
                    own => own.is_some_and(|own| own.to_string().as_str() == text),
                };
                let is_default = text == DEFAULT && is_whole;
                prop_assert!(is_as_written || is_as_meant || is_default, "{text} at {pointer} of {output}");
            }
        }
    }

    #[test]
    fn any_schema_is_judged_as_the_jsonschema_crate_judges_it(schema in any_schema(), values in prop::collection::vec(any_value(), 6)) {
        let schema = json!({ "properties": { "value": { "$anchor": "value", "allOf": [schema] } }, "required": ["value"] });
        let mut registry = Registry::new();
        registry.register("it", schema.clone()).unwrap();
        let validator = jsonschema::validator_for(&schema).unwrap();
        for value in values {
            let output = format!(r#"{{"type":"it","value":{value}}}"#);
            let (rendered, states) = drawn(&registry, &output, 1);
            let passes = validator.is_valid(&json!({ "value": value }));
            prop_assert_eq!(rendered.level == Level::Valid, passes, "{} under {}", value, schema);
            for state in states {
                prop_assert!(validator.is_valid(&state), "{state} of {value} under {schema}");
            }
        }
    }
}
