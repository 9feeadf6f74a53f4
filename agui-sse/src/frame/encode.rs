//! Frames to bytes.

use alloc::format;
use alloc::vec::Vec;
use core::time::Duration;

use super::types::{DEFAULT_EVENT, Frame};

/// The headers of a streaming response. They ask caches and proxies not to store, compress or buffer it.
pub const HEADERS: [(&str, &str); 3] = [
    ("content-type", "text/event-stream"),
    ("cache-control", "no-cache, no-transform"),
    ("x-accel-buffering", "no"),
];

/// A comment that every client ignores. Send it between frames to keep an idle connection open.
pub const HEARTBEAT: &[u8] = b": keep-alive\n\n";

/// Something that SSE cannot carry. Nothing was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum EncodeError {
    /// The data is empty. The official AG-UI client fails on such a frame.
    #[error("an SSE frame needs data")]
    EmptyData,
    /// The data holds a carriage return, which would arrive as a line feed.
    #[error("SSE data cannot hold a carriage return")]
    InvalidData,
    /// The event's name holds a line break.
    #[error("an SSE event name cannot hold a line break")]
    InvalidEvent,
    /// The id holds a line break or NUL.
    #[error("an SSE id cannot hold a line break or NUL")]
    InvalidId,
    /// The comment holds a line break.
    #[error("an SSE comment cannot hold a line break")]
    InvalidComment,
}

/// Appends a frame. Data may hold line feeds; an empty id or event name is left out.
///
/// ```
/// use agui_sse::{Frame, encode_frame};
///
/// let mut out = Vec::new();
/// encode_frame(Frame { id: "7", ..Frame::new("two\nlines") }, &mut out)?;
/// assert_eq!(out, b"id: 7\ndata: two\ndata: lines\n\n");
/// # Ok::<(), agui_sse::EncodeError>(())
/// ```
pub fn encode_frame(frame: Frame<'_>, out: &mut Vec<u8>) -> Result<(), EncodeError> {
    if frame.data.is_empty() {
        return Err(EncodeError::EmptyData);
    }
    if memchr::memchr(b'\r', frame.data.as_bytes()).is_some() {
        return Err(EncodeError::InvalidData);
    }
    if frame.event.contains(['\n', '\r']) {
        return Err(EncodeError::InvalidEvent);
    }
    if frame.id.contains(['\n', '\r', '\0']) {
        return Err(EncodeError::InvalidId);
    }
    if !matches!(frame.event, "" | DEFAULT_EVENT) {
        line("event: ", frame.event, out);
    }
    if !frame.id.is_empty() {
        line("id: ", frame.id, out);
    }
    let mut start = 0;
    for end in memchr::memchr_iter(b'\n', frame.data.as_bytes()).chain([frame.data.len()]) {
        line("data: ", &frame.data[start..end], out);
        start = end + 1;
    }
    out.push(b'\n');
    Ok(())
}

/// Appends a comment, which clients ignore.
///
/// ```
/// let mut out = Vec::new();
/// agui_sse::encode_comment("hello", &mut out)?;
/// assert_eq!(out, b": hello\n\n");
/// # Ok::<(), agui_sse::EncodeError>(())
/// ```
pub fn encode_comment(comment: &str, out: &mut Vec<u8>) -> Result<(), EncodeError> {
    if comment.contains(['\n', '\r']) {
        return Err(EncodeError::InvalidComment);
    }
    line(": ", comment, out);
    out.push(b'\n');
    Ok(())
}

/// Appends a request that clients wait this long before they reconnect.
///
/// ```
/// let mut out = Vec::new();
/// agui_sse::encode_retry(core::time::Duration::from_secs(3), &mut out);
/// assert_eq!(out, b"retry: 3000\n\n");
/// ```
pub fn encode_retry(delay: Duration, out: &mut Vec<u8>) {
    out.extend_from_slice(format!("retry: {}\n\n", delay.as_millis()).as_bytes());
}

#[inline]
fn line(prefix: &str, value: &str, out: &mut Vec<u8>) {
    out.extend_from_slice(prefix.as_bytes());
    out.extend_from_slice(value.as_bytes());
    out.push(b'\n');
}
