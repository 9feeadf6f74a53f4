//! From a request to a run's input, or to the 4xx that says what is wrong with it.

use std::pin::pin;

use agui_core::{Message, MessageId, RunId, RunInput, ThreadId, Violation, compact};
use axum::BoxError;
use axum::extract::OriginalUri;
use axum::http::header::{ALLOW, CONTENT_TYPE};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use bytes::BufMut;
use http_body::Body;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::endpoint::{Dialect, Settings};
use crate::new_id;

/// An answer that is not a stream.
pub(crate) struct Refusal {
    status: StatusCode,
    body: Value,
}

impl Refusal {
    pub fn shutting_down() -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "the server is shutting down")
    }

    pub fn new(status: StatusCode, message: impl std::fmt::Display) -> Self {
        Self { status, body: json!({ "error": message.to_string() }) }
    }
}

impl From<Violation> for Refusal {
    fn from(violation: Violation) -> Self {
        let body = json!({ "error": violation.to_string(), "field": violation.pointer(), "rule": violation.rule().id() });
        Self { status: StatusCode::BAD_REQUEST, body }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let allow = (self.status == StatusCode::METHOD_NOT_ALLOWED).then_some([(ALLOW, "POST")]);
        (self.status, [(CONTENT_TYPE, "application/json")], allow, self.body.to_string())
            .into_response()
    }
}

pub(crate) async fn read_input(
    head: &Parts,
    body: impl Body<Error: Into<BoxError>>,
    settings: &Settings,
) -> Result<RunInput, Refusal> {
    if head.method != Method::POST {
        return Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "a run starts with POST"));
    }
    // A page on another site can post other types without asking, and with the user's cookies.
    let content_type =
        head.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()?.split(';').next());
    if !content_type.is_some_and(|essence| essence.trim().eq_ignore_ascii_case("application/json"))
    {
        return Err(Refusal::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "the Content-Type must be application/json",
        ));
    }

    let limit = settings.max_request_size;
    let too_large = || {
        Refusal::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format_args!("the body is larger than {limit} bytes"),
        )
    };
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    let (mut body, mut bytes) = (pin!(Limited::new(body, limit)), Vec::new());
    loop {
        match timeout(settings.stall_timeout, body.frame()).await {
            Ok(None) => break,
            Ok(Some(Ok(frame))) => frame.into_data().into_iter().for_each(|data| bytes.put(data)),
            Ok(Some(Err(error))) if error.is::<LengthLimitError>() => return Err(too_large()),
            Ok(Some(Err(_))) => {
                return Err(Refusal::new(
                    StatusCode::BAD_REQUEST,
                    "the body could not be read to its end",
                ));
            }
            Err(_) => {
                return Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body stopped arriving"));
            }
        }
    }
    let json = str::from_utf8(&bytes).map_err(|error| {
        Refusal::new(StatusCode::BAD_REQUEST, format_args!("the body is not UTF-8: {error}"))
    })?;
    Ok(parse_input(json, settings)?)
}

/// Whether `Accept` names the type itself, with a quality above zero.
#[cfg(feature = "protobuf")]
pub(crate) fn accepts(head: &Parts, media_type: &str) -> bool {
    let headers = head
        .headers
        .get_all(axum::http::header::ACCEPT)
        .iter()
        .filter_map(|value| value.to_str().ok());
    headers.flat_map(|header| header.split(',')).any(|range| {
        let mut parts = range.split(';').map(str::trim);
        let is_zero = |part: &str| {
            part.strip_prefix(['q', 'Q']).and_then(|rest| rest.strip_prefix('=')?.parse().ok())
                == Some(0.0)
        };
        parts.next().is_some_and(|name| name.eq_ignore_ascii_case(media_type))
            && !parts.any(is_zero)
    })
}

/// Copies what points into the connection's read buffer, which a long run would otherwise keep alive.
pub(crate) fn detach(mut head: Parts) -> Parts {
    for value in head.headers.values_mut() {
        if let Ok(mut copy) = HeaderValue::from_bytes(value.as_bytes()) {
            copy.set_sensitive(value.is_sensitive());
            *value = copy;
        }
    }
    let original = head.extensions.get_mut::<OriginalUri>().map(|original| &mut original.0);
    for uri in original.into_iter().chain([&mut head.uri]) {
        if let Ok(copy) = uri.to_string().parse() {
            *uri = copy;
        }
    }
    head
}

pub(crate) fn parse_input(json: &str, settings: &Settings) -> Result<RunInput, Violation> {
    if settings.dialect == Dialect::Compact {
        let request = compact::Request::from_json(json, &settings.limits)?;
        let message = Message::user(new_id::<MessageId>(), request.message);
        let mut input = RunInput::new(new_id::<ThreadId>(), new_id::<RunId>(), [message]);
        input.forwarded_props = (!request.extra.is_empty()).then(|| request.extra.into());
        return Ok(input);
    }
    let (input, warnings) = RunInput::from_json(json, &settings.limits)?;
    warnings
        .iter()
        .for_each(|warning| tracing::warn!(%warning, "the run input was read tolerantly"));
    Ok(input)
}
