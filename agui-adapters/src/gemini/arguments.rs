//! Vertex AI can stream the arguments of a call as values, each with its JSON path.

use agui_core::JsonView;
use serde_json::{Map, Value};

const MAX_DEPTH: usize = 100;

/// Adds one of the `partialArgs` to the arguments. `None` stands for a path that makes no sense.
pub(super) fn add(arguments: &mut Value, partial: JsonView<'_>) -> Option<()> {
    let path = partial.get("jsonPath").as_str()?;
    let place = follow(arguments, path.strip_prefix('$')?)?;
    if let Some(more) = partial.get("stringValue").as_str() {
        match place {
            Value::String(text) => text.push_str(&more),
            _ => *place = more.into(),
        }
        return Some(());
    }
    let value = partial.get("numberValue").or(partial.get("boolValue"));
    // A piece with no value only ends a string.
    if !value.is_null() {
        *place = serde_json::from_str(value.text()).ok()?;
    }
    Some(())
}

/// The place that a path such as `.stops[0]['zip code']` names. It is made if it is new.
fn follow<'a>(mut place: &'a mut Value, mut path: &str) -> Option<&'a mut Value> {
    for _ in 0..MAX_DEPTH {
        let key;
        if path.is_empty() {
            return Some(place);
        } else if let Some(rest) = path.strip_prefix('.') {
            (key, path) = rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()));
        } else if let Some(rest) = path.strip_prefix("['") {
            (key, path) = rest.split_once("']")?;
        } else if let Some(rest) = path.strip_prefix("[\"") {
            (key, path) = rest.split_once("\"]")?;
        } else {
            let digits;
            (digits, path) = path.strip_prefix('[')?.split_once(']')?;
            place = element(place, digits.parse().ok()?)?;
            continue;
        }
        if key.contains('\\') {
            return None;
        }
        if place.is_null() {
            *place = Map::new().into();
        }
        place = place.as_object_mut()?.entry(key).or_insert(Value::Null);
    }
    None
}

fn element(list: &mut Value, position: usize) -> Option<&mut Value> {
    if list.is_null() {
        *list = Value::Array(Vec::new());
    }
    let items = list.as_array_mut()?;
    if position == items.len() {
        items.push(Value::Null);
    }
    items.get_mut(position)
}
