//! JSON strings, in and out. They are most of an event's bytes and of its time.

use super::surrogate;

const WORD: usize = 16;

/// The text of a string.
pub(crate) enum Text<'de, 'a> {
    Plain(&'de str),
    Unescaped(&'a str),
}

/// Reads a string from just after its opening quote, and returns it with what follows the closing one.
///
/// `None` stands for anything wrong, a lone surrogate included; `serde_json` then says what.
#[inline(always)]
pub(crate) fn read<'de, 'a>(
    json: &'de str,
    scratch: &'a mut String,
) -> Option<(Text<'de, 'a>, &'de str)> {
    let (plain, rest) = json.split_at_checked(plain_len(json.as_bytes()))?;
    match rest.strip_prefix('"') {
        Some(rest) => Some((Text::Plain(plain), rest)),
        None => unescape(plain, rest, scratch).map(|rest| (Text::Unescaped(scratch), rest)),
    }
}

/// The same as [`read`], for a string without escapes.
#[inline(always)]
pub(crate) fn read_plain(json: &str) -> Option<(&str, &str)> {
    let (plain, rest) = json.split_at_checked(plain_len(json.as_bytes()))?;
    Some((plain, rest.strip_prefix('"')?))
}

/// `str::strip_prefix` for a short prefix, for which calling `memcmp` would be most of the cost.
#[inline(always)]
pub(crate) fn strip_prefix<'a>(json: &'a str, prefix: &[u8]) -> Option<&'a str> {
    /// Compares the first and the last `N` bytes, which may overlap.
    #[inline(always)]
    fn ends_match<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        a.first_chunk::<N>() == b.first_chunk() && a.last_chunk::<N>() == b.last_chunk()
    }
    let (start, rest) = json.split_at_checked(prefix.len())?;
    let start = start.as_bytes();
    let is_same = match prefix.len() {
        1 => start[0] == prefix[0],
        8..=16 => ends_match::<8>(start, prefix),
        17..=32 => ends_match::<16>(start, prefix),
        33..=64 => ends_match::<32>(start, prefix),
        _ => start == prefix,
    };
    is_same.then_some(rest)
}

/// The length of the string that `json` starts with, quotes included, if [`read`] would take it.
#[inline(always)]
pub(crate) fn len(json: &[u8]) -> Option<usize> {
    len_with(json, false)
}

#[inline(always)]
pub(crate) fn len_with(json: &[u8], takes_lone_surrogates: bool) -> Option<usize> {
    // Most strings in a document are keys and short words.
    if let Some([b'"', start @ ..]) = json.first_chunk::<{ WORD + 1 }>()
        && let length = short_plain_len(start)
        && start.get(length) == Some(&b'"')
    {
        return Some(length + 2);
    }
    any_len(json, takes_lone_surrogates)
}

fn any_len(json: &[u8], takes_lone_surrogates: bool) -> Option<usize> {
    let mut rest = json.strip_prefix(b"\"")?;
    loop {
        rest = &rest[plain_len(rest)..];
        match rest.first()? {
            b'"' => return Some(json.len() - rest.len() + 1),
            _ if let Some((_, length)) = read_escape(rest) => rest = &rest[length..],
            _ if takes_lone_surrogates && surrogate::unit(rest).is_some() => {
                rest = &rest[surrogate::ESCAPE_LEN..];
            }
            _ => return None,
        }
    }
}

/// The character of the escape that `bytes` starts with, and the escape's length.
#[inline(always)]
fn read_escape(bytes: &[u8]) -> Option<(char, usize)> {
    Some(match bytes {
        [b'\\', b'n', ..] => ('\n', 2),
        [b'\\', b't', ..] => ('\t', 2),
        [b'\\', b'r', ..] => ('\r', 2),
        [b'\\', b'b', ..] => ('\u{8}', 2),
        [b'\\', b'f', ..] => ('\u{c}', 2),
        [b'\\', same @ (b'"' | b'\\' | b'/'), ..] => (char::from(*same), 2),
        escape => surrogate::read_escape(escape)?,
    })
}

fn unescape<'a>(start: &str, mut rest: &'a str, out: &mut String) -> Option<&'a str> {
    out.clear();
    out.reserve(start.len() + 4 * WORD);
    out.push_str(start);
    // A bit for each special byte at the start of `rest`. Where escapes are dense, as in quoted
    // JSON, one search then serves the next several.
    let mut specials = 0;
    loop {
        let (character, length) = read_escape(rest.as_bytes())?;
        out.push(character);
        rest = rest.get(length..)?;
        specials >>= length;
        if specials == 0
            && let Some(block) = rest.as_bytes().first_chunk()
        {
            specials = special_bits(block);
        }
        let length = match specials {
            0 => plain_len(rest.as_bytes()),
            _ => specials.trailing_zeros() as usize,
        };
        // Copying a whole word and cutting it back is quicker than copying a varying length.
        match rest.get(..WORD) {
            Some(word) if length < WORD => {
                out.push_str(word);
                out.truncate(out.len() - WORD + length);
            }
            _ => out.push_str(rest.get(..length)?),
        }
        rest = rest.get(length..)?;
        specials = specials.wrapping_shr(length as u32);
        if let Some(rest) = rest.strip_prefix('"') {
            return Some(rest);
        }
    }
}

