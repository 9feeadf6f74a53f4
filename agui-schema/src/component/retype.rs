//! Other ways to read a value that has the wrong type. Each keeps what the model wrote.

use serde_json::Value;

/// The same characters as another type: a number or a boolean as its text, or a text that is exactly
/// a number.
pub(super) fn respelled(value: &Value, spelling: &str) -> Option<Value> {
    match value {
        Value::Number(_) | Value::Bool(_) => Some(spelling.into()),
        Value::String(text) => {
            let number = Value::Number(text.parse().ok()?);
            let written = number.to_string();
            // `12.50` is 12.5, but a number that has lost digits is another.
            let zeros = text.strip_prefix(&written)?;
            zeros.bytes().all(|digit| digit == b'0').then_some(number)
        }
        _ => None,
    }
}

/// A list or an object that was sent as a string of JSON, if it nests no more than `max_depth` levels.
pub(super) fn unquoted(value: &Value, max_depth: usize) -> Option<Value> {
    let text = value.as_str().filter(|text| text.trim_start().starts_with(['[', '{']))?;
    let mut nesting = agui_core::JsonNesting::default();
    for byte in text.bytes() {
        nesting.push(byte);
        if nesting.depth() > max_depth {
            return None;
        }
    }
    serde_json::from_str(text).ok()
}

/// A record as a list, if a list in `surroundings` names exactly its keys, and so gives their order.
pub(super) fn as_row(record: &Value, surroundings: &Value) -> Option<Value> {
    let record = record.as_object().filter(|record| !record.is_empty())?;
    lists_in(surroundings).filter(|headings| headings.len() == record.len()).find_map(|headings| {
        let mut left = record.clone();
        headings.iter().map(|heading| left.remove(heading.as_str()?)).collect()
    })
}

/// A row with its whole numbers and booleans as text. How another number was written is not known.
pub(super) fn with_text_cells(row: &Value) -> Value {
    let cell = |cell: &Value| match cell {
        _ if cell.is_i64() || cell.is_boolean() => cell.to_string().into(),
        _ => cell.clone(),
    };
    row.as_array().into_iter().flatten().map(cell).collect()
}

/// The lists among the first few members of an object, any of which may be a table's headings.
pub(super) fn lists_in(object: &Value) -> impl Iterator<Item = &Vec<Value>> {
    const MAX_MEMBERS: usize = 16;
    object
        .as_object()
        .into_iter()
        .flat_map(|members| members.values().take(MAX_MEMBERS))
        .filter_map(Value::as_array)
}
