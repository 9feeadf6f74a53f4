//! One answer of a model, with its messages and calls opened and closed as needed.
//!
//! Two rules keep a turn in step with its run:
//! - A refusal leaves the turn as it was. A piece changes it only after its last event has been
//!   accepted, and forwarding runs inside [`Turn::atomically`].
//! - The turn asks the run whether its items are still open, since any other writer may close them.

mod calls;
mod forward;
mod messages;

use super::assembly::Assembly;
use super::ledger::attributed;
use super::output::Output;
use super::stop::StopReason;
use crate::conversation::Conversation;
use crate::order::{Chunks, Kind, Owner, UndoMap};
use crate::rules::{Limits, Violation};
use crate::types::message::ToolCall;
use crate::types::{Event, Message, MessageId, Metadata, SubagentRunId, ToolCallId};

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
    /// What goes on the end of `message`.
    message_metadata: Option<Metadata>,
    latest: Latest,
    /// The calls that pieces have made.
    assembly: Assembly,
    /// The calls that events have made, oldest first.
    forwarded: Vec<ForwardedCall>,
    last_call_id: Option<ToolCallId>,
    /// By the id that a call came with, the id that it was sent under.
    sent_ids: UndoMap<ToolCallId, ToolCallId>,
    /// The items that forwarded chunks have opened. Each stream's chunks continue only its own.
    chunks: Option<Box<Chunks>>,
    pub(super) stop: Option<StopReason>,
    pub(super) transcript: Option<Box<Conversation>>,
}

#[derive(Debug)]
struct ForwardedCall {
    given_id: ToolCallId,
    sent_id: ToolCallId,
}

/// What a turn wrote last, which a sealed value or metadata belongs to.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Latest {
    Nothing,
    Message,
    SealedMessage,
    /// By its position in the assembly.
    Call(usize),
}

/// What a [`Turn`] came to.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Answer {
    /// Its messages as a client holds them, to add to the history of the next request.
    pub messages: Vec<Message>,
    /// Its calls that are whole and have no result, under the ids that the client knows. Those
    /// that came as pieces have one JSON value as their arguments, unless the tool takes text.
    pub calls: Vec<ToolCall>,
    /// For each of those calls that came as pieces with an id: that id, and the one that the client knows.
    pub call_ids: Vec<(ToolCallId, ToolCallId)>,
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
            message_metadata: None,
            latest: Latest::Nothing,
            assembly: Assembly::default(),
            forwarded: Vec::new(),
            last_call_id: None,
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

    /// The id under which the latest call of its pieces was sent, until
    /// that call has a result or the turn ends.
    pub fn last_call_id(&self) -> Option<&ToolCallId> {
        self.last_call_id.as_ref()
    }
}

impl Turn {
    /// Ends what is open. Returns all of the answer that does not need the transcript.
    pub(super) fn close(&self, out: &mut Output) -> Result<Answer, Violation> {
        let mut stop = self.stop.clone().unwrap_or(StopReason::Complete);
        if stop == StopReason::Complete && self.assembly.has_lost_a_call() {
            stop = StopReason::Failed;
        }
        // The message of a failed turn stays open, so that a failure of the run marks it as unfinished.
        if !stop.is_failure() {
            self.end_message(out)?;
        }
        let call_ids = self.settle_calls(out, &stop)?;
        self.settle_forwarded(out, &stop)?;
        Ok(Answer { messages: Vec::new(), calls: Vec::new(), call_ids, stop })
    }

    /// Adds the transcript to `answer`, and leaves the turn ready for another.
    pub(super) fn complete(&mut self, answer: &mut Answer) {
        let next = if self.transcript.is_some() { Self::new() } else { Self::without_transcript() };
        let ended = std::mem::replace(self, next.with_subagent(self.subagent.clone()));
        if let Some(transcript) = ended.transcript {
            answer.calls = transcript.pending_tool_calls(&[]);
            answer.messages = transcript.into_messages();
        }
    }

    #[inline]
    fn send(&self, out: &mut Output, event: Event) -> Result<(), Violation> {
        out.send(attributed(event, &self.subagent))
    }
}
