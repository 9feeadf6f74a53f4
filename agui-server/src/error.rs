//! An agent's failure, in two parts: what the client is told, and what the log is told.

use std::error::Error;
use std::{fmt, io};

use agui_core::event::RunError;
use agui_core::{ErrorCode, Violation};

pub(crate) type BoxError = Box<dyn Error + Send + Sync>;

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
    /// The agent chose the event's message, which is not just the code's.
    has_chosen_message: bool,
    detail: Option<BoxError>,
    /// Part of the answer that failed has been sent.
    has_output: bool,
}

impl AgentError {
    /// An error with this code and the code's friendly message.
    pub fn new(code: impl Into<ErrorCode>) -> Self {
        let code = code.into();
        let event = RunError::new(code.friendly_message()).code(code);
        Self(Box::new(Parts { event, has_chosen_message: false, detail: None, has_output: false }))
    }

    /// Sets the message that the client sees.
    #[must_use]
    pub fn with_message(mut self, message: impl Into<String>) -> Self {
        self.0.event.message = message.into();
        self.0.has_chosen_message = true;
        self
    }

    /// Sets the cause, which the client never sees.
    #[must_use]
    pub fn with_detail(mut self, detail: impl Into<BoxError>) -> Self {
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

    /// The rule that a write broke, if it was refused. It is `None` once the run has stopped.
    pub fn violation(&self) -> Option<&Violation> {
        self.detail()?.downcast_ref()
    }

    /// The upstream's error, if that is the cause. It has the HTTP status and `Retry-After`.
    #[cfg(feature = "adapters")]
    pub fn upstream(&self) -> Option<&agui_adapters::Error> {
        self.detail()?.downcast_ref()
    }

    /// Whether asking the model again may help, and would show the user nothing twice: the code is
    /// one that passes, and the [relay](crate::Run::relay) that failed had sent nothing yet.
    pub fn can_retry(&self) -> bool {
        !self.0.has_output && self.0.event.code.as_ref().is_some_and(ErrorCode::is_retryable)
    }

    #[cfg(feature = "adapters")]
    pub(crate) fn after_output(mut self, has_output: bool) -> Self {
        self.0.has_output = has_output;
        self
    }

    pub(crate) fn from_event(event: RunError) -> Self {
        let is_friendly =
            event.code.as_ref().is_some_and(|code| code.friendly_message() == event.message);
        Self(Box::new(Parts {
            event,
            has_chosen_message: !is_friendly,
            detail: None,
            has_output: false,
        }))
    }

    /// What a write gives after the run has stopped. No client ever sees it.
    #[cold]
    pub(crate) fn run_stopped() -> Self {
        Self::new("RUN_STOPPED").with_detail("the run has stopped, so nothing more can be written")
    }

    /// What the model and the user read when this is why a tool failed.
    pub(crate) fn as_tool_result(&self) -> &str {
        if self.0.has_chosen_message { &self.0.event.message } else { "Error: the tool failed." }
    }
}

/// An adapter's error keeps its code. A time-out of tokio, reqwest or a socket is a `TIMEOUT`, and
/// anything else a `MODEL_ERROR`.
impl<E: Into<BoxError>> From<E> for AgentError {
    fn from(error: E) -> Self {
        let detail = error.into();
        #[cfg(feature = "adapters")]
        if let Some(upstream) = detail.downcast_ref::<agui_adapters::Error>() {
            return Self::from_event(upstream.event()).with_detail(detail);
        }
        let code = if is_timeout(&*detail) { ErrorCode::Timeout } else { ErrorCode::ModelError };
        Self::new(code).with_detail(detail)
    }
}

pub(crate) fn is_timeout(error: &(dyn Error + 'static)) -> bool {
    std::iter::successors(Some(error), |&error| error.source()).any(|cause| {
        cause.is::<tokio::time::error::Elapsed>()
            || cause.downcast_ref::<io::Error>().is_some_and(|io| io.kind() == io::ErrorKind::TimedOut)
            // The type of reqwest's is private.
            || cause.to_string() == "operation timed out"
    })
}

/// Displays an error with all its causes.
pub(crate) struct WithCauses<'a>(pub &'a dyn Error);

impl fmt::Display for WithCauses<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0)?;
        for cause in std::iter::successors(self.0.source(), |&cause| cause.source()) {
            write!(f, ": {cause}")?;
        }
        Ok(())
    }
}

/// The message with all its causes, for a log.
impl fmt::Display for AgentError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.detail() {
            Some(detail) => WithCauses(detail).fmt(f),
            None => f.write_str(&self.0.event.message),
        }
    }
}
