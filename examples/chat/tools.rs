//! What the model may call: two sample tools, and the components that the page can draw.

use agui_core::input::{Resume, Tool};
use agui_core::message::FunctionCall;
use agui_schema::{Registry, Rendered, SchemaError};
use serde_json::{Value, json};

pub enum Verdict {
    Done(String),
    /// A person must approve first.
    Ask(String),
}

fn object(properties: Value) -> Value {
    let required = Vec::from_iter(properties.as_object().into_iter().flatten().map(|(key, _)| key));
    json!({ "type": "object", "properties": properties, "required": required })
}

pub fn definitions() -> Vec<Tool> {
    let text = json!({ "type": "string" });
    vec![
        Tool::new("get_weather", "Gives a sample forecast for a city.")
            .parameters(object(json!({ "city": text }))),
        Tool::new("send_email", "Pretends to send an email, if the user approves.")
            .parameters(object(json!({ "to": text, "body": text }))),
    ]
}

pub fn call(function: &FunctionCall, answer: Option<&Resume>) -> Verdict {
    let Ok(arguments) = function.parse_arguments::<Value>() else {
        return Verdict::Done("Error: the arguments are not JSON.".into());
    };
    let is_approved = answer
        .map(|answer| answer.payload.as_ref().is_some_and(|payload| payload["approved"] == true));
    Verdict::Done(match (function.name.as_str(), is_approved) {
        ("get_weather", _) => {
            json!({ "city": arguments["city"], "highs": [21, 24, 18, 16] }).to_string()
        }
        ("send_email", None) => {
            return Verdict::Ask(format!("Send this email to {}?", arguments["to"]));
        }
        ("send_email", Some(true)) => "Sent.".into(),
        ("send_email", Some(false)) => "The user declined.".into(),
        _ => "Error: there is no such tool.".into(),
    })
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

/// Tells the model what became of its component, so that it can try again.
pub fn shown(rendered: &Rendered) -> Verdict {
    Verdict::Done(match rendered.reasons.first().filter(|_| rendered.component.is_none()) {
        Some(reason) => format!("The user sees only its text: {reason}"),
        None => "The user sees it.".into(),
    })
}
