//! What a request is answered with: a stream, or a refusal.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::{fmt, io};

use agui_core::{Rule, Violation};
use bytes::Bytes;
use http::header::{ALLOW, CONTENT_TYPE};
use http::{HeaderValue, StatusCode};
use http_body::{Body, Frame, SizeHint};
use serde_json::{Value, json};

use crate::session::{Output, Taken};

pub(crate) type Response = http::Response<ResponseBody>;

/// The body of an [`Endpoint`](crate::Endpoint)'s response. It is `Send`, `Sync` and `Unpin`.
///
/// Dropping it tells the run that its client has left.
pub struct ResponseBody(Source);

enum Source {
    /// `None` once it has been read.
    Whole(Option<Bytes>),
    Run(Output),
    #[cfg(feature = "resume")]
    Stream(sync_wrapper::SyncWrapper<futures_util::stream::BoxStream<'static, Bytes>>),
}

impl ResponseBody {
    #[cfg(any(feature = "resume", feature = "websocket"))]
    pub(super) fn empty() -> Self {
        Self(Source::Whole(None))
    }

    pub(super) fn of_run(output: Output) -> Self {
        Self(Source::Run(output))
    }

    #[cfg(feature = "resume")]
    pub(super) fn of_stream(
        chunks: impl futures_util::Stream<Item = Bytes> + Send + 'static,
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
            Source::Run(output) => match ready!(output.poll_take(cx)) {
                Taken::Bytes { bytes, .. } => Some(bytes),
                Taken::Stalled => return Poll::Ready(Some(Err(io::ErrorKind::TimedOut.into()))),
                Taken::End => None,
            },
            #[cfg(feature = "resume")]
            Source::Stream(chunks) => ready!(chunks.get_mut().as_mut().poll_next(cx)),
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

impl fmt::Debug for ResponseBody {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseBody").finish_non_exhaustive()
    }
}

/// Why a request starts no run.
pub(crate) struct Refusal {
    status: StatusCode,
    body: Value,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl fmt::Display) -> Self {
        Self { status, body: json!({ "error": message.to_string() }) }
    }

    pub fn shutting_down() -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "the server is shutting down")
    }

    #[cfg(feature = "websocket")]
    pub fn message(&self) -> &str {
        self.body["error"].as_str().unwrap_or_default()
    }

    pub fn into_response(self) -> Response {
        let mut response =
            Response::new(ResponseBody(Source::Whole(Some(self.body.to_string().into()))));
        *response.status_mut() = self.status;
        let headers = response.headers_mut();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        if self.status == StatusCode::METHOD_NOT_ALLOWED {
            headers.insert(ALLOW, HeaderValue::from_static("POST"));
        }
        response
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
