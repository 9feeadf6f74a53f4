//! Work that an agent delegates within its run.

use super::Event;
use crate::json::Json;
use crate::types::outcome::SubagentOutcome;
use crate::types::{ErrorCode, MessageId, SubagentRunId, ToolCallId};

events! {
    /// Announces an invocation of a subagent.
    pub subagent SubagentStarted: subagent_started {
        required {
            /// The invocation.
            subagent_run_id: SubagentRunId = "subagentRunId",
            /// The subagent's name.
            name: String = "name",
        }
        optional {
            /// What it was asked to do.
            description: String = "description",
            /// The invocation that started this one; absent for the agent itself.
            parent_subagent_run_id: SubagentRunId = "parentSubagentRunId",
            /// The tool call that started it.
            parent_tool_call_id: ToolCallId = "parentToolCallId",
            /// The message that started it.
            parent_message_id: MessageId = "parentMessageId",
        }
    }

    /// Ends an invocation that did not fail.
    pub subagent SubagentFinished: subagent_finished {
        required {
            /// The invocation.
            subagent_run_id: SubagentRunId = "subagentRunId",
        }
        optional {
            /// Its return value.
            result: Json = "result",
            /// Why it ended; absent means success.
            outcome: SubagentOutcome = "outcome",
        }
    }

    /// Ends an invocation that failed. The run goes on.
    pub subagent SubagentError: subagent_error {
        required {
            /// The invocation.
            subagent_run_id: SubagentRunId = "subagentRunId",
            /// What went wrong, for a person.
            message: String = "message",
        }
        optional {
            /// What went wrong, for a program.
            code: ErrorCode = "code",
        }
    }
}
