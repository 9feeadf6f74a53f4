//! Upper bounds on how deep a document nests, so that moving a large value need not walk through it.

use super::pointer::levels;

#[derive(Clone, Debug)]
pub(crate) struct Depths {
    /// For the document without the value that `moved` names.
    rest: usize,
    /// If the last change was a move: where its value is now, and how deep that value is by itself.
    /// With this, moving one value to and fro does not raise the bounds each time.
    moved: Option<(String, usize)>,
}

impl Depths {
    pub fn new(depth: usize) -> Self {
        Self { rest: depth, moved: None }
    }

    /// For the whole document.
    pub fn bound(&self) -> usize {
        match &self.moved {
            Some((pointer, depth)) => self.rest.max(levels(pointer) + depth),
            None => self.rest,
        }
    }

    /// Notes any change but a move. What it adds reaches down to the level `reach`.
    pub(super) fn change(&mut self, reach: usize) {
        *self = Self::new(self.bound().max(reach));
    }

    /// A bound for the value at `pointer` by itself, which is about to move.
    pub(super) fn lift(&mut self, pointer: &str) -> usize {
        match &self.moved {
            Some((last, depth)) if last == pointer => *depth,
            _ => {
                self.change(0);
                self.rest.saturating_sub(levels(pointer))
            }
        }
    }

    /// Notes where the value that was lifted has gone.
    pub(super) fn land(&mut self, pointer: &str, depth: usize) {
        self.moved = Some((pointer.into(), depth));
    }
}
