//! Which of a run's tool calls have been answered.

use super::undo::{Changes, UndoMap};
use crate::types::ToolCallId;

#[derive(Clone, Debug, Default)]
pub(crate) struct Calls(UndoMap<ToolCallId, Call>);

#[derive(Clone, Copy, Debug)]
struct Call {
    /// How many calls the run made before it.
    position: usize,
    is_answered: bool,
}

impl Calls {
    /// Returns whether the run had not started this call before.
    pub fn start(&mut self, id: &ToolCallId) -> bool {
        let is_new =
            self.0.insert_new(id.clone(), Call { position: self.0.len(), is_answered: false });
        if !is_new {
            self.set_answered(id, false);
        }
        is_new
    }

    pub fn answer(&mut self, id: &ToolCallId) {
        self.set_answered(id, true);
    }

    pub fn is_unanswered(&self, id: &str) -> bool {
        self.0.get(id).is_some_and(|call| !call.is_answered)
    }

    /// In the order that they were made.
    pub fn started(&self) -> impl Iterator<Item = &ToolCallId> {
        let mut calls = Vec::from_iter(self.0.iter());
        calls.sort_unstable_by_key(|(_, call)| call.position);
        calls.into_iter().map(|(id, _)| id)
    }

    /// In the order that they were made.
    pub fn unanswered(&self) -> impl Iterator<Item = &ToolCallId> {
        self.started().filter(|id| self.is_unanswered(id))
    }

    pub fn settle(&mut self, changes: Changes) {
        self.0.settle(changes);
    }

    fn set_answered(&mut self, id: &ToolCallId, is_answered: bool) {
        if let Some(&call) = self.0.get(id) {
            self.0.insert(id.clone(), Call { is_answered, ..call });
        }
    }
}
