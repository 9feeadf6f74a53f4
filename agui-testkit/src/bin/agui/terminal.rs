//! Keeps a peer's text from driving the terminal.

use std::borrow::Cow;

/// Spells out control characters other than newline and tab.
pub fn safe(text: &str) -> Cow<'_, str> {
    let is_unsafe = |character: char| character.is_control() && !matches!(character, '\n' | '\t');
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let spell = |character: char| {
        if is_unsafe(character) { character.escape_default().to_string() } else { character.into() }
    };
    text.chars().map(spell).collect::<String>().into()
}
