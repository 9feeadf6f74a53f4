//! What a request is answered with: a stream, or a refusal.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::{fmt, io};

use bytes::Bytes;
use http::{HeaderValue, StatusCode};
use http_body::{Body, Frame, SizeHint};

use crate::refusal::Refusal;
use crate::session::{Output, Taken};

pub(crate) type Response = http::Response<ResponseBody>;

/// The body of an [`Endpoint`](crate::Endpoint)'s response. It is `Send`, `Sync` and `Unpin`.
///
/// Dropping it tells the run that its client has left.
pub struct ResponseBody(Source);

enum Source {
    /// `None` once it has been read.
    Whole(Option<Bytes>),
    /// With what is left of the bytes that were taken last.
    Run(Output, Bytes),
    #[cfg(feature = "resume")]
    Stream(sync_wrapper::SyncWrapper<futures_util::stream::BoxStream<'static, io::Result<Bytes>>>),
}

impl ResponseBody {
    #[cfg(any(feature = "resume", feature = "websocket"))]
    pub(crate) fn empty() -> Self {
        Self(Source::Whole(None))
    }

    pub(super) fn of_run(output: Output) -> Self {
        Self(Source::Run(output, Bytes::new()))
    }

    #[cfg(feature = "resume")]
    pub(crate) fn of_stream(
        chunks: impl futures_util::Stream<Item = io::Result<Bytes>> + Send + 'static,
    ) -> Self {
        Self(Source::Stream(sync_wrapper::SyncWrapper::new(Box::pin(chunks))))
    }
}

impl Body for ResponseBody {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let chunk = match &mut self.get_mut().0 {
            Source::Whole(bytes) => bytes.take(),
            Source::Run(output, rest) if !rest.is_empty() => {
                output.0.note_progress();
                Some(next_piece(rest))
            }
            Source::Run(output, rest) => match ready!(output.poll_take(cx)) {
                Taken::Bytes { bytes, .. } => {
                    *rest = bytes;
                    Some(next_piece(rest))
                }
                Taken::Stalled => return Poll::Ready(Some(Err(io::ErrorKind::TimedOut.into()))),
                Taken::End => None,
            },
            #[cfg(feature = "resume")]
            Source::Stream(chunks) => {
                ready!(chunks.get_mut().as_mut().poll_next(cx)).transpose()?
            }
        };
        Poll::Ready(chunk.map(|chunk| Ok(Frame::data(chunk))))
    }

    fn is_end_stream(&self) -> bool {
        matches!(self.0, Source::Whole(None))
    }

    fn size_hint(&self) -> SizeHint {
        match &self.0 {
            Source::Whole(bytes) => {
                SizeHint::with_exact(bytes.as_ref().map_or(0, Bytes::len) as u64)
            }
            _ => SizeHint::default(),
        }
    }
}

/// A large event goes out in pieces, so that a client that reads it slowly is seen to be reading.
#[inline]
fn next_piece(rest: &mut Bytes) -> Bytes {
    const MAX_LEN: usize = 128 << 10;
    if rest.len() <= MAX_LEN { std::mem::take(rest) } else { rest.split_to(MAX_LEN) }
}

impl fmt::Debug for ResponseBody {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseBody").finish_non_exhaustive()
    }
}

impl From<Refusal> for Response {
    fn from(refusal: Refusal) -> Self {
        refuse(&refusal, false)
    }
}

pub(crate) fn refuse(refusal: &Refusal, in_text: bool) -> Response {
    let body = if in_text { refusal.message().into() } else { refusal.body.to_string() };
    let mut response = json_response(refusal.status, body);
    if in_text {
        set_header(&mut response, "content-type", "text/plain; charset=utf-8");
    }
    if refusal.status == StatusCode::METHOD_NOT_ALLOWED {
        set_header(&mut response, "allow", "POST");
    }
    if let Some(seconds) = refusal.retry_after {
        set_header(&mut response, "retry-after", seconds);
    }
    response
}

#[cfg(feature = "resume")]
pub(crate) fn no_content() -> Response {
    let mut response = Response::new(ResponseBody::empty());
    *response.status_mut() = StatusCode::NO_CONTENT;
    response
}

pub(crate) fn json_response(status: StatusCode, json: String) -> Response {
    let mut response = Response::new(ResponseBody(Source::Whole(Some(json.into()))));
    *response.status_mut() = status;
    set_header(&mut response, "content-type", "application/json");
    response
}

/// For a value that the server has made itself.
pub(crate) fn set_header(response: &mut Response, name: &'static str, value: impl fmt::Display) {
    let value = HeaderValue::try_from(value.to_string()).expect("it is printable ASCII");
    response.headers_mut().insert(name, value);
}
