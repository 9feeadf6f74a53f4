//! A response that follows a run in the log.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use tokio::time::{Instant, sleep};

use super::log::{Batch, END_ID, LogError, Reader};
use crate::Endpoint;
use crate::endpoint::Settings;
use crate::outbox::error_payload;

/// At shutdown, time for the runs of this replica to send that they were cancelled.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(1);

struct Viewer {
    reader: Box<dyn Reader>,
    after: u64,
    settings: Settings,
}

pub(super) fn respond(reader: Box<dyn Reader>, after: u64, endpoint: &Endpoint) -> Response {
    let (viewer, runs) =
        (Viewer { reader, after, settings: endpoint.settings }, endpoint.runs.clone());
    let chunks = stream::unfold(Some(viewer), async |viewer| Some(viewer?.next().await))
        .flat_map(stream::iter);
    let shutdown = async move {
        runs.closed().await;
        sleep(SHUTDOWN_GRACE).await;
    };
    (agui_sse::HEADERS, Body::from_stream(chunks.take_until(shutdown).map(Ok::<_, Infallible>)))
        .into_response()
}

impl Viewer {
    /// The next chunks, and the viewer unless they are the last.
    async fn next(mut self) -> (Vec<Bytes>, Option<Self>) {
        let since = Instant::now();
        let batches = loop {
            match self.reader.read(self.after).await {
                Ok(batches) if !batches.is_empty() => break batches,
                Ok(_) if since.elapsed() < self.settings.heartbeat => {}
                Ok(_) => return (vec![agui_sse::HEARTBEAT.into()], Some(self)),
                Err(LogError(error)) => {
                    tracing::error!(%error, "a viewer lost its run");
                    let error = error_payload(
                        self.settings.dialect,
                        "RUN_LOST",
                        "The answer was interrupted. Please try again.",
                    );
                    return (vec![format!("data: {error}\nid: {END_ID}\n\n").into()], None);
                }
            }
        };
        let is_over = batches.last().is_some_and(|batch| batch.frames.is_empty());
        (batches.into_iter().map(|batch| self.unseen(batch)).collect(), (!is_over).then_some(self))
    }

    fn unseen(&mut self, Batch { last, frames }: Batch) -> Bytes {
        if frames.is_empty() {
            return format!("id: {END_ID}\n\n").into();
        }
        let seen = format!("\nid: {}\n\n", std::mem::replace(&mut self.after, last));
        frames
            .slice(memchr::memmem::find(&frames, seen.as_bytes()).map_or(0, |at| at + seen.len())..)
    }
}
