//! Follows a run in the log, and frames its payloads for one client.

use std::io::Write;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use tokio::time::{Instant, sleep};

use super::log::{Batch, LogError, Reader};
use crate::transport::encoding::{Binding, error_line, payloads};
use crate::transport::host::Host;
use crate::transport::response::{Response, ResponseBody};

/// The id after a run's last event.
pub(super) const END_ID: &str = "end";
/// At shutdown, time for the runs of this replica to send that they were cancelled.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(1);

pub(crate) struct Viewer {
    pub(super) reader: Box<dyn Reader>,
    /// The id of the last event that the client has.
    pub(super) after: u64,
    pub(super) host: Host,
}

enum Update {
    /// Payloads, one on each line, with the id of the first.
    Events(u64, Bytes),
    /// Nothing has come for as long as the heartbeat's period.
    Silence,
    End,
    /// The rest will never come, and this line says so.
    Lost(Bytes),
}

impl Viewer {
    pub(super) fn respond(self, binding: Binding) -> Response {
        binding.response(match binding {
            Binding::Sse => ResponseBody::of_stream(self.into_updates().map(to_sse)),
            #[cfg(feature = "protobuf")]
            Binding::Protobuf => ResponseBody::of_stream(self.into_protobuf()),
        })
    }

    /// The payloads alone, one on each line. Whoever counts them knows their ids.
    #[cfg(any(feature = "protobuf", feature = "websocket"))]
    pub fn into_lines(self) -> impl Stream<Item = Bytes> + Send {
        self.into_updates().filter_map(async |update| match update {
            Update::Events(_, lines) | Update::Lost(lines) => Some(lines),
            Update::Silence | Update::End => None,
        })
    }

    /// It ends before an event that is too large as protobuf, and the client then attaches over SSE.
    #[cfg(feature = "protobuf")]
    fn into_protobuf(self) -> impl Stream<Item = Bytes> + Send {
        let limits = *self.host.limits();
        let mut encoder = Binding::Protobuf.encoder(&*self.host.dialect, &limits);
        let mut decoder = agui_core::Decoder::new().with_limits(limits);
        let chunks = self.into_lines().flat_map(move |lines| {
            let mut frames = Vec::new();
            for payload in payloads(&lines) {
                decoder.push_json(&String::from_utf8_lossy(payload));
                let Ok(Some(event)) = decoder.next_event() else {
                    return stream::iter(vec![Some(frames), None]);
                };
                if encoder.encode(&event, &mut frames).is_err() {
                    return stream::iter(vec![Some(frames), None]);
                }
            }
            stream::iter(vec![Some(frames)])
        });
        chunks.scan((), |(), frames| std::future::ready(frames.map(Bytes::from)))
    }

    fn into_updates(self) -> impl Stream<Item = Update> + Send {
        let runs = self.host.launcher.runs.clone();
        let shutdown = async move {
            runs.closed().await;
            sleep(SHUTDOWN_GRACE).await;
        };
        let updates = stream::unfold(Some(self), async |viewer| {
            let mut viewer = viewer?;
            let updates = viewer.next().await;
            let is_over = matches!(updates.last(), Some(Update::End | Update::Lost(_)));
            Some((stream::iter(updates), (!is_over).then_some(viewer)))
        });
        updates.flatten().take_until(shutdown)
    }

    async fn next(&mut self) -> Vec<Update> {
        let since = Instant::now();
        loop {
            match self.reader.read(self.after).await {
                Ok(batches) if !batches.is_empty() => {
                    return batches.into_iter().map(|batch| self.unseen(batch)).collect();
                }
                Ok(_) if since.elapsed() < self.host.launcher.settings.heartbeat => {}
                Ok(_) => return vec![Update::Silence],
                Err(LogError(error)) => {
                    tracing::error!(%error, "a viewer lost its run");
                    let message = "The answer was interrupted. Please try again.";
                    return vec![Update::Lost(error_line(
                        &*self.host.dialect,
                        "RUN_LOST",
                        message,
                    ))];
                }
            }
        }
    }

    /// A client may have had the start of a batch before its connection broke.
    fn unseen(&mut self, batch: Batch) -> Update {
        if batch.is_closing() {
            return Update::End;
        }
        let first = batch.first().max(self.after + 1);
        let seen = payloads(&batch.lines).take((first - batch.first()) as usize);
        let seen_len: usize = seen.map(|payload| payload.len() + 1).sum();
        self.after = batch.last;
        Update::Events(first, batch.lines.slice(seen_len..))
    }
}

fn to_sse(update: Update) -> Bytes {
    let mut frames = Vec::new();
    match update {
        Update::Silence => return agui_sse::HEARTBEAT.into(),
        Update::End => return format!("id: {END_ID}\n\n").into(),
        Update::Events(first, lines) => {
            frames.reserve(lines.len() + lines.len() / 4);
            for (payload, id) in payloads(&lines).zip(first..) {
                write_frame(payload, id, &mut frames);
            }
        }
        Update::Lost(line) => write_frame(line.trim_ascii_end(), END_ID, &mut frames),
    }
    frames.into()
}

fn write_frame(payload: &[u8], id: impl std::fmt::Display, out: &mut Vec<u8>) {
    out.extend_from_slice(b"data: ");
    out.extend_from_slice(payload);
    write!(out, "\nid: {id}\n\n").expect("a `Vec` takes any bytes");
}
