//! What is known about the documents that patches have changed.

use foldhash::HashMap;

use super::patch::{self, Budget, Depths};
use crate::json::Json;
use crate::json::weight::Size;
use crate::rules::{Limits, Violation};
use crate::types::MessageId;
use crate::types::patch::Operation;

/// The weight of each document that has been patched since it was set. They share one budget, or
/// many small activities could each be doubled up to the limit.
#[derive(Clone, Debug, Default)]
pub(super) struct Weights {
    /// By activity; `None` is the state.
    documents: HashMap<Option<MessageId>, (usize, Depths)>,
    total: usize,
}

impl Weights {
    pub fn forget(&mut self, activity: Option<&MessageId>) {
        if let Some((weight, _)) = self.documents.remove(&activity.cloned()) {
            self.total -= weight;
        }
    }

    /// Returns the weight that the document has gained.
    pub fn patch(
        &mut self,
        activity: Option<&MessageId>,
        document: &mut Json,
        patch: &[Operation],
        limits: &Limits,
    ) -> Result<usize, Violation> {
        let mut result = Ok(0);
        document.edit(|tree| {
            let (weight, depths) = self.documents.entry(activity.cloned()).or_insert_with(|| {
                let size = Size::of(tree);
                self.total += size.weight;
                (size.weight, Depths::new(size.depth))
            });
            let mut budget = Budget {
                weight: self.total,
                max_weight: limits.state_size,
                depths: depths.clone(),
                max_depth: limits.depth,
                must_stay_object: activity.is_some(),
            };
            match patch::apply(tree, patch, &mut budget) {
                Ok(()) => {
                    result = Ok(budget.weight.saturating_sub(self.total));
                    *weight = *weight + budget.weight - self.total;
                    *depths = budget.depths;
                    self.total = budget.weight;
                }
                Err(error) => result = Err(error),
            }
            Size { weight: *weight, depth: depths.bound() }
        });
        result
    }
}
