//! Makes a write of any number of events all or nothing.
//!
//! Between writes everything here is settled. During one, events queue up and every change is
//! recorded, so that a refusal can take all of them back. The state and the activities are patched
//! last, when nothing else can fail any more, since a patch cannot be undone once it has succeeded.

use super::ledger::Ledger;
use crate::conversation::Conversation;
use crate::order::{Changes, Chunks};
use crate::rules::{Limits, Violation, Warnings};
use crate::types::Event;

#[derive(Debug, Default)]
pub(super) struct Output {
    pub ledger: Ledger,
    pub chunks: Chunks,
    /// The state and the activities, as a client holds them.
    pub documents: Conversation,
    pub warnings: Warnings,
}

impl Output {
    pub fn set_limits(&mut self, limits: Limits) {
        self.ledger.run.limits = limits;
        self.documents = std::mem::take(&mut self.documents).with_limits(limits);
    }

    /// Runs `write`, and takes back all that it did if it fails. Calls of this must not nest.
    #[inline]
    pub fn atomically<T>(
        &mut self,
        write: impl FnOnce(&mut Self) -> Result<T, Violation>,
    ) -> Result<T, Violation> {
        let (first_event, ids_made) = (self.ledger.events.len(), self.ledger.ids_made);
        let mut result = write(self);
        if result.is_ok()
            && self.ledger.is_unsettled
            && let Err(refusal) = self.commit(first_event)
        {
            result = Err(refusal);
        }
        result.map_err(|refusal| self.roll_back(first_event, ids_made, refusal))
    }

    /// Sends any event, as part of a write.
    #[inline]
    pub fn send(&mut self, event: Event) -> Result<(), Violation> {
        if self.chunks.passes(&event) {
            return self.ledger.emit(event);
        }
        self.ledger.is_unsettled = true;
        self.chunks.expand(event, &mut |event| self.ledger.emit(event))
    }

    pub fn settle(&mut self, changes: Changes) {
        self.ledger.settle(changes);
        self.chunks.settle(changes);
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
    fn roll_back(&mut self, first_event: usize, ids_made: u64, refusal: Violation) -> Violation {
        self.ledger.events.truncate(first_event);
        self.ledger.ids_made = ids_made;
        self.settle(Changes::Undo);
        refusal.at_event(self.ledger.drained + first_event as u64)
    }
}
