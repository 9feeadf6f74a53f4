//! What a reader has found, on its way to the run.

use agui_core::outcome::{Interrupt, TokenUsage};
use agui_core::{CallPiece, Delta, Event, Json, Metadata, Piece, StopReason, ToolCallId};

use crate::error::Error;

/// Names one of the answers that are under way. A model has only the main one, and a framework
/// opens one more for each model or part, since those may interleave.
pub(crate) type LaneId = usize;

pub(super) const MAIN_LANE: LaneId = 0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum TextKind {
    Answer,
    Reasoning,
}

/// Each is queued with the lane that was current.
#[derive(Debug)]
pub(crate) enum Step {
    Text(TextKind, Delta),
    Call(CallPiece),
    /// Any other. What is large is boxed, since every delta moves a whole step through the queue.
    Piece(Box<Piece>),
    /// A sealed value, with the members of its origin.
    Seal(String, Metadata),
    /// With the reason as the provider spells it.
    Stop(StopReason, String),
    Refusal(String),
    /// The response's usage so far, in place of the last.
    Usage(Box<TokenUsage>),
    /// It replaces the earlier one with its key, if it has one.
    Activity {
        key: Option<String>,
        kind: String,
        content: Json,
    },
    Event(Box<Event>),
    /// For a call of a lane that has been closed, by the id that the upstream gave it.
    Result(ToolCallId, String),
    /// The lane's calls join the assistant's last message, whichever lane wrote it.
    JoinLastMessage,
    /// No later call joins an earlier message.
    LeaveLastMessage,
    /// Why the closed lanes stopped no longer counts, since the framework has gone on from there.
    ForgetStops,
    Close,
    /// Closes the lane and cuts off its calls, without failing the run.
    Abandon,
    Finish(Vec<Interrupt>),
    Cancel,
    Fail(Error),
}
