//! What a model's answer is made of, whoever the provider is.

use super::stop::StopReason;
use crate::types::content::Content;
use crate::types::outcome::TokenUsage;
use crate::types::{Delta, MessageId, Metadata, ToolCallId};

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
    /// An opaque value that the provider wants back. It becomes the `encryptedValue` of the message
    /// or the call that was written last. If that has one, it gets a reasoning message of its own.
    Sealed(String),
    /// Metadata for the message or the call that was written last. It is sent when that ends.
    Metadata(Metadata),
    /// Ends the open message. What comes next is no part of it, or of the last call.
    EndMessage,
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
/// A piece continues the call with its id, or else the one with its index, or else the last. A call
/// is sent once it has a name. An empty id or name counts as none. Arguments that are sent twice, or
/// after a placeholder such as `{}`, count once.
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
    /// The tool takes free text, so its arguments need not be JSON.
    pub takes_text: bool,
    /// The piece has the final name and all of the arguments, whatever earlier pieces said.
    pub is_whole: bool,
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

    /// Says that the tool takes free text.
    #[must_use]
    pub fn text(mut self) -> Self {
        self.takes_text = true;
        self
    }

    /// Says that the piece has the final name and all of the arguments.
    #[must_use]
    pub fn whole(mut self) -> Self {
        self.is_whole = true;
        self
    }
}

impl From<CallPiece> for Piece {
    fn from(piece: CallPiece) -> Self {
        Self::Call(piece)
    }
}
