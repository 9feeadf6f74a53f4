//! A thread as a stream: its history, and then the run that is under way.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use agui_core::{Event, RunId};
use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt};
use http::StatusCode;
use tokio::time::{Instant, sleep};

use super::keeper::Keeper;
use super::record::{Extent, Loaded};
use super::store::ThreadKey;
use crate::refusal::Refusal;
use crate::transport::Host;
use crate::transport::resume::Resumable;

const POLL_PERIOD: Duration = Duration::from_millis(500);
/// The id that ends a stream, after which an `EventSource` is told not to come back.
const END: &[u8] = b"id: end\n\n";

/// Where a run that is under way can be followed.
#[derive(Clone)]
pub(crate) struct Source {
    pub host: Arc<Host>,
    pub resumable: Option<Resumable>,
}

/// `loaded` must reach until the start of a run that is under way.
pub(super) async fn follow(
    keeper: &Arc<Keeper>,
    key: ThreadKey,
    loaded: Loaded,
    source: &Source,
) -> Result<BoxStream<'static, io::Result<Bytes>>, Refusal> {
    let mut history = loaded.thread.to_events();
    let (Some(lease), Some(run)) = (loaded.running(), loaded.thread.runs.last()) else {
        return Ok(stream::iter([Ok(to_sse(&history, END))]).boxed());
    };
    let token = lease.token.as_ref().and_then(|token| token.parse().ok());
    if let (Some(resumable), Some(token)) = (&source.resumable, token) {
        // A run is in its thread a moment before it is in the log.
        for _ in 0..5 {
            match resumable.attach(&source.host, token, 0).await {
                Ok(viewer) => {
                    return Ok(stream::iter([Ok(to_sse(&history, b""))])
                        .chain(viewer.into_sse())
                        .boxed());
                }
                Err(refusal) if refusal.status == StatusCode::NOT_FOUND => {
                    sleep(POLL_PERIOD / 10).await
                }
                Err(refusal) => return Err(refusal),
            }
        }
    }
    history.push(Event::run_started(&loaded.thread.thread_id, &run.run_id));
    let waiter = Waiter {
        keeper: keeper.clone(),
        key,
        holder: lease.holder.clone(),
        run_id: run.run_id.clone(),
        host: source.host.clone(),
    };
    Ok(stream::iter([Ok(to_sse(&history, b""))]).chain(waiter.into_stream()).boxed())
}

/// Follows a run that is in no log: it shows nothing until the run has been saved, and then all of it.
struct Waiter {
    keeper: Arc<Keeper>,
    key: ThreadKey,
    holder: String,
    run_id: RunId,
    host: Arc<Host>,
}

impl Waiter {
    fn into_stream(self) -> impl Stream<Item = io::Result<Bytes>> {
        stream::try_unfold(Some(self), async |waiter| {
            let Some(waiter) = waiter else { return Ok(None) };
            Ok(Some(match waiter.wait().await? {
                Some(events) => (to_sse(&events, END), None),
                None => (agui_sse::HEARTBEAT.into(), Some(waiter)),
            }))
        })
    }

    /// The run's last events, or `None` when a heartbeat is due first.
    async fn wait(&self) -> io::Result<Option<[Event; 3]>> {
        let launcher = &self.host.launcher;
        let heartbeat_at = Instant::now() + launcher.settings.heartbeat;
        while Instant::now() < heartbeat_at {
            let is_shut_down =
                tokio::time::timeout(POLL_PERIOD, launcher.runs.drained()).await.is_ok();
            let loaded =
                self.keeper.load(&self.key, Extent::All).await.map_err(io::Error::other)?;
            let loaded = loaded.unwrap_or_else(|| Loaded::empty(&self.key.id));
            match loaded.running() {
                None => return Ok(Some(loaded.thread.restate(&self.run_id))),
                Some(lease) if lease.holder == self.holder && !is_shut_down => {}
                // The client comes back, and then follows whatever is under way.
                Some(_) => return Err(io::ErrorKind::ConnectionAborted.into()),
            }
        }
        Ok(None)
    }
}

fn to_sse(events: &[Event], then: &[u8]) -> Bytes {
    let mut bytes = Vec::new();
    for event in events {
        agui_sse::encode_event(event, &mut bytes);
    }
    bytes.extend_from_slice(then);
    bytes.into()
}
