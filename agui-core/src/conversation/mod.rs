//! The messages and the state that a stream builds.

mod budget;
mod documents;
mod ending;
mod history;
mod patch;
mod patched;
mod placement;
mod progress;
pub mod saved;
mod scope;
mod stand_in;
mod streaming;

use serde::Deserialize;
use serde_json::Value;

use self::budget::Budget;
pub(crate) use self::budget::{added_weight, message_weight};
pub use self::ending::{Ending, Report};
use self::history::History;
use self::patched::Patched;
pub use self::progress::Status;
use self::progress::{Key, Progress, STATUSES_KEY};
use crate::json::{Json, weight};
use crate::order::Kind;
use crate::rules::{Limits, PROTOCOL_VERSION, Rule, Violation, clip};
use crate::types::event::{EntityKind, MessagesSnapshot, ReasoningEncryptedValue};
use crate::types::message::ToolCall;
use crate::types::outcome::ABORTED_KEY;
use crate::types::{Event, Message, Metadata, RunId, RunInput, ThreadId, ToolCallId};

/// The messages and the shared state of a thread, updated in place by events.
///
/// Applying an event costs the event and the values that it touches, however long the history and
/// however large the state; only a snapshot of the messages touches them all.
///
/// A [`Consumer`](crate::Consumer) keeps one of these and checks the events first. On its own it
/// expects events that are in order and not chunks.
///
/// ```
/// use agui_core::{Change, Conversation, Event, Status};
///
/// let mut conversation = Conversation::new();
/// conversation.apply(&Event::text_message_start("m1"));
/// let applied = conversation.apply(&Event::text_message_content("m1", "Hello"));
///
/// assert_eq!(applied.change, Change::TextAppended { message: 0 });
/// let message = &conversation.messages()[0];
/// assert_eq!(message.text(), "Hello");
/// assert_eq!(conversation.status(message), Status::Streaming);
/// ```
#[derive(Clone, Debug)]
pub struct Conversation {
    history: History,
    state: Json,
    progress: Progress,
    patched: Patched,
    budget: Budget,
    limits: Limits,
}

/// What an event did to a [`Conversation`]. `message` is an index into its messages; the event
/// names the tool call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are described above")]
pub enum Change {
    /// Nothing.
    None,
    /// A message was inserted. It is the last one, unless it is a tool's result going next to its call.
    MessageAdded { message: usize },
    /// The event's delta was appended to a message's text.
    TextAppended { message: usize },
    /// A message's content, metadata or status changed in another way.
    MessageUpdated { message: usize },
    /// A tool call was added to a message that was there already.
    ToolCallAdded { message: usize },
    /// The event's delta was appended to a tool call's arguments.
    ArgumentsAppended { message: usize },
    /// A tool call's arguments, metadata or status changed in another way.
    ToolCallUpdated { message: usize },
    /// Any number of messages or their statuses changed, so all should be drawn again.
    Messages,
    /// The state changed.
    State,
}

/// The result of [`Conversation::apply`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Applied {
    /// What changed.
    pub change: Change,
    /// Why the event was skipped, or applied otherwise than it asked.
    pub warning: Option<Violation>,
}

impl Default for Conversation {
    fn default() -> Self {
        Self {
            history: History::default(),
            state: Metadata::new().as_json().clone(),
            progress: Progress::default(),
            patched: Patched::default(),
            budget: Budget::default(),
            limits: Limits::default(),
        }
    }
}

impl From<&RunInput> for Conversation {
    /// The conversation as the run that `input` asks for finds it.
    fn from(input: &RunInput) -> Self {
        let mut conversation = Self::from_iter(input.messages.iter().cloned());
        if let Some(state) = &input.state {
            conversation.set_state(state.clone());
        }
        conversation
    }
}

impl FromIterator<Message> for Conversation {
    fn from_iter<I: IntoIterator<Item = Message>>(messages: I) -> Self {
        Self { history: messages.into_iter().collect(), ..Self::default() }
    }
}

