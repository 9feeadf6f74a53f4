//! The newest events of a run, which its viewers get without asking the log.
//!
//! Invariants:
//! - The log has confirmed every batch, and the ids of the batches follow on.
//! - Once it has an end, nothing changes.

use std::collections::VecDeque;
use std::sync::Arc;

use super::log::Batch;

/// Seconds of a model's text. It is also what a writer can send again after a failover.
const MAX_SIZE: usize = 64 << 10;

#[derive(Debug, Default)]
pub(super) struct Tail {
    batches: VecDeque<Arc<Batch>>,
    size: usize,
    /// The id of the last event so far.
    pub last: u64,
    pub has_ending: bool,
    pub end: Option<End>,
}

/// Why no more events will come.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum End {
    /// The run's last event has come.
    Whole,
    /// The rest does not exist, and never will.
    Lost,
    /// This process cannot reach the log, and so cannot know.
    Unreachable,
}

impl Tail {
    pub fn starting_after(last: u64) -> Self {
        Self { last, ..Self::default() }
    }

    pub fn push(&mut self, batch: Arc<Batch>) {
        self.size += batch.size();
        self.last = batch.last;
        self.has_ending = batch.has_ending;
        self.batches.push_back(batch);
        // A batch stays until all the newer ones fill the tail.
        while let Some(oldest) = self.batches.front()
            && self.size - oldest.size() >= MAX_SIZE
        {
            self.size -= oldest.size();
            self.batches.pop_front();
        }
    }

    /// Ends it as whole if it has the run's last event, and for `otherwise` if not.
    pub fn finish(&mut self, otherwise: End) {
        self.end.get_or_insert(if self.has_ending { End::Whole } else { otherwise });
    }

    /// The batches from the one that continues after the id `after`. None, if that has been dropped.
    pub fn since(&self, after: u64) -> impl Iterator<Item = &Arc<Batch>> {
        let start = self.batches.partition_point(|batch| batch.last <= after);
        let is_kept = self.batches.get(start).is_some_and(|batch| batch.continues(after));
        self.batches.range(start..).take(if is_kept { usize::MAX } else { 0 })
    }
}
