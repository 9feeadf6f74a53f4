//! The filter for text that is shown to a person.

use std::borrow::Cow;

/// Removes ASCII control characters other than newline and tab.
///
/// Use it on text that is about to be shown, and not on tool arguments or state. It copies only
/// when there is something to remove.
///
/// ```
/// assert_eq!(agui_core::strip_controls("a\u{1b}[2J\r\n\tb\0"), "a[2J\n\tb");
/// ```
#[inline]
pub fn strip_controls(text: &str) -> Cow<'_, str> {
    let unwanted = |byte: u8| byte.is_ascii_control() & (byte != b'\n') & (byte != b'\t');
    // Without an early exit the loop vectorises.
    if text.bytes().fold(false, |found, byte| found | unwanted(byte)) {
        Cow::Owned(text.replace(|c| u8::try_from(c).is_ok_and(unwanted), ""))
    } else {
        Cow::Borrowed(text)
    }
}
