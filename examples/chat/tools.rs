//! What the model may call: two sample tools, and the components that the page can draw.

use agui_schema::{Registry, SchemaError};
use agui_server::AgentError;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize, JsonSchema)]
pub struct Place {
    city: String,
}

pub async fn get_weather(Place { city }: Place) -> Result<Value, AgentError> {
    Ok(json!({ "city": city, "highs": [21, 24, 18, 16] }))
}

#[derive(Deserialize, JsonSchema)]
pub struct Email {
    to: String,
    body: String,
}

pub async fn send_email(Email { to, body }: Email) -> Result<&'static str, AgentError> {
    eprintln!("an email to {to:?} would now be sent: {body:?}");
    Ok("Sent.")
}

pub fn components() -> Result<Registry, SchemaError> {
    let list = |items: &Value| json!({ "type": "array", "items": items });
    let (text, number) = (json!({ "type": "string" }), json!({ "type": "number" }));
    let field = object(json!({ "label": text, "kind": { "enum": ["text", "number", "date"] } }));
    let mut registry = Registry::new();
    registry
        .register("table", object(json!({ "columns": list(&text), "rows": list(&list(&text)) })))?
        .register(
            "chart",
            object(json!({ "title": text, "labels": list(&text), "values": list(&number) })),
        )?
        .register("form", object(json!({ "title": text, "fields": list(&field) })))?;
    Ok(registry)
}

fn object(properties: Value) -> Value {
    let required = Vec::from_iter(properties.as_object().into_iter().flatten().map(|(key, _)| key));
    json!({ "type": "object", "properties": properties, "required": required })
}
