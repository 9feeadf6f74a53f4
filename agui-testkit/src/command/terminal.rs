//! Keeps a peer's text from driving the terminal.

use std::borrow::Cow;

/// Control characters other than newline and tab, and those that turn the direction of a line.
pub fn is_unsafe(character: char) -> bool {
    character.is_control() && !matches!(character, '\n' | '\t')
        || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Spells out what is unsafe.
pub fn safe(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let spell = |character: char| {
        if is_unsafe(character) { character.escape_default().to_string() } else { character.into() }
    };
    text.chars().map(spell).collect::<String>().into()
}

/// Also spells out newlines, so that the text cannot pose as another line of a report.
pub fn line(text: &str) -> String {
    safe(text).replace('\n', "\\n")
}
