//! What `agui mock` does wrong on request.

use std::num::NonZeroUsize;
use std::time::Duration;

use agui_core::event::RunError;
use agui_core::{ErrorCode, Event, ToJson, compact};
use agui_sse::{FrameDecoder, HEADERS};
use axum::BoxError;
use axum::body::{Body, Bytes};
use axum::http::header::CONTENT_TYPE;
use axum::response::Response;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::time::sleep;

use crate::Dialect;

#[derive(Clone, Copy, clap::Args)]
pub struct Faults {
    /// Break the connection after N events.
    #[arg(long, value_name = "N", conflicts_with_all = ["stall_after", "error_after"])]
    cut_after: Option<usize>,
    /// Fall silent after N events, and keep the connection open.
    #[arg(long, value_name = "N", conflicts_with = "error_after")]
    stall_after: Option<usize>,
    /// End with an error event after N events.
    #[arg(long, value_name = "N")]
    error_after: Option<usize>,
    /// Send N bytes at a time.
    #[arg(long, value_name = "N")]
    chunk: Option<NonZeroUsize>,
}

/// Long enough for a write to leave on its own.
pub const FLUSH: Duration = Duration::from_millis(1);

pub fn frame(data: &str) -> Bytes {
    agui_testkit::StreamBuilder::new().data(data).build().into()
}

impl Faults {
    pub fn is_none(self) -> bool {
        self.count().is_none() && self.chunk.is_none()
    }

    fn count(self) -> Option<usize> {
        self.cut_after.or(self.stall_after).or(self.error_after)
    }

    pub fn inject(self, dialect: Dialect, response: Response) -> Response {
        let count = self.count();
        let is_stream = response
            .headers()
            .get(CONTENT_TYPE)
            .is_some_and(|kind| HEADERS.iter().any(|(_, value)| kind == value));
        if !is_stream || self.is_none() {
            return response;
        }
        let last = async move {
            sleep(FLUSH).await;
            let code = ErrorCode::ModelError;
            match dialect {
                _ if self.cut_after.is_some() => Err("the connection was cut on request".into()),
                _ if self.stall_after.is_some() => std::future::pending().await,
                Dialect::AgUi | Dialect::Protobuf => Ok(frame(
                    &Event::from(RunError::new(code.friendly_message()).code(code)).to_json(),
                )),
                Dialect::Compact => Ok(frame(
                    &compact::Event::from(compact::Error::new(code.friendly_message()).code(code))
                        .to_json(),
                )),
            }
        };
        response.map(|body| {
            let frames = FrameDecoder::new()
                .stream(body.into_data_stream())
                .map_ok(|read| frame(&read.into_data()))
                .map_err(BoxError::from);
            let frames = frames
                .take(count.unwrap_or(usize::MAX))
                .chain(stream::iter(count.map(|_| last)).then(|last| last));
            let size = self.chunk.map_or(usize::MAX, NonZeroUsize::get);
            let chunks = frames.map_ok(move |frame| {
                stream::iter(Vec::from_iter(
                    frame.chunks(size).map(|chunk| Ok::<_, BoxError>(frame.slice_ref(chunk))),
                ))
            });
            Body::from_stream(chunks.try_flatten().then(async |chunk| {
                sleep(FLUSH).await;
                chunk
            }))
        })
    }
}
