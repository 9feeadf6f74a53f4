//! What the lines of a frame add up to.

use alloc::string::String;
use core::mem;
use core::time::Duration;

use super::types::{DEFAULT_EVENT, Frame};

#[derive(Clone, Debug, Default)]
pub(super) struct Fields {
    /// The data lines, unless the only one is still in the caller's chunk.
    pub data: String,
    /// A data line has ended. Before that, `data` may have the start of the first.
    pub has_data: bool,
    pub event: String,
    /// The id as of the last blank line. A frame that is cut off must not move it, or a client
    /// that reconnects would skip that frame.
    pub id: String,
    next_id: String,
    pub has_next_id: bool,
    /// Counts changes of `id`.
    pub id_version: u64,
    pub retry: Option<Duration>,
    /// The latest lines that were neither a field nor a comment, each with a line feed.
    pub stray: String,
}

impl Fields {
    /// Takes a line that is not blank, and returns its value if it is a data line.
    #[inline]
    pub fn read<'a>(&mut self, line: &'a str) -> Option<&'a str> {
        match line.as_bytes().first()? {
            b'd' if let Some(data) = value(line, "data") => return Some(data),
            b'e' if let Some(event) = value(line, "event") => replace(&mut self.event, event),
            b'i' if let Some(id) = value(line, "id") => {
                if !id.contains('\0') {
                    replace(&mut self.next_id, id);
                    self.has_next_id = true;
                }
            }
            b'r' if let Some(digits) = value(line, "retry") => {
                if digits.bytes().all(|byte| byte.is_ascii_digit()) {
                    self.retry = Some(Duration::from_millis(digits.parse().ok()?));
                }
            }
            b':' => {}
            _ => self.keep_stray(line),
        }
        None
    }

    #[cold]
    fn keep_stray(&mut self, line: &str) {
        const MAX_LEN: usize = 16 << 10;
        if self.stray.len() > MAX_LEN {
            self.stray.clear();
        }
        self.stray.push_str(&line[..line.floor_char_boundary(MAX_LEN)]);
        self.stray.push('\n');
    }

    #[inline]
    pub fn add_data(&mut self, line: &str) {
        if self.has_data {
            self.data.push('\n');
        }
        self.has_data = true;
        self.data.push_str(line);
    }

    #[inline]
    pub fn commit_id(&mut self) {
        if mem::take(&mut self.has_next_id) {
            mem::swap(&mut self.id, &mut self.next_id);
            self.id_version += 1;
        }
    }

    #[inline]
    pub fn frame<'a>(&'a self, borrowed_data: Option<&'a str>) -> Frame<'a> {
        let event = if self.event.is_empty() { DEFAULT_EVENT } else { &self.event };
        Frame { event, data: borrowed_data.unwrap_or(&self.data), id: &self.id }
    }

    #[inline]
    pub fn start_frame(&mut self) {
        self.data.clear();
        self.has_data = false;
        self.event.clear();
    }
}

#[inline]
fn value<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    match line.strip_prefix(name)? {
        "" => Some(""),
        rest => rest.strip_prefix(':').map(|value| value.strip_prefix(' ').unwrap_or(value)),
    }
}

fn replace(field: &mut String, value: &str) {
    field.clear();
    field.push_str(value);
}
