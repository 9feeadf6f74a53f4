//! Keeps the client's copy of a draft up to date, in states that pass the schema.

use agui_core::compact::{STATUS_KEY, STREAMING};
use agui_core::patch::Operation;
use agui_core::{Event, MessageId};
use serde_json::Value;

use super::frame::{Frame, path};
use crate::registry::Component;
use crate::shape::Shape;

const MAX_PATCH_OVERHEAD: usize = 1 << 20;

/// A patch cannot append to a string, so an open one is sent again, each time a quarter longer.
fn next_length(drawn: usize) -> usize {
    drawn + drawn / 4 + 16
}

#[derive(Debug, Default)]
pub(super) struct Drawing {
    /// How many of the open values, from the outermost, the client has.
    depth: usize,
    has_begun: bool,
    /// The client's copy cannot follow any more, and waits for the last snapshot.
    is_frozen: bool,
    /// The open value at this depth was tried and failed its schema, so it waits until it closes.
    refused: Option<usize>,
    /// The length at which the open string was last tried.
    tried_length: usize,
    patch: Vec<Operation>,
}

impl Drawing {
    pub fn freeze(&mut self) {
        self.is_frozen = true;
    }

    /// What is left to send, if that brings the client up to date.
    pub fn into_last_patch(self) -> Option<Vec<Operation>> {
        (!self.is_frozen).then_some(self.patch)
    }

    /// Forgets the value at `depth`, which has closed, and returns whether the client has some of it.
    fn leave(&mut self, depth: usize) -> bool {
        if self.refused.is_some_and(|refused| refused >= depth) {
            self.refused = None;
        }
        self.tried_length = 0;
        let was_drawn = self.depth > depth;
        self.depth = self.depth.min(depth);
        was_drawn
    }
}

/// The open values of a draft, outermost first.
#[derive(Clone, Copy)]
pub(super) struct Open<'a> {
    pub component: &'a Component,
    pub frames: &'a [Frame],
}

impl Drawing {
    /// Whether the client has any of the component.
    pub fn has_begun(&self) -> bool {
        self.has_begun
    }

    /// The length of the open string, if it has grown since it was last tried.
    pub fn held_back(&self, frames: &[Frame]) -> Option<usize> {
        let length = frames.last()?.value.as_str()?.len();
        (!self.is_frozen && length > self.tried_length).then_some(length)
    }

    /// Sends a part that has closed and passed, before it joins the last of `frames`.
    pub fn draw_whole(&mut self, frames: &[Frame], part: &Frame) {
        if self.is_frozen {
            return;
        }
        let was_drawn = self.leave(frames.len());
        if was_drawn && (part.is_revised || part.value.is_string()) {
            self.patch.push(Operation::replace(path(frames, kept), part.value.clone()));
        } else if !was_drawn && self.depth == frames.len() {
            let pointer = path(frames, kept);
            // Each operation repeats its path, so a huge delta is cheaper as the last snapshot.
            self.is_frozen = self.patch.len() * (pointer.len() + 32) > MAX_PATCH_OVERHEAD;
            self.patch.push(Operation::add(pointer, part.value.clone()));
        }
    }

    /// Takes back a part that has closed and failed, if the client has some of it.
    pub fn erase(&mut self, Open { component, frames }: Open<'_>) {
        if self.is_frozen || !self.leave(frames.len()) {
            return;
        }
        match frames.last() {
            Some(list)
                if list.value.is_array()
                    && kept(list) >= component.shapes[list.shape].min_items =>
            {
                self.patch.push(Operation::remove(path(frames, kept)));
            }
            _ => self.freeze(),
        }
    }

