//! A batch as an entry of a Redis stream, in version 1 of the stored format.
//!
//! The format keeps each payload as `data: PAYLOAD\nid: N\n\n`. Only this file knows that.

use std::io::Write;

use super::Batch;
use crate::transport::encoding::payloads;

const DATA: &[u8] = b"data: ";

/// The value of the entry's field `frames`.
pub(super) fn frames(batch: &Batch) -> Vec<u8> {
    let mut frames = Vec::with_capacity(batch.lines.len() + batch.lines.len() / 4);
    for (payload, id) in payloads(&batch.lines).zip(batch.first..) {
        frames.extend_from_slice(DATA);
        frames.extend_from_slice(payload);
        write!(frames, "\nid: {id}\n\n").expect("a `Vec` takes any bytes");
    }
    frames
}

/// `has_ending` is the entry's field `last`, and is empty if it has none.
pub(super) fn batch(last: u64, frames: &[u8], has_ending: &str) -> Batch {
    let (mut lines, mut count) = (Vec::with_capacity(frames.len()), 0);
    for payload in payloads(frames).filter_map(|line| line.strip_prefix(DATA)) {
        lines.extend_from_slice(payload);
        lines.push(b'\n');
        count += 1;
    }
    let has_ending = match has_ending {
        "" => ends_with_ending(&lines),
        flag => flag == "1",
    };
    Batch { first: (last + 1).saturating_sub(count), last, lines: lines.into(), has_ending }
}

/// For an entry without `last`, as 0.1.0 wrote them. It always put `type` first.
fn ends_with_ending(lines: &[u8]) -> bool {
    let last = payloads(lines).last().unwrap_or_default();
    let Some(rest) = last.strip_prefix(br#"{"type":""#) else { return false };
    ["RUN_FINISHED\"", "RUN_ERROR\"", "finish\"", "error\""]
        .iter()
        .any(|kind| rest.starts_with(kind.as_bytes()))
}
