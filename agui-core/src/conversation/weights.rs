//! How much memory patches have made the documents take.

use std::sync::Arc;

use foldhash::HashMap;
use serde_json::Value;

use super::patch::{self, Budget};
use crate::rules::{Limits, Violation};
use crate::types::MessageId;
use crate::types::patch::Operation;

/// The weight of each document that has been patched since it was set. They share one budget, or
/// many small activities could each be doubled up to the limit.
#[derive(Clone, Debug, Default)]
pub(super) struct Weights {
    /// By activity; `None` is the state.
    documents: HashMap<Option<MessageId>, usize>,
    total: usize,
}

impl Weights {
    pub fn forget(&mut self, activity: Option<&MessageId>) {
        self.total -= self.documents.remove(&activity.cloned()).unwrap_or(0);
    }

    pub fn keep_activities(&mut self, is_kept: impl Fn(&MessageId) -> bool) {
        self.documents.retain(|activity, _| activity.as_ref().is_none_or(&is_kept));
        self.total = self.documents.values().sum();
    }

    pub fn patch(
        &mut self,
        activity: Option<&MessageId>,
        document: &mut Arc<Value>,
        patch: &[Operation],
        limits: &Limits,
    ) -> Result<(), Violation> {
        let own = self.documents.entry(activity.cloned()).or_insert_with(|| {
            let weight = patch::weight(document);
            self.total += weight;
            weight
        });
        let mut budget = Budget {
            weight: self.total,
            max_weight: limits.state_size,
            max_depth: limits.depth,
            must_stay_object: activity.is_some(),
        };
        patch::apply(Arc::make_mut(document), patch, &mut budget)?;
        *own = *own + budget.weight - self.total;
        self.total = budget.weight;
        Ok(())
    }
}
