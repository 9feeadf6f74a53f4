//! Keeps the client's copy of a draft up to date, in states that pass the schema.
//!
//! The client's copy, with `patch` applied, has the outermost `depth` frames and all that those have
//! kept. The patch is sent only when that passes, so it may wait for a later part.

use agui_core::compact::{STATUS_KEY, STREAMING};
use agui_core::patch::Operation;
use agui_core::{Event, MessageId};
use serde_json::Value;

use super::frame::{Fit, Frame, is_scalar, path};
use crate::registry::Component;
use crate::schema::{Judge, Mode, Open};

const MAX_PATCH_OVERHEAD: usize = 1 << 20;

/// A patch cannot append to a string, so an open one is sent again, each time a quarter longer.
fn next_length(drawn: usize) -> usize {
    drawn + drawn / 4 + 16
}

#[derive(Debug, Default)]
pub(super) struct Drawing {
    depth: usize,
    /// Something other than the open string has changed since it was last tried.
    pub is_due: bool,
    /// The client's copy cannot follow any more, and waits for the last snapshot.
    is_frozen: bool,
    /// The length at which the open string was last tried.
    tried_length: usize,
    patch: Vec<Operation>,
    /// For each of the outermost frames, results of the judge with which the frames around it passed.
    /// Those cannot change while it is open, so with the same results they need not be judged again.
    accepted: Vec<Option<u64>>,
}

impl Drawing {
    /// Whether the client has any of the component.
    pub fn has_begun(&self) -> bool {
        self.depth > 0
    }

    pub fn freeze(&mut self) {
        self.is_frozen = true;
    }

    /// What is left to send, if that brings the client up to date.
    pub fn into_last_patch(self) -> Option<Vec<Operation>> {
        (!self.is_frozen).then_some(self.patch)
    }

    /// The length of the open string, if it has grown since it was last tried.
    #[inline]
    pub fn held_back(&self, frames: &[Frame]) -> Option<usize> {
        let length = frames.last()?.value.as_str()?.len();
        (!self.is_frozen && length > self.tried_length).then_some(length)
    }

    /// Takes a part that has closed and passed, before it joins the last of `frames`.
    #[inline]
    pub fn draw_whole(&mut self, frames: &[Frame], part: &Value) {
        let was_drawn = self.leave(frames.len());
        // A list or an object that the client has was kept up to date, but a string has only its start.
        if self.is_frozen || self.depth < frames.len() || (was_drawn && !is_scalar(part)) {
            return;
        }
        let pointer = path(frames, kept);
        // Each operation repeats its path, so a huge patch is cheaper as the last snapshot.
        self.is_frozen = self.patch.len() * (pointer.len() + 32) > MAX_PATCH_OVERHEAD;
        self.patch.push(operation(was_drawn, pointer, part.clone()));
    }

    /// Takes back a part that has closed and failed, if the client has some of it.
    pub fn erase(&mut self, frames: &[Frame]) {
        if self.leave(frames.len()) {
            // It may have taken the place of a blank, which the root cannot do without.
            self.is_frozen |= frames.len() == 1;
            self.patch.push(Operation::remove(path(frames, kept)));
        }
    }

    /// Forgets the value at `depth`, which has closed, and returns whether the client has some of it.
    #[inline]
    fn leave(&mut self, depth: usize) -> bool {
        self.is_due = true;
        self.tried_length = 0;
        let was_drawn = self.depth > depth;
        self.depth = self.depth.min(depth);
        self.accepted.truncate(depth);
        was_drawn
    }

    /// The event that brings the client up to date, if anything new can be shown.
    #[inline]
    pub fn draw(
        &mut self,
        component: &Component,
        frames: &[Frame],
        judge: &mut Judge,
        id: &MessageId,
        is_catching_up: bool,
    ) -> Option<Event> {
        let due_length = self
            .held_back(frames)
            .filter(|&length| is_catching_up || length >= next_length(self.tried_length));
        if self.is_frozen || !(self.is_due || due_length.is_some()) {
            return None;
        }
        self.is_due = false;
        self.tried_length = due_length.unwrap_or(self.tried_length);

        if !frames.is_empty() {
            let ends_in_string = frames.last().is_some_and(|frame| frame.value.is_string());
            let shows_string = due_length.is_some() && !judge.is_exact();
            let candidates = &frames[..frames.len() - usize::from(ends_in_string && !shows_string)];
            let depth = self.showable_depth(component, candidates, judge);
            if depth < self.depth.max(1) {
                return None;
            }
            let is_redrawn = ends_in_string && self.depth == frames.len();
            let first_new = self.depth - usize::from(is_redrawn);
            self.depth = depth;
            if first_new == 0 {
                return Some(snapshot(component, &frames[..depth], id));
            }
            if depth > first_new {
                let pointer = path(&frames[..first_new], kept);
                self.patch.push(operation(is_redrawn, pointer, compose(&frames[first_new..depth])));
            }
        }
        let patch = Some(std::mem::take(&mut self.patch)).filter(|patch| !patch.is_empty())?;
        Some(Event::activity_delta(id, &component.name, patch))
    }

    /// How many of `frames`, from the outermost, make a component that passes its schema.
    #[inline]
    fn showable_depth(
        &mut self,
        component: &Component,
        frames: &[Frame],
        judge: &mut Judge,
    ) -> usize {
        if !self.has_begun() && frames.first().is_none_or(|root| root.value.get("type").is_none()) {
            return 0;
        }
        let mut depth =
            frames.iter().position(|frame| frame.fit != Fit::Possible).unwrap_or(frames.len());
        self.accepted.resize(depth, None);
        for (level, frame) in frames[..depth].iter().enumerate().rev() {
            let blanks = if level == 0 { &component.schema.blanks[..] } else { &[] };
            let mut passes = |inner| {
                judge.judge(level, Open { value: &frame.value, inner, blanks }, Mode::Shown);
                judge.has_passed(level)
            };
            if !(depth > level + 1 && passes(Some(frame.place()))) {
                depth = if passes(None) { level + 1 } else { level };
            }
            let results = judge.results(level).filter(|_| depth > level);
            if results.is_some() && results == self.accepted[level] {
                break;
            }
            self.accepted[level] = results;
        }
        self.accepted.truncate(depth);
        depth
    }
}

fn snapshot(component: &Component, frames: &[Frame], id: &MessageId) -> Event {
    let mut root = compose(frames);
    if let Value::Object(members) = &mut root {
        for (key, blank) in &component.schema.blanks {
            members.entry(key).or_insert_with(|| blank.clone());
        }
    }
    Event::activity_snapshot(id, &component.name, root).with_metadata(STATUS_KEY, STREAMING)
}

/// The first of `frames`, with the others inside it.
fn compose(frames: &[Frame]) -> Value {
    let mut inner = None;
    for frame in frames.iter().rev() {
        let mut value = frame.value.clone();
        match (&mut value, inner) {
            (Value::Array(items), Some(inner)) => items.push(inner),
            (Value::Object(members), Some(inner)) => _ = members.insert(frame.key.clone(), inner),
            _ => {}
        }
        inner = Some(value);
    }
    inner.unwrap_or_default()
}

fn operation(is_there: bool, pointer: String, value: Value) -> Operation {
    if is_there { Operation::replace(pointer, value) } else { Operation::add(pointer, value) }
}

fn kept(list: &Frame) -> usize {
    list.value.as_array().map_or(0, Vec::len)
}
