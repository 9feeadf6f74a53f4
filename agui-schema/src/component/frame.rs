//! A value of the component that is still open.

use serde_json::Value;

use crate::json::push_key;
use crate::shape::ShapeId;

#[derive(Debug, Default)]
pub(super) struct Frame {
    pub value: Value,
    pub shape: ShapeId,
    /// In an object, the key that is being read.
    pub key: String,
    /// Its container has no place for it.
    pub is_unwanted: bool,
    /// The key of the last member that was kept.
    pub last_key: Option<String>,
    pub dropped_keys: Vec<String>,
    /// In a list, the items written so far, kept or not.
    pub written: usize,
    pub has_lost_content: bool,
    /// A list whose later items would move to other positions if they were kept.
    pub has_gap: bool,
    pub is_broken: bool,
    /// Its end was skipped, so a key that it lacks may have been written.
    pub is_cut_short: bool,
    /// The last item was a number of up to three digits, read as text.
    pub ends_in_digits: bool,
    /// Two such items may be one number, as in `1,500`.
    pub may_be_split: bool,
    /// It differs from what has been drawn of it.
    pub is_revised: bool,
}

/// The pointer to what the last of `frames` is reading, with `index` giving the place in a list.
pub(super) fn path(frames: &[Frame], index: impl Fn(&Frame) -> usize) -> String {
    let mut pointer = String::new();
    for frame in frames {
        match frame.value {
            Value::Array(_) => push_key(&mut pointer, &index(frame).to_string()),
            _ => push_key(&mut pointer, &frame.key),
        }
    }
    pointer
}
