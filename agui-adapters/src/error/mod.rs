//! Upstream failures, as a code for the user and a text for the log.

mod classify;

use std::fmt::Display;
use std::time::Duration;

use agui_core::event::RunError;
use agui_core::outcome::FINISH_REASON_KEY;
use agui_core::{ErrorCode, JsonIndex, JsonView, Rule, Violation, strip_controls};

use self::classify::Complaint;

/// Why an upstream stream gave no success. It displays the upstream's own text, which is for the
/// log; [`event`](Self::event) is what a user may see.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.detail)]
pub struct Error(Box<Parts>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Parts {
    kind: ErrorKind,
    code: ErrorCode,
    detail: String,
    refusal: Option<String>,
    finish_reason: Option<String>,
    status: Option<u16>,
    retry_after: Option<Duration>,
    likely_format: Option<&'static str>,
    rule: Option<Rule>,
}

/// What went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The upstream reported an error, or refused to answer.
    Reported,
    /// An event of a known type has the wrong shape, or breaks a limit.
    Malformed,
    /// The stream stopped before its end.
    Cut,
}

/// Making one.
impl Error {
    /// The error of an HTTP response that is not a success.
    pub fn from_status(status: u16, body: &str) -> Self {
        let mut complaint = match JsonIndex::default().read(body) {
            Ok(json) => Complaint::of(json),
            Err(_) => Complaint::in_words(body),
        };
        complaint.status = Some(status);
        Self::from_complaint(complaint, format!("HTTP {status}: {body}"))
    }

    /// An error that a stream reports, as an object or a string.
    pub fn reported(error: JsonView<'_>) -> Self {
        let detail = error.as_str().unwrap_or(error.text().into());
        Self::from_complaint(Complaint::of(error), detail.into())
    }

    /// A payload of a known type has the wrong shape.
    pub fn malformed(detail: impl Display) -> Self {
        Self::new(ErrorKind::Malformed, ErrorCode::ModelError, detail.to_string())
    }

    /// The stream stopped before its end.
    pub fn cut() -> Self {
        Self::broken("the upstream stream stopped before its end")
    }

    /// The connection failed.
    pub fn broken(detail: impl Display) -> Self {
        Self::new(ErrorKind::Cut, ErrorCode::ModelError, detail.to_string())
    }

    /// The upstream took too long.
    pub fn timeout(detail: impl Display) -> Self {
        Self::new(ErrorKind::Cut, ErrorCode::Timeout, detail.to_string())
    }

    /// Sets how long the upstream asked to be left alone, as by a `Retry-After` header.
    #[must_use]
    pub fn with_retry_after(mut self, wait: Duration) -> Self {
        self.0.retry_after = Some(wait);
        self
    }

    fn new(kind: ErrorKind, code: ErrorCode, detail: String) -> Self {
        Self(Box::new(Parts {
            kind,
            code,
            detail,
            refusal: None,
            finish_reason: None,
            status: None,
            retry_after: None,
            likely_format: None,
            rule: None,
        }))
    }

    fn from_complaint(complaint: Complaint, detail: String) -> Self {
        let mut error = Self::new(ErrorKind::Reported, complaint.code(), detail);
        error.0.status = complaint.status;
        error.0.retry_after = complaint.retry_after;
        error
    }

    /// An error that a stream reports in text, which may start with JSON.
    pub(crate) fn reported_text(text: &str) -> Self {
        match JsonIndex::default().read_start(text).filter(|json| json.is_object()) {
            Some(json) => Self::reported(json),
            None => Self::from_complaint(Complaint::in_words(text), text.into()),
        }
    }

    pub(crate) fn refusal(text: &str) -> Self {
        let detail = format!("the model refused: {text}");
        let mut error = Self::new(ErrorKind::Reported, ErrorCode::ContentFilter, detail);
        error.0.refusal = Some(strip_controls(text).into());
        error
    }

    /// The model was stopped, for a reason that the provider spells so.
    pub(crate) fn stopped(code: ErrorCode, reason: &str) -> Self {
        let detail = format!("the model stopped with `{reason}`");
        let mut error = Self::new(ErrorKind::Reported, code, detail);
        error.0.finish_reason = Some(reason.into());
        error
    }

    pub(crate) fn with_likely_format(mut self, format: &'static str) -> Self {
        self.0.likely_format = Some(format);
        self
    }
}

/// Reading one.
impl Error {
    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The code for the user, which also tells whether a retry may help.
    pub fn code(&self) -> &ErrorCode {
        &self.0.code
    }

    /// The limit or the rule of AG-UI that the stream broke, if that is what went wrong.
    pub fn rule(&self) -> Option<Rule> {
        self.0.rule
    }

    /// The HTTP status of the response, or the one that an error in the stream names.
    pub fn status(&self) -> Option<u16> {
        self.0.status
    }

    /// How long the upstream asked to be left alone.
    pub fn retry_after(&self) -> Option<Duration> {
        self.0.retry_after
    }

    /// The format that the stream seems to be in, if it was read as another. It is named as
    /// `agui replay --from` takes it.
    pub fn likely_format(&self) -> Option<&'static str> {
        self.0.likely_format
    }

    /// The `RUN_ERROR` for it: a code, with a friendly message or the model's refusal. Its metadata
    /// may have the provider's `finishReason`, and `retryAfter` in seconds.
    pub fn event(&self) -> RunError {
        let Parts { code, refusal, finish_reason, retry_after, .. } = &*self.0;
        let message = refusal.as_deref().unwrap_or(code.friendly_message());
        let mut event = RunError::new(message).code(code.clone());
        if let Some(reason) = finish_reason {
            let metadata = event.metadata.get_or_insert_default();
            metadata.insert(FINISH_REASON_KEY.into(), reason.as_str().into());
        }
        if let Some(wait) = retry_after {
            let seconds = wait.as_secs_f64().ceil() as u32;
            event.metadata.get_or_insert_default().insert("retryAfter".into(), seconds.into());
        }
        event
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::malformed(error)
    }
}

impl From<Violation> for Error {
    fn from(violation: Violation) -> Self {
        let mut error = Self::malformed(violation.message());
        error.0.rule = Some(violation.rule());
        error
    }
}
