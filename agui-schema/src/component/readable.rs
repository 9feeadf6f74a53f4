//! The text that a person can read in an output that is no component. It needs no valid syntax.

use agui_core::JsonNesting;

use super::reader::content_len;
use crate::registry::Registry;

pub(super) const THINK_START: &str = "<think>";
pub(super) const THINK_END: &str = "</think>";

/// What follows the model's thinking, if it has any. Nothing follows thinking that has not ended.
pub(super) fn answer(output: &str) -> &str {
    match output.split_once(THINK_END) {
        Some((_, answer)) => answer,
        None if output.trim_start_matches('\u{feff}').trim_start().starts_with(THINK_START) => "",
        None => output,
    }
}

/// The content that is lost by dropping this much prose. A few sentences do not count.
pub(super) fn lost_prose(content_len: usize) -> usize {
    const FREE_PROSE: usize = 400;
    content_len.saturating_sub(FREE_PROSE)
}

/// Whether the text after an object's last bracket is more of its JSON, so that one was too early.
pub(super) fn goes_on(after: &str) -> bool {
    let count = |brackets: [char; 2]| after.matches(brackets).count();
    after.trim_start().starts_with([',', '"', ']', '}']) || count([']', '}']) > count(['[', '{'])
}

/// Where the first object starts, or the end of `text`.
pub(super) fn object_start(text: &str) -> usize {
    let start = json_start(text);
    start
        + text[start..]
            .find(|character| character != '[' && !char::is_whitespace(character))
            .unwrap_or(0)
}

/// The bytes of content in a piece of JSON, without what looks like its keys.
pub(super) fn content_in_json(json: &str) -> usize {
    let pieces = json.split_inclusive("\":");
    let values = pieces.map(|piece| match piece.strip_suffix("\":") {
        Some(with_key) => with_key.rsplit_once('"').map_or("", |(values, _key)| values),
        None => piece,
    });
    values.map(content_len).sum()
}

/// Prose as it is, and of JSON the values: a line for each list or record, without keys or brackets.
pub(super) fn text(output: &str, registry: &Registry) -> String {
    let output = output.trim_start_matches('\u{feff}').trim();
    let mut lines = Lines::default();
    if output.starts_with('<') && output.contains("</") {
        let is_tag = |text: &str| {
            text.starts_with(|next: char| next.is_ascii_alphabetic() || "/!?".contains(next))
        };
        let mut start = 0;
        for (at, _) in output
            .match_indices('<')
            .filter(|(at, _)| is_tag(&output[at + 1..]))
            .chain([(output.len(), "")])
        {
            if let Some((_tag, text)) = output[start..at].split_once('>') {
                lines.line(text);
            }
            start = at;
        }
        return lines.text;
    }
    let mut rest = output;
    while !rest.is_empty() {
        let (prose, json) = rest.split_at(json_start(rest));
        for line in prose.lines() {
            if !line.trim_start().starts_with("```") {
                lines.line(line);
            }
        }
        rest = values(json, registry, &mut lines);
    }
    lines.text
}

/// Where a bracket is followed by something that prose would not put there.
pub(super) fn json_start(text: &str) -> usize {
    let opens_json = |&(at, bracket): &(usize, &str)| {
        let next = text[at + 1..].trim_start();
        let key = next.split_at(
            next.find(|character: char| !character.is_alphanumeric()).unwrap_or(next.len()),
        );
        next.starts_with(['"', '\'', '{', '[']) || (bracket == "{" && key.1.starts_with([':', '}']))
    };
    text.match_indices(['{', '[']).find(opens_json).map_or(text.len(), |(at, _)| at)
}

/// Reads up to the bracket that closes the first one, and returns what follows.
fn values<'a>(mut rest: &'a str, registry: &Registry, lines: &mut Lines) -> &'a str {
    // Strings are read here, more tolerantly than JSON's, so the counter is shown only the brackets.
    let mut nesting = JsonNesting::default();
    let (mut is_type, mut has_key) = (false, false);
    while let Some(first) = rest.chars().next() {
        let value;
        (value, rest) = match first {
            '"' | '\'' => quoted(&rest[1..], first, if has_key { ",]}" } else { ",:]}" }),
            '{' | '[' | '}' | ']' => {
                nesting.push(first as u8);
                lines.is_open = false;
                has_key = false;
                rest = &rest[1..];
                if nesting.depth() == 0 {
                    break;
                }
                continue;
            }
            _ if first == ',' || first == ':' || first.is_whitespace() => {
                rest = &rest[first.len_utf8()..];
                continue;
            }
            _ => bare(rest),
        };
        has_key = rest.trim_start().starts_with(':');
        if has_key {
            is_type = value == "type";
            continue;
        }
        // The name of a component means nothing to a reader.
        if !(is_type && registry.get(&value).is_some()) {
            lines.item(&value);
        }
        is_type = false;
    }
    rest
}

/// A quote ends the string only where JSON could go on, so stray ones inside are kept.
fn quoted<'a>(text: &'a str, quote: char, followers: &str) -> (String, &'a str) {
    let mut is_escaped = false;
    for (at, character) in text.char_indices() {
        if character == quote && !is_escaped {
            let rest = &text[at + 1..];
            if rest.trim_start().chars().next().is_none_or(|next| followers.contains(next)) {
                return (unescape(&text[..at]), rest);
            }
        }
        is_escaped = !is_escaped && character == '\\';
    }
    // Its closing quote is missing, so the brackets after it are no part of it.
    (unescape(text.trim_end().trim_end_matches([']', '}', '”', ' ', '\n'])), "")
}

/// A string with a backslash that starts no escape, such as a path, stays as it was written.
fn unescape(text: &str) -> String {
    let (mut plain, mut rest) = (String::new(), text);
    while let Some(at) = rest.find('\\') {
        plain.push_str(&rest[..at]);
        // An escape is two characters, a `\u` with four digits, or a surrogate pair of those.
        let decode = |length| {
            let quoted = format!("\"{}\"", rest.get(at..at + length)?);
            Some((serde_json::from_str::<char>(&quoted).ok()?, length))
        };
        let apostrophe = rest[at + 1..].starts_with('\'').then_some(('\'', 2));
        let Some((character, length)) =
            apostrophe.or_else(|| [2, 6, 12].into_iter().find_map(decode))
        else {
            return text.into();
        };
        plain.push(character);
        rest = &rest[at + length..];
    }
    plain + rest
}

/// Unquoted text stays as it was written, so `$1,000, $1,200` is not cut at its commas.
fn bare(text: &str) -> (String, &str) {
    let is_end = |&(at, mark): &(usize, &str)| match mark {
        ":" | "," => !text[at + 1..].starts_with(|next: char| next.is_ascii_digit() || next == '/'),
        _ => true,
    };
    let end = text
        .match_indices(['{', '}', '[', ']', '"', ':', ',', '\n'])
        .find(is_end)
        .map_or(text.len(), |(at, _)| at);
    let value = text[..end].trim();
    (if value == "null" { "" } else { value }.into(), &text[end..])
}

#[derive(Default)]
struct Lines {
    text: String,
    is_open: bool,
}

impl Lines {
    fn line(&mut self, line: &str) {
        self.is_open = false;
        if line.contains(char::is_alphanumeric) {
            self.item(line);
        }
        self.is_open = false;
    }

    fn item(&mut self, item: &str) {
        if item.trim().is_empty() {
            return;
        }
        if !self.text.is_empty() {
            self.text.push_str(if self.is_open { ", " } else { "\n" });
        }
        self.text.push_str(item.trim());
        self.is_open = true;
    }
}
