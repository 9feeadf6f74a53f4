//! Upstream failures, as a code for the user and a text for the log.

use std::fmt::Display;

use agui_core::event::RunError;
use agui_core::{ErrorCode, Violation, strip_controls};
use serde_json::Value;

/// Why an upstream stream gave no success. It displays the upstream's own text, which is for the
/// log; [`event`](Self::event) is what a user may see.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.detail)]
pub struct Error(Box<Parts>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Parts {
    kind: ErrorKind,
    code: ErrorCode,
    refusal: Option<String>,
    detail: String,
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

impl Error {
    /// The error of an HTTP response that is not a success.
    pub fn from_status(status: u16, body: &str) -> Self {
        Self::new(
            ErrorKind::Reported,
            classify(Some(status.into()), body),
            format!("HTTP {status}: {body}"),
        )
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The `RUN_ERROR` for it: a code, with a friendly message or the model's refusal.
    pub fn event(&self) -> RunError {
        let Parts { code, refusal, .. } = &*self.0;
        RunError::new(refusal.as_deref().unwrap_or(code.friendly_message())).code(code.clone())
    }

    fn new(kind: ErrorKind, code: ErrorCode, detail: String) -> Self {
        Self(Box::new(Parts { kind, code, refusal: None, detail }))
    }

    /// An error object or text inside a stream.
    pub(crate) fn reported(error: &Value) -> Self {
        let status = ["status_code", "status", "code"].iter().find_map(|key| error[key].as_u64());
        // Other members may quote the model's output, which says nothing about the cause.
        let words =
            ["type", "code", "message", "repr"].map(|key| error[key].as_str().unwrap_or_default());
        let detail = error.as_str().map_or_else(|| error.to_string(), String::from);
        let code = classify(status, error.as_str().unwrap_or(&words.join(" ")));
        Self::new(ErrorKind::Reported, code, detail)
    }

    pub(crate) fn refusal(text: &str) -> Self {
        let detail = format!("the model refused: {text}");
        let mut error = Self::new(ErrorKind::Reported, ErrorCode::ContentFilter, detail);
        error.0.refusal = (!text.is_empty()).then(|| strip_controls(text).into());
        error
    }

    pub(crate) fn malformed(detail: impl Display) -> Self {
        Self::new(ErrorKind::Malformed, ErrorCode::ModelError, detail.to_string())
    }

    pub(crate) fn cut() -> Self {
        Self::new(
            ErrorKind::Cut,
            ErrorCode::ModelError,
            "the upstream stream stopped before its end".into(),
        )
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::malformed(error)
    }
}

impl From<Violation> for Error {
    fn from(violation: Violation) -> Self {
        Self::malformed(violation.message())
    }
}

fn classify(status: Option<u64>, text: &str) -> ErrorCode {
    let letters: String = text.chars().filter(char::is_ascii_alphabetic).collect();
    let letters = letters.to_ascii_lowercase();
    let says = |words: &[&str]| words.iter().any(|word| letters.contains(word));
    match status {
        Some(429 | 503 | 529) => ErrorCode::RateLimit,
        Some(408 | 504 | 524) => ErrorCode::Timeout,
        _ if says(&["contentfilter", "contentpolicy", "moderation"]) => ErrorCode::ContentFilter,
        _ if says(&["ratelimit", "toomanyrequests", "overloaded"]) => ErrorCode::RateLimit,
        _ if says(&["timeout", "timedout"]) => ErrorCode::Timeout,
        _ => ErrorCode::ModelError,
    }
}
