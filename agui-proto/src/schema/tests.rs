//! Holds the wire schema against the JSON Schema that `agui-core` derives from its types.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{BASE, EVENTS, Field, Kind};

/// The path of every member of every event, such as `RUN_FINISHED/usage/model`.
type Paths = BTreeSet<String>;

fn add_declared(root: &Value, schema: &Value, path: &str, paths: &mut Paths) {
    if let Some(reference) = schema["$ref"].as_str() {
        add_declared(root, root.pointer(&reference[1..]).unwrap(), path, paths);
    }
    for inner in schema["oneOf"].as_array().into_iter().flatten().chain(schema.get("items")) {
        add_declared(root, inner, path, paths);
    }
    for (name, member) in schema["properties"].as_object().into_iter().flatten() {
        let path = format!("{path}/{name}");
        add_declared(root, member, &path, paths);
        paths.insert(path);
    }
}

fn add_encoded(fields: &[Field], path: &str, paths: &mut Paths) {
    for field in fields {
        let (path, kind) = match field.kind {
            Kind::InOutcome(kind) => (format!("{path}/outcome/{}", field.name), *kind),
            kind => (format!("{path}/{}", field.name), kind),
        };
        match kind.item().unwrap_or(kind) {
            Kind::One(fields) => add_encoded(fields, &path, paths),
            Kind::Outcome => _ = paths.insert(format!("{path}/type")),
            Kind::Union(arms) => {
                paths.insert(format!("{path}/type"));
                for arm in arms {
                    let Kind::One(fields) = arm.kind else { panic!("an arm is a message") };
                    add_encoded(fields, &path, paths);
                }
            }
            _ => {}
        }
        paths.insert(path);
    }
}

#[test]
fn the_wire_has_exactly_the_events_and_members_of_the_types() {
    let root = agui_schema::protocol::ag_ui();
    let mut declared = Paths::new();
    for event in root["oneOf"].as_array().unwrap() {
        add_declared(
            &root,
            event,
            event["properties"]["type"]["const"].as_str().unwrap(),
            &mut declared,
        );
    }
    let mut encoded = Paths::new();
    for event in EVENTS {
        encoded.insert(format!("{}/type", event.name));
        add_encoded(&[BASE, event.fields].concat(), event.name, &mut encoded);
    }
    assert!(declared.contains("RUN_STARTED/input/messages/content/source/mimeType"));
    assert_eq!(Vec::from_iter(declared.symmetric_difference(&encoded)), Vec::<&String>::new());
}

fn assert_numbered_apart(fields: &[Field]) {
    let numbers = BTreeSet::from_iter(fields.iter().map(|field| field.number));
    assert_eq!(numbers.len(), fields.len(), "two fields beside {} share a number", fields[0].name);
    for field in fields {
        let kind = if let Kind::InOutcome(kind) = field.kind { *kind } else { field.kind };
        match kind.item().unwrap_or(kind) {
            Kind::One(inner) => assert_numbered_apart(inner),
            Kind::Union(arms) => {
                assert!(arms.iter().zip(1..).all(|(arm, number)| arm.number == number));
                assert_numbered_apart(arms);
            }
            _ => {}
        }
    }
}

#[test]
fn numbers_are_unique_and_arms_are_in_order() {
    for (event, arm) in EVENTS.iter().zip(1..) {
        assert_eq!(event.arm, arm);
        assert!(event.fields.iter().all(|field| field.number != super::BASE_FIELD));
        assert_numbered_apart(event.fields);
    }
    assert_eq!(
        BTreeSet::from_iter(EVENTS.iter().map(|event| event.type_number)).len(),
        EVENTS.len()
    );
}
