//! Why a request starts no run.

use std::fmt;
use std::time::Duration;

use agui_core::{Rule, Violation};
use http::StatusCode;
use serde_json::{Value, json};

/// How long a client is asked to wait when the server has no room.
const BUSY_WAIT: Duration = Duration::from_secs(1);

/// Why a request starts no run. The client gets the status, and a JSON body with the message as `error`.
///
/// ```
/// use std::time::Duration;
///
/// use agui_server::Refusal;
/// use http::StatusCode;
///
/// let refusal = Refusal::new(StatusCode::TOO_MANY_REQUESTS, "You have used today's questions.")
///     .retry_after(Duration::from_secs(3600));
/// ```
#[derive(Clone, Debug)]
pub struct Refusal {
    pub(crate) status: StatusCode,
    pub(crate) body: Value,
    /// In whole seconds, as the header has it.
    pub(crate) retry_after: Option<u64>,
}

impl Refusal {
    /// A refusal with this status, and a message that the client sees.
    pub fn new(status: StatusCode, message: impl fmt::Display) -> Self {
        Self { status, body: json!({ "error": message.to_string() }), retry_after: None }
    }

    /// Tells the client how long to wait before it tries again.
    #[must_use]
    pub fn retry_after(mut self, wait: Duration) -> Self {
        self.retry_after = Some(wait.as_secs().saturating_add((wait.subsec_nanos() > 0).into()));
        self
    }

    /// Adds `code` to the body, for a client to tell causes apart that have the same status.
    #[must_use]
    pub fn code(mut self, code: &str) -> Self {
        self.body["code"] = code.into();
        self
    }

    /// A 503 for a cause that will pass.
    pub(crate) fn unavailable(message: impl fmt::Display) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, message).retry_after(BUSY_WAIT)
    }

    pub(crate) fn shutting_down() -> Self {
        Self::unavailable("the server is shutting down")
    }

    /// A 503 because the limit of this `setting` is reached.
    pub(crate) fn busy(setting: &str) -> Self {
        tracing::warn!(setting, "a request was refused, since a limit is reached");
        Self::unavailable("the server is busy")
    }

    pub(crate) fn message(&self) -> &str {
        self.body["error"].as_str().unwrap_or_default()
    }
}

impl From<Violation> for Refusal {
    fn from(violation: Violation) -> Self {
        let status = match violation.rule() {
            Rule::ConversationTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            _ => StatusCode::BAD_REQUEST,
        };
        let mut refusal = Self::new(status, &violation);
        refusal.body["field"] = violation.pointer().into();
        refusal.body["rule"] = violation.rule().id().into();
        refusal
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.status, self.message())
    }
}

impl std::error::Error for Refusal {}
