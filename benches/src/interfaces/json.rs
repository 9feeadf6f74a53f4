//! The interfaces that read a model's JSON, in 4-byte deltas.

use std::hint::black_box;

use agui_schema::{PartialJson, Registry};
use serde_json::{Value, json};

use super::{Case, ours};
use crate::jobs::partial::{deltas, table};

/// An output of about this many bytes.
type Shape = fn(usize) -> String;

type Interface = fn(&Registry, &str);

pub const SHAPES: [(&str, Shape); 9] = [
    ("a table", table),
    ("one string", |size| json!({ "type": "note", "text": "word\n".repeat(size / 6) }).to_string()),
    ("many keys", |size| {
        let members = String::from_iter((0..size / 12).map(|key| format!(r#","k{key}":1"#)));
        format!(r#"{{"type":"note"{members}}}"#)
    }),
    ("wrong cells", |size| table(size).replace(r#"", ""#, r#"", 7, {}, ""#)[..size].into()),
    ("broken rows", |size| {
        format!(r#"{{"type":"table","rows":[{}]}}"#, "[$1,200],".repeat(size / 9))
    }),
    ("a layout", |size| layout(size, "text")),
    ("a layout with a typo", |size| layout(size, "txt")),
    ("a late type", |size| format!(r#"{{"items":[{}0],"type":"note"}}"#, "123,".repeat(size / 4))),
    ("prose", |size| "Sets look like {a, b}. ".repeat(size / 23)),
];

/// Cards nested up to 40 deep, around texts of which the last has this key.
fn layout(size: usize, last_key: &str) -> String {
    let depth = (size / 40).min(40);
    let (opening, closing) = (r#"{"kind":"card","children":["#.repeat(depth), "]}".repeat(depth));
    let texts =
        r#"{"kind":"text","text":"some words"},"#.repeat(size.saturating_sub(40 * depth) / 36);
    let last = format!(r#"{{"kind":"text","{last_key}":"hi"}}"#);
    format!(r#"{{"type":"layout","parts":[{opening}{texts}{last}{closing}]}}"#)
}

pub fn cases() -> impl Iterator<Item = Case> {
    let interfaces: [(_, Interface); 3] = [
        ("PartialJson", |_, text| {
            let mut json = PartialJson::new();
            for delta in deltas(text) {
                _ = black_box(json.push(delta));
            }
        }),
        ("ComponentStream", |registry, text| {
            let mut stream = registry.stream("m");
            for delta in deltas(text) {
                black_box(stream.push(delta));
            }
            black_box(stream.finish());
        }),
        ("Registry::render", |registry, text| _ = black_box(registry.render(text))),
    ];
    interfaces.into_iter().flat_map(|(interface, read)| {
        SHAPES.map(|(name, shape)| Case {
            interface,
            shape: name,
            build: Box::new(move |size| {
                let (registry, text) = (registry(), shape(4 * size));
                (text.len() / 4, ours(move || read(&registry, &text)))
            }),
        })
    })
}

pub fn schemas() -> Value {
    let strings = json!({ "type": "array", "items": { "type": "string" } });
    let properties = json!({ "columns": strings, "rows": { "type": "array", "items": strings } });
    let table = json!({ "properties": properties, "required": ["columns", "rows"], "additionalProperties": false });
    let parts = json!({ "type": "array", "items": { "$ref": "#/$defs/part" } });
    let branch = |kind, key: &str, content| json!({ "properties": { "kind": { "const": kind }, key: content }, "required": ["kind", key] });
    let mut branches =
        Vec::from(["row", "column", "card"].map(|kind| branch(kind, "children", parts.clone())));
    branches.push(branch("text", "text", json!({ "type": "string" })));
    let layout =
        json!({ "properties": { "parts": parts }, "$defs": { "part": { "oneOf": branches } } });
    json!({ "table": table, "layout": layout, "note": { "properties": { "text": { "type": "string" } } } })
}

pub fn registry() -> Registry {
    let mut registry = Registry::new();
    for (name, schema) in schemas().as_object().unwrap() {
        registry.register(name, schema.clone()).unwrap();
    }
    registry
}
