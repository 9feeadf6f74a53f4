//! What the agent, its driver and the connection of one run share.
//!
//! Invariants:
//! - The lock is held only to check and encode one write. No agent's closure and no schema validation
//!   runs under it, so a cancel never waits for those.
//! - The lock is never held across an `await`.
//! - Once the run is stopped it stays so, and only [`Session::end`] adds events.
//! - Whoever stops the run, or makes room in a full queue, notifies `changed`.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use agui_core::{Conversation, Limits, RunId, RunInput, ThreadId};
use bytes::Bytes;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;
use tokio::time::{Instant, Sleep};

use super::encoder::Encoder;
use super::key::RunKey;
use super::outbox::Link;
use super::outcome::RunOutcome;
use super::pace;
use super::settings::Settings;
use super::state::{Ended, State, Stop};
use crate::error::AgentError;

pub(crate) struct Session {
    pub key: RunKey,
    pub thread_id: ThreadId,
    pub run_id: RunId,
    pub limits: Limits,
    state: Mutex<State>,
    changed: Notify,
}

/// What the connection gets when it asks for more.
pub(crate) enum Taken {
    /// All the bytes that were queued.
    Bytes {
        bytes: Bytes,
        #[cfg_attr(not(feature = "resume"), expect(dead_code))]
        has_last_event: bool,
    },
    /// The connection took nothing for too long, and the run has been given up.
    Stalled,
    End,
}

/// The agent's side.
impl Session {
    pub fn new(
        key: RunKey,
        input: &RunInput,
        settings: Settings,
        encoder: Box<dyn Encoder>,
        transcript: Option<Conversation>,
    ) -> Self {
        Self {
            key,
            thread_id: input.thread_id.clone(),
            run_id: input.run_id.clone(),
            limits: settings.limits,
            state: Mutex::new(State::new(key, input, settings, encoder, transcript)),
            changed: Notify::new(),
        }
    }

    /// For what sends no event.
    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Runs `write` at once, unless the run has stopped. It is for a caller that can neither wait
    /// for room nor return an error, such as a `Drop`.
    #[cfg(any(feature = "adapters", feature = "threads"))]
    pub fn write_now<T>(&self, write: impl FnOnce(&mut State) -> Result<T, AgentError>) {
        let mut state = self.state.lock();
        if !state.is_stopped()
            && let (Err(error), _) = state.write(write)
        {
            state.stop_for(Stop::Fault(error.to_string().into()));
            self.changed.notify_waiters();
        }
    }

    /// Runs `write` once the queue has room. It fails without doing so if the run has stopped.
    #[inline]
    pub async fn write<T>(
        &self,
        write: impl FnOnce(&mut State) -> Result<T, AgentError>,
    ) -> Result<T, AgentError> {
        let (result, should_yield) = loop {
            let changed = {
                let mut state = self.state.lock();
                if state.is_stopped() {
                    // A loop that ignores this error must not keep its thread for ever.
                    break (Err(AgentError::run_stopped()), true);
                }
                if !state.outbox.is_full() {
                    let written = state.write(write);
                    let warnings = state.producer.take_warnings();
                    drop(state);
                    for warning in warnings {
                        tracing::warn!(%warning, "clients will skip an event that the agent sent");
                    }
                    break written;
                }
                self.changed.notified()
            };
            changed.await;
        };
        if should_yield {
            tokio::task::yield_now().await;
        }
        result
    }

    pub async fn stopped(&self) {
        loop {
            let changed = self.changed.notified();
            if self.state.lock().is_stopped() {
                return;
            }
            changed.await;
        }
    }
}

/// The connection's side, and anyone who stops the run.
impl Session {
    pub fn cancel(&self) {
        self.stop(Stop::Cancelled);
    }

    /// The connection has sent part of what it took last, so it has not stalled.
    pub fn note_progress(&self) {
        self.state.lock().outbox.note_progress();
    }

    pub(super) fn disconnect(&self) {
        let mut state = self.state.lock();
        state.outbox.set_link(Link::Disconnected);
        state.wake_driver();
        drop(state);
        self.changed.notify_waiters();
    }

