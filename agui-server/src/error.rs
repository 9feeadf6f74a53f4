//! An agent's failure, in two parts: what the client is told, and what the log is told.

use std::error::Error;
use std::fmt;

use agui_core::ErrorCode;
use agui_core::event::RunError;

type Detail = Box<dyn Error + Send + Sync>;

/// Why an agent failed. It ends the run with one `RUN_ERROR`.
///
/// `?` makes one from any error. The client then gets a code and a friendly message, and the error's
/// own text goes only to `tracing` and the finish hook.
///
/// ```
/// use agui_core::ErrorCode;
/// use agui_server::AgentError;
///
/// let error = AgentError::new(ErrorCode::RateLimit).with_detail("429 from the provider");
/// let own_words = AgentError::new("QUOTA").with_message("You have used today's questions.");
/// ```
#[derive(Debug)]
pub struct AgentError(Box<Parts>);

#[derive(Debug)]
struct Parts {
    event: RunError,
    detail: Option<Detail>,
}

impl AgentError {
    /// An error with this code and the code's friendly message.
    pub fn new(code: impl Into<ErrorCode>) -> Self {
        let code = code.into();
        Self::from_event(RunError::new(code.friendly_message()).code(code))
    }

    /// Sets the message that the client sees.
    #[must_use]
    pub fn with_message(mut self, message: impl Into<String>) -> Self {
        self.0.event.message = message.into();
        self
    }

    /// Sets the cause, which the client never sees.
    #[must_use]
    pub fn with_detail(mut self, detail: impl Into<Detail>) -> Self {
        self.0.detail = Some(detail.into());
        self
    }

    /// What the client is sent.
    pub fn event(&self) -> &RunError {
        &self.0.event
    }

    /// The cause.
    pub fn detail(&self) -> Option<&(dyn Error + Send + Sync + 'static)> {
        self.0.detail.as_deref()
    }

    pub(crate) fn from_event(event: RunError) -> Self {
        Self(Box::new(Parts { event, detail: None }))
    }
}

/// The code is `TIMEOUT` for tokio's `Elapsed`, and `MODEL_ERROR` for anything else.
impl<E: Into<Detail>> From<E> for AgentError {
    fn from(error: E) -> Self {
        let detail = error.into();
        let is_timeout = detail.is::<tokio::time::error::Elapsed>();
        Self::new(if is_timeout { ErrorCode::Timeout } else { ErrorCode::ModelError })
            .with_detail(detail)
    }
}

/// The message with all its causes, for a log.
impl fmt::Display for AgentError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(detail) = self.detail() else { return f.write_str(&self.0.event.message) };
        write!(f, "{detail}")?;
        std::iter::successors(detail.source(), |&cause| cause.source())
            .try_for_each(|cause| write!(f, ": {cause}"))
    }
}
