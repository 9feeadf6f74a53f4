//! Follows the brackets and strings of JSON text, without parsing it.

/// Counts the brackets that are open in JSON text, which may be unfinished or broken.
///
/// It does not check that a closing bracket is of the same kind as the opening one.
///
/// ```
/// let mut nesting = agui_core::JsonNesting::default();
/// for byte in br#"{"a":["]}"# {
///     nesting.push(*byte);
/// }
/// assert_eq!((nesting.depth(), nesting.is_in_string()), (2, true));
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct JsonNesting {
    depth: usize,
    place: Place,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Place {
    #[default]
    BetweenStrings,
    InString,
    AfterBackslash,
}

impl JsonNesting {
    /// Takes the next byte. A closing bracket with nothing to close is ignored.
    #[inline]
    pub fn push(&mut self, byte: u8) {
        match (self.place, byte) {
            (Place::BetweenStrings, b'[' | b'{') => self.depth += 1,
            (Place::BetweenStrings, b']' | b'}') => self.depth = self.depth.saturating_sub(1),
            (Place::BetweenStrings, b'"') | (Place::AfterBackslash, _) => {
                self.place = Place::InString;
            }
            (Place::InString, b'"') => self.place = Place::BetweenStrings,
            (Place::InString, b'\\') => self.place = Place::AfterBackslash,
            _ => {}
        }
    }

    /// The number of brackets that are open.
    #[inline]
    pub fn depth(self) -> usize {
        self.depth
    }

    /// Whether a string has begun and not ended.
    #[inline]
    pub fn is_in_string(self) -> bool {
        self.place != Place::BetweenStrings
    }
}

/// Whether `json` nests more than `limit` levels deep.
pub(crate) fn is_deeper_than(json: &str, limit: usize) -> bool {
    // Most texts have fewer opening brackets than the limit, and counting those is much faster.
    if memchr::memchr2_iter(b'[', b'{', json.as_bytes()).nth(limit).is_none() {
        return false;
    }
    let mut nesting = JsonNesting::default();
    for byte in json.bytes() {
        nesting.push(byte);
        if nesting.depth() > limit {
            return true;
        }
    }
    false
}
