//! What the model thinks before it answers.

use super::Event;
use crate::json::closed_set;
use crate::types::{Delta, MessageId};

events! {
    /// Opens a span of thinking, which may hold several reasoning messages.
    pub attributed ReasoningStart: reasoning_start {
        required {
            /// The span.
            message_id: MessageId = "messageId",
        }
    }

    /// Opens a reasoning message.
    pub attributed ReasoningMessageStart: reasoning_message_start {
        required {
            /// The message.
            message_id: MessageId = "messageId",
        }
        fixed { "role" = "reasoning" }
    }

    /// Extends an open reasoning message.
    pub attributed ReasoningMessageContent: reasoning_message_content {
        required {
            /// The message.
            message_id: MessageId = "messageId",
            /// The next piece of text.
            delta: Delta = "delta",
        }
    }

    /// Closes a reasoning message.
    pub attributed ReasoningMessageEnd: reasoning_message_end {
        required {
            /// The message.
            message_id: MessageId = "messageId",
        }
    }

    /// Shorthand for a reasoning message's start, content and end, which consumers expand.
    pub attributed ReasoningMessageChunk: reasoning_message_chunk {
        required {}
        optional {
            /// The message; required on its first chunk.
            message_id: MessageId = "messageId",
            /// The next piece of text.
            delta: Delta = "delta",
        }
    }

    /// Closes a span of thinking.
    pub attributed ReasoningEnd: reasoning_end {
        required {
            /// The span.
            message_id: MessageId = "messageId",
        }
    }

    /// A provider's private reasoning, which the consumer stores and sends back unread.
    pub attributed ReasoningEncryptedValue: reasoning_encrypted_value {
        required {
            /// What `entity_id` names.
            subtype: EntityKind = "subtype",
            /// The message or tool call that stores the value.
            entity_id: String = "entityId",
            /// The opaque value.
            encrypted_value: String = "encryptedValue",
        }
    }
}

closed_set! {
    /// What an encrypted value belongs to.
    pub enum EntityKind {
        /// A message.
        Message = "message",
        /// A tool call.
        ToolCall = "tool-call",
    }
}
