//! The compact dialect's JSON as the input of a consumer.

use super::{Event, Reader, TextDelta};
use crate::decode::{Dialect, Payloads, Relation};
use crate::violation::Warnings;
use crate::{Delta, Limits, Rule, RunId, ThreadId, Violation};

#[derive(Debug)]
pub(crate) struct Input {
    pub payloads: Payloads<Event>,
    reader: Reader,
    index: Option<u64>,
}

impl Input {
    pub fn new(thread_id: ThreadId, run_id: RunId) -> Self {
        Self { payloads: Payloads::default(), reader: Reader::new(thread_id, run_id), index: None }
    }

    pub fn set_limits(&mut self, limits: Limits) {
        self.payloads.limits = limits;
        self.reader.producer.set_limits(limits);
    }

    /// The next AG-UI event, with the index of the compact one that it came from.
    pub fn next(
        &mut self,
        warnings: &mut Warnings,
    ) -> Result<Option<(u64, crate::Event)>, Violation> {
        loop {
            // The run starts with the first event, so that an empty body delivers nothing.
            if let Some(translated) =
                self.index.and_then(|index| Some((index, self.reader.drain().next()?)))
            {
                return Ok(Some(translated));
            }
            let Some((index, event)) = self.payloads.next(warnings)? else { return Ok(None) };
            self.index = Some(index);
            match self.reader.push(event).map_err(|error| error.at_event(index)) {
                Err(late) if late.rule() == Rule::RunAlreadyEnded => warnings.push(late),
                result => result?,
            }
        }
    }
}

impl Dialect for Event {
    const SKIPS_NON_JSON: bool = true;

    type Retired = ();

    fn delta(&self) -> Option<&Delta> {
        match self {
            Self::TextDelta(text) => Some(&text.delta),
            _ => None,
        }
    }

    #[inline]
    fn with_delta(&self, delta: Delta, _: Option<i64>) -> Self {
        match self {
            Self::TextDelta(text) => {
                TextDelta { delta, message_id: text.message_id.clone() }.into()
            }
            _ => self.clone(),
        }
    }

    fn timestamp(&self) -> Option<i64> {
        None
    }

    fn relation(&self, earlier: &Self) -> Relation {
        match (self, earlier) {
            (Self::TextDelta(text), Self::TextDelta(earlier))
                if text.message_id.is_none() || text.message_id == earlier.message_id =>
            {
                Relation::Continues
            }
            _ => Relation::Ends,
        }
    }

    fn upgrade((): &mut (), _: Option<&Self>, _: &str) -> Option<(String, Violation)> {
        None
    }
}