    pub(super) fn poll_take(&self, cx: &Context<'_>) -> Poll<Taken> {
        let mut state = self.state.lock();
        let was_full = state.outbox.is_full();
        let bytes = ready!(state.outbox.poll_take(cx.waker()));
        let link = state.outbox.link();
        drop(state);
        if was_full {
            self.changed.notify_waiters();
        }
        Poll::Ready(match bytes {
            Some(bytes) => Taken::Bytes { bytes, has_last_event: link != Link::Open },
            None if link == Link::Stalled => Taken::Stalled,
            None => Taken::End,
        })
    }

    fn stop(&self, reason: Stop) {
        self.state.lock().stop_for(reason);
        self.changed.notify_waiters();
    }
}

/// The driver's side.
impl Session {
    /// The outcome, if the run has been stopped from outside its agent.
    pub fn stop_outcome(&self) -> Option<RunOutcome> {
        self.state.lock().stop_outcome()
    }

    /// Keeps the clocks until the run is stopped from outside its agent.
    pub fn poll_stop(&self, timer: Pin<&mut Sleep>, cx: &mut Context<'_>) -> Poll<RunOutcome> {
        self.poll_clocks(timer, cx, State::stop_outcome)
    }

    /// Keeps the clocks until the connection has taken the last bytes, or has been given up.
    pub fn poll_sent(&self, timer: Pin<&mut Sleep>, cx: &mut Context<'_>) -> Poll<()> {
        self.poll_clocks(timer, cx, |state| state.outbox.is_empty().then_some(()))
    }

    /// Sends the last events. The response stays open until [`close`](Self::close).
    pub fn end(&self, outcome: RunOutcome) -> Ended {
        let unfinished = {
            let mut state = self.state.lock();
            state.stop.get_or_insert(Stop::Ending);
            std::mem::take(&mut state.unfinished)
        };
        self.changed.notify_waiters();
        let mut cut_short = Vec::new();
        for (id, item) in unfinished {
            cut_short.push(id);
            let events = item.last_events();
            let sent = self.state.lock().producer.send_all(events);
            if let Err(refusal) = sent {
                tracing::warn!(%refusal, "an open component could not be finished");
            }
        }
        self.state.lock().end(outcome, &cut_short)
    }

    /// Keeps what is queued from the connection, or lets it go again.
    pub fn hold_back(&self, is_held_back: bool) {
        self.state.lock().outbox.hold_back(is_held_back);
    }

    pub fn close(&self) {
        self.state.lock().outbox.set_link(Link::Closing);
    }

    /// Sends what the unfinished items hold back.
    #[cold]
    fn catch_up(&self, mut state: MutexGuard<'_, State>, now: Instant) {
        if state.outbox.is_full() {
            state.catch_up_at = Some(now + pace::wait_for(usize::MAX));
            return;
        }
        state.catch_up_at = None;
        for (_, item) in state.unfinished.clone() {
            MutexGuard::unlocked(&mut state, || item.catch_up());
            if !state.is_stopped() {
                // The item remembers a refusal, and makes up for it when it ends.
                _ = state.write(|state| Ok(item.send(&mut state.producer)?));
            }
        }
    }

    /// Sends merged deltas and heartbeats, and notices a stall, until `is_over` gives something.
    fn poll_clocks<T>(
        &self,
        mut timer: Pin<&mut Sleep>,
        cx: &mut Context<'_>,
        is_over: impl Fn(&State) -> Option<T>,
    ) -> Poll<T> {
        loop {
            let now = Instant::now();
            let mut state = self.state.lock();
            let mut next_tick = state.outbox.tick(now);
            if let Some(value) = is_over(&state) {
                return Poll::Ready(value);
            }
            if let Some(due) = state.catch_up_at {
                if now >= due {
                    self.catch_up(state, now);
                    continue;
                }
                next_tick = next_tick.min(due);
            }
            state.resumed_at = now;
            state.driver.get_or_insert_with(|| cx.waker().clone());
            drop(state);
            // Waking early costs less than moving the timer at every event.
            if next_tick < timer.deadline() || timer.deadline() <= now {
                timer.as_mut().reset(next_tick);
            }
            if timer.as_mut().poll(cx).is_pending() {
                return Poll::Pending;
            }
        }
    }
}

/// Leaves out the conversation.
impl std::fmt::Debug for Session {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Session").field("run_id", &self.run_id).finish_non_exhaustive()
    }
}
