//! One answer of a model, with its messages and calls opened and closed as needed.
//!
//! Two rules keep a turn in step with its run:
//! - A refusal leaves the turn as it was. A piece changes it only after its last event has been
//!   accepted, and forwarding runs inside [`Turn::atomically`].
//! - The turn asks the run whether its items are still open, since any other writer may close them.

use super::calls::replace_call_ids;
use super::ledger::attributed;
use super::output::Output;
use super::piece::{CallPiece, StopReason};
use crate::conversation::Conversation;
use crate::order::{Changes, Chunks, Item, Kind, Owner, UndoMap};
use crate::rules::{Limits, Rule, Violation};
use crate::types::content::Content;
use crate::types::event::{EntityKind, RunFinished, TextMessageStart, ToolCallStart};
use crate::types::message::{Role, ToolCall};
use crate::types::outcome::{FINISH_REASON_KEY, Outcome};
use crate::types::{Delta, Event, Message, MessageId, SubagentRunId, ToolCallId};

/// One answer of a model. Any number may be open in a run, each with messages of its own.
///
/// Give a [`Producer`](crate::Producer) the turn with each [`Piece`](crate::Piece) that the model
/// sends, and then end it. A call whose id the thread already has is sent under a new one.
///
/// ```
/// use agui_core::{CallPiece, Piece, Producer, StopReason, Turn};
///
/// let (mut run, mut turn) = (Producer::new("thread", "run"), Turn::new());
/// run.write(&mut turn, Piece::Text("Let me look.".into()))?;
/// run.write(&mut turn, CallPiece::new(r#"{"city":"#).id("call_0").name("weather"))?;
/// run.write(&mut turn, CallPiece::new(r#""Rome"}"#))?;
///
/// let answer = run.end_turn(&mut turn)?;
/// assert_eq!(answer.messages[0].text(), "Let me look.");
/// assert_eq!(answer.calls[0].function.arguments, r#"{"city":"Rome"}"#);
/// assert_eq!(answer.stop, StopReason::Complete);
/// # Ok::<(), agui_core::Violation>(())
/// ```
#[derive(Debug)]
pub struct Turn {
    pub(super) subagent: Owner,
    /// The text or reasoning message that it wrote last.
    pub(super) message: Option<(Kind, MessageId)>,
    /// The assistant's message that its calls join.
    parent: Option<MessageId>,
    /// The reasoning message that the next sealed value belongs to.
    unsealed: Option<MessageId>,
    /// The calls that it has opened, oldest first.
    calls: Vec<Call>,
    /// The id of a call whose name has not come yet.
    nameless: Option<ToolCallId>,
    /// By the id that a call came with, the id that it was sent under.
    sent_ids: UndoMap<ToolCallId, ToolCallId>,
    /// The items that forwarded chunks have opened. Each stream's chunks continue only its own.
    chunks: Option<Box<Chunks>>,
    pub(super) stop: Option<StopReason>,
    pub(super) transcript: Option<Box<Conversation>>,
}

#[derive(Debug)]
struct Call {
    source: Source,
    index: Option<u64>,
    given_id: Option<ToolCallId>,
    sent_id: ToolCallId,
}

/// Where a call's arguments come from.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Source {
    Pieces,
    Events,
    /// The agent, which opened the call itself and says itself when it is whole.
    Agent,
}

/// What a [`Turn`] came to.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Answer {
    /// Its messages as a client holds them, to add to the history of the next request.
    pub messages: Vec<Message>,
    /// Its calls that are whole and have no result, under the ids that the client knows. Their
    /// arguments are as the model wrote them, and may not be JSON.
    pub calls: Vec<ToolCall>,
    /// Why the model stopped. It is `Complete` if no piece said otherwise.
    pub stop: StopReason,
}

impl Default for Turn {
    fn default() -> Self {
        Self::new()
    }
}

impl Turn {
    /// A turn that keeps what it is given, for its [`Answer`].
    pub fn new() -> Self {
        Self {
            transcript: Some(Box::new(
                Conversation::new().with_limits(Limits::default().without_memory_limits()),
            )),
            ..Self::without_transcript()
        }
    }

    /// A turn that keeps no text or arguments. Its [`Answer`] has no messages and no calls.
    pub fn without_transcript() -> Self {
        Self {
            subagent: None,
            message: None,
            parent: None,
            unsealed: None,
            calls: Vec::new(),
            nameless: None,
            sent_ids: UndoMap::default(),
            chunks: None,
            stop: None,
            transcript: None,
        }
    }

    /// Attributes its events to a subagent.
    #[must_use]
    pub fn with_subagent(mut self, subagent: impl Into<Option<SubagentRunId>>) -> Self {
        self.subagent = subagent.into();
        self
    }

