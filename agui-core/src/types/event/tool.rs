//! Tool calls.

use super::Event;
use crate::json::Constraint;
use crate::types::content::Content;
use crate::types::{Delta, MessageId, ToolCallId};

events! {
    /// Opens a tool call.
    pub attributed ToolCallStart: tool_call_start {
        required {
            /// The call.
            tool_call_id: ToolCallId = "toolCallId",
            /// The tool.
            tool_call_name: String = "toolCallName",
        }
        optional {
            /// The assistant message that carries the call.
            parent_message_id: MessageId = "parentMessageId",
        }
    }

    /// Extends the arguments of an open tool call.
    pub attributed ToolCallArgs: tool_call_args {
        required {
            /// The call.
            tool_call_id: ToolCallId = "toolCallId",
            /// The next piece of the arguments, which by convention add up to JSON.
            delta: Delta = "delta",
        }
    }

    /// Closes a tool call. Its arguments are complete, though not necessarily valid.
    pub attributed ToolCallEnd: tool_call_end {
        required {
            /// The call.
            tool_call_id: ToolCallId = "toolCallId",
        }
    }

    /// Shorthand for a tool call's start, arguments and end, which consumers expand.
    pub attributed ToolCallChunk: tool_call_chunk {
        required {}
        optional {
            /// The call; required on its first chunk.
            tool_call_id: ToolCallId = "toolCallId",
            /// The tool; required on the first chunk.
            tool_call_name: String = "toolCallName",
            /// The assistant message that carries the call.
            parent_message_id: MessageId = "parentMessageId",
            /// The next piece of the arguments.
            delta: Delta = "delta",
        }
    }

    /// Answers a tool call that the agent ran itself, with a tool message.
    pub attributed ToolCallResult: tool_call_result {
        required {
            /// The tool message that this creates.
            message_id: MessageId = "messageId",
            /// The call that is answered.
            tool_call_id: ToolCallId = "toolCallId",
            /// What the tool returned.
            content: Content = "content",
        }
        optional {
            /// Always `tool`, when it is present.
            role: String = "role" where TOOL,
        }
    }
}

const TOOL: Constraint<str> = Constraint {
    holds: |role| role == "tool",
    expected: "\"tool\"",
    keywords: r#"{"const": "tool"}"#,
};
