//! Stands in for the connection of a resumable run: numbers its frames, and writes them to the log.

use std::fmt::Write;

use bytes::Bytes;
use http_body_util::BodyExt;
use tokio::time::timeout;
use uuid::Uuid;

use super::Resumable;
use super::log::{Batch, LogError, PULSE};
use crate::body::RunBody;
use crate::outbox::payloads;

pub(super) async fn record(mut run: RunBody, token: Uuid, Resumable { log, terms }: Resumable) {
    let (mut last, mut size) = (0, 0);
    loop {
        let (batch, is_final) = match timeout(PULSE, run.frame()).await {
            Ok(Some(Ok(frame))) => {
                (frame.data_ref().and_then(|chunk| number(chunk, &mut last)), false)
            }
            Ok(None | Some(Err(_))) => (Some(Batch { last, frames: Bytes::new() }), true),
            Err(_) => (None, false),
        };
        size += batch.as_ref().map_or(0, |batch| batch.frames.len());
        match log.append(token, batch, terms).await {
            Err(LogError(error)) => return run.0.fail(error),
            Ok(_) if is_final => return,
            Ok(_) if size > terms.max_run_size => {
                run.0.fail(format_args!("the run is larger than {} bytes", terms.max_run_size))
            }
            Ok(false) => run.0.cancel(),
            Ok(true) => {}
        }
    }
}

/// Gives nothing for a heartbeat, since viewers have their own.
fn number(chunk: &[u8], last: &mut u64) -> Option<Batch> {
    let mut frames = String::with_capacity(chunk.len() + chunk.len() / 8);
    for payload in payloads(chunk) {
        *last += 1;
        _ = write!(frames, "data: {payload}\nid: {last}\n\n");
    }
    (!frames.is_empty())
        .then(|| Batch { last: *last, frames: frames.into_bytes().into_boxed_slice().into() })
}