impl Conversation {
    /// No messages, and the state `{}`.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the limits on its size, and on what patches can do.
    #[must_use]
    pub fn with_limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self.budget.recount_next();
        self
    }

    /// The messages, in order.
    pub fn messages(&self) -> &[Message] {
        self.history.messages()
    }

    /// The message with this id.
    pub fn message(&self, id: &str) -> Option<&Message> {
        self.history.find(id).map(|index| &self.messages()[index])
    }

    /// The tool call with this id.
    pub fn tool_call(&self, id: &str) -> Option<&ToolCall> {
        self.history
            .find_call(id)
            .map(|place| &self.messages()[place.message].tool_calls()[place.call])
    }

    /// The shared state, as a tree.
    pub fn state(&self) -> &Value {
        &self.state
    }

    /// The shared state, which is cheap to clone, and to [parse](Json::parse) as a type of your own.
    pub fn state_json(&self) -> &Json {
        &self.state
    }

    /// How far a message got. An assistant message is done only when its tool calls are.
    pub fn status(&self, message: &Message) -> Status {
        self.progress.of_message(message)
    }

    /// How far a tool call's arguments got. To run calls, use the list in [`Ending::Success`](crate::Ending).
    pub fn tool_call_status(&self, call: &ToolCall) -> Status {
        self.progress.of_call(call)
    }

    /// Appends a message of the application's own, such as the user's next turn. The answer to a
    /// tool call goes next to that call.
    pub fn push(&mut self, message: impl Into<Message>) {
        self.budget.recount_next();
        self.history.add(message.into());
    }

    /// The tool calls that no tool message answers, whole or not. Providers refuse a history that
    /// has any, so answer each with [`push`](Self::push) or drop them before the next turn.
    pub fn unanswered_tool_calls(&self) -> impl Iterator<Item = &ToolCall> {
        let calls = self.messages().iter().flat_map(Message::tool_calls);
        let is_latest = |call: &ToolCall| {
            self.tool_call(&call.id).is_some_and(|latest| std::ptr::eq(latest, call))
        };
        calls.filter(move |call| !self.history.is_answered(&call.id) && is_latest(call))
    }

    /// Whether there is a tool call with this id, which no tool message answers.
    pub fn is_unanswered(&self, call_id: &ToolCallId) -> bool {
        self.tool_call(call_id).is_some() && !self.history.is_answered(call_id)
    }

    /// Removes the unanswered tool calls, and messages that held nothing else.
    pub fn drop_unanswered_tool_calls(&mut self) {
        self.history.drop_unanswered_calls();
    }

    /// Replaces the shared state.
    pub fn set_state(&mut self, state: impl Into<Json>) {
        self.budget.recount_next();
        self.replace_state(state.into());
    }

    /// The request for the next run: the state, and the messages other than activities.
    pub fn to_input(&self, thread_id: impl Into<ThreadId>, run_id: impl Into<RunId>) -> RunInput {
        let messages =
            self.messages().iter().filter(|message| !matches!(message, Message::Activity(_)));
        let mut messages = Vec::from_iter(messages.cloned());
        placement::Moves::find(&messages, 0..messages.len()).apply(&mut messages);
        RunInput::new(thread_id, run_id, messages)
            .protocol_version(PROTOCOL_VERSION)
            .state(self.state.clone())
    }

    /// Applies one event. One that cannot be applied changes nothing and gives a warning.
    #[inline(always)]
    pub fn apply(&mut self, event: &Event) -> Applied {
        // Nearly every event is a piece of text with nothing else, for which there is room.
        if let Event::TextMessageContent(text) = event
            && text.metadata.is_none()
            && self.budget.take(weight::of_appended(text.delta.len()))
        {
            self.progress.observe(event);
            return match self.append_text(Kind::Text, &text.message_id, &text.delta, &None) {
                Ok(change) => Applied { change, warning: None },
                Err(warning) => Applied { change: Change::None, warning: Some(warning) },
            };
        }
        let mut warning = None;
        match self.try_apply(event, &mut warning) {
            Ok(change) => Applied { change, warning },
            Err(warning) => Applied { change: Change::None, warning: Some(warning) },
        }
    }

    /// Marks what is still streaming as aborted, for a stream that stopped without ending its run.
    pub fn abort(&mut self) {
        self.progress.cut_all(Status::Aborted);
    }

    fn try_apply(
        &mut self,
        event: &Event,
        warning: &mut Option<Violation>,
    ) -> Result<Change, Violation> {
        self.make_room(added_weight(event), Some(event))?;
        self.progress.observe(event);
        let redraw_if = |changed| if changed { Change::Messages } else { Change::None };
        match event {
            Event::TextMessageContent(text) => {
                self.append_text(Kind::Text, &text.message_id, &text.delta, &text.metadata)
            }
            Event::ReasoningMessageContent(text) => {
                self.append_text(Kind::Reasoning, &text.message_id, &text.delta, &text.metadata)
            }
            Event::ToolCallArgs(args) => self.append_arguments(args),
            Event::TextMessageStart(start) => {
                self.start_text(Kind::Text, &start.message_id, event, warning)
            }
            Event::ReasoningMessageStart(start) => {
                self.start_text(Kind::Reasoning, &start.message_id, event, warning)
            }
            Event::TextMessageEnd(end) => self.end_text(Kind::Text, &end.message_id, event),
            Event::ReasoningMessageEnd(end) => {
                self.end_text(Kind::Reasoning, &end.message_id, event)
            }
            Event::ToolCallStart(start) => Ok(self.start_call(start, warning)),
            Event::ToolCallEnd(end) => self.end_call(end),
            Event::ToolCallResult(result) => Ok(self.answer_call(result)),
            Event::ReasoningEncryptedValue(value) => self.store_encrypted(value),
            Event::StateSnapshot(snapshot) => {
                self.replace_state(snapshot.snapshot.clone());
                Ok(Change::State)
            }
            Event::StateDelta(delta) => self.patch_state(delta),
            Event::ActivitySnapshot(snapshot) => Ok(self.set_activity(snapshot)),
            Event::ActivityDelta(delta) => self.patch_activity(delta, warning),
            Event::MessagesSnapshot(snapshot) => Ok(self.restate(snapshot)),
            Event::RunStarted(started) => {
                self.progress.start_run();
                let before = self.messages().len();
                if let Some(input) = &started.input {
                    self.history.append_unknown(&input.messages);
                }
                Ok(redraw_if(self.messages().len() > before))
            }
            Event::RunFinished(finished) => {
                let has_cut = self.progress.finish_run(finished);
                Ok(redraw_if(self.cut_listed(&finished.metadata, Status::Aborted) || has_cut))
            }
            Event::SubagentError(error) => {
                Ok(redraw_if(self.progress.fail_subagent(&error.subagent_run_id)))
            }
            Event::RunError(error) => {
                let has_cut = self.progress.cut_all(Status::Error);
                Ok(redraw_if(self.cut_listed(&error.metadata, Status::Error) || has_cut))
            }
            _ => Ok(Change::None),
        }
    }

    fn replace_state(&mut self, state: Json) {
        self.patched.forget(None);
        self.state = state;
    }

    /// Fails unless `weight` more is within the limit, once `next` has replaced what it does.
    #[inline(always)]
    pub(crate) fn make_room(
        &mut self,
        weight: usize,
        next: Option<&Event>,
    ) -> Result<(), Violation> {
        if self.budget.take(weight) {
            return Ok(());
        }
        self.budget.reset(weight + budget::count(self.messages(), &self.state, next), &self.limits)
    }

    fn restate(&mut self, snapshot: &MessagesSnapshot) -> Change {
        let removed = self.history.reconcile(snapshot);
        for id in snapshot.messages.iter().map(Message::id).chain(&removed) {
            self.patched.forget(Some(id));
        }
        let statuses =
            snapshot.metadata.as_ref().and_then(|all| all.get(STATUSES_KEY)?.as_object());
        if let Some(statuses) = statuses {
            let status_of = |id: &str| {
                let status = statuses.get(id).and_then(|status| Status::deserialize(status).ok());
                status.unwrap_or(Status::Done)
            };
            for message in &snapshot.messages {
                self.progress.restore(Key::Message(message.id().clone()), status_of(message.id()));
                for call in message.tool_calls() {
                    self.progress.restore(Key::Call(call.id.clone()), status_of(&call.id));
                }
            }
        }
        Change::Messages
    }

    /// Marks the messages that a run's last event lists as cut short. An activity has no event that
    /// would show that. Returns whether there were any.
    fn cut_listed(&mut self, metadata: &Option<Metadata>, status: Status) -> bool {
        let listed = metadata.as_ref().and_then(|all| all.get(ABORTED_KEY)?.as_array());
        let mut has_cut = false;
        for id in listed.into_iter().flatten().filter_map(Value::as_str) {
            if self.history.find(id).is_some() {
                self.progress.restore(Key::Message(id.into()), status);
                has_cut = true;
            }
        }
        has_cut
    }

    fn store_encrypted(&mut self, event: &ReasoningEncryptedValue) -> Result<Change, Violation> {
        let id = &event.entity_id;
        let target = match event.subtype {
            EntityKind::Message => self.history.message_mut(id).and_then(|(message, found)| {
                Some((Change::MessageUpdated { message }, found.encrypted_value_mut()?))
            }),
            EntityKind::ToolCall => self.history.call_mut(id).map(|(message, found)| {
                (Change::ToolCallUpdated { message }, &mut found.encrypted_value)
            }),
        };
        let (change, slot) =
            target.ok_or_else(|| unknown_target("/entityId", event.subtype.as_str(), id))?;
        *slot = Some(event.encrypted_value.clone());
        Ok(change)
    }

    /// The whole, unanswered calls among those `named`, or if none are among all that the run made.
    pub(crate) fn pending_tool_calls(&self, named: &[ToolCallId]) -> Vec<ToolCall> {
        let ids: Vec<_> = if named.is_empty() {
            self.progress.started_calls().collect()
        } else {
            named.iter().collect()
        };
        let mut seen = crate::hash::HashSet::default();
        let mut pending = Vec::new();
        for id in ids {
            if !self.history.is_answered(id)
                && seen.insert(id)
                && let Some(call) = self.tool_call(id)
                && self.tool_call_status(call) == Status::Done
            {
                pending.push(call.clone());
            }
        }
        pending
    }

    /// Says how much memory its owner needs for the stream besides, which counts against the limit.
    #[inline]
    pub(crate) fn set_outside_weight(&mut self, weight: usize) {
        self.budget.outside = weight;
    }

    /// Marks what is still streaming as failed, for a stream that was rejected.
    pub(crate) fn fail_all(&mut self) {
        self.progress.cut_all(Status::Error);
    }

    pub(crate) fn into_messages(self) -> Vec<Message> {
        self.history.into_messages()
    }
}

#[inline]
pub(crate) fn merge(target: &mut Option<Metadata>, update: Option<&Metadata>) {
    match (target, update) {
        (_, None) => {}
        (Some(known), Some(update)) => known.merge(update),
        (target, Some(update)) => *target = Some(update.clone()),
    }
}

fn unknown_target(pointer: &str, noun: &str, id: &str) -> Violation {
    Violation::new(
        Rule::UnknownTarget,
        pointer,
        format_args!("skipped: there is no {noun} {:?}", clip(id)),
    )
}
