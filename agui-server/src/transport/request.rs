//! From a request to a run's input, or to the 4xx that says what is wrong with it.

use std::pin::pin;

use agui_core::RunInput;
use bytes::BufMut;
use futures_util::future::{Either, select};
use http::request::Parts;
use http::{Method, StatusCode};
use http_body::Body;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use tokio::time::timeout;

use super::host::Host;
use super::response::Refusal;
use crate::error::BoxError;
use crate::media_type;

pub(crate) async fn read_input(
    host: &Host,
    head: &Parts,
    body: impl Body<Error: Into<BoxError>>,
) -> Result<RunInput, Refusal> {
    if head.method != Method::POST {
        return Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "a run starts with POST"));
    }
    // A page on another site can post other types without asking, and with the user's cookies.
    if !media_type::is_json(&head.headers) {
        let message = "the Content-Type must be application/json";
        return Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, message));
    }
    let bytes = match select(pin!(read_body(host, body)), pin!(host.launcher.runs.closed())).await {
        Either::Left((bytes, _)) => bytes?,
        Either::Right(_) => return Err(Refusal::shutting_down()),
    };
    let json = simdutf8::compat::from_utf8(&bytes).map_err(|error| {
        Refusal::new(StatusCode::BAD_REQUEST, format_args!("the body is not UTF-8: {error}"))
    })?;
    Ok(host.parse_input(json)?)
}

async fn read_body(
    host: &Host,
    body: impl Body<Error: Into<BoxError>>,
) -> Result<Vec<u8>, Refusal> {
    let limit = host.max_request_size;
    let too_large = || {
        let message = format_args!("the body is larger than {limit} bytes");
        Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message)
    };
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    let mut body = pin!(Limited::new(body, limit));
    // A length that is only claimed must not take much memory.
    let mut bytes = Vec::with_capacity(body.size_hint().lower().min(256 << 10) as usize);
    loop {
        let Ok(frame) = timeout(host.launcher.settings.stall_timeout, body.frame()).await else {
            return Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body stopped arriving"));
        };
        match frame {
            None => return Ok(bytes),
            Some(Ok(frame)) => {
                if let Ok(data) = frame.into_data() {
                    bytes.put(data);
                }
            }
            Some(Err(error)) if error.is::<LengthLimitError>() => return Err(too_large()),
            Some(Err(_)) => {
                let message = "the body could not be read to its end";
                return Err(Refusal::new(StatusCode::BAD_REQUEST, message));
            }
        }
    }
}
