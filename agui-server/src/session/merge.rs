//! Joins deltas that come close together.

use std::collections::HashSet;
use std::time::Duration;

use agui_core::{Event, Limits};
use tokio::time::Instant;

/// A delta that comes after a quiet window, or after any other event, leaves at once. Those that
/// follow within the window leave together at its end.
#[derive(Debug)]
pub(super) struct Merger {
    window: Duration,
    /// The most text that merging may put in one event.
    max_len: usize,
    window_end: Option<Instant>,
    held: Option<Event>,
    /// Items that have opened and sent no delta yet.
    awaiting_first: HashSet<Box<str>>,
}

impl Merger {
    pub fn new(window: Duration, limits: &Limits) -> Self {
        // Escapes can make text six times as long, and the other half is for the rest of the event.
        let max_len = (limits.event_size / 12).min(8 << 10);
        Self { window, max_len, window_end: None, held: None, awaiting_first: HashSet::new() }
    }

    pub fn push(&mut self, event: Event, now: Instant, mut emit: impl FnMut(&Event)) {
        if !self.absorb(&event) {
            if let Some(held) = self.held.take() {
                emit(&held);
            }
            let is_first = self.is_first_delta(&event);
            let is_in_window = self.window_end.is_some_and(|end| now < end);
            if is_first || !is_in_window || !is_plain_delta(&event) {
                self.window_end = event.delta().and(now.checked_add(self.window));
                emit(&event);
                return;
            }
            self.held = Some(event);
        }
        self.tick(now, emit);
    }

    /// When what is held must leave.
    pub fn deadline(&self) -> Option<Instant> {
        self.held.as_ref().and(self.window_end)
    }

    pub fn tick(&mut self, now: Instant, mut emit: impl FnMut(&Event)) {
        let Some(held) = &self.held else { return };
        let is_full = held.delta().is_some_and(|delta| delta.len() >= self.max_len);
        if is_full || self.window_end.is_some_and(|end| now >= end) {
            emit(held);
            self.held = None;
            self.window_end = now.checked_add(self.window);
        }
    }

    /// Also notes the items that open.
    fn is_first_delta(&mut self, event: &Event) -> bool {
        let (id, is_start) = match event {
            Event::TextMessageStart(start) => (start.message_id.as_str(), true),
            Event::ReasoningMessageStart(start) => (start.message_id.as_str(), true),
            Event::ToolCallStart(start) => (start.tool_call_id.as_str(), true),
            Event::TextMessageContent(text) => (text.message_id.as_str(), false),
            Event::ReasoningMessageContent(text) => (text.message_id.as_str(), false),
            Event::ToolCallArgs(args) => (args.tool_call_id.as_str(), false),
            _ => return false,
        };
        if is_start {
            self.awaiting_first.insert(id.into());
            return false;
        }
        self.awaiting_first.remove(id)
    }

    /// Appends `next` to the delta that is held, if it continues that, and returns whether it did.
    fn absorb(&mut self, next: &Event) -> bool {
        let (delta, more) = match (&mut self.held, next) {
            (Some(Event::TextMessageContent(held)), Event::TextMessageContent(next))
                if held.message_id == next.message_id =>
            {
                (&mut held.delta, &next.delta)
            }
            (Some(Event::ReasoningMessageContent(held)), Event::ReasoningMessageContent(next))
                if held.message_id == next.message_id =>
            {
                (&mut held.delta, &next.delta)
            }
            (Some(Event::ToolCallArgs(held)), Event::ToolCallArgs(next))
                if held.tool_call_id == next.tool_call_id =>
            {
                (&mut held.delta, &next.delta)
            }
            _ => return false,
        };
        if !is_plain_delta(next) || delta.len() + more.len() > self.max_len {
            return false;
        }
        delta.push_str(more);
        true
    }
}

/// Whether the event is a delta that loses nothing by being merged.
fn is_plain_delta(event: &Event) -> bool {
    event.delta().is_some() && event.metadata().is_none() && event.raw_event().is_none()
}
