//! Measures a value that is about to be written against a reader's limits.

use crate::rules::{Limits, Violation};

/// What [`Wire::check`](super::Wire::check) carries through a value.
pub(crate) struct Gauge {
    pub max_depth: usize,
    /// No less than the bytes of JSON that the parts so far take. Only a value whose bound is past
    /// the limit has to be written out to learn its true size.
    pub size_bound: usize,
}

impl Gauge {
    /// The longest number, with room for the punctuation around any value.
    const SCALAR_SIZE: usize = 32;

    #[inline]
    pub fn new(limits: &Limits) -> Self {
        Self { max_depth: limits.depth, size_bound: 0 }
    }

    #[inline]
    pub fn add_scalar(&mut self) {
        self.size_bound += Self::SCALAR_SIZE;
    }

    /// At worst each byte is a control character, which is written as `\u0000`.
    #[inline]
    pub fn add_string(&mut self, text: &str) {
        self.size_bound += 6 * text.len() + r#""":,"#.len();
    }

    /// Counts an array or an object that has `outer` others around it.
    pub fn add_container(&mut self, outer: usize) -> Result<(), Violation> {
        if outer >= self.max_depth {
            return Err(Violation::too_deep(self.max_depth));
        }
        self.add_scalar();
        Ok(())
    }
}
