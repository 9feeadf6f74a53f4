//! Cuts the payloads out of JSON Lines or a JSON array.

use agui_core::JsonNesting;

use crate::text::count_lines;

/// Cuts out objects, on one line or many, that follow each other or are the elements of an array.
/// Any other text goes up to its line's end. The decoder judges what is cut out.
#[derive(Debug, Default)]
pub(crate) struct JsonValues {
    /// The value that has begun.
    pub value: Vec<u8>,
    /// Whether the recording is an array, once its first byte has told.
    is_array: Option<bool>,
    nesting: JsonNesting,
    /// The last byte so far of the value's first line, other than white space. It is `None` on a later line.
    last_of_first_line: Option<u8>,
}

impl JsonValues {
    /// Calls `each` with every value that `chunk` completes, and the line on which it ends.
    pub fn push(&mut self, mut chunk: &[u8], lines: &mut u64, each: &mut impl FnMut(&str, u64)) {
        while let Some(&first) = chunk.first() {
            if self.value.is_empty() {
                let is_array = *self.is_array.get_or_insert(first == b'[');
                if first.is_ascii_whitespace() || (is_array && b"[,]".contains(&first)) {
                    *lines += u64::from(first == b'\n');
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
            *lines += count_lines(value);
            match simdutf8::basic::from_utf8(value) {
                Ok(text) => each(text, *lines + 1),
                Err(_) => each(&String::from_utf8_lossy(value), *lines + 1),
            }
            *lines += count_lines(space);
            self.value.clear();
            chunk = &chunk[end + 1..];
        }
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
