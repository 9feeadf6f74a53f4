//! Chunks to lines, and lines to frames.

use alloc::borrow::Cow;
use alloc::string::String;
use alloc::vec::Vec;
use core::mem;
use core::time::Duration;

use super::fields::Fields;
use super::{Frame, FrameBuf};

const DATA: &str = "data: ";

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
#[derive(Clone, Debug)]
pub struct FrameDecoder {
    state: State,
    /// Ends with the `state.unread` bytes that a [`Frames`] was dropped without reading.
    backlog: Vec<u8>,
}

#[derive(Clone, Debug)]
struct State {
    fields: Fields,
    /// The start of a line that a later chunk ends.
    line: Vec<u8>,
    unread: usize,
    max_size: usize,
    carried: Carried,
    /// `fields` holds the frame that was last returned.
    has_dispatched: bool,
    is_first_line: bool,
    /// The last chunk ended in CR, so a leading LF belongs to that line end.
    follows_cr: bool,
    has_failed: bool,
}

/// What the bytes so far leave unfinished. The first two have short cuts.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Carried {
    Nothing,
    /// The start of a frame's first line.
    Line,
    More,
}

/// A line, with the data of its frame so far, is longer than the decoder's limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("an SSE frame is larger than {limit} bytes")]
#[non_exhaustive]
pub struct FrameTooLarge {
    /// The limit, in bytes.
    pub limit: usize,
}

impl Default for FrameDecoder {
    fn default() -> Self {
        let state = State {
            fields: Fields::default(),
            line: Vec::new(),
            unread: 0,
            max_size: 16 << 20,
            carried: Carried::More,
            has_dispatched: false,
            is_first_line: true,
            follows_cr: false,
            has_failed: false,
        };
        Self { state, backlog: Vec::new() }
    }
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

    /// Takes the next chunk. Frames that you leave unread come first at the next call.
    #[inline]
    pub fn push<'a>(&'a mut self, chunk: &'a [u8]) -> Frames<'a> {
        let Self { state, backlog } = self;
        if state.unread > 0 {
            let bytes = resume(backlog, mem::take(&mut state.unread), chunk);
            return Frames {
                state,
                text: "",
                bytes,
                data: None,
                is_validated: true,
                backlog: None,
            };
        }
        Frames {
            state,
            text: "",
            bytes: chunk,
            data: None,
            is_validated: false,
            backlog: Some(backlog),
        }
    }

    /// The frame that the stream has begun and not ended. When the stream ends, the standard drops it.
    pub fn unfinished(&self) -> Option<FrameBuf> {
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
        (self.state.fields.id, self.state.fields.retry) = (old.fields.id, old.fields.retry);
    }

    /// What to send as `Last-Event-ID` on reconnecting: the id as of the last whole frame.
    pub fn last_event_id(&self) -> &str {
        &self.state.fields.id
    }

    /// How long the stream last asked clients to wait before they reconnect.
    pub fn retry(&self) -> Option<Duration> {
        self.state.fields.retry
    }
}

/// The frames that a chunk completes. Each borrows from this, so it is not an `Iterator`.
#[derive(Debug)]
#[must_use = "the chunk is decoded by calling `next_frame`"]
pub struct Frames<'a> {
    state: &'a mut State,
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
    #[inline]
    pub fn next_frame(&mut self) -> Result<Option<Frame<'_>>, FrameTooLarge> {
        if self.state.carried == Carried::Nothing && !mem::replace(&mut self.is_validated, true) {
            if let Some(data) =
                lone_frame(self.bytes).filter(|_| self.bytes.len() <= self.state.max_size)
            {
                self.bytes = &[];
                return Ok(Some(Frame { id: &self.state.fields.id, ..Frame::new(data) }));
            }
            (self.text, self.bytes) = validate(self.bytes);
        }
        match self.state.carried {
            Carried::Nothing if self.text.is_empty() && self.bytes.is_empty() => return Ok(None),
            // Nearly every frame is one data line and a blank one.
            Carried::Nothing => match line_end(self.text.as_bytes()) {
                Some(end) => {
                    if end <= self.state.max_size
                        && let Some((line, rest)) = self.text.split_at_checked(end)
                        && let Some(data) = line.strip_prefix(DATA)
                        && let Some(rest) =
                            rest.strip_prefix("\n\n").or_else(|| rest.strip_prefix("\r\n\r\n"))
                    {
                        self.text = rest;
                        return Ok(Some(Frame { id: &self.state.fields.id, ..Frame::new(data) }));
                    }
                }
                None if self.bytes.is_empty() => {
                    return self
                        .state
                        .carry_line(mem::take(&mut self.text).as_bytes())
                        .map(|()| None);
                }
                None => {}
            },
            Carried::Line => match line_end(self.bytes) {
                None => return self.state.carry_line(mem::take(&mut self.bytes)).map(|()| None),
                Some(end)
                    if self.state.line.starts_with(DATA.as_bytes())
                        && self.bytes[end..].starts_with(b"\n\n") =>
                {
                    return self.end_carried_frame(end).map(Some);
                }
                Some(_) => {}
            },
            Carried::More => {}
        }
        Ok(self.read_lines()?.then(|| self.state.fields.frame(self.data.take())))
    }

    /// Ends a frame whose only line began in an earlier chunk, and stops at `end`.
    fn end_carried_frame(&mut self, end: usize) -> Result<Frame<'_>, FrameTooLarge> {
        let (line, rest) = (&self.bytes[..end], &self.bytes[end + 2..]);
        self.state.carry_line(line)?;
        // The rest comes first, to give the line's bytes time to reach the cache.
        (self.text, self.bytes) =
            if mem::replace(&mut self.is_validated, true) { ("", rest) } else { validate(rest) };
        self.state.read_buffered_line()?;
        (self.state.carried, self.state.has_dispatched) = (Carried::Nothing, true);
        Ok(self.state.fields.frame(None))
    }

    pub(super) fn id(&self) -> (u64, &str) {
        (self.state.fields.id_version, &self.state.fields.id)
    }

    /// Returns whether it stopped at the end of a frame, rather than of the chunk.
    fn read_lines(&mut self) -> Result<bool, FrameTooLarge> {
        self.state.carried = Carried::More;
        self.state.clear_dispatched();
        self.state.check_size(0)?;
        loop {
            let is_blank = match self.text.is_empty() {
                false => self.read_text_line()?,
                true if self.bytes.is_empty() => break,
                true => self.read_byte_line()?,
            };
            if is_blank {
                let fields = &mut self.state.fields;
                fields.commit_id();
                if fields.has_data || self.data.is_some() {
                    self.state.has_dispatched = fields.has_data || !fields.event.is_empty();
                    self.state.carried =
                        if self.state.follows_cr { Carried::More } else { Carried::Nothing };
                    return Ok(true);
                }
                fields.start_frame();
            }
        }
        self.keep_data();
        let State { fields, line, is_first_line, follows_cr, .. } = &*self.state;
        let is_in_frame = fields.has_data || fields.has_next_id || !fields.event.is_empty();
        if !(is_in_frame | is_first_line | follows_cr) {
            self.state.carried = if line.is_empty() { Carried::Nothing } else { Carried::Line };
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
            return self.state.buffer(text.as_bytes()).map(|()| false);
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
        if self.state.line.is_empty() && !mem::replace(&mut self.is_validated, true) {
            (self.text, self.bytes) = validate(self.bytes);
            return Ok(false);
        }
        self.keep_data();
        let bytes = mem::take(&mut self.bytes);
        let Some(end) = line_end(bytes) else { return self.state.buffer(bytes).map(|()| false) };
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
        if !(self.text.is_empty() && self.bytes.is_empty()) {
            self.keep_unread();
        }
    }
}

