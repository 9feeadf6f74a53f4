//! What a decoder carries from one chunk to the next.

use alloc::borrow::Cow;
use alloc::string::String;
use alloc::vec::Vec;
use core::mem;

use super::fields::Fields;
use super::scan::{DATA, NEAR, blank_line_len, line_end, near_line_end, validate};
use super::types::FrameTooLarge;

#[derive(Clone, Debug)]
pub(super) struct State {
    pub fields: Fields,
    /// The start of a line that a later chunk ends.
    pub line: Vec<u8>,
    /// The length of the comment that a later chunk ends.
    pub comment_len: usize,
    /// The bytes of earlier chunks that the caller has not read. They are in the decoder's backlog.
    pub unread: usize,
    pub max_size: usize,
    pub carried: Carried,
    /// `fields` holds the frame that was last returned.
    pub has_dispatched: bool,
    pub is_first_line: bool,
    /// The last chunk ended in CR, so a leading LF belongs to that line end.
    pub follows_cr: bool,
    pub has_failed: bool,
}

/// What the bytes so far leave unfinished. All but the last have short cuts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Carried {
    Nothing,
    /// The start of a comment between frames.
    Comment,
    /// The start of any other line.
    Line,
    /// Whole lines of a frame, or the start of the stream, which may have a byte-order mark.
    More,
}

impl Default for State {
    fn default() -> Self {
        Self {
            fields: Fields::default(),
            line: Vec::new(),
            comment_len: 0,
            unread: 0,
            max_size: 16 << 20,
            carried: Carried::More,
            has_dispatched: false,
            is_first_line: true,
            follows_cr: false,
            has_failed: false,
        }
    }
}

