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
    /// The address of the one that was last found among those.
    last_found: usize,
    /// The parser's latest id, which may need escapes. It is most likely the start of an item.
    pub parsed: Option<ArcStr>,
}

impl Ids {
    /// Reads an id from just after its opening quote, and steps over its closing one.
    #[inline(always)]
    pub fn read(&mut self, json: &mut &str) -> Option<ArcStr> {
        let after_last = string::strip_prefix(json, self.last.as_bytes());
        if let Some(rest) = after_last.and_then(|rest| rest.strip_prefix('"')) {
            *json = rest;
            return Some(self.last.clone());
        }
        let id = self.read_other(json)?;
        *json = json.get(id.len() + 1..)?;
        Some(id)
    }

    #[inline(never)]
    fn read_other(&mut self, json: &str) -> Option<ArcStr> {
        // The ids of one stream tend to have one length, which spares the search for the end.
        let guess = json.get(..self.last.len()).filter(|id| json[id.len()..].starts_with('"'));
        if let Some(earlier) = guess.and_then(|id| self.earlier.get(id)) {
            // While items take turns, changing `last` for each would be wasted.
            let address = earlier.as_ptr().addr();
            if address == self.last_found {
                self.last = earlier.clone();
            }
            self.last_found = address;
            return Some(earlier.clone());
        }
        let (id, _) = string::read_plain(json)?;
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
        Some(self.last.clone())
    }
}
