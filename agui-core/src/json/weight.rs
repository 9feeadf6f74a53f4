//! Estimates of the memory that JSON takes as a tree of `serde_json::Value`s, which is its *weight*.
//!
//! A tree can be over a hundred times the size of its text, since even an object with one member
//! allocates a whole B-tree node. The figures include what an allocator adds.

use serde_json::Value;

/// No text weighs more for each of its bytes. The worst is `{"":{"":…}}`.
pub(crate) const MAX_PER_BYTE: usize = 140;

/// One element of an array, with its share of the spare capacity.
pub(crate) const ELEMENT: usize = size_of::<Value>() * 3 / 2;

/// A string or a key.
#[inline]
pub(crate) fn of_string(len: usize) -> usize {
    32 + len
}

/// Text in a string that deltas extend, which may have as much spare capacity as text.
#[inline]
pub(crate) fn of_appended(len: usize) -> usize {
    2 * len
}

/// A free-form value in both of its forms.
#[inline]
pub(crate) fn of_free_form(size: Size, text_len: usize) -> usize {
    const HOLDER: usize = 128;
    HOLDER + text_len + size.weight
}

/// An array, without what its elements point to.
#[inline]
pub(crate) fn of_array(len: usize) -> usize {
    (2 + len) * ELEMENT
}

/// An object, without what its keys and values point to.
#[inline]
pub(crate) fn of_object(len: usize) -> usize {
    const NODE: usize = 640;
    match len {
        0 => 0,
        1..=11 => NODE,
        // Nodes that have been split are about half full.
        _ => NODE + len * 120,
    }
}

/// The weight of a value, and the number of levels that it nests.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Size {
    pub weight: usize,
    pub depth: usize,
}

impl Size {
    pub fn of(value: &Value) -> Self {
        let mut size = Self::default();
        size.add(value, 0);
        size
    }

    /// `outer` is the number of containers around the value.
    fn add(&mut self, value: &Value, outer: usize) {
        match value {
            Value::String(text) => self.weight += of_string(text.len()),
            Value::Array(elements) => {
                self.weight += of_array(elements.len());
                self.depth = self.depth.max(outer + 1);
                for element in elements {
                    self.add(element, outer + 1);
                }
            }
            Value::Object(members) => {
                self.weight += of_object(members.len());
                self.depth = self.depth.max(outer + 1);
                for (key, member) in members {
                    self.weight += of_string(key.len());
                    self.add(member, outer + 1);
                }
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }
}
