//! What a decoder has found and its reader has not yet seen.

use std::collections::VecDeque;

use crate::rules::{Violation, Warnings};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Severity {
    Warning,
    Error,
}

/// Releases violations in step with the events, so that what a reader sees does not depend on how
/// far ahead the decoder was fed.
///
/// `indices` has the payload's index for each of `events`. They are two queues because an event
/// that is wrapped in a tuple is copied once more on its way in and out.
#[derive(Debug)]
pub(crate) struct Queue<E> {
    events: VecDeque<E>,
    indices: VecDeque<u64>,
    violations: VecDeque<(Severity, Violation)>,
    /// The index of the payload that is being decoded.
    pub payload_index: u64,
}

impl<E> Default for Queue<E> {
    fn default() -> Self {
        Self {
            events: VecDeque::new(),
            indices: VecDeque::new(),
            violations: VecDeque::new(),
            payload_index: 0,
        }
    }
}

impl<E> Queue<E> {
    #[inline(always)]
    pub fn push(&mut self, event: E) {
        if self.events.len() == self.events.capacity() {
            self.grow();
        }
        self.events.push_back(event);
        self.indices.push_back(self.payload_index);
    }

    /// In few steps, since a short run often comes in one chunk.
    #[cold]
    fn grow(&mut self) {
        let more = self.events.len().max(8);
        self.events.reserve_exact(more);
        self.indices.reserve(more.max(32));
    }

    pub fn report(&mut self, severity: Severity, violation: Violation) {
        self.violations.push_back((severity, violation.at_event(self.payload_index)));
    }

    /// Releases the violations that come before the next event.
    #[inline]
    pub fn catch_up(&mut self, warnings: &mut Warnings) -> Result<(), Violation> {
        if self.violations.is_empty() { Ok(()) } else { self.release(warnings) }
    }

    #[inline]
    pub fn peek(&self) -> Option<(u64, &E)> {
        Some((*self.indices.front()?, self.events.front()?))
    }

    #[inline]
    pub fn pop(&mut self) -> Option<E> {
        self.indices.pop_front();
        self.events.pop_front()
    }

    pub fn pop_with_index(&mut self) -> Option<(u64, E)> {
        Some((self.indices.pop_front()?, self.events.pop_front()?))
    }

    pub fn move_violations_to<T>(&mut self, other: &mut Queue<T>) {
        if self.has_violations() {
            other.violations.append(&mut self.violations);
        }
    }

    /// Takes every violation, whatever its place.
    pub fn take_violations(&mut self) -> impl Iterator<Item = (Severity, Violation)> {
        self.violations.drain(..)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.events.is_empty() && self.violations.is_empty()
    }

    #[inline]
    pub fn has_violations(&self) -> bool {
        !self.violations.is_empty()
    }

    fn release(&mut self, warnings: &mut Warnings) -> Result<(), Violation> {
        let next_event = self.indices.front().copied().unwrap_or(u64::MAX);
        while let Some((severity, violation)) =
            self.violations.pop_front_if(|(_, violation)| violation.event() <= Some(next_event))
        {
            match severity {
                Severity::Warning => warnings.push(violation),
                Severity::Error => return Err(violation),
            }
        }
        Ok(())
    }
}
