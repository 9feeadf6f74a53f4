//! Stands in for the connection of a resumable run, and writes its payloads to the log.

use std::future::poll_fn;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;
use uuid::Uuid;

use super::log::{Batch, Log, LogError, Terms};
use crate::session::{Output, Taken};
use crate::transport::encoding::payloads;

/// How often an idle recorder shows that it lives, and learns of a stop.
const HEARTBEAT: Duration = Duration::from_millis(250);

pub(super) async fn record(output: Output, token: Uuid, log: Arc<dyn Log>, terms: Terms) {
    let session = &output.0;
    let (mut last, mut size) = (0, 0);
    loop {
        let batch = match timeout(HEARTBEAT, poll_fn(|cx| output.poll_take(cx))).await {
            Ok(Taken::Bytes { bytes, has_last_event }) => {
                last += payloads(&bytes).count() as u64;
                size += bytes.len();
                // The session's buffer has spare room, which the log would keep for minutes.
                Some(Batch { last, lines: bytes.to_vec().into(), has_last_event })
            }
            Ok(Taken::Stalled | Taken::End) => Some(Batch::closing(last)),
            Err(_) => None,
        };
        let is_closing = batch.as_ref().is_some_and(Batch::is_closing);
        let is_wanted = match log.append(token, batch, terms).await {
            Ok(is_wanted) => is_wanted,
            Err(LogError(error)) => {
                session.fail(error);
                return;
            }
        };
        if is_closing {
            return;
        }
        if size > terms.max_run_size {
            session.fail(format_args!("the run is larger than {} bytes", terms.max_run_size));
        } else if !is_wanted {
            session.cancel();
        }
    }
}
