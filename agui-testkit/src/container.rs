//! Finds the JSON payloads in a recording: SSE, JSON Lines or a JSON array.

use agui_core::{Rule, Violation};
use agui_sse::{FrameDecoder, JsonValues};

use crate::http_head::HttpHead;
use crate::lines::{Ignored, Lines};
use crate::text::{BOM, count_lines};

pub(crate) const NO_BLANK_LINES: &str = "several events have no blank line between them";

/// Takes a recording's bytes in any chunks, and tells its format by the first.
#[derive(Debug)]
pub struct Container {
    head: HttpHead,
    format: Format,
    max_size: usize,
    /// The line feeds so far.
    lines: u64,
    /// The last chunk ended after some text of a line.
    is_in_line: bool,
    sse_lines: Lines,
}

#[derive(Debug)]
enum Format {
    /// The bytes so far, which do not yet tell.
    Unknown(Vec<u8>),
    Sse(FrameDecoder),
    Json(JsonValues),
    Protobuf(agui_proto::Decoder),
}

impl Format {
    fn sse(max_size: usize) -> Self {
        Self::Sse(FrameDecoder::new().with_max_size(max_size.saturating_add("data: ".len())))
    }
}

impl Container {
    /// `max_size` bounds one payload.
    pub fn new(max_size: usize) -> Self {
        Self {
            head: HttpHead::default(),
            format: Format::Unknown(Vec::new()),
            max_size,
            lines: 0,
            is_in_line: false,
            sse_lines: Lines::default(),
        }
    }

    /// For a body that must be SSE from its first byte.
    pub fn sse(max_size: usize) -> Self {
        Self { head: HttpHead::absent(), format: Format::sse(max_size), ..Self::new(max_size) }
    }

    /// For the frames of the protobuf binding, which it hands over as JSON. They have no lines.
    pub fn protobuf(max_size: usize) -> Self {
        Self {
            format: Format::Protobuf(agui_proto::Decoder::new().with_max_size(max_size)),
            ..Self::new(max_size)
        }
    }

    pub(crate) fn is_text(&self) -> bool {
        !matches!(self.format, Format::Protobuf(_))
    }

    /// The first line of an SSE body that has one.
    pub(crate) fn first_carriage_return(&self) -> Option<u64> {
        self.sse_lines.first_carriage_return
    }

    pub(crate) fn is_sse(&self) -> bool {
        matches!(self.format, Format::Sse(_))
    }

    /// The lines since the last call that SSE ignores, and that seem to hold an event.
    pub(crate) fn take_lost(&mut self) -> Vec<Ignored> {
        std::mem::take(&mut self.sse_lines.lost)
    }

    /// Learns that no more bytes come.
    pub(crate) fn end(&mut self) {
        self.sse_lines.end(self.line());
    }

    /// Like [`push_body`](Self::push_body), for a caller that finds the payloads itself.
    pub(crate) fn pass_body(&mut self, chunk: &[u8]) {
        if self.is_sse() {
            self.sse_lines.push(chunk, self.line());
        }
        self.lines += count_lines(chunk);
    }

    /// The number of the line that is being read, from 1.
    pub(crate) fn line(&self) -> u64 {
        self.lines + 1
    }

    /// Calls `each` with every payload that `chunk` completes, and the line on which it ends.
    pub fn push(
        &mut self,
        chunk: &[u8],
        each: &mut impl FnMut(&str, u64),
    ) -> Result<(), Violation> {
        self.unpack(chunk, |container, body| container.push_body(body, each))
    }

    /// Calls `each` with the part of `chunk` that is the body: what follows any HTTP head and
    /// byte-order mark.
    pub(crate) fn unpack(
        &mut self,
        chunk: &[u8],
        mut each: impl FnMut(&mut Self, &[u8]) -> Result<(), Violation>,
    ) -> Result<(), Violation> {
        let body = self.head.skip(chunk)?;
        self.lines += std::mem::take(&mut self.head.lines);
        let mut chunk = &*body;
        while matches!(self.format, Format::Unknown(_)) {
            let Some(&byte) = chunk.split_off_first() else { return Ok(()) };
            self.lines += u64::from(byte == b'\n');
            if let Some(start) = self.sniff(byte)? {
                self.lines -= count_lines(&start);
                each(self, &start)?;
            }
        }
        each(self, chunk)
    }