    /// Makes its calls join the assistant's message with this id, until it has text of its own.
    #[must_use]
    pub fn with_message_id(mut self, id: impl Into<Option<MessageId>>) -> Self {
        self.parent = id.into();
        self
    }

    /// The assistant's message that has its latest text or call.
    pub fn message_id(&self) -> Option<&MessageId> {
        self.parent.as_ref()
    }

    /// The id under which its latest call was sent, until that call has a result or the turn ends.
    pub fn last_call_id(&self) -> Option<&ToolCallId> {
        self.calls.last().map(|call| &call.sent_id)
    }
}

/// Messages.
impl Turn {
    #[inline]
    pub(super) fn say(
        &mut self,
        out: &mut Output,
        kind: Kind,
        delta: Delta,
    ) -> Result<(), Violation> {
        if delta.is_empty() {
            return Ok(());
        }
        match self.open_message(out) {
            Some((open, id)) if open == kind => self.send(out, content(kind, id, delta)),
            _ => {
                let id = out.ledger.new_id();
                self.start_message(out, kind, id, |id| Some(content(kind, id, delta)))
            }
        }
    }

    pub(super) fn seal(&mut self, out: &mut Output, value: String) -> Result<(), Violation> {
        let sealed = |id: &MessageId| {
            Event::reasoning_encrypted_value(EntityKind::Message, id.as_str(), value)
        };
        if let Some(id) = &self.unsealed {
            self.send(out, sealed(id))?;
        } else {
            // A message holds one value, so each further one needs a message of its own.
            let id = out.ledger.new_id();
            self.start_message(out, Kind::Reasoning, id, |id| Some(sealed(id)))?;
        }
        self.unsealed = None;
        Ok(())
    }

    /// Ends the open message and starts another. `first` makes its first event, if it has one yet.
    pub(super) fn start_message(
        &mut self,
        out: &mut Output,
        kind: Kind,
        id: MessageId,
        first: impl FnOnce(&MessageId) -> Option<Event>,
    ) -> Result<(), Violation> {
        self.end_message(out)?;
        if kind == Kind::Text {
            self.send(out, TextMessageStart::new(&id).role(Role::Assistant).into())?;
        } else {
            self.send(out, Event::reasoning_start(&id))?;
            self.send(out, Event::reasoning_message_start(&id))?;
        }
        if let Some(event) = first(&id) {
            self.send(out, event)?;
        }
        if kind == Kind::Text {
            self.parent = Some(id.clone());
        } else {
            self.unsealed = Some(id.clone());
        }
        self.message = Some((kind, id));
        Ok(())
    }

    pub(super) fn end_message(&self, out: &mut Output) -> Result<(), Violation> {
        let Some((kind, id)) = self.open_message(out) else { return Ok(()) };
        out.send(Item::new(kind, &id.0).end(self.subagent.clone()))?;
        let span = Item::new(Kind::Span, &id.0);
        if kind == Kind::Reasoning && out.ledger.run.is_open(&span) {
            out.send(span.end(self.subagent.clone()))?;
        }
        Ok(())
    }

    #[inline]
    pub(super) fn open_message(&self, out: &Output) -> Option<(Kind, &MessageId)> {
        let (kind, id) = self.message.as_ref()?;
        out.ledger.run.can_continue(*kind, &id.0).then_some((*kind, id))
    }

    #[inline]
    fn send(&self, out: &mut Output, event: Event) -> Result<(), Violation> {
        out.send(attributed(event, &self.subagent))
    }
}

/// Tool calls.
impl Turn {
    #[inline]
    pub(super) fn call(&mut self, out: &mut Output, piece: CallPiece) -> Result<(), Violation> {
        let CallPiece { index, id, name, arguments } = piece;
        let id = id.filter(|id| !id.is_empty());
        let name = name.filter(|name| !name.is_empty());
        if let Some(call) = self.find_call(index, id.as_ref(), name.is_some()) {
            return self.send(out, Event::tool_call_args(&call.sent_id, arguments));
        }
        let Some(name) = name else {
            if !arguments.is_empty() {
                let message = "a tool call has arguments and no name";
                return Err(Violation::new(Rule::MissingField, "/toolCallName", message));
            }
            self.nameless = id;
            return Ok(());
        };

        let given_id = id.or_else(|| self.nameless.clone());
        let id = given_id.clone().unwrap_or_else(|| out.ledger.new_id());
        let parent = self.parent.clone().unwrap_or_else(|| out.ledger.new_id());
        let sent_id =
            self.open_call(out, ToolCallStart::new(id, name).parent_message_id(&parent))?;
        out.ledger.calls.await_arguments(&sent_id);
        self.send(out, Event::tool_call_args(&sent_id, arguments))?;
        self.nameless = None;
        self.parent = Some(parent);
        self.add_call(Call { source: Source::Pieces, index, given_id, sent_id });
        Ok(())
    }

