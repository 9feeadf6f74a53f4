//! Keeps a series of insertions and removals in one list from each moving the rest of it.

use std::mem;

use serde_json::Value;

use super::pointer::descend;

/// Opening and closing the gap costs as much as about this many plain steps.
const STEPS_BEFORE_OPENING: usize = 32;
const NEAR: usize = 64;

/// A gap buffer: the list in the document is cut short after the element that is being edited.
#[derive(Default)]
pub(super) struct Gap<'a> {
    /// The pointer of the list that the last step edited, and the index.
    last: Option<(&'a str, usize)>,
    /// How many steps in a row were near the one before.
    streak: usize,
    /// The rest of that list, last element first.
    rest: Vec<Value>,
}

impl<'a> Gap<'a> {
    /// Prepares to insert or remove at an index of the list at a pointer. Any other use of the
    /// document must pass `None`, which makes it whole.
    #[inline]
    pub fn move_to(&mut self, document: &mut Value, element: Option<(&'a str, usize)>) {
        match (mem::replace(&mut self.last, element), element) {
            (Some((last, from)), Some((list, at))) if last == list && from.abs_diff(at) <= NEAR => {
                self.streak += 1;
                if self.streak >= STEPS_BEFORE_OPENING {
                    self.cut(document, list, at.saturating_add(1));
                }
            }
            (Some((last, _)), _) => {
                self.streak = 0;
                if !self.rest.is_empty() {
                    self.cut(document, last, usize::MAX);
                }
            }
            (None, _) => {}
        }
    }

    /// Moves elements between the list and `rest` until the list has `length`, or all of them.
    fn cut(&mut self, document: &mut Value, pointer: &str, length: usize) {
        let Some(Value::Array(list)) = descend(document, pointer) else { return };
        match length.checked_sub(list.len()) {
            Some(lacking) => {
                list.extend(self.rest.drain(self.rest.len().saturating_sub(lacking)..).rev())
            }
            None => self.rest.extend(list.drain(length..).rev()),
        }
    }
}
