//! The ids that recent deltas have named, so that naming one again allocates nothing.

use arcstr::ArcStr;

use crate::hash::HashSet;
use crate::json::string;

/// As many as may be open by default. Past that, it starts again.
const MAX_COUNT: usize = 4096;
const MAX_LEN: usize = 256;

/// It holds only ids that JSON spells without escapes.
#[derive(Debug, Default)]
pub(super) struct Ids {
    last: ArcStr,
    earlier: HashSet<ArcStr>,
    /// The parser's latest id, which may need escapes. It is most likely the start of an item.
    pub parsed: Option<ArcStr>,
}

impl Ids {
    /// Reads an id from just after its opening quote, and steps over its closing one.
    #[inline(always)]
    pub fn read(&mut self, json: &mut &str) -> Option<ArcStr> {
        let after_last = string::strip_prefix(json, self.last.as_bytes());
        *json = match after_last.and_then(|rest| rest.strip_prefix('"')) {
            Some(rest) => rest,
            None => self.read_other(json)?,
        };
        Some(self.last.clone())
    }

    #[inline(never)]
    fn read_other<'a>(&mut self, json: &'a str) -> Option<&'a str> {
        let (id, rest) = string::read_plain(json)?;
        if let Some(parsed) = self.parsed.as_ref().filter(|parsed| *parsed == id) {
            self.last = parsed.clone();
        } else if let Some(earlier) = self.earlier.get(id) {
            self.last = earlier.clone();
        } else {
            self.last = id.into();
            if self.earlier.len() == MAX_COUNT {
                self.earlier.clear();
            }
            if id.len() <= MAX_LEN {
                self.earlier.insert(self.last.clone());
            }
        }
        Some(rest)
    }
}