    pub(super) fn start_call(
        &mut self,
        out: &mut Output,
        id: ToolCallId,
        name: String,
    ) -> Result<(), Violation> {
        let (sent_id, parent) = self.open_call_in_last_message(out, id.clone(), name)?;
        self.parent = Some(parent);
        self.add_call(Call { source: Source::Agent, index: None, given_id: Some(id), sent_id });
        Ok(())
    }

    /// Returns the id that the call was sent under, and its message. It leaves the turn as it is.
    pub(super) fn open_call_in_last_message(
        &self,
        out: &mut Output,
        id: ToolCallId,
        name: String,
    ) -> Result<(ToolCallId, MessageId), Violation> {
        if out.ledger.is_call_open(&id) {
            return Err(Item::new(Kind::ToolCall, &id.0).already_open());
        }
        let last = out.ledger.last_message(&self.subagent).cloned();
        let parent = last.unwrap_or_else(|| out.ledger.new_id());
        let sent_id =
            self.open_call(out, ToolCallStart::new(id, name).parent_message_id(&parent))?;
        Ok((sent_id, parent))
    }

    pub(super) fn answer(
        &mut self,
        out: &mut Output,
        id: ToolCallId,
        content: Content,
    ) -> Result<(), Violation> {
        let own = self.sent_ids.get(&id).cloned();
        let id = own.or_else(|| out.ledger.unanswered_call_meant(&id)).unwrap_or(id);
        self.end_message(out)?;
        if out.ledger.is_call_open(&id) {
            out.ledger.end_call(&id, self.subagent.clone())?;
        }
        let message_id: MessageId = out.ledger.new_id();
        self.send(out, Event::tool_call_result(message_id, &id, content))?;
        self.calls.retain(|call| call.sent_id != id);
        self.parent = None;
        Ok(())
    }

    /// The call that a piece with these members continues.
    #[inline]
    fn find_call(
        &self,
        index: Option<u64>,
        id: Option<&ToolCallId>,
        has_name: bool,
    ) -> Option<&Call> {
        let has_index = |call: &&Call| index.is_none() || index == call.index;
        let has_id = |call: &&Call| call.given_id.as_ref() == id;
        let newest_first = || self.calls.iter().rev();
        match (id, has_name) {
            // Gateways in front of Gemini give every call the index 0, so the id must match too.
            (Some(_), true) => newest_first().filter(has_id).find(has_index),
            (Some(_), false) if index.is_none() => newest_first().find(has_id),
            // Some servers make up a new id for every piece, and then only the index tells.
            (Some(_), false) => {
                let has_both = newest_first().filter(has_id).find(has_index);
                has_both
                    .or_else(|| newest_first().find(has_id))
                    .or_else(|| newest_first().find(has_index))
            }
            (None, true) if index.is_none() => None,
            (None, _) => newest_first().find(has_index),
        }
    }

    fn open_call(
        &self,
        out: &mut Output,
        mut start: ToolCallStart,
    ) -> Result<ToolCallId, Violation> {
        self.end_message(out)?;
        if !out.ledger.calls.may_keep_id(&start, false) {
            out.ledger.rename(&mut start);
        }
        let sent_id = start.tool_call_id.clone();
        self.send(out, start.into())?;
        Ok(sent_id)
    }

    fn add_call(&mut self, call: Call) {
        if let Some(given_id) = &call.given_id {
            self.sent_ids.insert(given_id.clone(), call.sent_id.clone());
        }
        self.calls.push(call);
    }
}

/// Whole events, and the end.
impl Turn {
    /// Learns from the last event of a forwarded run, which is not itself forwarded. The turn takes
    /// its reason for stopping, and its interrupts get the turn's subagent and call ids.
    pub fn learn_ending(&mut self, finished: &mut RunFinished) {
        let reason =
            finished.metadata.as_ref().and_then(|metadata| metadata.get(FINISH_REASON_KEY));
        if let Some(reason) = reason.and_then(|reason| reason.as_str()) {
            self.stop = Some(reason.into());
        }
        let Some(Outcome::Interrupt(interrupted)) = &mut finished.outcome else { return };
        for interrupt in &mut interrupted.interrupts {
            if interrupt.subagent_run_id.is_none() {
                interrupt.subagent_run_id.clone_from(&self.subagent);
            }
            if let Some(sent_id) =
                interrupt.tool_call_id.as_ref().and_then(|id| self.sent_ids.get(id))
            {
                interrupt.tool_call_id = Some(sent_id.clone());
            }
        }
    }

