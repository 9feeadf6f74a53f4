//! Finds line ends and valid UTF-8 in a chunk.

pub(super) const DATA: &str = "data: ";

/// Below this length, calling `memchr` costs more than the search.
pub(super) const NEAR: usize = 16;

#[inline(always)]
pub(super) fn line_end(bytes: &[u8]) -> Option<usize> {
    match bytes.len() {
        NEAR.. => memchr::memchr2(b'\n', b'\r', bytes),
        8.. => in_two_words::<8>(bytes),
        4.. => in_two_words::<4>(bytes),
        _ => bytes.iter().position(|byte| matches!(byte, b'\n' | b'\r')),
    }
}

/// [`line_end`], for a line that is likely to be short.
#[inline(always)]
pub(super) fn near_line_end(bytes: &[u8]) -> Option<usize> {
    match bytes.split_at_checked(NEAR) {
        // The shortest heartbeat, which is axum's.
        _ if bytes.starts_with(b":\n") => Some(1),
        Some((near, far)) => in_two_words::<8>(near).or_else(|| Some(NEAR + line_end(far)?)),
        None => line_end(bytes),
    }
}

/// Searches the first and the last `N` bytes, which may overlap.
#[inline(always)]
fn in_two_words<const N: usize>(bytes: &[u8]) -> Option<usize> {
    match in_word(bytes.first_chunk::<N>()?) {
        None => Some(bytes.len() - N + in_word(bytes.last_chunk::<N>()?)?),
        found => found,
    }
}

/// Searches up to eight bytes at once. XOR makes each line end a zero byte, and subtracting one
/// from every byte then sets the top bit of the first zero.
#[inline(always)]
fn in_word<const N: usize>(bytes: &[u8; N]) -> Option<usize> {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let mut word = [0; 8];
    word[..N].copy_from_slice(bytes);
    let word = u64::from_le_bytes(word);
    let (lf, cr) = (word ^ (ONES * u64::from(b'\n')), word ^ (ONES * u64::from(b'\r')));
    let zeros = (lf.wrapping_sub(ONES) & !lf | cr.wrapping_sub(ONES) & !cr) & (ONES << 7);
    (zeros != 0).then_some(zeros.trailing_zeros() as usize / 8)
}

/// The length of the line end and the blank line that `bytes` starts with, in their usual spellings.
#[inline]
pub(super) fn blank_line_len(bytes: &[u8]) -> Option<usize> {
    if bytes.starts_with(b"\n\n") { Some(2) } else { bytes.starts_with(b"\r\n\r\n").then_some(4) }
}

/// The data of a chunk that is exactly one plain frame, as a live agent sends them.
#[inline]
pub(super) fn lone_frame(chunk: &[u8]) -> Option<&str> {
    let end = chunk.strip_suffix(b"\n\n").filter(|line| line.starts_with(DATA.as_bytes()))?.len();
    // Validation is quickest on whole words, and there are eight bytes around the data to spare.
    let excess = chunk.len() % 8;
    let skipped = excess.min(DATA.len());
    if line_end(chunk)? != end {
        return None;
    }
    let words = simdutf8::basic::from_utf8(&chunk[skipped..skipped + chunk.len() - excess]).ok()?;
    words.get(DATA.len() - skipped..end - skipped)
}

/// Splits a chunk into text and a last character that may be cut off, or leaves it all as bytes.
#[inline]
pub(super) fn validate(chunk: &[u8]) -> (&str, &[u8]) {
    let last_character = match chunk.last() {
        Some(0x80..) => {
            chunk.iter().rev().take(4).position(|&byte| byte >= 0xc0).map_or(0, |back| back + 1)
        }
        _ => 0,
    };
    let (whole, rest) = chunk.split_at(chunk.len() - last_character);
    simdutf8::basic::from_utf8(whole).map_or(("", chunk), |text| (text, rest))
}
