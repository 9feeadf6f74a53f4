//! `\u` escapes, which JavaScript producers may leave as half a surrogate pair.

use std::ops::Range;

pub(crate) const HIGH: Range<u16> = 0xd800..0xdc00;
pub(crate) const LOW: Range<u16> = 0xdc00..0xe000;
pub(crate) const ESCAPE_LEN: usize = r"\u0000".len();

/// The UTF-16 unit of the escape that `bytes` starts with.
#[inline]
pub(crate) fn unit(bytes: &[u8]) -> Option<u16> {
    let digits = bytes.strip_prefix(br"\u")?.first_chunk::<4>()?;
    digits
        .iter()
        .try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
}

/// The character of the escape, or pair of escapes, that `bytes` starts with, and its length.
#[inline]
pub(crate) fn read_escape(bytes: &[u8]) -> Option<(char, usize)> {
    let first = unit(bytes)?;
    match char::from_u32(first.into()) {
        Some(character) => Some((character, ESCAPE_LEN)),
        None => Some((join(first, unit(&bytes[ESCAPE_LEN..])?)?, 2 * ESCAPE_LEN)),
    }
}

pub(crate) fn join(high: u16, low: u16) -> Option<char> {
    char::decode_utf16([high, low]).next()?.ok()
}

/// The offset and unit of each surrogate in `json` that has no partner.
pub(crate) fn lone(json: &str) -> impl Iterator<Item = (usize, u16)> {
    let bytes = json.as_bytes();
    let mut escape_end = 0;
    memchr::memchr_iter(b'\\', bytes).filter_map(move |at| {
        if at < escape_end {
            return None;
        }
        let whole = read_escape(&bytes[at..]);
        escape_end = at + whole.map_or(2, |(_, length)| length);
        if whole.is_some() {
            return None;
        }
        Some((at, unit(&bytes[at..])?))
    })
}

/// `json` with `\ufffd` for each lone surrogate, if it has any.
pub(crate) fn replace_lone(json: &str) -> Option<String> {
    let mut repaired = None;
    for (at, _) in lone(json) {
        let text = repaired.get_or_insert_with(|| json.to_owned());
        text.replace_range(at..at + ESCAPE_LEN, r"\ufffd");
    }
    repaired
}
