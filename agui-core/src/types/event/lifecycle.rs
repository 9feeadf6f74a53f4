//! Runs and steps.

use std::sync::Arc;

use super::Event;
use crate::json::Json;
use crate::types::outcome::{Outcome, TokenUsage};
use crate::types::{ErrorCode, RunId, RunInput, ThreadId};

events! {
    /// Opens a run.
    pub run RunStarted: run_started {
        required {
            /// The conversation that the run belongs to.
            thread_id: ThreadId = "threadId",
            /// The run.
            run_id: RunId = "runId",
        }
        optional {
            /// The version that the producer speaks; absent before 1.0.
            protocol_version: String = "protocolVersion",
            /// The run that started this one.
            parent_run_id: RunId = "parentRunId",
            /// An echo of what the agent was asked.
            input: Arc<RunInput> = "input",
        }
    }

    /// Ends a run that did not fail.
    pub run RunFinished: run_finished {
        required {
            /// The conversation that the run belongs to.
            thread_id: ThreadId = "threadId",
            /// The run.
            run_id: RunId = "runId",
        }
        optional {
            /// The run's return value.
            result: Json = "result",
            /// Why the run ended; absent means success.
            outcome: Outcome = "outcome",
        }
        lists {
            /// Tokens used, one entry for each provider and model.
            usage: TokenUsage = "usage",
        }
    }

    /// Ends a run that failed, and with it everything that is open.
    pub run RunError: run_error {
        required {
            /// What went wrong, for a person.
            message: String = "message",
        }
        optional {
            /// What went wrong, for a program.
            code: ErrorCode = "code",
        }
        lists {
            /// Tokens used before the failure.
            usage: TokenUsage = "usage",
        }
    }

    /// Opens a named phase of the run.
    pub attributed StepStarted: step_started {
        required {
            /// The step.
            step_name: String = "stepName",
        }
    }

    /// Closes a step.
    pub attributed StepFinished: step_finished {
        required {
            /// The step.
            step_name: String = "stepName",
        }
    }
}
