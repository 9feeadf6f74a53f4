//! A batch as an entry of a Redis stream, in version 1 of the stored format.
//!
//! The format keeps each payload as `data: PAYLOAD\nid: N\n\n`. Only this file knows that.

use std::io::Write;

use redis::streams::StreamId;

use super::log::{Batch, LogError};
use crate::transport::encoding::payloads;

const DATA: &[u8] = b"data: ";

/// The entry's id, and the values of its fields `frames` and `last`.
pub(super) fn entry(batch: &Batch) -> (String, Vec<u8>, bool) {
    let mut frames = Vec::with_capacity(batch.lines.len() + batch.lines.len() / 4);
    for (payload, id) in payloads(&batch.lines).zip(batch.first()..) {
        frames.extend_from_slice(DATA);
        frames.extend_from_slice(payload);
        write!(frames, "\nid: {id}\n\n").expect("a `Vec` takes any bytes");
    }
    let sequence = if batch.is_closing() { 2 } else { 0 };
    (format!("{}-{sequence}", batch.last), frames, batch.has_last_event)
}

pub(super) fn batch(entry: &StreamId) -> Result<Batch, LogError> {
    let frames: Vec<u8> =
        entry.get("frames").ok_or_else(|| LogError("an entry has no frames".into()))?;
    let mut lines = Vec::with_capacity(frames.len());
    for payload in payloads(&frames).filter_map(|line| line.strip_prefix(DATA)) {
        lines.extend_from_slice(payload);
        lines.push(b'\n');
    }
    let has_last_event = entry.get("last").unwrap_or_else(|| ends_with_last_event(&lines));
    Ok(Batch { last: last_id(entry)?, lines: lines.into(), has_last_event })
}

pub(super) fn last_id(entry: &StreamId) -> Result<u64, LogError> {
    let number = entry.id.split('-').next().and_then(|id| id.parse().ok());
    number.ok_or_else(|| LogError("an entry's id is no number".into()))
}

/// For an entry without `last`, as 0.1.0 wrote them. It always put `type` first.
fn ends_with_last_event(lines: &[u8]) -> bool {
    let last = payloads(lines).last().unwrap_or_default();
    let Some(rest) = last.strip_prefix(br#"{"type":""#) else { return false };
    ["RUN_FINISHED\"", "RUN_ERROR\"", "finish\"", "error\""]
        .iter()
        .any(|kind| rest.starts_with(kind.as_bytes()))
}
