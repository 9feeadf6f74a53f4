//! What the SSE grammar passes over in silence: lines that are no field, and how lines end.
//!
//! A recording may have more in it than the server sent, such as curl's progress meter or a log's
//! timestamps. Such text before `data:` makes a parser ignore the whole event.

use agui_core::{Rule, Violation};

use crate::text::BOM;

/// As much of an ignored line as is searched for an event.
const MAX_KEPT: usize = 4 << 10;
const EXCERPT_SIZE: usize = 200;

/// Takes an SSE body in any chunks.
#[derive(Debug, Default)]
pub(crate) struct Lines {
    /// The start of the current line.
    start: Vec<u8>,
    /// The last line was a field or a comment.
    follows_field: bool,
    /// A line has ended, so no byte-order mark can come.
    has_lines: bool,
    /// The number of the first line of SSE's own that ends with a carriage return.
    pub first_carriage_return: Option<u64>,
    /// The first line that is no field, whatever is in it.
    pub first_ignored: Option<Ignored>,
    /// The ignored lines that seem to hold an event, since they were last taken.
    pub lost: Vec<Ignored>,
}

#[derive(Clone, Debug)]
pub(crate) struct Ignored {
    pub line: u64,
    pub excerpt: String,
}

impl Ignored {
    fn new(text: &[u8], line: u64) -> Self {
        let text = String::from_utf8_lossy(&text[..text.len().min(MAX_KEPT)]);
        Self { line, excerpt: text[..text.floor_char_boundary(EXCERPT_SIZE)].into() }
    }

    pub fn violation() -> Violation {
        let message = "SSE ignores this line, which seems to hold an event";
        Violation::new(Rule::IgnoredLine, "", message)
    }
}

impl Lines {
    /// `line` is the number of the line that `chunk` begins in.
    pub fn push(&mut self, chunk: &[u8], mut line: u64) {
        let mut from = 0;
        for end in memchr::memchr2_iter(b'\n', b'\r', chunk) {
            let is_carriage_return = chunk[end] == b'\r';
            if self.start.is_empty() {
                self.end_line(&chunk[from..end], is_carriage_return, line);
            } else {
                self.keep(&chunk[from..end]);
                let whole = std::mem::take(&mut self.start);
                self.end_line(&whole, is_carriage_return, line);
            }
            line += u64::from(!is_carriage_return);
            from = end + 1;
        }
        self.keep(&chunk[from..]);
    }

    /// The body has ended, perhaps inside a line.
    pub fn end(&mut self, line: u64) {
        let last = std::mem::take(&mut self.start);
        self.end_line(&last, false, line);
    }

    fn keep(&mut self, bytes: &[u8]) {
        if !self.start.starts_with(b"data:") {
            self.start.extend(bytes.iter().take(MAX_KEPT - self.start.len()));
        }
    }

    #[inline]
    fn end_line(&mut self, text: &[u8], is_carriage_return: bool, line: u64) {
        let is_field = is_field(text);
        let is_of_sse = is_field || text.is_empty() && self.follows_field;
        if is_carriage_return && is_of_sse {
            self.first_carriage_return.get_or_insert(line);
        }
        self.follows_field = is_field;
        if !is_field && !text.is_empty() {
            self.note_ignored(text, line);
        } else if !text.starts_with(b"data") && swallows_event(text) {
            self.lost.push(Ignored::new(text, line));
        }
        self.has_lines = true;
    }

    #[cold]
    fn note_ignored(&mut self, text: &[u8], line: u64) {
        if !self.has_lines && text.strip_prefix(BOM).is_some_and(is_field) {
            return;
        }
        self.first_ignored.get_or_insert_with(|| Ignored::new(text, line));
        if seems_to_hold_event(&String::from_utf8_lossy(&text[..text.len().min(MAX_KEPT)])) {
            self.lost.push(Ignored::new(text, line));
        }
    }
}

fn seems_to_hold_event(line: &str) -> bool {
    // An object's first key may be in Python's quotes, or in escaped ones.
    let has_object =
        line.split('{').skip(1).any(|rest| rest.trim_start().starts_with(['"', '\'', '\\']));
    let has_known_key =
        ["type", "event", "choices", "candidates"].iter().any(|key| line.contains(key));
    // A saved terminal starts with the command, whose JSON is the request.
    has_object && (line.contains("data:") || has_known_key && !line.contains("curl "))
}

/// Whether a `data:` line has run into this comment or field, which lacks its line end.
#[inline]
fn swallows_event(line: &[u8]) -> bool {
    // `: data: {…}` is an event that someone has commented out.
    let rest = line.get(": d".len()..line.len().min(MAX_KEPT)).unwrap_or_default();
    rest.contains(&b'{') && memchr::memmem::find(rest, br#"data: {""#).is_some()
}

#[inline]
fn is_field(line: &[u8]) -> bool {
    let is_named =
        |name: &[u8]| line.strip_prefix(name).is_some_and(|rest| matches!(rest, [] | [b':', ..]));
    is_named(b"data")
        || line.starts_with(b":")
        || is_named(b"event")
        || is_named(b"id")
        || is_named(b"retry")
}
