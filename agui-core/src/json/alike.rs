//! Validates JSON by comparing it with JSON that is known to be valid.
//!
//! Putting another string in a string's place, or other digits in a number, keeps a value valid and
//! as deep as it was. A provider's successive events seldom differ in more.

use super::string;

/// The length of the value that `json` starts with, if it differs from `known` only in that way.
pub(crate) fn len(mut known: &[u8], json: &[u8]) -> Option<usize> {
    let mut rest = json;
    loop {
        let same = common_len(known, rest);
        if same == known.len() {
            return Some(json.len() - rest.len() + same);
        }
        let start = scalar_start(known, same)?;
        let length = if known[start] == b'"' { string::len } else { digits_len };
        // Step over the string or the digits that differ, in both texts.
        known = &known[start + length(&known[start..])?..];
        rest = &rest[start + length(&rest[start..])?..];
    }
}

fn common_len(a: &[u8], b: &[u8]) -> usize {
    const BLOCK: usize = 16;
    let blocks = a.as_chunks::<BLOCK>().0.iter().zip(b.as_chunks::<BLOCK>().0);
    let start = blocks.take_while(|(a, b)| a == b).count() * BLOCK;
    start + a[start..].iter().zip(&b[start..]).take_while(|(a, b)| a == b).count()
}

/// Where the string that holds the byte `at` starts, or else the digits that lead up to it.
fn scalar_start(json: &[u8], at: usize) -> Option<usize> {
    let mut outside = 0;
    while let Some(distance) = json[outside..at].iter().position(|&byte| byte == b'"') {
        let start = outside + distance;
        outside = start + string::len(&json[start..])?;
        if outside > at {
            return Some(start);
        }
    }
    Some(at - json[..at].iter().rev().take_while(|byte| byte.is_ascii_digit()).count())
}

/// A leading zero is legal only in some parts of a number, so it is left to the parser.
fn digits_len(json: &[u8]) -> Option<usize> {
    let length = json.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let has_leading_zero = length > 1 && json[0] == b'0';
    (length > 0 && !has_leading_zero).then_some(length)
}
