//! What is known about the documents that patches have changed.

use super::patch::{self, Bounds, Depths};
use crate::hash::HashMap;
use crate::json::Json;
use crate::json::weight::Size;
use crate::rules::{Limits, Violation};
use crate::types::MessageId;
use crate::types::patch::Operation;

/// A `copy` is a few bytes that may cost a reader the whole document. So that time stays linear in
/// the stream, each patch may copy this weight, and all of them together a few times `state_size` more.
const FREE_COPY: usize = 64 << 10;
const STATE_COPIES: usize = 4;

/// The weight of each document that has been patched since it was set. They share one limit, or
/// many small activities could each be doubled up to the limit.
#[derive(Clone, Debug, Default)]
pub(super) struct Patched {
    /// By activity; `None` is the state.
    documents: HashMap<Option<MessageId>, (usize, Depths)>,
    total: usize,
    /// The weight that patches have copied beyond [`FREE_COPY`] each.
    copied: usize,
}

impl Patched {
    pub fn forget(&mut self, activity: Option<&MessageId>) {
        if !self.documents.is_empty()
            && let Some((weight, _)) = self.documents.remove(&activity.cloned())
        {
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
            self.copied = self.copied.saturating_sub(FREE_COPY);
            let allowance =
                limits.state_size.saturating_mul(STATE_COPIES).saturating_sub(self.copied);
            let mut bounds = Bounds {
                copy_allowance: allowance,
                weight: self.total,
                max_weight: limits.state_size,
                depths: depths.clone(),
                max_depth: limits.depth,
                must_stay_object: activity.is_some(),
            };
            let applied = patch::apply(tree, patch, &mut bounds);
            self.copied += allowance - bounds.copy_allowance;
            match applied {
                Ok(()) => {
                    result = Ok(bounds.weight.saturating_sub(self.total));
                    *weight = *weight + bounds.weight - self.total;
                    *depths = bounds.depths;
                    self.total = bounds.weight;
                }
                Err(error) => result = Err(error),
            }
            Size { weight: *weight, depth: depths.bound() }
        });
        result
    }
}