    /// Once the format is known, returns the bytes of the body that it took to tell.
    fn sniff(&mut self, byte: u8) -> Result<Option<Vec<u8>>, Violation> {
        let Format::Unknown(seen) = &mut self.format else { return Ok(None) };
        seen.push(byte);
        let format = match &seen[..] {
            BOM | [b' ' | b'\t' | b'\r' | b'\n'] => {
                seen.clear();
                return Ok(None);
            }
            [0xff, 0xfe] | [0xfe, 0xff] | [0, _] | [_, 0] => {
                let message =
                    "the file is UTF-16 or binary; save it as UTF-8, or pass `--from protobuf`";
                return Err(Violation::new(Rule::InvalidJson, "", message));
            }
            [0x1f, 0x8b] => {
                return Err(Violation::new(
                    Rule::InvalidJson,
                    "",
                    "the file is gzip; unpack it first",
                ));
            }
            // A log's `[12:00:01]` begins no array of events.
            [b'{', _, _] | [b'[', b'{' | b']' | b' ' | b'\t' | b'\r' | b'\n', _] => {
                Format::Json(JsonValues::default())
            }
            [_, _, _] => Format::sse(self.max_size),
            _ => return Ok(None),
        };
        let start = std::mem::take(seen);
        self.format = format;
        Ok(Some(start))
    }

    /// Why a recording that has ended gave no event.
    pub fn why_empty(&self) -> String {
        match self.head.refusal() {
            Some(refusal) => refusal.message().into(),
            None if lacks_blank_lines(&self.rest()) => NO_BLANK_LINES.into(),
            None => {
                let expected = "expected SSE `data:` lines, or JSON from the first line on";
                match &self.sse_lines.first_ignored {
                    Some(Ignored { line, excerpt }) => {
                        format!("{expected}, and line {line} is {excerpt:?}")
                    }
                    None => expected.into(),
                }
            }
        }
    }

    pub(crate) fn push_body(
        &mut self,
        chunk: &[u8],
        each: &mut impl FnMut(&str, u64),
    ) -> Result<(), Violation> {
        let too_large = || Violation::too_large(self.max_size);
        match &mut self.format {
            Format::Sse(decoder) => {
                self.sse_lines.push(chunk, self.lines + 1);
                // Each frame ends at the next blank line, so the line feeds are counted up to there.
                let (mut feeds, mut line_start) = (memchr::memchr_iter(b'\n', chunk), 0);
                let mut frames = decoder.push(chunk);
                while let Some(frame) = frames.next_frame().map_err(|_| too_large())? {
                    // Where the frame's data lies in this chunk, unless it began in an earlier one.
                    let start = frame
                        .data
                        .as_ptr()
                        .addr()
                        .checked_sub(chunk.as_ptr().addr())
                        .filter(|&start| start < chunk.len());
                    for feed in feeds.by_ref() {
                        self.lines += 1;
                        let line = &chunk[line_start..feed];
                        let began_earlier = line_start == 0 && self.is_in_line;
                        line_start = feed + 1;
                        let is_blank = matches!(line, [] | [b'\r']) && !began_earlier;
                        if is_blank && start.is_none_or(|start| feed > start) {
                            break;
                        }
                    }
                    each(frame.data, self.lines.saturating_sub(1).max(1));
                }
                self.lines += feeds.count() as u64;
                self.is_in_line = match chunk {
                    [] | [b'\r'] => self.is_in_line,
                    [.., b'\n'] | [.., b'\n', b'\r'] => false,
                    _ => true,
                };
            }
            Format::Json(values) => {
                let lines_before = self.lines - values.lines();
                values.push(chunk, |json, line| each(json, lines_before + line));
                self.lines = lines_before + values.lines();
                if values.unfinished().len() > self.max_size {
                    return Err(too_large());
                }
            }
            Format::Protobuf(decoder) => decoder.push(chunk, |json| each(json, 0))?,
            Format::Unknown(_) => {}
        }
        Ok(())
    }

    /// Whether the recording ends inside a binary frame, which has no text for [`rest`](Self::rest).
    pub fn is_in_binary_frame(&self) -> bool {
        matches!(&self.format, Format::Protobuf(decoder) if decoder.is_in_frame())
    }

    /// A payload that the recording began and did not end. In SSE, a whole one only lacks its blank line.
    pub fn rest(&self) -> String {
        match &self.format {
            Format::Sse(decoder) => {
                decoder.unfinished().map(|frame| frame.into_data()).unwrap_or_default()
            }
            Format::Json(values) => String::from_utf8_lossy(values.unfinished()).into(),
            Format::Protobuf(_) | Format::Unknown(_) => String::new(),
        }
    }
}

/// Whether the data of one frame is really several events.
pub(crate) fn lacks_blank_lines(data: &str) -> bool {
    data.contains("}\n{")
}
