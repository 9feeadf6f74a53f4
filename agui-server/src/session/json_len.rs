//! Roughly how long JSON is, at a cost that the caller bounds.

use agui_core::patch::Operation;
use serde_json::Value;

/// About the bytes of a value's text. Once that is past `enough`, it stops counting.
pub(crate) fn of_value(value: &Value, enough: usize) -> usize {
    let mut len = 2;
    match value {
        Value::String(text) => len += text.len(),
        Value::Array(elements) => {
            for element in elements {
                let Some(left) = enough.checked_sub(len) else { break };
                len += 1 + of_value(element, left);
            }
        }
        Value::Object(members) => {
            for (key, member) in members {
                let Some(left) = enough.checked_sub(len) else { break };
                len += key.len() + 4 + of_value(member, left);
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => len += 2,
    }
    len
}

pub(crate) fn of_operation(operation: &Operation) -> usize {
    let value_len = match operation {
        Operation::Add(add) => of_value(&add.value, usize::MAX),
        Operation::Replace(replace) => of_value(&replace.value, usize::MAX),
        _ => 0,
    };
    of_empty_operation(operation.path()) + value_len
}

pub(crate) fn of_empty_operation(path: &str) -> usize {
    r#"{"op":"replace","path":"","value":},"#.len() + path.len()
}
