//! What can go wrong in calling a server.

use std::sync::Arc;
use std::time::Duration;

#[cfg(feature = "agent")]
use agui_core::{InterruptId, ToolCallId, Violation};
use reqwest::StatusCode;

/// Why a request failed, or a stream could not be read to its end.
///
/// An agent's own failure is not one of these: it is a `RUN_ERROR` event, and `Ending::Failed`.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The URL or a header is not valid, or two settings cannot work together.
    #[error("invalid {0}")]
    Setting(String),
    /// It was polled outside a tokio runtime. Nothing was sent.
    #[error("there is no tokio runtime here; poll this in `Runtime::block_on` or in a tokio task")]
    NoRuntime,
    /// The connection could not be made, or broke.
    #[error("the connection failed: {}", root_cause(&**.0))]
    Transport(#[source] Arc<dyn std::error::Error + Send + Sync>),
    /// The server refused the request, or redirected it.
    #[error("the server answered {status}: {}", body.replace(char::is_control, " "))]
    #[non_exhaustive]
    Status {
        /// The response's status.
        status: StatusCode,
        /// Up to 8 KiB of its body, or for a redirect the target.
        body: String,
        /// How long the server asks to wait, if it gave `Retry-After`.
        retry_after: Option<Duration>,
    },
    /// The response is not a stream of events.
    #[error("the server answered with the content type {0:?}, not text/event-stream")]
    ContentType(String),
    /// Nothing arrived for this long, not even a heartbeat.
    #[error("the server sent nothing for {0:?}")]
    Idle(Duration),
    /// A frame, or a stored thread, has more than this many bytes.
    #[error("the server sent more than {0} bytes in one piece")]
    TooLarge(usize),
    /// The stream broke a rule of the protocol.
    #[error(transparent)]
    #[cfg(feature = "agent")]
    Protocol(#[from] Violation),
    /// The response ended before its run or its frame did, or where an `EventSource` wanted more.
    #[error("the response ended early")]
    Truncated,
    /// A resumable run's events did not follow on, also after attaching again. None past the gap was used.
    #[error("the event after the one with the id {after} is missing")]
    #[non_exhaustive]
    #[cfg(feature = "agent")]
    Gap {
        /// The id of the last event that was in order.
        after: u64,
    },
    /// The run was stopped by its [`StopHandle`](crate::StopHandle).
    #[error("the run was stopped")]
    #[cfg(feature = "agent")]
    Stopped,
    /// The last run waits for an answer to this interrupt. Nothing was sent.
    #[error("interrupt {0:?} has no answer; resolve or cancel it with `Thread::resume`")]
    #[cfg(feature = "agent")]
    UnansweredInterrupt(InterruptId),
    /// The last run did not raise this interrupt. Nothing was sent.
    #[error("interrupt {0:?} is not waiting for an answer")]
    #[cfg(feature = "agent")]
    UnknownInterrupt(InterruptId),
    /// This interrupt has expired, and can only be cancelled. Nothing was sent.
    #[error("interrupt {0:?} has expired, and can no longer be answered")]
    #[cfg(feature = "agent")]
    ExpiredInterrupt(InterruptId),
    /// There is no such message to switch to, or none of the user's to edit or to answer again.
    #[error("the conversation has no such message")]
    #[cfg(feature = "agent")]
    NoSuchMessage,
    /// The agent still called the thread's handlers after this many rounds.
    #[error("the agent still called tools after {0} rounds")]
    #[cfg(feature = "agent")]
    TooManyRounds(usize),
    /// The shared state does not fit the type or the pointer that was given.
    #[error("the shared state does not fit: {0}")]
    #[cfg(feature = "agent")]
    State(String),
    /// What the server gave as a stored thread is not one.
    #[error("the server's answer is not a thread: {0}")]
    #[cfg(feature = "agent")]
    NotAThread(String),
    /// The agent left this call to the application, which has not answered it. Nothing was sent.
    #[error(
        "tool call {0:?} has no result; call `Thread::answer` or `Thread::drop_unanswered_tool_calls`"
    )]
    #[cfg(feature = "agent")]
    UnansweredToolCall(ToolCallId),
    /// There is no such call, or it has its answer.
    #[error("tool call {0:?} is not waiting for an answer")]
    #[cfg(feature = "agent")]
    UnknownToolCall(ToolCallId),
    /// The request of the compact dialect has no place for this. Nothing was sent.
    #[error(
        "a compact request has no tools or context: only a user's text, and forwarded props that are an object without `message`"
    )]
    #[cfg(feature = "agent")]
    NotCompact,
}

#[cfg(feature = "agent")]
impl Error {
    /// The `code` in the JSON body of a refusal, such as `THREAD_BUSY` or `HEAD_MOVED`.
    pub fn code(&self) -> Option<String> {
        let Self::Status { body, .. } = self else { return None };
        let body: serde_json::Value = serde_json::from_str(body).ok()?;
        body["code"].as_str().map(String::from)
    }

    pub(crate) fn state(error: impl std::fmt::Display) -> Self {
        Self::State(error.to_string())
    }
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        // A URL may hold a key.
        let error = error.without_url();
        if error.is_builder() {
            return Self::Setting(format!("request: {}", root_cause(&error)));
        }
        Self::Transport(Arc::new(error))
    }
}

/// reqwest's own message only says that a request failed. The reason is at the end of its chain.
fn root_cause(mut error: &(dyn std::error::Error + 'static)) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
