//! Chunks to lines, and lines to frames.
//!
//! `read_lines` is the general path, and handles any input. The others are short cuts, each for one
//! value of `Carried`. They must give the same frames, which a property test checks at every split.
//!
//! Invariants:
//! - What is left of the chunk is `text` and then `bytes`. Only `text` is known to be UTF-8.
//! - A frame's data is borrowed from the chunk only while it has one line, all in this chunk.
//!   `keep_data` copies it before the chunk ends or a second line comes.
//! - After a frame is returned, its fields stay in the state until the next frame begins, since the
//!   caller borrows them. `has_dispatched` says that they are stale.
//! - Once `has_failed` is set, every call fails.

use alloc::string::String;
use alloc::vec::Vec;
use core::mem;
use core::time::Duration;

use super::scan::{DATA, blank_line_len, line_end, lone_frame, validate};
use super::state::{Carried, State, strip_bom};
use super::types::{Frame, FrameBuf, FrameTooLarge};

/// An incremental decoder for any SSE stream.
///
/// Its frames do not depend on where the chunks are cut. They borrow from the chunk, unless they
/// span chunks, have several data lines or hold invalid UTF-8, which reads as U+FFFD. Once its
/// buffers have grown it does not allocate.
///
/// ```
/// let mut decoder = agui_sse::FrameDecoder::new();
/// let mut seen = Vec::new();
/// for chunk in ["data: one\n\nevent: ti", "ck\r\ndata: two\r\n\r\n"] {
///     let mut frames = decoder.push(chunk.as_bytes());
///     while let Some(frame) = frames.next_frame()? {
///         seen.push(format!("{}: {}", frame.event, frame.data));
///     }
/// }
/// assert_eq!(seen, ["message: one", "tick: two"]);
/// # Ok::<(), agui_sse::FrameTooLarge>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct FrameDecoder {
    pub(super) state: State,
    /// Ends with the `state.unread` bytes that a [`Frames`] was dropped without reading.
    backlog: Vec<u8>,
}

impl FrameDecoder {
    /// A decoder whose frames may be up to 16 MiB.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the limit on a line together with the data of its frame so far, in bytes.
    #[must_use]
    pub fn with_max_size(mut self, bytes: usize) -> Self {
        self.state.max_size = bytes;
        self
    }

    /// Starts as if the stream had given this id, such as the one that you sent as `Last-Event-ID`.
    /// A connection that gives none then leaves it as it was.
    #[must_use]
    pub fn with_last_event_id(mut self, id: impl Into<String>) -> Self {
        self.state.fields.id = id.into();
        self
    }

    /// Takes the next chunk. Frames that you leave unread come first at the next call.
    #[inline(always)]
    pub fn push<'a>(&'a mut self, chunk: &'a [u8]) -> Frames<'a> {
        let Self { state, backlog } = self;
        let (bytes, backlog) = match state.unread {
            0 => (state.absorb(chunk), Some(backlog)),
            _ => (resume(backlog, mem::take(&mut state.unread), chunk), None),
        };
        Frames { state, text: "", bytes, data: None, is_validated: backlog.is_none(), backlog }
    }

    /// The frame that the stream has begun and not ended. When the stream ends, the standard drops it.
    pub fn unfinished(&self) -> Option<FrameBuf> {
        if self.state.carried == Carried::Nothing {
            return None;
        }
        let mut state = self.state.clone();
        state.clear_dispatched();
        if !state.line.is_empty() {
            state.read_buffered_line().ok()?;
        }
        state.fields.commit_id();
        (state.fields.has_data && !state.has_failed).then(|| state.fields.frame(None).into())
    }

    /// Prepares for a new connection: drops what is unfinished, and keeps the last id and the retry time.
    pub fn reconnect(&mut self) {
        let old = mem::take(self).state;
        self.state.max_size = old.max_size;
        self.state.fields.id = old.fields.id;
        self.state.fields.retry = old.fields.retry;
    }

    /// What to send as `Last-Event-ID` on reconnecting: the id as of the last whole frame.
    pub fn last_event_id(&self) -> &str {
        &self.state.fields.id
    }

    /// How long the stream last asked clients to wait before they reconnect.
    pub fn retry(&self) -> Option<Duration> {
        self.state.fields.retry
    }

    /// The latest whole lines that were neither a field nor a comment, up to 32 KiB. The standard
    /// ignores them, but some servers report an error that way.
    pub fn stray_lines(&self) -> &str {
        &self.state.fields.stray
    }
}

