//! JSON Schema for the declared types. Like the protocol's own, it describes what writers may send.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value, json};

use super::{Json, MAX_SAFE_INTEGER, Metadata, RawJson};

/// The schema of a record, as its fields are added.
pub(crate) struct ObjectSchema {
    description: String,
    properties: Map<String, Value>,
    required: Vec<&'static str>,
    pub is_open: bool,
}

impl ObjectSchema {
    pub fn new(doc: &[&str]) -> Self {
        Self {
            description: describe(doc),
            properties: Map::new(),
            required: Vec::new(),
            is_open: false,
        }
    }

    /// `constraints` are further keywords, as JSON objects.
    pub fn field(
        &mut self,
        key: &'static str,
        is_required: bool,
        doc: &[&str],
        constraints: &[&str],
        mut schema: Schema,
    ) {
        if schema.as_bool() == Some(true) && !is_required {
            schema = json_schema!({ "not": { "type": "null" } });
        }
        let keywords = schema.ensure_object();
        if keywords.get("type") == Some(&json!("integer")) {
            keywords.entry("minimum").or_insert(json!(-MAX_SAFE_INTEGER));
            keywords.insert("maximum".into(), json!(MAX_SAFE_INTEGER));
        }
        for constraint in constraints {
            keywords.extend(
                serde_json::from_str::<Map<_, _>>(constraint)
                    .expect("a constraint is a JSON object"),
            );
        }
        keywords.insert("description".into(), describe(doc).into());
        self.properties.insert(key.into(), schema.into());
        if is_required {
            self.required.push(key);
        }
    }

    pub fn constant(mut self, key: &'static str, value: &str) -> Self {
        self.properties.insert(key.into(), json!({ "const": value }));
        self.required.insert(0, key);
        self
    }

    pub fn finish(self, title: &str) -> Schema {
        json_schema!({
            "title": title,
            "description": self.description,
            "type": "object",
            "properties": self.properties,
            "required": self.required,
            "additionalProperties": self.is_open,
        })
    }
}

/// The first paragraph of a doc comment.
pub(crate) fn describe(doc: &[&str]) -> String {
    Vec::from_iter(doc.iter().map(|line| line.trim()).take_while(|line| !line.is_empty())).join(" ")
}

macro_rules! free_form_schemas {
    ($( $name:ident: $like:ty ),*) => {$(
        impl JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                <$like>::json_schema(generator)
            }
        }
    )*};
}

free_form_schemas!(Json: Value, RawJson: Value, Metadata: Map<String, Value>);
