//! An event to its message, by way of its JSON.

use agui_core::Event;
use serde_json::{Map, Value};

use crate::schema::{
    BASE, BASE_FIELD, EVENTS, EventSchema, Field, Fields, Kind, TIMESTAMP_FIELD, TYPE_FIELD, any,
};
use crate::wire::{write_double, write_integer, write_message, write_string};

pub(crate) fn event(event: &Event, out: &mut Vec<u8>) {
    let schema = EVENTS
        .iter()
        .find(|schema| schema.name == event.kind())
        .expect("a test checks that the schema has every event");
    write_message(schema.arm, out, |out| match plain_delta(event) {
        Some(texts) => delta(schema, event.timestamp(), texts, out),
        None => {
            let json = serde_json::to_value(event).expect("every event is JSON");
            base(schema, out, |out| message(BASE, &json, out));
            message(schema.fields, &json, out);
        }
    });
}

/// The message that every event starts with. Protobuf leaves a zero off the wire.
fn base(schema: &EventSchema, out: &mut Vec<u8>, rest: impl FnOnce(&mut Vec<u8>)) {
    write_message(BASE_FIELD, out, |out| {
        if schema.type_number != 0 {
            write_integer(TYPE_FIELD, schema.type_number, out);
        }
        rest(out);
    });
}

/// The id and the text of a delta that has at most a timestamp besides. Nearly every event is one,
/// and is written without building its JSON.
fn plain_delta(event: &Event) -> Option<[&str; 2]> {
    let id = match event {
        Event::TextMessageContent(content) => content.message_id.as_str(),
        Event::ReasoningMessageContent(content) => &content.message_id,
        Event::ToolCallArgs(args) => &args.tool_call_id,
        _ => return None,
    };
    let has_more = event.raw_event().is_some()
        || event.metadata().is_some()
        || event.subagent_run_id().is_some();
    (!has_more).then_some([id, event.delta()?])
}

fn delta(schema: &EventSchema, timestamp: Option<i64>, texts: [&str; 2], out: &mut Vec<u8>) {
    base(schema, out, |out| {
        if let Some(timestamp) = timestamp {
            write_integer(TIMESTAMP_FIELD, timestamp.cast_unsigned(), out);
        }
    });
    let required = schema.fields.iter().filter(|field| matches!(field.kind, Kind::Text));
    for (field, text) in required.zip(texts) {
        if !text.is_empty() {
            write_string(field.number, text, out);
        }
    }
}

fn message(fields: Fields, json: &Value, out: &mut Vec<u8>) {
    for &Field { number, name, kind } in fields {
        let (kind, member) = match kind {
            Kind::Outcome => (Kind::Text, json["outcome"].get("type")),
            Kind::InOutcome(kind) => (*kind, json["outcome"].get(name)),
            _ => (kind, json.get(name)),
        };
        if let Some(member) = member {
            field(number, kind, member, out);
        }
    }
}

/// Writes nothing if the value is of another type. A member that may have several types, such as
/// `content`, has a field for each.
fn field(number: u32, kind: Kind, value: &Value, out: &mut Vec<u8>) {
    match (kind, value) {
        (Kind::Text, Value::String(text)) if text.is_empty() => {}
        (Kind::Text | Kind::OptionalText, Value::String(text)) => write_string(number, text, out),
        (Kind::Integer, _) if let Some(integer) = value.as_i64() => {
            write_integer(number, integer.cast_unsigned(), out);
        }
        (Kind::Flag, Value::Bool(flag)) => write_integer(number, u64::from(*flag), out),
        (Kind::Choice(names), _) => {
            if let Some(index @ 1..) = names.iter().position(|name| value == name) {
                write_integer(number, index as u64, out);
            }
        }
        (Kind::Any, _) => write_message(number, out, |out| any_value(value, out)),
        (Kind::Object, Value::Object(members)) => {
            write_message(number, out, |out| object(members, out))
        }
        (Kind::One(fields), _) => write_message(number, out, |out| message(fields, value, out)),
        (Kind::Union(arms), _) => write_message(number, out, |out| {
            if let Some(arm) = arms.iter().find(|arm| value["type"] == arm.name) {
                field(arm.number, arm.kind, value, out);
            }
        }),
        (_, Value::Array(items)) if let Some(item_kind) = kind.item() => {
            for item in items {
                field(number, item_kind, item, out);
            }
        }
        _ => {}
    }
}

fn any_value(value: &Value, out: &mut Vec<u8>) {
    match value {
        Value::Null => write_integer(any::NULL, 0, out),
        Value::Bool(flag) => write_integer(any::BOOL, u64::from(*flag), out),
        Value::Number(number) => {
            write_double(any::NUMBER, number.as_f64().unwrap_or_default(), out)
        }
        Value::String(text) => write_string(any::STRING, text, out),
        Value::Object(_) => field(any::OBJECT, Kind::Object, value, out),
        Value::Array(items) => write_message(any::LIST, out, |out| {
            for item in items {
                field(any::ENTRY, Kind::Any, item, out);
            }
        }),
    }
}

fn object(members: &Map<String, Value>, out: &mut Vec<u8>) {
    for (key, value) in members {
        write_message(any::ENTRY, out, |out| {
            if !key.is_empty() {
                write_string(any::KEY, key, out);
            }
            field(any::VALUE, Kind::Any, value, out);
        });
    }
}
