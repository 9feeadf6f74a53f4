//! Counts what all peers together make the server hold, such as bytes or sockets.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// A total that its [`Charge`]s add up to. Clones share it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Meter(Arc<AtomicUsize>);

impl Meter {
    /// A charge of nothing yet, which may grow while the total is within `limit`.
    pub fn open(&self, limit: usize) -> Charge {
        Charge { meter: self.clone(), limit, amount: 0 }
    }

    /// Counts one more, unless there are `limit` already.
    #[cfg(any(feature = "resume", feature = "websocket"))]
    pub fn count_one(&self, limit: usize) -> Option<Charge> {
        let mut charge = self.open(limit);
        charge.add(1).then_some(charge)
    }
}

/// One peer's part of a total. Dropping it gives that back.
#[derive(Debug)]
pub(crate) struct Charge {
    meter: Meter,
    limit: usize,
    amount: usize,
}

impl Charge {
    /// Returns whether there was room.
    #[must_use]
    pub fn add(&mut self, amount: usize) -> bool {
        let grow = |total: usize| total.checked_add(amount).filter(|&total| total <= self.limit);
        let has_room = self.meter.0.try_update(Relaxed, Relaxed, grow).is_ok();
        if has_room {
            self.amount += amount;
        }
        has_room
    }

    /// Moves all that it has counted into a new charge.
    #[cfg(feature = "websocket")]
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, self.meter.open(self.limit))
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.meter.0.fetch_sub(self.amount, Relaxed);
    }
}
