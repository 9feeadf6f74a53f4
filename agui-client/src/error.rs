//! What can go wrong in calling an agent.

use std::sync::Arc;
use std::time::Duration;

use agui_core::{InterruptId, ToolCallId, Violation};
use reqwest::StatusCode;

/// Why a run could not start, or could not be read to its end.
///
/// An agent's own failure is not one of these: it is a `RUN_ERROR` event, and `Ending::Failed`.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The URL or a header is not valid, or two settings cannot work together.
    #[error("invalid {0}")]
    Setting(String),
    /// The connection could not be made, or broke.
    #[error("the connection to the agent failed")]
    Transport(#[source] Arc<dyn std::error::Error + Send + Sync>),
    /// The server refused the request, or redirected it.
    #[error("the agent answered {status}: {body:?}")]
    #[non_exhaustive]
    Status {
        /// The response's status.
        status: StatusCode,
        /// Up to 8 KiB of its body, or for a redirect the target.
        body: String,
        /// How long the server asks to wait, if it gave `Retry-After` in seconds.
        retry_after: Option<Duration>,
    },
    /// The response is not a stream of events.
    #[error("the agent answered with the content type {0:?}, not text/event-stream")]
    ContentType(String),
    /// Nothing arrived for this long, not even a heartbeat.
    #[error("the agent sent nothing for {0:?}")]
    Idle(Duration),
    /// The stream broke a rule of the protocol.
    #[error(transparent)]
    Protocol(#[from] Violation),
    /// The response ended before the run did.
    #[error("the response ended before the run did")]
    Truncated,
    /// A resumable run's events did not follow on, also after attaching again. None past the gap was used.
    #[error("the event after the one with the id {after} is missing")]
    #[non_exhaustive]
    Gap {
        /// The id of the last event that was in order.
        after: u64,
    },
    /// The run was stopped by its [`StopHandle`](crate::StopHandle).
    #[error("the run was stopped")]
    Stopped,
    /// The last run waits for an answer to this interrupt. Nothing was sent.
    #[error("interrupt {0:?} has no answer; resolve or cancel it with `Thread::resume`")]
    UnansweredInterrupt(InterruptId),
    /// The last run did not raise this interrupt. Nothing was sent.
    #[error("interrupt {0:?} is not waiting for an answer")]
    UnknownInterrupt(InterruptId),
    /// Providers refuse a history with an unanswered tool call. Nothing was sent.
    #[error(
        "tool call {0:?} has no result; call `Thread::answer` or `Thread::drop_unanswered_tool_calls`"
    )]
    UnansweredToolCall(ToolCallId),
    /// There is no such call, or it has its answer.
    #[error("tool call {0:?} is not waiting for an answer")]
    UnknownToolCall(ToolCallId),
    /// The request of the compact dialect has no place for this. Nothing was sent.
    #[error(
        "a compact request has no tools or context: only a user's text, and forwarded props that are an object without `message`"
    )]
    NotCompact,
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        // A URL may hold a key.
        Self::Transport(Arc::new(error.without_url()))
    }
}
