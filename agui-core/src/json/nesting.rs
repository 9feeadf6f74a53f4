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
#[derive(Clone, Copy, Debug, Default, PartialEq)]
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

/// The number of levels that `json` nests.
pub(super) fn depth_of(json: &str) -> usize {
    let mut nesting = JsonNesting::default();
    let mut deepest = 0;
    for byte in json.bytes() {
        nesting.push(byte);
        deepest = deepest.max(nesting.depth());
    }
    deepest
}
