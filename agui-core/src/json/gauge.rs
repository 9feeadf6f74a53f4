//! Measures a value against a reader's limits.

use super::weight::{self, Size};
use crate::rules::Violation;

/// What [`Wire::check`](super::Wire::check) carries through a value.
pub(crate) struct Gauge {
    pub max_depth: usize,
    /// No less than the bytes of JSON that the parts so far take. Only a value whose bound is past
    /// the limit has to be written out to learn its true size.
    pub size_bound: usize,
    /// The memory that a reader needs to keep the parts so far, and to look inside all of them.
    pub weight: usize,
}

impl Gauge {
    /// The longest number, with room for the punctuation around any value.
    const SCALAR_SIZE: usize = 32;
    /// At worst each byte of a string is a control character, which is written as `\u0000`.
    const LONGEST_ESCAPE: usize = 6;

    #[inline]
    pub fn new(max_depth: usize) -> Self {
        Self { max_depth, size_bound: 0, weight: 0 }
    }

    /// No less than the JSON of a delta event that has only these strings.
    #[inline]
    pub fn delta_bound(strings_len: usize) -> usize {
        const KEYS_SIZE: usize = 128;
        KEYS_SIZE + Self::LONGEST_ESCAPE * strings_len
    }

    #[inline]
    pub fn add_scalar(&mut self) {
        self.size_bound += Self::SCALAR_SIZE;
    }

    #[inline]
    pub fn add_string(&mut self, text: &str) {
        self.size_bound += Self::LONGEST_ESCAPE * text.len() + r#""":,"#.len();
        self.weight += weight::of_string(weight::of_appended(text.len()));
    }

    /// `text_len` is `None` for a value that has only a tree.
    #[inline]
    pub fn add_free_form(&mut self, size: Size, text_len: Option<usize>) -> Result<(), Violation> {
        if size.depth > self.max_depth {
            return Err(Violation::too_deep(self.max_depth));
        }
        // A tree weighs at least the bytes of its strings, and more than a number for each value.
        let tree_bound = || Self::LONGEST_ESCAPE * size.weight + Self::SCALAR_SIZE;
        self.size_bound += text_len.unwrap_or_else(tree_bound);
        self.weight += weight::of_free_form(size, text_len.unwrap_or(0));
        Ok(())
    }
}
