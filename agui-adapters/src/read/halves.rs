//! Joins the surrogate pairs that a JavaScript server cuts between two payloads.

use agui_core::{Delta, JsonIndex, JsonView};

const ESCAPE_LEN: usize = r"\ud83d".len();

/// The first halves that have come, each as its escape. Text has the key `None`, and arguments the
/// index of their call.
#[derive(Debug, Default)]
pub(super) struct Halves(foldhash::HashMap<Option<u64>, String>);

impl Halves {
    /// The text of a string, after the half that is held and without a first half at its end.
    #[inline(always)]
    pub fn read(&mut self, key: Option<u64>, string: JsonView<'_>) -> Delta {
        let text = string.as_str().unwrap_or_default();
        if self.0.is_empty() && !text.ends_with(char::REPLACEMENT_CHARACTER) {
            return text.into();
        }
        self.join(key, string.text())
    }

    #[cold]
    fn join(&mut self, key: Option<u64>, quoted: &str) -> Delta {
        let mut escaped = self.0.remove(&key).unwrap_or_default() + &quoted[1..quoted.len() - 1];
        if ends_with_first_half(&escaped) {
            self.0.insert(key, escaped.split_off(escaped.len() - ESCAPE_LEN));
        }
        let (mut index, joined) = (JsonIndex::default(), format!("\"{escaped}\""));
        index.read(&joined).ok().and_then(JsonView::as_str).unwrap_or_default().into()
    }
}

fn ends_with_first_half(escaped: &str) -> bool {
    let Some((before, digits)) = escaped.rsplit_once(r"\u") else { return false };
    let is_escape = before.bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 0;
    let unit = u16::from_str_radix(digits, 16).unwrap_or_default();
    is_escape && digits.len() == 4 && (0xd800..0xdc00).contains(&unit)
}
