//! What a run or a subagent reports when it ends.
//!
//! ```
//! use agui_core::event::RunFinished;
//! use agui_core::outcome::{Interrupt, Outcome, TokenUsage};
//!
//! let finished = RunFinished::new("thread", "run")
//!     .outcome(Outcome::interrupt([Interrupt::new("ask-1", "approval").message("Send it?")]))
//!     .usage([TokenUsage::new().output_tokens(12u64)]);
//! assert_eq!(finished.outcome.unwrap().kind(), "interrupt");
//! ```

use crate::json::{Constraint, Json, OBJECT, record, tagged};
use crate::types::{InterruptId, Metadata, SubagentRunId, ToolCallId};

/// The key in `RUN_FINISHED`'s metadata for a reason that AG-UI has no outcome for, such as `length`.
pub const FINISH_REASON_KEY: &str = "finishReason";

/// The key in the metadata of a run's last event that lists the ids of what the ending cut short.
pub const ABORTED_KEY: &str = "agui.aborted";

tagged! {
    /// Why a run ended without failing.
    pub enum Outcome by "type" else UnknownMember {
        Success(Success) = "success",
        Interrupt(Interrupted) = "interrupt",
        Cancelled(Cancelled) = "cancelled",
    }
}

tagged! {
    /// Why a subagent's invocation ended without failing.
    pub enum SubagentOutcome by "type" else UnknownMember {
        Success(SubagentSuccess) = "success",
        Suspended(Suspended) = "suspended",
    }
}

record! {
    /// The run completed.
    pub struct Success: Outcome::success {
        required {}
        lists(omit_empty = true) {
            /// The tool calls left for the application. An empty list does not mean that none are.
            pending_tool_call_ids: ToolCallId = "pendingToolCallIds",
        }
    }

    /// The run stopped to ask for something, and a later run resumes it.
    pub struct Interrupted: Outcome::interrupt {
        required {
            /// What it waits for: at least one.
            interrupts: Vec<Interrupt> = "interrupts" where NOT_EMPTY,
        }
    }

    /// The run was stopped on purpose before it completed.
    pub struct Cancelled: Outcome::cancelled {
        required {}
    }

    /// The invocation completed.
    pub struct SubagentSuccess: SubagentOutcome::success {
        required {}
    }

    /// The invocation waits for input, and a later run may continue it.
    pub struct Suspended: SubagentOutcome::suspended {
        required {}
        lists(omit_empty = true) {
            /// The interrupts that it raised itself.
            interrupt_ids: InterruptId = "interruptIds",
        }
    }

    /// Something that a run needs from outside, such as an approval.
    pub struct Interrupt {
        required {
            /// What a [`Resume`](crate::types::input::Resume) answers; unique within the run.
            id: InterruptId = "id",
            /// The kind of need, such as `approval`.
            reason: String = "reason",
        }
        optional {
            /// The question, for a person.
            message: String = "message",
            /// The tool call that an approval is about.
            tool_call_id: ToolCallId = "toolCallId",
            /// A JSON Schema for the answer.
            response_schema: Json = "responseSchema" where OBJECT,
            /// When it can no longer be answered, by convention in ISO 8601.
            expires_at: String = "expiresAt",
            /// The subagent that raised it.
            subagent_run_id: SubagentRunId = "subagentRunId",
            /// Data that the protocol does not model.
            metadata: Metadata = "metadata",
        }
    }

    /// What a run's calls to one model cost. An absent count is unknown, not zero.
    pub struct TokenUsage {
        required {}
        optional {
            /// The provider, in lower case.
            provider: String = "provider",
            /// The model.
            model: String = "model",
            /// All prompt tokens, cached or not.
            input_tokens: u64 = "inputTokens",
            /// All generated tokens, reasoning included.
            output_tokens: u64 = "outputTokens",
            /// Input plus output.
            total_tokens: u64 = "totalTokens",
            /// The part of the output that was reasoning.
            reasoning_tokens: u64 = "reasoningTokens",
            /// The part of the input that was read from a cache.
            cached_input_tokens: u64 = "cachedInputTokens",
            /// The part of the input that was written to a cache.
            cache_write_input_tokens: u64 = "cacheWriteInputTokens",
        }
    }
}

const NOT_EMPTY: Constraint<[Interrupt]> = Constraint {
    holds: |list| !list.is_empty(),
    expected: "at least one interrupt",
    keywords: r#"{"minItems": 1}"#,
};

impl TokenUsage {
    /// Adds the counts that `other` knows.
    pub(crate) fn add(&mut self, other: &Self) {
        for (sum, count) in [
            (&mut self.input_tokens, other.input_tokens),
            (&mut self.output_tokens, other.output_tokens),
            (&mut self.total_tokens, other.total_tokens),
            (&mut self.reasoning_tokens, other.reasoning_tokens),
            (&mut self.cached_input_tokens, other.cached_input_tokens),
            (&mut self.cache_write_input_tokens, other.cache_write_input_tokens),
        ] {
            if let Some(count) = count {
                *sum = Some(count.saturating_add(sum.unwrap_or(0)));
            }
        }
    }
}
