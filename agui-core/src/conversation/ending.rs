//! How a stream ended.

use std::fmt;

use super::Conversation;
use crate::json::Json;
use crate::rules::Violation;
use crate::types::event::{RunError, RunFinished};
use crate::types::message::ToolCall;
use crate::types::outcome::{Interrupt, Outcome};

/// How a stream ended, or its last run if it had several.
#[derive(Clone, Debug, PartialEq)]
#[must_use = "a stream can end without success, and without an error"]
pub enum Ending {
    /// The run completed.
    #[non_exhaustive]
    Success {
        /// Its return value.
        result: Option<Json>,
        /// Calls that it left for the application, which must answer them before the next run.
        pending_tool_calls: Vec<ToolCall>,
    },
    /// The run waits for answers to these.
    Interrupted(Vec<Interrupt>),
    /// The producer stopped the run on purpose.
    Cancelled,
    /// The producer reported that the run failed.
    Failed(RunError),
    /// The stream broke a rule, and cannot be trusted past that point.
    Rejected(Violation),
    /// The stream stopped before the run ended.
    Truncated,
}

/// All that a stream delivered, however it ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use = "a stream can end without success, and without an error"]
pub struct Report {
    /// How it ended.
    pub ending: Ending,
    /// The messages and the state.
    pub conversation: Conversation,
    /// The warnings that had not been taken.
    pub warnings: Vec<Violation>,
}

impl Ending {
    /// Whether the run completed.
    pub fn is_success(&self) -> bool {
        matches!(self, Self::Success { .. })
    }

    /// The ending that `finished` stands for. `may_leave_calls` is false in a dialect that cannot
    /// leave calls to the application.
    pub(crate) fn of(
        finished: &RunFinished,
        conversation: &Conversation,
        may_leave_calls: bool,
    ) -> Self {
        let named = match &finished.outcome {
            Some(Outcome::Interrupt(interrupted)) => {
                return Self::Interrupted(interrupted.interrupts.clone());
            }
            Some(Outcome::Cancelled(_)) => return Self::Cancelled,
            Some(Outcome::Success(success)) => &success.pending_tool_call_ids[..],
            None => &[],
        };
        Self::Success {
            result: finished.result.clone(),
            pending_tool_calls: if may_leave_calls {
                conversation.pending_tool_calls(named)
            } else {
                Vec::new()
            },
        }
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Success { pending_tool_calls, .. } => {
                f.write_str("success")?;
                for call in pending_tool_calls {
                    write!(f, "; a call of {} is pending", call.function.name)?;
                }
                Ok(())
            }
            Self::Interrupted(interrupts) => {
                f.write_str("interrupted")?;
                for asked in interrupts {
                    write!(f, "; {}", asked.message.as_ref().unwrap_or(&asked.reason))?;
                }
                Ok(())
            }
            Self::Cancelled => f.write_str("cancelled"),
            Self::Failed(RunError { message, code: Some(code), .. }) => {
                write!(f, "failed: {message} [{code}]")
            }
            Self::Failed(error) => write!(f, "failed: {}", error.message),
            Self::Rejected(violation) => write!(f, "rejected: {violation}"),
            Self::Truncated => f.write_str("truncated: the stream stopped before the run ended"),
        }
    }
}
