//! Which of a run's tool calls have been answered.

use foldhash::HashMap;

use crate::ToolCallId;

#[derive(Clone, Debug, Default)]
pub(crate) struct Calls {
    order: Vec<ToolCallId>,
    is_answered: HashMap<ToolCallId, bool>,
}

impl Calls {
    /// Returns whether the run had not started this call before.
    pub fn start(&mut self, id: &ToolCallId) -> bool {
        let is_new = self.is_answered.insert(id.clone(), false).is_none();
        if is_new {
            self.order.push(id.clone());
        }
        is_new
    }

    pub fn answer(&mut self, id: &ToolCallId) {
        self.is_answered.get_mut(id).into_iter().for_each(|is_answered| *is_answered = true);
    }

    pub fn started(&self) -> impl Iterator<Item = &ToolCallId> {
        self.order.iter()
    }

    /// In the order that they were made.
    pub fn unanswered(&self) -> impl Iterator<Item = &ToolCallId> {
        self.started().filter(|id| !self.is_answered[*id])
    }
}
