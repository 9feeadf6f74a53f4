//! Tests of the public API, by topic.

mod drawing;
mod fallback;
mod generated;
mod invariant;
mod partial;
mod protocol;
mod registry;
mod syntax;
mod unions;

use agui_schema::Registry;
use serde_json::{Value, json};

fn schemas() -> Value {
    let strings = json!({"type": "array", "items": {"type": "string"}});
    let closed = |properties: Value| {
        let required = Vec::from_iter(
            properties.as_object().unwrap().keys().filter(|key| *key != "note").cloned(),
        );
        json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
    };
    let mut form = closed(json!({
        "type": {"const": "form"},
        "title": {"type": "string", "minLength": 5},
        "fields": {"type": "array", "items": {"$ref": "#/$defs/a~1field"}},
        "note": {"anyOf": [{"type": "string"}, {"type": "object", "required": ["text"]}]},
    }));
    form["$defs"]["a/field"] = closed(
        json!({"name": {"type": "string"}, "kind": {"enum": ["text", "number"], "default": "text"}}),
    );
    json!({
        "table": closed(json!({"type": {"const": "table"}, "columns": strings, "rows": {"type": "array", "items": strings}})),
        "chart": closed(json!({"type": {"const": "chart"}, "labels": strings, "values": {"type": "array", "items": {"type": "number"}}})),
        "list": closed(json!({"type": {"const": "list"}, "items": {"type": "array", "items": {"type": "string"}, "maxItems": 4}})),
        "form": form,
        "any": {"type": "object"},
    })
}

fn registry() -> Registry {
    let mut registry = Registry::new();
    for (name, schema) in schemas().as_object().unwrap() {
        registry.register(name, schema.clone()).unwrap();
    }
    registry
}

/// `text` in pieces of about `size` bytes.
fn deltas(mut text: &str, size: usize) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let delta;
        (delta, text) = text.split_at(text.ceil_char_boundary(size));
        Some(delta).filter(|delta| !delta.is_empty())
    })
}

/// JSON with `'` for `"`.
fn quoted(text: &str) -> String {
    text.replace('\'', "\"")
}