impl State {
    /// Takes the start of a chunk that can end no frame, and returns the rest. It is inlined whole,
    /// since for a chunk of a few bytes a function call would be most of the cost. An error is left
    /// in `has_failed` for the next read.
    #[inline(always)]
    pub fn absorb<'a>(&mut self, chunk: &'a [u8]) -> &'a [u8] {
        let taken = if self.carried == Carried::Line {
            if chunk.len() >= NEAR || line_end(chunk).is_some() {
                return chunk;
            }
            self.buffer(chunk).map(|()| chunk.len())
        } else if self.is_idle_at(chunk) {
            self.idle_len(chunk)
        } else {
            return chunk;
        };
        taken.map_or(&[], |length| &chunk[length..])
    }

    /// Puts a chunk from the middle of a frame's first data line straight into `fields.data`, which
    /// unlike `line` can be given away as a `String`. Returns what it did not take.
    #[inline]
    pub fn extend_data<'a>(&mut self, mut chunk: &'a [u8]) -> &'a [u8] {
        let applies = self.carried == Carried::Line
            && self.unread == 0
            && !self.fields.has_data
            && self.line.starts_with(DATA.as_bytes())
            // A line that is not UTF-8 stays, and must not be validated again for every chunk.
            && self.line.len() / 16 < chunk.len()
            && line_end(chunk).is_none();
        if !applies || self.check_size(self.line.len() + chunk.len()).is_err() {
            return chunk;
        }
        if self.line.len() > DATA.len() {
            let rest_of_character = chunk.iter().take_while(|&byte| byte & 0xc0 == 0x80).count();
            self.line.extend_from_slice(&chunk[..rest_of_character]);
            chunk = &chunk[rest_of_character..];
            let Ok(carried) = simdutf8::basic::from_utf8(&self.line[DATA.len()..]) else {
                return chunk;
            };
            self.fields.data.push_str(carried);
            self.line.truncate(DATA.len());
        }
        let (text, rest) = validate(chunk);
        self.fields.data.push_str(text);
        rest
    }

    /// Whether the data of the next frame has begun in `fields.data`.
    #[inline]
    pub fn holds_next_data(&self) -> bool {
        !self.has_dispatched && !self.fields.data.is_empty()
    }

    #[inline]
    pub fn check_size(&mut self, line: usize) -> Result<(), FrameTooLarge> {
        if self.has_failed || self.fields.data.len() + line > self.max_size {
            return Err(self.fail());
        }
        Ok(())
    }

    #[cold]
    pub fn fail(&mut self) -> FrameTooLarge {
        self.has_failed = true;
        self.carried = Carried::More;
        FrameTooLarge { limit: self.max_size }
    }

    /// A blank line has come. The caller commits the frame's id, once it knows that the frame fits.
    #[inline]
    pub fn end_frame(&mut self) {
        self.carried = Carried::Nothing;
        self.has_dispatched = true;
        self.is_first_line = false;
        // Between frames, the LF of a CRLF may as well be read as another blank line.
        self.follows_cr = false;
    }

    /// Whether `bytes` starts with a comment or a line end between frames.
    #[inline(always)]
    pub fn is_idle_at(&self, bytes: &[u8]) -> bool {
        self.carried == Carried::Comment || self.carried == Carried::Nothing && starts_idle(bytes)
    }

    /// The length of the comments and line ends that `bytes` starts with, between frames.
    #[inline(always)]
    pub fn idle_len(&mut self, bytes: &[u8]) -> Result<usize, FrameTooLarge> {
        let (mut rest, mut length) = (bytes, self.comment_len);
        while length > 0 || starts_idle(rest) {
            let end = near_line_end(rest);
            length += end.unwrap_or(rest.len());
            if length > self.max_size {
                return Err(self.fail());
            }
            let Some(end) = end else {
                self.comment_len = length;
                self.carried = Carried::Comment;
                return Ok(bytes.len());
            };
            rest = &rest[end + blank_line_len(&rest[end..]).unwrap_or(1)..];
            length = 0;
        }
        self.comment_len = 0;
        self.carried = Carried::Nothing;
        Ok(bytes.len() - rest.len())
    }

    #[inline]
    pub fn carry_line(&mut self, bytes: &[u8]) -> Result<(), FrameTooLarge> {
        self.clear_dispatched();
        self.carried = Carried::Line;
        self.buffer(bytes)
    }

    #[inline]
    pub fn buffer(&mut self, bytes: &[u8]) -> Result<(), FrameTooLarge> {
        self.check_size(self.line.len() + bytes.len())?;
        self.line.extend_from_slice(bytes);
        Ok(())
    }

    /// Returns whether the line was blank.
    pub fn read_buffered_line(&mut self) -> Result<bool, FrameTooLarge> {
        let text = simdutf8::basic::from_utf8(&self.line)
            .map_or_else(|_| String::from_utf8_lossy(&self.line), Cow::from);
        let line = strip_bom(&mut self.is_first_line, &text);
        if let Some(data) = self.fields.read(line) {
            self.fields.add_data(data);
        }
        let is_blank = line.is_empty();
        self.line.clear();
        self.check_size(0)?;
        Ok(is_blank)
    }

    /// The offset after the line end at `end`.
    #[inline]
    pub fn skip_line_end(&mut self, bytes: &[u8], end: usize) -> usize {
        self.follows_cr = bytes[end..] == *b"\r";
        end + 1 + usize::from(bytes[end..].starts_with(b"\r\n"))
    }

    #[inline]
    pub fn clear_dispatched(&mut self) {
        if mem::take(&mut self.has_dispatched) {
            self.fields.start_frame();
            self.line.clear();
        }
    }
}

#[inline]
pub(super) fn strip_bom<'a>(is_first_line: &mut bool, line: &'a str) -> &'a str {
    if mem::take(is_first_line) { line.strip_prefix('\u{feff}').unwrap_or(line) } else { line }
}

#[inline(always)]
fn starts_idle(bytes: &[u8]) -> bool {
    matches!(bytes, [b':' | b'\n' | b'\r', ..])
}
