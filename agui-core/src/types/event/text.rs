//! Text messages.

use super::Event;
use crate::types::message::Role;
use crate::types::{Delta, MessageId};

events! {
    /// Opens a text message, or reopens a closed one to append to it.
    pub attributed TextMessageStart: text_message_start {
        required {
            /// The message.
            message_id: MessageId = "messageId",
        }
        optional {
            /// Who speaks; absent means the assistant.
            role: Role = "role",
            /// Tells apart speakers of one role.
            name: String = "name",
        }
    }

    /// Extends an open text message.
    pub attributed TextMessageContent: text_message_content {
        required {
            /// The message.
            message_id: MessageId = "messageId",
            /// The next piece of text.
            delta: Delta = "delta",
        }
    }

    /// Closes a text message.
    pub attributed TextMessageEnd: text_message_end {
        required {
            /// The message.
            message_id: MessageId = "messageId",
        }
    }

    /// Shorthand for a text message's start, content and end, which consumers expand.
    pub attributed TextMessageChunk: text_message_chunk {
        required {}
        optional {
            /// The message; required on its first chunk.
            message_id: MessageId = "messageId",
            /// Who speaks; absent means the assistant.
            role: Role = "role",
            /// Tells apart speakers of one role.
            name: String = "name",
            /// The next piece of text.
            delta: Delta = "delta",
        }
    }
}
