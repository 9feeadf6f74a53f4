//! From a POST to a run that may start, or to the status that says why not.

use std::pin::pin;

use bytes::{Buf, BufMut};
use http::request::Parts;
use http::{Method, StatusCode};
use http_body::Body;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use tokio::time::timeout_at;

use super::host::Host;
use super::upload::Upload;
use crate::agent::Admission;
use crate::error::BoxError;
use crate::media_type;
use crate::meter::Charge;
use crate::refusal::Refusal;

pub(crate) async fn admit_post(
    host: &Host,
    head: Parts,
    body: impl Body<Error: Into<BoxError>>,
) -> Result<Admission, Refusal> {
    let (json, charge) = read_post(host, &head, body).await?;
    host.admit(json, charge, head).await
}

/// The body of a POST of JSON, and what it counts for.
pub(crate) async fn read_post(
    host: &Host,
    head: &Parts,
    body: impl Body<Error: Into<BoxError>>,
) -> Result<(Vec<u8>, Charge), Refusal> {
    if head.method != Method::POST {
        return Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "a run starts with POST"));
    }
    // A page on another site can post other types without asking, and with the user's cookies.
    if !media_type::is_json(&head.headers) {
        let message = "the Content-Type must be application/json";
        return Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, message));
    }
    let mut charge = host.open_charge();
    let json = host.launcher.unless_closed(pin!(read_body(host, body, &mut charge))).await?;
    Ok((json, charge))
}

async fn read_body(
    host: &Host,
    body: impl Body<Error: Into<BoxError>>,
    charge: &mut Charge,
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
    let mut upload = Upload::start(host.launcher.settings.stall_timeout);
    loop {
        let Ok(frame) = timeout_at(upload.deadline, body.frame()).await else {
            return Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body arrives too slowly"));
        };
        let data = match frame {
            None => return Ok(bytes),
            Some(Ok(frame)) => frame.into_data(),
            Some(Err(error)) if error.is::<LengthLimitError>() => return Err(too_large()),
            Some(Err(_)) => {
                let message = "the body could not be read to its end";
                return Err(Refusal::new(StatusCode::BAD_REQUEST, message));
            }
        };
        let Ok(data) = data else { continue };
        if !charge.add(data.remaining()) {
            return Err(Refusal::busy("max_total_request_size"));
        }
        upload.note(data.remaining());
        bytes.put(data);
    }
}
