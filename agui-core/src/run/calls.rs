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
        let is_new = !self.is_answered.contains_key(id);
        if is_new {
            self.is_answered.insert(id.clone(), false);
            self.order.push(id.clone());
        }
        is_new
    }

    pub fn answer(&mut self, id: &ToolCallId) {
        self.is_answered.get_mut(id).into_iter().for_each(|is_answered| *is_answered = true);
    }

    /// In the order that they were made.
    pub fn unanswered(&self) -> impl Iterator<Item = &ToolCallId> {
        self.order.iter().filter(|id| !self.is_answered[*id])
    }
}
