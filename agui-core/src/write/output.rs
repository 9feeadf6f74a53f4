//! Makes a write of any number of events all or nothing.
//!
//! Between writes everything here is settled. During one, events queue up and every change is
//! recorded, so that a refusal can take all of them back. The state and the activities are patched
//! last, when nothing else can fail any more, since a patch cannot be undone once it has succeeded.

use super::ledger::{Ledger, Tally};
use crate::conversation::Conversation;
use crate::json::{Gauge, weight};
use crate::order::{Changes, Chunks, Kind, Owner};
use crate::rules::{Limits, Violation, Warnings};
use crate::types::{Event, MessageId};

#[derive(Debug)]
pub(super) struct Output {
    pub ledger: Ledger,
    pub chunks: Chunks,
    /// The state and the activities, as a client holds them.
    pub documents: Conversation,
    pub warnings: Warnings,
}

impl Output {
    pub fn new() -> Self {
        Self {
            ledger: Ledger::default(),
            chunks: Chunks::default(),
            documents: Conversation::new().with_limits(Limits::default().without_tolerance()),
            warnings: Warnings::default(),
        }
    }

    pub fn set_limits(&mut self, limits: Limits) {
        self.ledger.run.limits = limits;
        self.documents =
            std::mem::take(&mut self.documents).with_limits(limits.without_tolerance());
    }

    /// Runs `write`, and takes back all that it did if it fails. Calls of this must not nest.
    #[inline(always)]
    pub fn atomically<T>(
        &mut self,
        write: impl FnOnce(&mut Self) -> Result<T, Violation>,
    ) -> Result<T, Violation> {
        self.ledger.tally.write_weight = 0;
        let (first_event, tally) = (self.ledger.events.len(), self.ledger.tally);
        let mut result = write(self);
        if result.is_ok()
            && let Err(refusal) = self.accept(first_event, tally.kept_weight)
        {
            result = Err(refusal);
        }
        result.map_err(|refusal| self.roll_back(first_event, tally, refusal))
    }

    /// The short cut for more of the message that is streaming, which needs nothing undone. If it
    /// returns true, the delta has been accounted for, and its event must be queued.
    #[inline]
    pub fn admit_delta(&mut self, kind: Kind, id: &MessageId, owner: &Owner, len: usize) -> bool {
        let Self { ledger, documents, chunks, .. } = self;
        let strings_len = id.len() + owner.as_ref().map_or(0, |owner| owner.len()) + len;
        let is_plain = len > 0
            && chunks.is_idle()
            && ledger.run.is_streaming(kind, &id.0, owner)
            && Gauge::delta_bound(strings_len) <= ledger.run.limits.event_size;
        if !is_plain {
            return false;
        }
        documents.set_outside_weight(ledger.tally.kept_weight);
        let weight = weight::of_appended(len);
        let has_room = documents.make_room(weight, None).is_ok();
        if has_room {
            ledger.tally.kept_weight += weight;
        }
        has_room
    }

    /// Sends any event, as part of a write.
    #[inline(always)]
    pub fn send(&mut self, event: Event) -> Result<(), Violation> {
        if self.chunks.passes(&event) { self.ledger.emit(event) } else { self.expand(event) }
    }

    fn expand(&mut self, event: Event) -> Result<(), Violation> {
        self.ledger.is_unsettled = true;
        self.chunks.expand(event, &mut |event| self.ledger.emit(event))
    }

    pub fn settle(&mut self, changes: Changes) {
        self.ledger.settle(changes);
        self.chunks.settle(changes);
    }

    /// The checks that need all the events of a write.
    #[inline(always)]
    fn accept(&mut self, first_event: usize, weight_before: usize) -> Result<(), Violation> {
        self.documents.set_outside_weight(weight_before);
        self.documents.make_room(self.ledger.tally.write_weight, None)?;
        if self.ledger.is_unsettled { self.commit(first_event) } else { Ok(()) }
    }

    fn commit(&mut self, first_event: usize) -> Result<(), Violation> {
        let written = self.ledger.events.range(first_event..);
        let changes = written.filter(|event| Conversation::changes_documents(event));
        // One patch is all or nothing by itself. Several need a copy to go back to.
        let backup = changes.clone().nth(1).map(|_| self.documents.clone());
        let mut warnings = Vec::new();
        for event in changes {
            match self.documents.apply_to_documents(event) {
                Some(refusal) if refusal.rule().is_limit() => {
                    if let Some(backup) = backup {
                        self.documents = backup;
                    }
                    return Err(refusal);
                }
                Some(warning) => warnings.push(warning),
                None => {}
            }
        }
        for warning in warnings {
            self.warnings.push(warning);
        }
        self.settle(Changes::Keep);
        Ok(())
    }

    #[cold]
    fn roll_back(&mut self, first_event: usize, tally: Tally, refusal: Violation) -> Violation {
        self.ledger.events.truncate(first_event);
        self.ledger.tally = tally;
        self.settle(Changes::Undo);
        refusal.at_event(self.ledger.drained + first_event as u64)
    }
}