    /// The event that brings the client up to date, if anything new can be shown.
    pub fn draw(&mut self, open: Open<'_>, id: &MessageId, is_catching_up: bool) -> Option<Event> {
        let name = &open.component.name;
        match open.reveal(self, is_catching_up) {
            Some(root) => {
                Some(Event::activity_snapshot(id, name, root).with_metadata(STATUS_KEY, STREAMING))
            }
            None if self.patch.is_empty() => None,
            None => Some(Event::activity_delta(id, name, std::mem::take(&mut self.patch))),
        }
    }
}

impl Open<'_> {
    /// Draws the open values that have come to pass their schemas. The root is returned instead.
    fn reveal(&self, drawing: &mut Drawing, is_catching_up: bool) -> Option<Value> {
        if drawing.is_frozen {
            return None;
        }
        let mut is_string_due = false;
        if let Some(length) = drawing.held_back(self.frames)
            && (is_catching_up || length >= next_length(drawing.tried_length))
        {
            is_string_due = true;
            drawing.tried_length = length;
        }
        let is_redrawn = is_string_due && drawing.depth == self.frames.len();
        let depth = drawing.depth - usize::from(is_redrawn);
        let count = self.ready(depth, is_string_due).filter(|_| drawing.refused != Some(depth))?;
        let value = self.compose(depth, count);
        // Nothing can be drawn before the root is, so the root does not wait for an `anyOf` or the
        // like, which can only be judged at its end.
        if !self.shape(depth).accepts(&value) && (depth > 0 || self.shape(0).is_steady) {
            drawing.refused = Some(depth);
            return None;
        }
        drawing.depth = depth + count;
        if depth == 0 {
            drawing.has_begun = true;
            return Some(value);
        }
        let pointer = path(&self.frames[..depth], kept);
        drawing.patch.push(if is_redrawn {
            Operation::replace(pointer, value)
        } else {
            Operation::add(pointer, value)
        });
        None
    }

    /// How many open values from `depth` on have what their schemas require, if that one has.
    fn ready(&self, depth: usize, is_string_due: bool) -> Option<usize> {
        let (frame, shape) =
            (self.frames.get(depth).filter(|frame| !frame.is_unwanted)?, self.shape(depth));
        let inner = self.ready(depth + 1, is_string_due);
        let is_ready = match &frame.value {
            Value::Array(items) => {
                shape.is_steady && items.len() + usize::from(inner.is_some()) >= shape.min_items
            }
            Value::Object(members) => {
                let has = |key: &String| {
                    members.contains_key(key) || (inner.is_some() && *key == frame.key)
                };
                match depth {
                    0 => {
                        members.contains_key("type")
                            && shape
                                .required
                                .iter()
                                .all(|key| has(key) || self.placeholder(key).is_some())
                    }
                    _ => shape.is_steady && shape.required.iter().all(has),
                }
            }
            string => is_string_due && shape.accepts(string),
        };
        is_ready.then(|| 1 + inner.unwrap_or(0))
    }

    /// The open value at `depth`, with the `count - 1` open values inside it.
    fn compose(&self, depth: usize, count: usize) -> Value {
        let frame = &self.frames[depth];
        let (mut value, inner) =
            (frame.value.clone(), (count > 1).then(|| self.compose(depth + 1, count - 1)));
        match &mut value {
            Value::Array(items) => items.extend(inner),
            Value::Object(members) => {
                if let Some(inner) = inner {
                    members.insert(frame.key.clone(), inner);
                }
                for key in self.shape(0).required.iter().filter(|_| depth == 0) {
                    members
                        .entry(key)
                        .or_insert_with(|| self.placeholder(key).cloned().unwrap_or_default());
                }
            }
            _ => {}
        }
        value
    }

    fn shape(&self, depth: usize) -> &Shape {
        &self.component.shapes[self.frames[depth].shape]
    }

    fn placeholder(&self, key: &str) -> Option<&Value> {
        self.component.shapes[self.shape(0).property(key)?].placeholder.as_ref()
    }
}

fn kept(list: &Frame) -> usize {
    list.value.as_array().map_or(0, Vec::len)
}
