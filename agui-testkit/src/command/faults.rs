//! What `agui mock` does wrong on request.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use agui_core::dialect::{Dialect, Translator};
use agui_core::event::RunError;
use agui_core::{ErrorCode, Event, Limits, RunInput, ToJson, Violation};
use agui_server::Endpoint;
use axum::BoxError;
use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::response::Response;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use tokio::sync::Notify;
use tokio::time::sleep;

use crate::builder::StreamBuilder;

/// Long enough for a write to leave on its own.
pub const FLUSH: Duration = Duration::from_millis(1);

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

pub fn frame(data: &str) -> Bytes {
    StreamBuilder::new().data(data).build().into()
}

impl Faults {
    pub fn is_none(self) -> bool {
        self.count().is_none() && self.chunk.is_none()
    }

    /// How many events are sent before the fault.
    pub fn count(self) -> Option<usize> {
        self.cut_after.or(self.stall_after).or(self.error_after)
    }

    /// Answers with a run of `endpoint` that has the faults.
    pub async fn respond(
        self,
        endpoint: Endpoint,
        dialect: &'static dyn Dialect,
        request: Request,
    ) -> Response {
        let spent = Arc::new(Notify::new());
        let limited =
            Limited { dialect, count: self.count().unwrap_or(usize::MAX), spent: spent.clone() };
        let response = endpoint.dialect(limited).respond(request).await.map(Body::new);
        if !response.status().is_success() {
            return response;
        }
        response.map(|body| {
            let chunks =
                stream::unfold((body.into_data_stream(), spent), async |(mut chunks, spent)| {
                    // What was written before the count ran out is still to be sent.
                    let chunk = tokio::select! {
                        biased;
                        chunk = chunks.next() => chunk?.ok()?,
                        () = spent.notified() => return None,
                    };
                    Some((chunk, (chunks, spent)))
                });
            self.body(chunks, dialect)
        })
    }

    /// A body of `chunks`, which hold the events before the fault, and then the fault.
    pub fn body(
        self,
        chunks: impl Stream<Item = Bytes> + Send + 'static,
        dialect: &'static dyn Dialect,
    ) -> Body {
        if self.is_none() {
            return Body::from_stream(chunks.map(Ok::<_, BoxError>));
        }
        let fault = stream::iter(self.count()).then(move |_| self.last_chunk(dialect));
        let size = self.chunk.map_or(usize::MAX, NonZeroUsize::get);
        let pieces = chunks.map(Ok).chain(fault).map_ok(move |chunk| {
            let pieces = Vec::from_iter(chunk.chunks(size).map(|piece| chunk.slice_ref(piece)));
            stream::iter(pieces).map(Ok::<_, BoxError>)
        });
        Body::from_stream(pieces.try_flatten().then(async |piece| {
            sleep(FLUSH).await;
            piece
        }))
    }

    async fn last_chunk(self, dialect: &dyn Dialect) -> Result<Bytes, BoxError> {
        sleep(FLUSH).await;
        if self.cut_after.is_some() {
            return Err("the connection was cut on request".into());
        }
        if self.stall_after.is_some() {
            return std::future::pending().await;
        }
        let code = ErrorCode::ModelError;
        let error = RunError::new(code.friendly_message()).code(code);
        let mut frames = Vec::new();
        dialect
            .translator()
            .translate(&error.into(), &mut |payload| frames.extend(frame(&payload.to_json())));
        Ok(frames.into())
    }
}

/// A dialect that falls silent after `count` payloads, and then notifies `spent`.
#[derive(Debug)]
struct Limited {
    dialect: &'static dyn Dialect,
    count: usize,
    spent: Arc<Notify>,
}

impl Dialect for Limited {
    fn read_request(
        &self,
        json: &str,
        limits: &Limits,
        new_id: fn() -> String,
    ) -> Result<(RunInput, Vec<Violation>), Violation> {
        self.dialect.read_request(json, limits, new_id)
    }

    fn translator(&self) -> Box<dyn Translator> {
        Box::new(Countdown {
            inner: self.dialect.translator(),
            left: self.count,
            spent: self.spent.clone(),
        })
    }
}

#[derive(Debug)]
struct Countdown {
    inner: Box<dyn Translator>,
    left: usize,
    spent: Arc<Notify>,
}

impl Translator for Countdown {
    fn translate(&mut self, event: &Event, emit: &mut dyn FnMut(&dyn ToJson)) {
        self.inner.translate(event, &mut |payload| {
            if self.left > 0 {
                self.left -= 1;
                emit(payload);
            }
        });
        if self.left == 0 {
            self.spent.notify_one();
        }
    }
}
