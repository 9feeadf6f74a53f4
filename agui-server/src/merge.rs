//! Joins deltas that come close together.

use std::collections::HashSet;
use std::time::Duration;

use agui_core::Event;
use tokio::time::Instant;

/// A delta that comes after a quiet window, or after any other event, leaves at once. Those that
/// follow within the window leave together at its end.
#[derive(Debug)]
pub(crate) struct Merger {
    window: Duration,
    window_end: Option<Instant>,
    held: Option<Event>,
    /// Items that have opened and sent no delta yet.
    unheard: HashSet<Box<str>>,
}

impl Merger {
    pub fn new(window: Duration) -> Self {
        Self { window, window_end: None, held: None, unheard: HashSet::new() }
    }

    pub fn push(&mut self, event: Event, now: Instant, mut emit: impl FnMut(&Event)) {
        if !self.held.as_mut().is_some_and(|held| absorb(held, &event)) {
            self.held.take().iter().for_each(&mut emit);
            let is_first = self.note(&event);
            if is_first || event.delta().is_none() || self.window_end.is_none_or(|end| now >= end) {
                self.window_end = event.delta().and_then(|_| now.checked_add(self.window));
                return emit(&event);
            }
            self.held = Some(event);
        }
        self.tick(now, emit);
    }

    /// Returns whether the event is its item's first delta.
    fn note(&mut self, event: &Event) -> bool {
        match event {
            Event::TextMessageStart(start) => self.unheard.insert(start.message_id.as_str().into()),
            Event::ReasoningMessageStart(start) => {
                self.unheard.insert(start.message_id.as_str().into())
            }
            Event::ToolCallStart(start) => self.unheard.insert(start.tool_call_id.as_str().into()),
            Event::TextMessageContent(text) => self.unheard.remove(text.message_id.as_str()),
            Event::ReasoningMessageContent(text) => self.unheard.remove(text.message_id.as_str()),
            Event::ToolCallArgs(args) => self.unheard.remove(args.tool_call_id.as_str()),
            _ => false,
        }
    }

    /// When what is held must leave.
    pub fn deadline(&self) -> Option<Instant> {
        self.held.as_ref().and(self.window_end)
    }

    pub fn tick(&mut self, now: Instant, mut emit: impl FnMut(&Event)) {
        // Merged deltas stay far below any reader's limit on an event's size.
        let is_full = |held: &Event| held.delta().is_some_and(|delta| delta.len() >= 8 << 10);
        if let Some(held) =
            self.held.take_if(|held| is_full(held) || self.window_end.is_some_and(|end| now >= end))
        {
            self.window_end = now.checked_add(self.window);
            emit(&held);
        }
    }
}

fn absorb(held: &mut Event, next: &Event) -> bool {
    if next.metadata().is_some() || next.raw_event().is_some() {
        return false;
    }
    let (delta, more) = match (held, next) {
        (Event::TextMessageContent(a), Event::TextMessageContent(b))
            if a.message_id == b.message_id =>
        {
            (&mut a.delta, &b.delta)
        }
        (Event::ReasoningMessageContent(a), Event::ReasoningMessageContent(b))
            if a.message_id == b.message_id =>
        {
            (&mut a.delta, &b.delta)
        }
        (Event::ToolCallArgs(a), Event::ToolCallArgs(b)) if a.tool_call_id == b.tool_call_id => {
            (&mut a.delta, &b.delta)
        }
        _ => return false,
    };
    delta.push_str(more);
    true
}
