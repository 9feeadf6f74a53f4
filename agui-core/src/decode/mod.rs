//! JSON payloads to events, for either dialect.

mod cache;
mod dialect;
mod halves;
pub(crate) mod retired;

use std::collections::VecDeque;

use self::cache::Cache;
pub(crate) use self::dialect::{Dialect, Relation};
use self::halves::Halves;
use crate::violation::Warnings;
use crate::wire::{self, Reading};
use crate::{Event, Limits, Rule, Violation};

/// Turns the JSON payloads of one stream into events, without judging their order.
///
/// It translates retired shapes, drops what it does not know with a warning, and joins an emoji
/// that was cut between two deltas. It remembers the bytes around recent deltas, which makes it
/// several times faster than serde. To check the order too, use a [`Consumer`](crate::Consumer).
///
/// Call [`push`](Self::push) and then [`next_event`](Self::next_event) until it gives `None`. At the
/// end of the stream call [`end`](Self::end), and `next_event` again.
///
/// ```
/// use agui_core::{Decoder, Event};
///
/// let mut decoder = Decoder::new();
/// decoder.push(r#"{"type":"STEP_STARTED","stepName":"plan","mood":"calm"}"#);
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
    pub fn push(&mut self, json: &str) {
        self.payloads.push(json);
    }

    /// Queues something that the transport found wrong, in its place among the events.
    pub fn push_error(&mut self, error: Violation) {
        self.payloads.report(Found::Error, error);
    }

    /// Ends the stream. `rest` is a payload that the transport never saw the end of, or `""`;
    /// it is accepted, with a warning, if it is one whole object.
    pub fn end(&mut self, rest: &str) {
        self.payloads.end(rest);
    }

    /// The next event. An error stands for one payload, and the ones after it can still be read.
    #[inline]
    pub fn next_event(&mut self) -> Result<Option<Event>, Violation> {
        Ok(self.payloads.next(&mut self.warnings)?.map(|(_, event)| event))
    }

    /// The warnings since the last call, for the events read so far. At most 1,024 are kept.
    pub fn take_warnings(&mut self) -> Vec<Violation> {
        self.warnings.take()
    }
}

#[derive(Debug)]
pub(crate) enum Found<E> {
    Event(u64, E),
    Warning(Violation),
    Error(Violation),
}

/// The decoder of either dialect. All that it finds waits in one queue, so that what a reader sees
/// does not depend on how far ahead it was fed.
#[derive(Debug)]
pub(crate) struct Payloads<E: Dialect> {
    pub limits: Limits,
    /// The stream ended in the middle of a payload.
    pub is_cut: bool,
    index: u64,
    queue: VecDeque<Found<E>>,
    cache: Cache<E>,
    halves: Halves<E>,
    retired: E::Retired,
}

impl<E: Dialect> Default for Payloads<E> {
    fn default() -> Self {
        Self {
            limits: Limits::default(),
            is_cut: false,
            index: 0,
            queue: VecDeque::new(),
            cache: Cache::default(),
            halves: Halves::default(),
            retired: E::Retired::default(),
        }
    }
}

impl<E: Dialect> Payloads<E> {
    #[inline]
    pub fn push(&mut self, json: &str) {
        if self.halves.is_empty()
            && json.len() <= self.limits.event_size
            && let Some((event, warnings)) = self.cache.recall(json)
        {
            for warning in warnings {
                self.queue.push_back(Found::Warning(warning.clone().at_event(self.index)));
            }
            return self.push_event(event);
        }
        self.parse(json);
    }

    #[inline]
    pub fn push_event(&mut self, event: E) {
        self.queue.push_back(Found::Event(self.index, event));
        self.index += 1;
    }

    pub fn report(&mut self, severity: fn(Violation) -> Found<E>, violation: Violation) {
        self.queue.push_back(severity(violation.at_event(self.index)));
    }

    pub fn clear(&mut self) {
        self.queue.clear();
    }

    pub fn end(&mut self, rest: &str) {
        if rest.trim_ascii_start().starts_with('{')
            && serde_json::from_str::<serde::de::IgnoredAny>(rest).is_ok()
        {
            let message = "the stream ends without a blank line after its last event";
            self.report(Found::Warning, Violation::new(Rule::UnterminatedFrame, "", message));
            self.push(rest);
        } else {
            self.is_cut = !rest.trim_ascii().is_empty();
        }
        self.queue.extend(self.halves.give_up().map(|event| Found::Event(self.index, event)));
    }

    #[inline]
    pub fn next(&mut self, warnings: &mut Warnings) -> Result<Option<(u64, E)>, Violation> {
        loop {
            match self.queue.pop_front() {
                Some(Found::Event(index, event)) => return Ok(Some((index, event))),
                Some(Found::Warning(warning)) => warnings.push(warning),
                Some(Found::Error(error)) => return Err(error),
                None => return Ok(None),
            }
        }
    }

    fn parse(&mut self, json: &str) {
        if json.trim_ascii().is_empty() {
            return;
        }
        match self.read(json) {
            Ok(()) => {}
            Err(error) if E::SKIPS_NON_JSON && error.rule() == Rule::InvalidJson => {
                self.report(Found::Warning, error)
            }
            Err(error) => self.report(Found::Error, error),
        }
        self.index += 1;
    }

    fn read(&mut self, json: &str) -> Result<(), Violation> {
        if json.len() > self.limits.event_size {
            let message = format_args!("the event is larger than {} bytes", self.limits.event_size);
            return Err(Violation::new(Rule::EventTooLarge, "", message));
        }
        let mut cx = Reading::new(self.limits.depth);
        let event = wire::read_text::<E>(json, &mut cx)?;
        match E::upgrade(&mut self.retired, event.as_ref(), json) {
            Some((upgraded, warning)) => {
                self.report(Found::Warning, warning);
                return self.read(&upgraded);
            }
            None => {
                cx.warnings.iter().for_each(|warning| self.report(Found::Warning, warning.clone()))
            }
        }
        let Some(event) = event else { return Ok(()) };
        self.cache.learn(json, &event, &cx);
        let delta_json = cx.delta_at.map_or("", |span| &json[span]);
        self.halves
            .pass(event, delta_json, |event| self.queue.push_back(Found::Event(self.index, event)));
        Ok(())
    }
}
