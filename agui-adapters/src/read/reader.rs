//! What a format must supply to be read.

use std::borrow::Cow;

use agui_core::JsonView;

use super::pieces::Pieces;
use crate::error::Error;

/// Reads the payloads of one response into [`Pieces`].
///
/// It never sees keep-alives, `[DONE]`, or an SSE event named `error`.
pub trait Reader: Send + Sync {
    /// Reads one payload, which is a JSON object. `event` is the name of its SSE event, or `message`.
    fn read(&mut self, event: &str, payload: JsonView<'_>, out: &mut Pieces) -> Result<(), Error>;

    /// Learns that the body has ended, with `[DONE]` if `is_done`, and fails unless the answer is
    /// whole. By default it is whole once it has had a [stop reason](Pieces::stop).
    fn end(&mut self, _is_done: bool, out: &mut Pieces) -> Result<(), Error> {
        if out.has_stop() { Ok(()) } else { Err(Error::cut()) }
    }

    /// Whether a payload may go unread if the one before gave exactly one delta, and it differs from
    /// that only in the delta's text and in [ignored](Pieces::ignore) members.
    ///
    /// That is several times faster. It is right if the reader neither keeps nor counts the deltas.
    fn allows_shortcut(&self) -> bool {
        false
    }
}

/// The text of a member that must be a string.
pub(crate) fn required<'a>(object: JsonView<'a>, key: &str) -> Result<Cow<'a, str>, Error> {
    object.get(key).as_str().ok_or_else(|| Error::malformed(format_args!("`{key}` is no string")))
}

/// A string's text, or the JSON of anything else but `null`.
pub(crate) fn text_of(value: JsonView<'_>) -> String {
    match value.as_str() {
        Some(text) => text.into(),
        None if value.is_null() => String::new(),
        None => value.valid_text().into(),
    }
}

/// The index of a call. Bedrock's gateway counts from -1, and some servers quote the number.
#[inline]
pub(crate) fn to_index(value: JsonView<'_>) -> Option<u64> {
    value.text().trim_matches('"').parse().ok().map(i64::cast_unsigned)
}
