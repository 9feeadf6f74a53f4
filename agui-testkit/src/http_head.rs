//! The status lines and headers that `curl -i` prints before a body.

use std::borrow::Cow;

use agui_core::{Rule, Violation};

use crate::text::{BOM, count_lines};

const START: &[u8] = b"HTTP/";
/// As much of a status line, or of the white space before it, as is kept.
const MAX_LINE: usize = 100;

/// Takes a recording's bytes in any chunks, and passes on those of the body.
#[derive(Debug, Default)]
pub struct HttpHead {
    stage: Stage,
    /// The start of the current line, or the bytes that may yet turn out to be a status line.
    line: Vec<u8>,
    follows_cr: bool,
    /// Of the last response, since redirects and `100 Continue` come first.
    status: Option<String>,
    /// The line feeds in the headers.
    pub(crate) lines: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Stage {
    #[default]
    Unknown,
    Status,
    Headers,
    Body,
}

impl HttpHead {
    /// For bytes that are body from the first.
    pub(crate) fn absent() -> Self {
        Self { stage: Stage::Body, ..Self::default() }
    }

    /// The part of `chunk` that is body. It is an error if that is the body of a refusal.
    pub fn skip<'a>(&mut self, mut chunk: &'a [u8]) -> Result<Cow<'a, [u8]>, Violation> {
        while self.stage != Stage::Body {
            let Some(&byte) = chunk.split_off_first() else { break };
            if self.read(byte) {
                self.stage = Stage::Body;
                if let Some(refusal) = self.refusal() {
                    return Err(refusal);
                }
                return Ok([&self.line, chunk].concat().into());
            }
        }
        Ok(chunk.into())
    }

    /// The status, if it is not a success.
    pub fn refusal(&self) -> Option<Violation> {
        let is_success =
            |status: &str| status.split(' ').nth(1).is_some_and(|code| code.starts_with('2'));
        let status = self.status.as_ref().filter(|status| !is_success(status))?;
        Some(Violation::new(Rule::HttpStatus, "", format_args!("the response is {status:?}")))
    }

    /// Returns whether `line` has turned out to be the start of the body.
    fn read(&mut self, byte: u8) -> bool {
        let is_end = matches!(byte, b'\n' | b'\r') && self.stage != Stage::Unknown;
        let completes_crlf = self.follows_cr && byte == b'\n';
        self.follows_cr = is_end && byte == b'\r';
        if completes_crlf {
            self.lines += 1;
        } else if is_end {
            self.lines += u64::from(byte == b'\n');
            if self.stage == Stage::Status {
                self.status = Some(String::from_utf8_lossy(self.line.trim_ascii()).into());
            }
            self.stage = if self.line.is_empty() { Stage::Unknown } else { Stage::Headers };
            self.line.clear();
        } else if self.stage == Stage::Unknown {
            self.line.push(byte);
            let text = self.line.strip_prefix(BOM).unwrap_or(&self.line).trim_ascii_start();
            if text != START {
                return self.line.len() > MAX_LINE
                    || !(START.starts_with(text) || BOM.starts_with(text));
            }
            self.lines += count_lines(&self.line);
            self.stage = Stage::Status;
            self.line = START.into();
        } else if self.line.len() < MAX_LINE {
            self.line.push(byte);
        }
        false
    }
}