impl State {
    #[inline]
    fn check_size(&mut self, line: usize) -> Result<(), FrameTooLarge> {
        if self.has_failed || self.fields.data.len() + line > self.max_size {
            (self.has_failed, self.carried) = (true, Carried::More);
            return Err(FrameTooLarge { limit: self.max_size });
        }
        Ok(())
    }

    #[inline]
    fn carry_line(&mut self, bytes: &[u8]) -> Result<(), FrameTooLarge> {
        self.clear_dispatched();
        self.carried = Carried::Line;
        self.buffer(bytes)
    }

    #[inline]
    fn buffer(&mut self, bytes: &[u8]) -> Result<(), FrameTooLarge> {
        self.check_size(self.line.len() + bytes.len())?;
        self.line.extend_from_slice(bytes);
        Ok(())
    }

    /// Returns whether the line was blank.
    fn read_buffered_line(&mut self) -> Result<bool, FrameTooLarge> {
        let text = simdutf8::basic::from_utf8(&self.line)
            .map_or_else(|_| String::from_utf8_lossy(&self.line), Cow::from);
        let line = strip_bom(&mut self.is_first_line, &text);
        if let Some(data) = self.fields.read(line) {
            self.fields.add_data(data);
        }
        let is_blank = line.is_empty();
        self.line.clear();
        self.check_size(0).map(|()| is_blank)
    }

    /// The offset after the line end at `end`.
    #[inline]
    fn skip_line_end(&mut self, bytes: &[u8], end: usize) -> usize {
        self.follows_cr = bytes[end..] == *b"\r";
        end + 1 + usize::from(bytes[end..].starts_with(b"\r\n"))
    }

    #[inline]
    fn clear_dispatched(&mut self) {
        if mem::take(&mut self.has_dispatched) {
            self.fields.start_frame();
        }
    }
}

#[inline]
fn line_end(bytes: &[u8]) -> Option<usize> {
    if bytes.len() < 16 {
        bytes.iter().position(|byte| matches!(byte, b'\n' | b'\r'))
    } else {
        memchr::memchr2(b'\n', b'\r', bytes)
    }
}

#[inline]
fn strip_bom<'a>(is_first_line: &mut bool, line: &'a str) -> &'a str {
    if mem::take(is_first_line) { line.strip_prefix('\u{feff}').unwrap_or(line) } else { line }
}

/// The data of a chunk that is exactly one plain frame, as a live agent sends them.
#[inline]
fn lone_frame(chunk: &[u8]) -> Option<&str> {
    let end = chunk.strip_suffix(b"\n\n").filter(|line| line.starts_with(DATA.as_bytes()))?.len();
    // Validation is quickest on whole words, and there are eight bytes around the data to spare.
    let excess = chunk.len() % 8;
    let skipped = excess.min(DATA.len());
    if line_end(chunk)? != end {
        return None;
    }
    let words = simdutf8::basic::from_utf8(&chunk[skipped..skipped + chunk.len() - excess]).ok()?;
    words.get(DATA.len() - skipped..end - skipped)
}

/// Splits a chunk into text and a last character that may be cut off, or leaves it all as bytes.
#[inline]
fn validate(chunk: &[u8]) -> (&str, &[u8]) {
    let last_character = match chunk.last() {
        Some(0x80..) => {
            chunk.iter().rev().take(4).position(|&byte| byte >= 0xc0).map_or(0, |back| back + 1)
        }
        _ => 0,
    };
    let (whole, rest) = chunk.split_at(chunk.len() - last_character);
    simdutf8::basic::from_utf8(whole).map_or(("", chunk), |text| (text, rest))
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
