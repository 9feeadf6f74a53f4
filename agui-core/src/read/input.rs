//! The first stage of a consumer and of a checker: payloads of either dialect to one queue of AG-UI
//! events and violations. Nothing after it knows which dialect is read.

use super::decode::{Payloads, Queue, Severity};
use crate::compact;
use crate::rules::{Limits, Rule, Violation};
use crate::types::{Event, RunId, ThreadId};

#[derive(Debug, Default)]
pub(super) struct Input {
    /// Decodes AG-UI. Its queue also receives what `compact` translates.
    events: Payloads<Event>,
    compact: Option<Box<CompactInput>>,
    has_ended: bool,
}

#[derive(Debug)]
struct CompactInput {
    payloads: Payloads<compact::Event>,
    reader: compact::Reader,
}

impl Input {
    pub fn compact(thread_id: ThreadId, run_id: RunId) -> Self {
        let reader = compact::Reader::new(thread_id, run_id);
        let compact = Box::new(CompactInput { payloads: Payloads::default(), reader });
        let mut input = Self { compact: Some(compact), ..Self::default() };
        input.set_limits(Limits::default());
        input
    }

    pub fn is_compact(&self) -> bool {
        self.compact.is_some()
    }

    pub fn limits(&self) -> Limits {
        self.events.limits
    }

    pub fn set_limits(&mut self, limits: Limits) {
        self.events.limits = limits;
        if let Some(compact) = &mut self.compact {
            compact.payloads.limits = limits;
            // The limit is on what the peer sends, and its translation may be longer.
            compact.reader.set_limits(Limits { event_size: usize::MAX, ..limits });
        }
    }

    #[inline]
    pub fn queue(&mut self) -> &mut Queue<Event> {
        &mut self.events.queue
    }

    #[inline]
    pub fn push_json(&mut self, json: &str) {
        if self.has_ended {
            return;
        }
        match &mut self.compact {
            None => self.events.push(json),
            Some(compact) => compact.push_json(json, &mut self.events.queue),
        }
    }

    #[inline]
    pub fn push(&mut self, event: Event) {
        if !self.has_ended {
            self.events.queue.push(event);
            self.events.queue.payload_index += 1;
        }
    }

    pub fn push_error(&mut self, error: Violation) {
        if !self.has_ended {
            self.events.queue.report(Severity::Error, error);
        }
    }

    /// `rest` is a payload that the transport never saw the end of, or `""`.
    pub fn end(&mut self, rest: &str) {
        if self.has_ended {
            return;
        }
        self.has_ended = true;
        match &mut self.compact {
            None => self.events.end(rest),
            Some(compact) => {
                compact.payloads.end(rest);
                compact.translate_into(&mut self.events.queue);
                self.events.is_cut |= compact.payloads.is_cut;
            }
        }
    }

    /// Ends the input in the middle of a payload.
    pub fn cut(&mut self) {
        self.events.is_cut |= !self.has_ended;
        self.end("");
    }

    pub fn is_cut(&self) -> bool {
        self.events.is_cut
    }

    /// Drops what is queued, and takes no more.
    pub fn discard(&mut self) {
        self.has_ended = true;
        self.events.queue = Queue::default();
    }
}

impl CompactInput {
    #[inline(never)]
    fn push_json(&mut self, json: &str, out: &mut Queue<Event>) {
        self.payloads.push(json);
        self.translate_into(out);
    }
    /// Each AG-UI event and violation keeps the index of the payload that it came from.
    fn translate_into(&mut self, out: &mut Queue<Event>) {
        let decoded = &mut self.payloads.queue;
        decoded.move_violations_to(out);
        while let Some((index, event)) = decoded.pop_with_index() {
            out.payload_index = index;
            match self.reader.push(event) {
                Ok(()) => {
                    for event in self.reader.drain() {
                        out.push(event);
                    }
                }
                // Hand-written servers often go on after their last event, and nothing is lost by it.
                Err(late) if late.rule() == Rule::RunAlreadyEnded => {
                    out.report(Severity::Warning, late)
                }
                Err(error) => out.report(Severity::Error, error),
            }
        }
        out.payload_index = decoded.payload_index;
    }
}
