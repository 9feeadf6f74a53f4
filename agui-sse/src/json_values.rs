//! Cuts the payloads out of JSON Lines or a JSON array.

use agui_core::JsonNesting;

/// Finds the payloads of a body that is JSON Lines, one JSON object or an array of them.
///
/// It cuts out objects, on one line or many. Any other text goes up to its line's end. It does not
/// validate what it cuts out, and has no limit: check the length of [`unfinished`](Self::unfinished).
///
/// ```
/// let (mut values, mut found) = (agui_sse::JsonValues::default(), Vec::new());
/// values.push(b"[{},\n{\"a\":1},\n{\"cut", |json, line| found.push(format!("{line}: {json}")));
/// assert_eq!(found, ["1: {}", "2: {\"a\":1}"]);
/// assert_eq!(values.unfinished(), b"{\"cut");
/// ```
#[derive(Debug, Default)]
pub struct JsonValues {
    /// The value that has begun.
    value: Vec<u8>,
    /// The line feeds before it.
    lines: u64,
    /// Whether the recording is an array, once its first byte has told.
    is_array: Option<bool>,
    nesting: JsonNesting,
    /// The last byte so far of the value's first line, other than white space. It is `None` on a later line.
    last_of_first_line: Option<u8>,
}

impl JsonValues {
    /// Calls `each` with every value that `chunk` completes, and the line on which it ends.
    pub fn push(&mut self, mut chunk: &[u8], mut each: impl FnMut(&str, u64)) {
        while let Some(&first) = chunk.first() {
            if self.value.is_empty() {
                let is_array = *self.is_array.get_or_insert(first == b'[');
                if first.is_ascii_whitespace() || (is_array && b"[,]".contains(&first)) {
                    self.lines += u64::from(first == b'\n');
                    chunk = &chunk[1..];
                    continue;
                }
                self.nesting = JsonNesting::default();
                self.last_of_first_line = Some(first);
            }
            let is_object = *self.value.first().unwrap_or(&first) == b'{';
            let end = if is_object { self.object_end(chunk) } else { memchr::memchr(b'\n', chunk) };
            let Some(end) = end else {
                self.value.extend_from_slice(chunk);
                return;
            };
            self.value.extend_from_slice(&chunk[..=end]);
            let (value, space) = self.value.split_at(self.value.trim_ascii_end().len());
            self.lines += count_lines(value);
            match simdutf8::basic::from_utf8(value) {
                Ok(text) => each(text, self.lines + 1),
                Err(_) => each(&String::from_utf8_lossy(value), self.lines + 1),
            }
            self.lines += count_lines(space);
            self.value.clear();
            chunk = &chunk[end + 1..];
        }
    }

    /// The value that has begun and not ended.
    pub fn unfinished(&self) -> &[u8] {
        &self.value
    }

    /// The line feeds before that value.
    pub fn lines(&self) -> u64 {
        self.lines
    }

    fn object_end(&mut self, chunk: &[u8]) -> Option<usize> {
        let mut at = 0;
        loop {
            let byte = *chunk.get(at)?;
            if self.ends_object(byte) {
                return Some(at);
            }
            at += 1;
            // Most bytes are inside strings, where only these three matter.
            if self.nesting.is_in_string() && byte != b'\\' {
                at += memchr::memchr3(b'"', b'\\', b'\n', &chunk[at..])?;
            }
        }
    }

    fn ends_object(&mut self, byte: u8) -> bool {
        if byte == b'\n' {
            // A line that was cut off must not swallow the next. It was if it ends inside a string,
            // or if it is the first and ends with a value, as no pretty-printed first line does.
            let ends_with_value =
                self.last_of_first_line.take().is_some_and(|last| !b"{[,:".contains(&last));
            return ends_with_value || self.nesting.is_in_string();
        }
        if self.last_of_first_line.is_some() && !byte.is_ascii_whitespace() {
            self.last_of_first_line = Some(byte);
        }
        self.nesting.push(byte);
        self.nesting.depth() == 0
    }
}

fn count_lines(bytes: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', bytes).count() as u64
}