#[inline]
pub(crate) fn write(text: &str, out: &mut Vec<u8>) {
    if needs_escapes(text.as_bytes()) {
        return write_escaped(text, out);
    }
    out.push(b'"');
    out.extend_from_slice(text.as_bytes());
    out.push(b'"');
}

fn write_escaped(text: &str, out: &mut Vec<u8>) {
    let mut rest = text.as_bytes();
    out.reserve(rest.len() + WORD);
    out.push(b'"');
    loop {
        let length = match rest.first_chunk::<WORD>() {
            Some(word) if let length @ ..WORD = short_plain_len(word) => {
                out.extend_from_slice(word);
                out.truncate(out.len() - WORD + length);
                length
            }
            Some(_) => {
                let length = plain_len(rest);
                out.extend_from_slice(&rest[..length]);
                length
            }
            None => {
                let mut length = 0;
                while let Some(&byte) = rest.get(length)
                    && !is_special(byte)
                {
                    out.push(byte);
                    length += 1;
                }
                length
            }
        };
        let Some((&special, after)) = rest[length..].split_first() else {
            out.push(b'"');
            return;
        };
        match special {
            b'"' | b'\\' => out.extend_from_slice(&[b'\\', special]),
            b'\n' => out.extend_from_slice(br"\n"),
            b'\t' => out.extend_from_slice(br"\t"),
            b'\r' => out.extend_from_slice(br"\r"),
            0x08 => out.extend_from_slice(br"\b"),
            0x0c => out.extend_from_slice(br"\f"),
            _ => {
                let [high, low] = [special >> 4, special & 15]
                    .map(|digit| b"0123456789abcdef"[usize::from(digit)]);
                out.extend_from_slice(&[b'\\', b'u', b'0', b'0', high, low]);
            }
        }
        rest = after;
    }
}

/// The number of bytes before the first quote, backslash or control character.
#[inline]
fn plain_len(bytes: &[u8]) -> usize {
    const SHORT: usize = 64;
    match short_plain_len(&bytes[..bytes.len().min(SHORT)]) {
        SHORT => SHORT + long_plain_len(&bytes[SHORT..]),
        length => length,
    }
}

/// A bit for each quote, backslash or control character.
#[inline]
fn special_bits(block: &[u8; 64]) -> u64 {
    /// Multiplying by it collects the low bit of each byte in the top byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let flags: [u8; 64] = std::array::from_fn(|at| is_special(block[at]).into());
    let words = flags.as_chunks().0;
    u64::from_le_bytes(std::array::from_fn(|at| {
        (u64::from_le_bytes(words[at]).wrapping_mul(GATHER) >> 56) as u8
    }))
}

#[inline(never)]
fn long_plain_len(bytes: &[u8]) -> usize {
    fn whole_blocks<const N: usize>(bytes: &[u8]) -> usize {
        bytes.as_chunks::<N>().0.iter().take_while(|block| !has_special(block)).count() * N
    }
    let start = whole_blocks::<128>(bytes);
    let start = start + whole_blocks::<32>(&bytes[start..]);
    start + short_plain_len(&bytes[start..])
}

#[inline(always)]
fn short_plain_len(bytes: &[u8]) -> usize {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let below = |word: u64, bound: u64| word.wrapping_sub(ONES * bound) & !word;
    let (words, tail) = bytes.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        // `is_special` for eight bytes at once: it sets the top bit of the first byte that is.
        let special =
            (below(word ^ (ONES * 2), 0x21) | below(word ^ (ONES * 0x5c), 1)) & (ONES << 7);
        if special != 0 {
            return index * 8 + special.trailing_zeros() as usize / 8;
        }
    }
    words.len() * 8 + tail.iter().take_while(|&&byte| !is_special(byte)).count()
}

/// Has no branch that depends on a token's length or content, since neither can be predicted.
#[inline]
fn needs_escapes(bytes: &[u8]) -> bool {
    const BLOCK: usize = 16;
    match (bytes.last_chunk::<BLOCK>(), bytes.len().checked_sub(1)) {
        (Some(last), _) => {
            has_special(last) || bytes.as_chunks::<BLOCK>().0.iter().any(has_special)
        }
        (None, Some(last)) => (0..BLOCK - 1)
            .fold(false, |found, at| found | SPECIAL[usize::from(bytes[at.min(last)])]),
        (None, None) => false,
    }
}

/// Without an early exit the loop vectorises.
#[inline]
fn has_special<const N: usize>(block: &[u8; N]) -> bool {
    block.iter().fold(false, |found, &byte| found | is_special(byte))
}

#[inline]
const fn is_special(byte: u8) -> bool {
    // Flipping bit 1 puts the quote next to the control characters.
    ((byte ^ 2) < 0x21) | (byte == b'\\')
}

static SPECIAL: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0;
    while byte < 0x80 {
        table[byte as usize] = is_special(byte);
        byte += 1;
    }
    table
};
