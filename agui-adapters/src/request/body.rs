//! The members of a request: the provider's, merged with the user's own.

use serde_json::{Map, Value};

use super::json::JsonWriter;
use super::types::Prompt;

/// The JSON object of a request, as a [`Provider`](crate::Provider) writes it.
#[derive(Debug)]
pub struct Body<'a> {
    json: JsonWriter,
    own_members: &'a Map<String, Value>,
    /// The user's members that have been merged into one of the provider's.
    merged: Vec<&'static str>,
}

impl<'a> Body<'a> {
    /// Adds a member, unless it is `null`. Set each key once.
    pub fn set(&mut self, key: &'static str, value: impl Into<Value>) {
        let value = value.into();
        if !value.is_null() {
            self.write(key, |json| json.value(&value));
        }
    }

    pub(crate) fn new(prompt: &Prompt<'a>) -> Self {
        let mut bytes = Vec::with_capacity(prompt.size_hint());
        bytes.push(b'{');
        Self { json: JsonWriter(bytes), own_members: &prompt.request.members, merged: Vec::new() }
    }

    pub(crate) fn write(&mut self, key: &'static str, value: impl FnOnce(&mut JsonWriter)) {
        let start = self.json.0.len();
        let value_start = self.json.key(key).0.len();
        value(&mut self.json);
        let Some(own) = self.own_members.get(key) else { return };
        self.merged.push(key);

        let bytes = &mut self.json.0;
        if let (b'[', Value::Array(items)) = (bytes[value_start], own) {
            // A list may be the whole history, so it is not parsed again.
            bytes.pop();
            for item in items {
                self.json.value(item);
            }
            return self.json.0.push(b']');
        }
        let mut merged = serde_json::from_slice(&bytes[value_start..]).unwrap_or_default();
        merge(&mut merged, own);
        bytes.truncate(start);
        if !merged.is_null() {
            self.json.key(key).value(&merged);
        }
    }

    pub(crate) fn finish(mut self) -> Vec<u8> {
        for (key, value) in self.own_members {
            if !value.is_null() && !self.merged.contains(&key.as_str()) {
                self.json.any_key(key).value(value);
            }
        }
        self.json.0.push(b'}');
        self.json.0
    }
}

fn merge(target: &mut Value, own: &Value) {
    match (target, own) {
        (Value::Array(items), Value::Array(own)) => items.extend_from_slice(own),
        (Value::Object(members), Value::Object(own)) => {
            for (key, value) in own {
                merge(members.entry(key).or_insert(Value::Null), value);
            }
            members.retain(|_, value| !value.is_null());
        }
        (target, own) => own.clone_into(target),
    }
}
