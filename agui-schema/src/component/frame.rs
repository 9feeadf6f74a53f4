//! A value of the component that is still open.

use serde_json::Value;

use crate::json::push_key;
use crate::schema::Place;

#[derive(Debug, Default)]
pub(super) struct Frame {
    pub value: Value,
    /// In an object, the key that is being read.
    pub key: String,
    pub fit: Fit,
    /// What it read last, if that was kept and is no list or object.
    pub last_scalar: Option<Scalar>,
    /// In a list, the items written so far, kept or not.
    pub written: usize,
    /// A part of it was dropped, or its end was never read. In a list nothing is kept after that,
    /// since it would move to another position. An object then gets no defaults.
    pub is_damaged: bool,
    pub has_lost_content: bool,
    /// It is dropped when it closes, whatever its schema says.
    pub is_broken: bool,
    /// The last item was a number of up to three digits, read as text.
    pub ends_in_digits: bool,
    /// Two such items may be one number, as in `1,500`.
    pub may_be_split: bool,
}

/// Whether a value can have a place in the component, as far as its start tells.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Fit {
    #[default]
    Possible,
    /// Its type has none, so only a repair can save it.
    Misfit,
    /// It is inside a value that has none, and is kept for that repair.
    InsideMisfit,
    /// Its list has ended.
    AfterEnd,
}

/// A number differs from the others in that more text may go on with it, as in `1,000`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Scalar {
    Number,
    Other,
}

impl Frame {
    /// The place of the part that it is reading.
    #[inline]
    pub fn place(&self) -> Place<'_> {
        match &self.value {
            Value::Array(items) => Place::Index(items.len()),
            _ => Place::Key(&self.key),
        }
    }
}

/// The pointer to what the last of `frames` is reading, with `index` giving the place in a list.
pub(super) fn path(frames: &[Frame], index: impl Fn(&Frame) -> usize) -> String {
    let mut pointer = String::new();
    for frame in frames {
        match frame.value {
            Value::Array(_) => push_key(&mut pointer, itoa::Buffer::new().format(index(frame))),
            _ => push_key(&mut pointer, &frame.key),
        }
    }
    pointer
}

pub(super) fn is_scalar(value: &Value) -> bool {
    !(value.is_array() || value.is_object())
}

pub(super) fn is_empty(value: &Value) -> bool {
    match value {
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
        other => other.is_null(),
    }
}

/// The bytes of content in a value, without its keys and punctuation.
pub(super) fn weight(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len(),
        Value::Array(array) => array.iter().map(weight).sum(),
        Value::Object(object) => object.values().map(weight).sum(),
        Value::Null => 0,
        Value::Bool(_) | Value::Number(_) => value.to_string().len(),
    }
}
