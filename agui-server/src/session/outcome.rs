//! How a run ended.

use std::fmt;

use agui_core::outcome::Interrupt;

use crate::error::AgentError;

/// How a run ended, as the server saw it.
#[derive(Debug)]
#[non_exhaustive]
pub enum RunOutcome {
    /// The agent returned `Ok`.
    Success,
    /// The agent returned `Ok`, and waits for answers to these.
    Interrupted(Vec<Interrupt>),
    /// The server cancelled the run, or is shutting down.
    Cancelled,
    /// The agent returned an error, or panicked.
    Failed(AgentError),
    /// The client left.
    Disconnected,
    /// The client stopped reading.
    Stalled,
}

/// One word, for a log or a column. It leaves out the error, whose text is not for clients.
impl fmt::Display for RunOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Success => "success",
            Self::Interrupted(_) => "interrupted",
            Self::Cancelled => "cancelled",
            Self::Failed(_) => "failed",
            Self::Disconnected => "disconnected",
            Self::Stalled => "stalled",
        })
    }
}
