//! What a model's answer is made of, whoever the provider is.

use crate::json::open_set;
use crate::types::content::Content;
use crate::types::outcome::TokenUsage;
use crate::types::{Delta, MessageId, ToolCallId};

/// One piece of a model's answer, to [write](crate::Producer::write) to a [`Turn`](crate::Turn).
///
/// Messages and calls open and close by themselves. The three `Start` pieces are for a writer that
/// must choose an id, or open an item before its first delta.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Piece {
    /// Text of the answer. After reasoning or a tool call it starts a new message.
    Text(Delta),
    /// Reasoning, which gets a message inside a span of its own.
    Reasoning(Delta),
    /// An opaque value that the provider wants back with the reasoning before it.
    Sealed(String),
    /// Part of a tool call.
    Call(CallPiece),
    /// The result of a call, which it ends if that is still open.
    Result(ToolCallId, Content),
    /// Tokens to add to the run's usage.
    Usage(TokenUsage),
    /// Why the model stopped. The last one counts.
    Stop(StopReason),
    /// Opens a text message with this id.
    StartText(MessageId),
    /// Opens a reasoning message with this id.
    StartReasoning(MessageId),
    /// Opens a call of the named tool in the message that was written last, by whichever turn. It is
    /// refused while a call with this id is open.
    StartCall(ToolCallId, String),
}

/// Part of a tool call. Set what the provider sent; the turn works out which call is meant.
///
/// A piece continues the call with its id, or else the one with its index, or else the last. A new
/// call needs a name. An empty id or name counts as none.
///
/// ```
/// use agui_core::CallPiece;
///
/// let first = CallPiece::new("").index(0).id("call_0").name("weather");
/// let second = CallPiece::new(r#"{"city":"Rome"}"#).index(0);
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct CallPiece {
    /// The call's place among those of the answer.
    pub index: Option<u64>,
    /// The provider's id for the call.
    pub id: Option<ToolCallId>,
    /// The tool.
    pub name: Option<String>,
    /// The next piece of the arguments.
    pub arguments: Delta,
}

impl CallPiece {
    /// A piece of the arguments, which may be empty.
    pub fn new(arguments: impl Into<Delta>) -> Self {
        Self { arguments: arguments.into(), ..Self::default() }
    }

    /// Sets the index.
    #[must_use]
    pub fn index(mut self, index: u64) -> Self {
        self.index = Some(index);
        self
    }

    /// Sets the id.
    #[must_use]
    pub fn id(mut self, id: impl Into<ToolCallId>) -> Self {
        self.id = Some(id.into());
        self
    }

    /// Sets the tool's name.
    #[must_use]
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }
}

impl From<CallPiece> for Piece {
    fn from(piece: CallPiece) -> Self {
        Self::Call(piece)
    }
}

open_set! {
    /// Why a model stopped, which decides what [ending its turn](crate::Producer::end_turn) does.
    pub enum StopReason {
        /// The answer is whole, with or without tool calls.
        Complete = "stop",
        /// It ran out of tokens. Its last call, if it has one, is cut off.
        Length = "length",
        /// A content filter stopped it. All its open calls are cut off.
        Filtered = "content_filter",
        /// It failed, or its stream broke. All its open calls are cut off.
        Failed = "error",
    }
}