    /// For a write that changes the turn as it goes. If it fails, the changes are taken back.
    #[inline]
    pub(super) fn atomically(
        &mut self,
        write: impl FnOnce(&mut Self) -> Result<(), Violation>,
    ) -> Result<(), Violation> {
        let call_count = self.calls.len();
        self.settle(Changes::Keep);
        let result = write(self);
        if result.is_err() {
            self.calls.truncate(call_count);
            self.settle(Changes::Undo);
        }
        result
    }

    #[inline]
    fn settle(&mut self, changes: Changes) {
        self.sent_ids.settle(changes);
        if let Some(chunks) = &mut self.chunks {
            chunks.settle(changes);
        }
    }

    #[inline]
    pub(super) fn forward(&mut self, out: &mut Output, event: Event) -> Result<(), Violation> {
        let passes = self.chunks.as_ref().map_or(!event.is_chunk(), |chunks| chunks.passes(&event));
        if passes {
            return self.forward_expanded(out, event);
        }
        let mut chunks = self.chunks.take().unwrap_or_default();
        // This starts the undo log of a new one.
        chunks.settle(Changes::Keep);
        let result = chunks.expand(event, &mut |event| self.forward_expanded(out, event));
        self.chunks = Some(chunks);
        result
    }

    #[inline]
    fn forward_expanded(&mut self, out: &mut Output, mut event: Event) -> Result<(), Violation> {
        let Event::ToolCallStart(mut start) = event else {
            if !self.sent_ids.is_empty() {
                replace_call_ids(&mut event, |given| self.sent_ids.get(given).cloned());
            }
            return self.send(out, event);
        };
        let given_id = start.tool_call_id.clone();
        let own = self.sent_ids.get(&given_id);
        if let Some(sent_id) = own {
            start.tool_call_id = sent_id.clone();
        }
        // Starting one's own open call again is a fault, which the run must get to refuse.
        let is_own_and_open = own.is_some_and(|sent_id| out.ledger.is_call_open(sent_id));
        if !is_own_and_open && !out.ledger.calls.may_keep_id(&start, own.is_some()) {
            start.tool_call_id = given_id.clone();
            out.ledger.rename(&mut start);
        }
        let sent_id = start.tool_call_id.clone();
        self.send(out, start.into())?;
        out.ledger.calls.await_arguments(&sent_id);
        self.add_call(Call {
            source: Source::Events,
            index: None,
            given_id: Some(given_id),
            sent_id,
        });
        Ok(())
    }

    pub(super) fn close(&mut self, out: &mut Output) -> Result<(), Violation> {
        let has_failed = matches!(self.stop, Some(StopReason::Filtered | StopReason::Failed));
        // The message of a failed turn stays open, so that a failure of the run marks it as unfinished.
        if !has_failed {
            self.end_message(out)?;
        }
        for (position, Call { source, given_id, sent_id, .. }) in self.calls.iter().enumerate() {
            if !out.ledger.is_call_open(sent_id) {
                continue;
            }
            let ran_out = self.stop == Some(StopReason::Length) && position + 1 == self.calls.len();
            let is_half_written = out.ledger.calls.arguments(sent_id).are_half_written();
            let is_chunked = match (&self.chunks, given_id) {
                (Some(chunks), Some(id)) => chunks.is_open(&Item::new(Kind::ToolCall, &id.0)),
                _ => false,
            };
            match source {
                _ if has_failed || ran_out => out.ledger.cut_off_call(sent_id, &self.subagent)?,
                // Whoever forwarded its start may yet send its end.
                Source::Events if !is_chunked => {}
                Source::Pieces | Source::Events if is_half_written => {
                    out.ledger.cut_off_call(sent_id, &self.subagent)?;
                }
                _ => out.ledger.end_call(sent_id, self.subagent.clone())?,
            }
        }
        if let Some(chunks) = self.chunks.as_ref().filter(|_| !has_failed) {
            for end in chunks.message_ends() {
                self.send(out, end)?;
            }
        }
        Ok(())
    }

    /// Gives what the turn came to, and leaves it ready for another answer.
    pub(super) fn take_answer(&mut self) -> Answer {
        let next = if self.transcript.is_some() { Self::new() } else { Self::without_transcript() };
        let ended = std::mem::replace(self, next.with_subagent(self.subagent.clone()));
        let stop = ended.stop.unwrap_or(StopReason::Complete);
        let Some(transcript) = ended.transcript else {
            return Answer { messages: Vec::new(), calls: Vec::new(), stop };
        };
        Answer {
            calls: transcript.pending_tool_calls(&[]),
            messages: transcript.into_messages(),
            stop,
        }
    }
}

#[inline]
fn content(kind: Kind, id: &MessageId, delta: Delta) -> Event {
    match kind {
        Kind::Reasoning => Event::reasoning_message_content(id, delta),
        _ => Event::text_message_content(id, delta),
    }
}