/// The frames that a chunk completes. Each borrows from this, so it is not an `Iterator`.
#[derive(Debug)]
#[must_use = "the chunk is decoded by calling `next_frame`"]
pub struct Frames<'a> {
    pub(super) state: &'a mut State,
    /// What is left of the chunk: first the part known to be UTF-8, then the rest.
    text: &'a str,
    bytes: &'a [u8],
    /// The frame's first data line, while it has no other.
    data: Option<&'a str>,
    /// A chunk is validated once. What that did not cover is copied line by line.
    is_validated: bool,
    /// Where unread bytes go, unless they are there already.
    backlog: Option<&'a mut Vec<u8>>,
}

impl<'a> Frames<'a> {
    /// The next frame, or `None` when it needs another chunk. After an error every call fails.
    #[inline(always)]
    pub fn next_frame(&mut self) -> Result<Option<Frame<'_>>, FrameTooLarge> {
        if self.is_spent() { Ok(None) } else { self.read_frame() }
    }

    /// Whether there is neither a frame nor an error to find.
    #[inline(always)]
    pub(crate) fn is_spent(&self) -> bool {
        self.rest().is_empty() && !self.state.has_failed
    }

    #[inline(always)]
    fn rest(&self) -> &'a [u8] {
        if self.text.is_empty() { self.bytes } else { self.text.as_bytes() }
    }

    #[inline(always)]
    fn read_frame(&mut self) -> Result<Option<Frame<'_>>, FrameTooLarge> {
        while !self.rest().is_empty() {
            if self.state.is_idle_at(self.rest()) {
                self.skip_idle()?;
                continue;
            } else if self.state.carried == Carried::Nothing {
                if let Some(data) = self.read_plain_frame()? {
                    return Ok(Some(Frame { id: &self.state.fields.id, ..Frame::new(data) }));
                } else if self.state.carried == Carried::Line {
                    return Ok(None);
                }
            } else if self.state.carried == Carried::Line {
                let Some(end) = line_end(self.bytes) else {
                    self.state.buffer(mem::take(&mut self.bytes))?;
                    return Ok(None);
                };
                if self.state.line.starts_with(DATA.as_bytes())
                    && !self.state.fields.has_data
                    && self.state.fields.data.is_empty()
                    && let Some(length) = blank_line_len(&self.bytes[end..])
                {
                    return self.end_carried_frame(end, length).map(Some);
                }
            }
            if self.read_lines()? {
                return Ok(Some(self.state.fields.frame(self.data.take())));
            }
        }
        if self.state.has_failed { Err(self.state.fail()) } else { Ok(None) }
    }

    /// The short cut for a frame of one data line and a blank one, as nearly all are. If the chunk
    /// ends inside that line, the line is carried over to the next.
    #[inline(always)]
    fn read_plain_frame(&mut self) -> Result<Option<&'a str>, FrameTooLarge> {
        if !self.is_validated {
            self.is_validated = true;
            if self.bytes.len() <= self.state.max_size
                && let Some(data) = lone_frame(self.bytes)
            {
                self.bytes = &[];
                return Ok(Some(data));
            }
            (self.text, self.bytes) = validate(self.bytes);
        }
        match line_end(self.text.as_bytes()) {
            Some(end)
                if end <= self.state.max_size
                    && let Some((line, rest)) = self.text.split_at_checked(end)
                    && let Some(data) = line.strip_prefix(DATA)
                    && let Some(rest) =
                        blank_line_len(rest.as_bytes()).and_then(|length| rest.get(length..)) =>
            {
                self.text = rest;
                Ok(Some(data))
            }
            None if self.bytes.is_empty() => {
                self.state.carry_line(mem::take(&mut self.text).as_bytes())?;
                Ok(None)
            }
            _ => Ok(None),
        }
    }

    #[inline(never)]
    fn skip_idle(&mut self) -> Result<(), FrameTooLarge> {
        match self.text {
            "" => self.bytes = &self.bytes[self.state.idle_len(self.bytes)?..],
            text => self.text = &text[self.state.idle_len(text.as_bytes())?..],
        }
        Ok(())
    }

    /// Ends a frame whose only data line began in an earlier chunk, and stops at `end`.
    fn end_carried_frame(
        &mut self,
        end: usize,
        blank_len: usize,
    ) -> Result<Frame<'_>, FrameTooLarge> {
        let (line, rest) = (&self.bytes[..end], &self.bytes[end + blank_len..]);
        self.state.buffer(line)?;
        // Reading the line straight after copying it would stall the processor, so the rest of the
        // chunk is validated in between.
        (self.text, self.bytes) = if self.is_validated { ("", rest) } else { validate(rest) };
        self.is_validated = true;
        self.state.end_frame();
        let State { line, fields, carried, has_failed, max_size, .. } = &mut *self.state;
        let data = simdutf8::basic::from_utf8(&line[DATA.len()..]).ok();
        if data.is_none() {
            fields.add_data(&String::from_utf8_lossy(&line[DATA.len()..]));
            // U+FFFD is longer than the bytes that it stands for.
            if fields.data.len() > *max_size {
                // This is `State::fail`, which cannot be called while the line is borrowed.
                *has_failed = true;
                *carried = Carried::More;
                return Err(FrameTooLarge { limit: *max_size });
            }
        }
        fields.commit_id();
        Ok(fields.frame(data))
    }

    /// Reads up to a blank line or the end of the chunk, and returns whether that ends a frame.
    fn read_lines(&mut self) -> Result<bool, FrameTooLarge> {
        self.state.carried = Carried::More;
        self.state.clear_dispatched();
        self.state.check_size(0)?;
        loop {
            let is_blank = if !self.text.is_empty() {
                self.read_text_line()?
            } else if !self.bytes.is_empty() {
                self.read_byte_line()?
            } else {
                break;
            };
            if is_blank {
                self.state.end_frame();
                self.state.fields.commit_id();
                return Ok(self.state.fields.has_data || self.data.is_some());
            }
        }
        self.keep_data();
        if !self.state.line.is_empty() {
            self.state.carried = Carried::Line;
        }
        Ok(false)
    }

    /// Returns whether it read a blank line.
    #[inline]
    fn read_text_line(&mut self) -> Result<bool, FrameTooLarge> {
        let text = self.text;
        let Some(end) = line_end(text.as_bytes()) else {
            self.text = "";
            self.keep_data();
            self.state.buffer(text.as_bytes())?;
            return Ok(false);
        };
        self.text = &text[self.state.skip_line_end(text.as_bytes(), end)..];
        self.state.check_size(end + self.data.map_or(0, str::len))?;
        let line = strip_bom(&mut self.state.is_first_line, &text[..end]);
        match self.state.fields.read(line) {
            Some(data) if self.data.is_none() && !self.state.fields.has_data => {
                self.data = Some(data)
            }
            Some(data) => {
                self.keep_data();
                self.state.fields.add_data(data);
            }
            None => {}
        }
        Ok(line.is_empty())
    }

    /// Returns whether it read a blank line.
    #[inline]
    fn read_byte_line(&mut self) -> Result<bool, FrameTooLarge> {
        if mem::take(&mut self.state.follows_cr) {
            self.bytes = self.bytes.strip_prefix(b"\n").unwrap_or(self.bytes);
        }
        if self.state.line.is_empty() && !self.is_validated {
            self.is_validated = true;
            (self.text, self.bytes) = validate(self.bytes);
            return Ok(false);
        }
        self.keep_data();
        let bytes = mem::take(&mut self.bytes);
        let Some(end) = line_end(bytes) else {
            self.state.buffer(bytes)?;
            return Ok(false);
        };
        self.bytes = &bytes[self.state.skip_line_end(bytes, end)..];
        self.state.buffer(&bytes[..end])?;
        self.state.read_buffered_line()
    }

    /// Copies the data line that is borrowed from the chunk.
    #[inline]
    fn keep_data(&mut self) {
        if let Some(data) = self.data.take() {
            self.state.fields.add_data(data);
        }
    }

    #[cold]
    fn keep_unread(&mut self) {
        if self.state.has_failed {
            return;
        }
        self.state.unread = self.text.len() + self.bytes.len();
        if let Some(backlog) = &mut self.backlog {
            backlog.clear();
            backlog.extend_from_slice(self.text.as_bytes());
            backlog.extend_from_slice(self.bytes);
        }
    }
}

impl Drop for Frames<'_> {
    #[inline]
    fn drop(&mut self) {
        if !self.rest().is_empty() {
            self.keep_unread();
        }
    }
}

/// The unread end of the backlog, followed by `chunk`.
#[cold]
fn resume<'a>(backlog: &'a mut Vec<u8>, unread: usize, chunk: &[u8]) -> &'a [u8] {
    if backlog.len() > 2 * unread {
        backlog.drain(..backlog.len() - unread);
    }
    let start = backlog.len() - unread;
    backlog.extend_from_slice(chunk);
    &backlog[start..]
}
