//! Payloads to events, whatever their order.

use super::decode::{Payloads, Severity};
use crate::rules::{Limits, Violation, Warnings};
use crate::types::Event;

/// Turns the JSON payloads of one stream into events, without judging their order.
///
/// It translates retired shapes, drops what it does not know with a warning, and joins an emoji
/// that was cut between two deltas. It remembers the bytes around recent deltas, which makes it
/// several times faster than serde. To check the order too, use a [`Consumer`](crate::Consumer).
///
/// Call [`push_json`](Self::push_json) and then [`next_event`](Self::next_event) until it gives
/// `None`. At the end of the stream call [`end`](Self::end), and `next_event` again.
///
/// ```
/// use agui_core::{Decoder, Event};
///
/// let mut decoder = Decoder::new();
/// decoder.push_json(r#"{"type":"STEP_STARTED","stepName":"plan","mood":"calm"}"#);
/// assert_eq!(decoder.next_event()?, Some(Event::step_started("plan")));
/// assert_eq!(decoder.take_warnings()[0].pointer(), "/mood");
/// # Ok::<(), agui_core::Violation>(())
/// ```
#[derive(Debug, Default)]
pub struct Decoder {
    payloads: Payloads<Event>,
    warnings: Warnings,
}

impl Decoder {
    /// A decoder with the default limits.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the limits.
    #[must_use]
    pub fn with_limits(mut self, limits: Limits) -> Self {
        self.payloads.limits = limits;
        self
    }

    /// Decodes one payload. A blank one is no event and no error.
    #[inline]
    pub fn push_json(&mut self, json: &str) {
        self.payloads.push(json);
    }

    /// Queues something that the transport found wrong, in its place among the events.
    pub fn push_error(&mut self, error: Violation) {
        self.payloads.queue.report(Severity::Error, error);
    }

    /// Ends the stream. `rest` is a payload that the transport never saw the end of, or `""`;
    /// it is accepted, with a warning, if it is one whole object.
    pub fn end(&mut self, rest: &str) {
        self.payloads.end(rest);
    }

    /// The next event. An error stands for one payload, and the ones after it can still be read.
    #[inline]
    pub fn next_event(&mut self) -> Result<Option<Event>, Violation> {
        self.payloads.queue.catch_up(&mut self.warnings)?;
        Ok(self.payloads.queue.pop())
    }

    /// The warnings since the last call, for the events read so far. At most 1,024 are kept.
    pub fn take_warnings(&mut self) -> Vec<Violation> {
        self.warnings.take()
    }
}
