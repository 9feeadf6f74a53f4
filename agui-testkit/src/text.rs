//! Small facts about a recording's text.

pub(crate) const BOM: &[u8] = "\u{feff}".as_bytes();

pub(crate) fn count_lines(bytes: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', bytes).count() as u64
}
