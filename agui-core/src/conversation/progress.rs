//! How far each message and tool call got.
//!
//! An item is in `open` while it streams and in `cut` if it was stopped, never in both. An item in
//! neither is done, so a long history costs nothing here.

use serde_json::Value;

use super::stand_in;
use crate::hash::{HashMap, HashSet};
use crate::json::closed_set;
use crate::order::{Calls, Owner, Phase, Triad};
use crate::types::event::RunFinished;
use crate::types::message::ToolCall;
use crate::types::outcome::{ABORTED_KEY, Outcome};
use crate::types::{Event, Message, MessageId, SubagentRunId, ToolCallId};

/// The key in a `MESSAGES_SNAPSHOT`'s metadata for the statuses that are not `done`, by id.
pub(super) const STATUSES_KEY: &str = "agui.statuses";

closed_set! {
    /// How far a message or a tool call got.
    pub enum Status {
        /// More may come.
        Streaming = "streaming",
        /// It is whole.
        Done = "done",
        /// The run was cancelled, or the stream stopped, before it was whole.
        Aborted = "aborted",
        /// The run failed, or the stream was rejected, before it was whole.
        Error = "error",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Key {
    Message(MessageId),
    Call(ToolCallId),
}

#[derive(Clone, Debug, Default)]
pub(super) struct Progress {
    /// Each with the subagent that owns it.
    open: HashMap<Key, Owner>,
    cut: HashMap<Key, Status>,
    /// What has been closed since the last event that was not a closing one.
    just_closed: Vec<(Key, Owner)>,
    calls: Calls,
    /// Calls of an earlier run that this one sends again, and whose arguments start over.
    restated: HashSet<ToolCallId>,
}

impl Progress {
    pub(super) fn of_message(&self, message: &Message) -> Status {
        let calls = message.tool_calls().iter().map(|call| self.of_call(call));
        let mut statuses =
            [self.status(&Key::Message(message.id().clone()))].into_iter().chain(calls);
        statuses.find(|&status| status != Status::Done).unwrap_or(Status::Done)
    }

    pub(super) fn of_call(&self, call: &ToolCall) -> Status {
        self.status(&Key::Call(call.id.clone()))
    }

    pub(super) fn started_calls(&self) -> impl Iterator<Item = &ToolCallId> {
        self.calls.started()
    }

    #[inline]
    pub(super) fn observe(&mut self, event: &Event) {
        if !self.just_closed.is_empty() && !is_closing(event) {
            self.just_closed.clear();
        }
    }

    pub(super) fn start_run(&mut self) {
        self.cut_all(Status::Aborted);
        self.calls = Calls::default();
    }

    pub(super) fn open_message(&mut self, id: &MessageId, owner: Owner) {
        self.open(Key::Message(id.clone()), owner);
    }

    pub(super) fn close_message(&mut self, id: &MessageId) {
        self.close(Key::Message(id.clone()));
    }

    pub(super) fn open_call(&mut self, id: &ToolCallId, is_known: bool, owner: Owner) {
        if self.calls.start(id) && is_known {
            self.restated.insert(id.clone());
        }
        self.open(Key::Call(id.clone()), owner);
    }

    pub(super) fn take_restated(&mut self, id: &ToolCallId) -> bool {
        !self.restated.is_empty() && self.restated.remove(id)
    }

    pub(super) fn close_call(&mut self, id: &ToolCallId) {
        self.restated.remove(id);
        self.close(Key::Call(id.clone()));
    }

    /// Returns whether any status changed. A call that has only just closed may have been closed
    /// for the failure, so it does not count as whole either.
    pub(super) fn fail_subagent(&mut self, subagent: &SubagentRunId) -> bool {
        let is_its = |owner: &Owner| owner.as_ref() == Some(subagent);
        let before = self.cut.len();
        let closed = self
            .just_closed
            .extract_if(.., |(key, owner)| matches!(key, Key::Call(_)) && is_its(owner));
        let failed = self.open.extract_if(|_, owner| is_its(owner)).chain(closed);
        self.cut.extend(failed.map(|(key, _)| (key, Status::Error)));
        self.cut.len() > before
    }

    /// Returns whether any status changed.
    ///
    /// A producer closes what is open before it cancels, so those ends look like any others. Ours
    /// lists them; for the rest, whatever closed just before the cancellation counts as cut short.
    pub(super) fn finish_run(&mut self, finished: &RunFinished) -> bool {
        let closed = std::mem::take(&mut self.just_closed);
        if matches!(finished.outcome, Some(Outcome::Cancelled(_))) {
            let listed = finished
                .metadata
                .as_ref()
                .and_then(|metadata| metadata.get(ABORTED_KEY)?.as_array());
            let listed =
                listed.map(|ids| ids.iter().filter_map(Value::as_str).collect::<HashSet<_>>());
            for (key, owner) in closed {
                let id = match &key {
                    Key::Message(id) => id.as_str(),
                    Key::Call(id) => id.as_str(),
                };
                let is_listed =
                    |ids: &HashSet<&str>| ids.contains(id) || ids.contains(stand_in::original(id));
                if listed.as_ref().is_none_or(is_listed) {
                    self.open.insert(key, owner);
                }
            }
        }
        self.cut_all(Status::Aborted)
    }

    /// Returns whether anything was open.
    pub fn cut_all(&mut self, status: Status) -> bool {
        let any = !self.open.is_empty();
        self.cut.extend(self.open.drain().map(|(key, _)| (key, status)));
        self.restated.clear();
        any
    }

    /// Marks an open item as failed, which its end then leaves alone.
    pub fn fail(&mut self, key: Key) {
        if self.open.remove(&key).is_some() {
            self.cut.insert(key, Status::Error);
        }
    }

    /// Sets the status of an item that is not streaming. One that was saved as streaming never ended.
    pub fn restore(&mut self, key: Key, status: Status) {
        match status {
            Status::Done => self.cut.remove(&key),
            Status::Streaming => self.cut.insert(key, Status::Aborted),
            status => self.cut.insert(key, status),
        };
    }

    fn status(&self, key: &Key) -> Status {
        if self.open.contains_key(key) {
            Status::Streaming
        } else {
            self.cut.get(key).copied().unwrap_or(Status::Done)
        }
    }

    fn open(&mut self, key: Key, owner: Owner) {
        if !self.cut.is_empty() {
            self.cut.remove(&key);
        }
        self.open.insert(key, owner);
    }

    fn close(&mut self, key: Key) {
        if let Some(closed) = self.open.remove_entry(&key) {
            self.just_closed.push(closed);
        }
    }
}

fn is_closing(event: &Event) -> bool {
    matches!(
        event,
        Event::StepFinished(_)
            | Event::SubagentFinished(_)
            | Event::SubagentError(_)
            | Event::RunFinished(_)
    ) || Triad::of(event).is_some_and(|triad| triad.phase == Phase::End)
}
