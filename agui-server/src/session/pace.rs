//! Limits how often a large value that keeps changing is sent again.
//!
//! A patch cannot append to a string, so a document that grows by one token is sent whole each time,
//! which takes quadratic bytes. After a large replacement, the next ones wait for a while, and each
//! makes those before it needless.
//!
//! Invariants:
//! - Applying the held events gives a client the same documents as applying all that were pushed.
//! - Each only adds to its document's size, so skipping one never makes a client hold more.
//! - They leave in order, and before any event that a client might act on.

use std::time::Duration;

use agui_core::patch::Operation;
use agui_core::{Event, MessageId};
use tokio::time::Instant;

use super::json_len;

/// A smaller replacement is never the reason for a wait.
const MIN_LEN: usize = 1 << 10;
const MAX_HELD_EVENTS: usize = 1024;
const MAX_HELD_LEN: usize = 1 << 20;
const BYTES_PER_MILLISECOND: usize = 64;
/// How many operations of one patch look for an earlier one, so that a long patch stays linear.
const MAX_SEARCHES: usize = 32;
const MAX_WAIT: Duration = Duration::from_millis(750);

/// How long a value of `len` bytes that keeps changing waits before it is sent again.
pub(crate) fn wait_for(len: usize) -> Duration {
    MAX_WAIT.min(Duration::from_millis((len / BYTES_PER_MILLISECOND) as u64))
}

#[derive(Debug, Default)]
pub(super) struct Pacer {
    /// Patches and snapshots, oldest first.
    held: Vec<Event>,
    held_len: usize,
    /// No large replacement leaves before this.
    quiet_until: Option<Instant>,
}

impl Pacer {
    /// Takes a change that the server made from an agent's update, and that so is sure to apply.
    pub fn push(&mut self, event: Event, now: Instant, mut emit: impl FnMut(Event)) {
        let len = len_of(&event);
        let is_quiet = self.quiet_until.is_some_and(|until| now < until);
        if self.held.is_empty() && !(len >= MIN_LEN && replaces(&event)) {
            return emit(event);
        }
        self.drop_superseded(&event);
        self.held.push(event);
        self.held_len += len;
        // What is held escapes the queue's limit, so it must not pile up.
        if !is_quiet
            || self.held.len() > MAX_HELD_EVENTS
            || self.held_len > MAX_HELD_LEN.max(4 * len)
        {
            self.release(now, emit);
        }
    }

    /// Whether `event` may overtake what is held. Deltas may, since they come between the updates.
    #[inline]
    pub fn lets_pass(&self, event: &Event) -> bool {
        self.held.is_empty() || event.delta().is_some()
    }

    /// When what is held must leave.
    #[inline]
    pub fn deadline(&self) -> Option<Instant> {
        self.held.first().and(self.quiet_until)
    }

    pub fn release(&mut self, now: Instant, mut emit: impl FnMut(Event)) {
        self.quiet_until = Some(now + wait_for(self.held_len));
        self.held_len = 0;
        for event in std::mem::take(&mut self.held) {
            emit(event);
        }
    }

    fn drop_superseded(&mut self, next: &Event) {
        if let Event::StateSnapshot(_) = next {
            self.held
                .retain(|held| !matches!(held, Event::StateSnapshot(_) | Event::StateDelta(_)));
            self.held_len = self.held.iter().map(len_of).sum();
            return;
        }
        let Some((activity, patch)) = patch_of(next) else { return };
        for (position, operation) in patch.iter().enumerate().take(MAX_SEARCHES) {
            let path = operation.path();
            let is_in_place = patch[..position].iter().all(|earlier| leaves_alone(earlier, path));
            if matches!(operation, Operation::Replace(_)) && is_in_place {
                self.drop_replacement(activity, path);
            }
        }
    }

    /// Drops the latest held `replace` of `path`, unless something after it depends on it.
    fn drop_replacement(&mut self, activity: Option<&MessageId>, path: &str) {
        for index in (0..self.held.len()).rev() {
            let patch = match &mut self.held[index] {
                Event::StateDelta(held) if activity.is_none() => &mut held.delta,
                Event::ActivityDelta(held) if activity == Some(&held.message_id) => &mut held.patch,
                _ => continue,
            };
            let Some(position) = patch.iter().rposition(|held| !leaves_alone(held, path)) else {
                continue;
            };
            if matches!(&patch[position], Operation::Replace(held) if held.path == path) {
                self.held_len -= json_len::of_operation(&patch.remove(position));
                if patch.is_empty() {
                    self.held.remove(index);
                }
            }
            return;
        }
    }
}

/// Whether the value at `path` is the same one, and unchanged, after `operation`.
fn leaves_alone(operation: &Operation, path: &str) -> bool {
    let is_within = |inner: &str, outer: &str| {
        inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    let own = operation.path();
    let (parent, last) = own.rsplit_once('/').unwrap_or_default();
    // Adding to a list or removing from it moves the elements after that place.
    let may_shift = !matches!(operation, Operation::Replace(_)) && last.parse::<usize>().is_ok();
    !is_within(path, if may_shift { parent } else { own }) && !is_within(own, path)
}

/// The patch, with its activity or `None` for the state.
fn patch_of(event: &Event) -> Option<(Option<&MessageId>, &[Operation])> {
    match event {
        Event::StateDelta(state) => Some((None, &state.delta)),
        Event::ActivityDelta(activity) => Some((Some(&activity.message_id), &activity.patch)),
        _ => None,
    }
}

fn replaces(event: &Event) -> bool {
    match patch_of(event) {
        Some((_, patch)) => {
            patch.iter().any(|operation| matches!(operation, Operation::Replace(_)))
        }
        None => true,
    }
}

fn len_of(event: &Event) -> usize {
    match (event, patch_of(event)) {
        (Event::StateSnapshot(state), _) => json_len::of_value(&state.snapshot, usize::MAX),
        (_, Some((_, patch))) => patch.iter().map(json_len::of_operation).sum(),
        _ => 0,
    }
}
