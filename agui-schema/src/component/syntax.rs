//! Rewrites a model's broken JSON as JSON, where it can mean only one thing.
//!
//! It fixes single quotes, bare keys, Python's literals, a missing comma, a missing or curly closing
//! quote, a stray backslash and a wrong closing bracket. For anything else it gives up. A guess at a
//! quote or a bracket must be borne out by the rest of the text, which must then close exactly.

use agui_core::ToJson;

use super::readable::goes_on;

const SPACE: [char; 4] = [' ', '\n', '\r', '\t'];

/// What may stand between the end of one string and the start of the next.
const PUNCTUATION: [char; 9] = [' ', '\n', '\r', '\t', ',', '[', ']', '{', '}'];

/// The object that `text` starts with as JSON, with the text after it. It may be cut off, as `text` is.
pub(super) fn fixed(text: &str) -> Option<String> {
    let fix = |wrong_bracket| {
        let fixer = Fixer {
            rest: text,
            out: String::new(),
            open: Vec::new(),
            wrong_bracket,
            has_guessed: false,
        };
        fixer.run()
    };
    match (fix(WrongBracket::IsATypo), fix(WrongBracket::SkipsOne)) {
        (Some(first), Some(second)) if first != second => None,
        (first, second) => first.or(second),
    }
}

/// The JSON for a number, or for a literal of JSON or Python.
fn literal(word: &str) -> Option<&str> {
    match word {
        "true" | "True" => Some("true"),
        "false" | "False" => Some("false"),
        "null" | "None" => Some("null"),
        number => number.parse::<serde_json::Number>().ok().map(|_| number),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum WrongBracket {
    /// It stands for the right one.
    IsATypo,
    /// The right one is missing before it.
    SkipsOne,
}

#[derive(Clone, Copy, PartialEq)]
enum Next {
    Key,
    Value,
    /// A comma or a closing bracket.
    Separator,
}

struct Fixer<'a> {
    rest: &'a str,
    out: String,
    /// The closing bracket of each container that is open.
    open: Vec<char>,
    wrong_bracket: WrongBracket,
    has_guessed: bool,
}

impl<'a> Fixer<'a> {
    fn run(mut self) -> Option<String> {
        let mut next = Next::Value;
        while next != Next::Separator || !self.open.is_empty() {
            let space = self.take_while(|character| SPACE.contains(&character));
            let Some(first) = self.rest.chars().next() else {
                return (!self.has_guessed).then_some(self.out);
            };
            next = match next {
                _ if matches!(first, ']' | '}') => self.close(first)?,
                Next::Separator => self.separate(first, space)?,
                Next::Key => self.key(first)?,
                Next::Value => self.value(first)?,
            };
        }
        (!(self.has_guessed && goes_on(self.rest))).then(|| self.out + self.rest)
    }

    fn close(&mut self, bracket: char) -> Option<Next> {
        if self.out.ends_with(':') {
            return None;
        }
        if self.out.ends_with(',') {
            self.out.pop();
        }
        let right = self.open.pop()?;
        self.out.push(right);
        self.has_guessed |= bracket != right;
        if bracket == right || self.wrong_bracket == WrongBracket::IsATypo {
            self.rest = &self.rest[1..];
        }
        Some(Next::Separator)
    }

    /// `space` is the white space before `first`.
    fn separate(&mut self, first: char, space: &str) -> Option<Next> {
        let is_in_object = self.open.last() == Some(&'}');
        let starts_part = matches!(first, '"' | '\'' | '[' | '{');
        // `"a""b"` may be a quote inside one string, and `1 200` one number.
        let is_apart = space.contains('\n')
            || (starts_part
                && (!space.is_empty() || is_in_object || self.out.ends_with([']', '}'])));
        // In `"a"",b"` the comma is there, on the wrong side of the quote.
        let is_misplaced = starts_part && self.rest[1..].starts_with(',');
        if first == ',' {
            self.rest = &self.rest[1..];
        } else if !is_apart || is_misplaced {
            return None;
        } else {
            self.has_guessed |= space.is_empty();
        }
        self.out.push(',');
        Some(if is_in_object { Next::Key } else { Next::Value })
    }

    fn key(&mut self, first: char) -> Option<Next> {
        let start = self.out.len();
        if matches!(first, '"' | '\'') {
            let (key, rest) = self.rest[1..]
                .split_at(self.string_end(first, &[':']).unwrap_or(self.rest.len() - 1));
            if key.contains('\\') {
                return None;
            }
            self.write_string(key)?;
            self.rest = rest.get(1..).unwrap_or_default();
        } else {
            let key = self.take_while(|character| character.is_alphanumeric() || character == '_');
            // `1,000` is no value and a key.
            key.starts_with(|first: char| !first.is_ascii_digit()).then_some(())?;
            self.out += &key.to_json();
        }
        self.take_while(|character| SPACE.contains(&character));
        if self.rest.is_empty() {
            self.out.truncate(start);
            return Some(Next::Key);
        }
        self.rest = self.rest.strip_prefix(':')?;
        self.out.push(':');
        Some(Next::Value)
    }

    fn value(&mut self, first: char) -> Option<Next> {
        match first {
            '{' | '[' => {
                self.out.push(first);
                self.open.push(if first == '{' { '}' } else { ']' });
                self.rest = &self.rest[1..];
                return Some(if first == '{' { Next::Key } else { Next::Value });
            }
            '"' | '\'' => self.string(first)?,
            _ => {
                let word = self.take_while(|character| {
                    character.is_alphanumeric() || "+-.".contains(character)
                });
                self.out += literal(word).or(self.rest.is_empty().then_some(word))?;
            }
        }
        Some(Next::Separator)
    }

    fn string(&mut self, quote: char) -> Option<()> {
        let inside = &self.rest[1..];
        let end = self.string_end(quote, &[',', ']', '}', '\'']);
        let text = &inside[..end.unwrap_or(inside.len())];
        let after = end.map_or("", |end| &inside[end + 1..]);
        let is_followed_well =
            after.is_empty() || after.starts_with(PUNCTUATION) || after.starts_with(quote);

        // Without its closing quote, a string runs on to the opening quote of the next, or to the end.
        let bare = if end.is_none() { text.trim_end().trim_end_matches('`') } else { text };
        let own = bare.trim_end_matches(PUNCTUATION);
        let swallowed = &bare[own.len()..];
        let lacks_quote = match end {
            Some(_) => !is_followed_well && swallowed.contains(','),
            None => swallowed.contains('}'),
        };
        // A stray `'` among double quotes starts no string.
        if quote == '\'' && text.contains('"') && (lacks_quote || end.is_none()) {
            return None;
        }
        if lacks_quote {
            if self.may_be_several_parts(own) {
                return None;
            }
            self.has_guessed = true;
            self.rest = &inside[own.len()..];
            let is_curly = own.matches('”').count() > own.matches('“').count();
            return self.write_string(own.strip_suffix('”').filter(|_| is_curly).unwrap_or(own));
        }
        self.rest = after;
        self.write_string(text)?;
        if end.is_none() {
            self.out.pop();
        }
        Some(())
    }

    /// Whether the text of a string that lacks its closing quote may have run on over other parts,
    /// as in `["a, b, "c"]`, `["a”, “b”]` or `['a':1}`.
    fn may_be_several_parts(&self, text: &str) -> bool {
        let last_word = text.rsplit_once([',', '[']).map(|(_, word)| word.trim());
        let is_item = self.open.last() == Some(&']');
        last_word.is_some_and(|word| is_item || literal(word).is_some())
            || ["':", "”:", "”,"].iter().any(|boundary| text.contains(boundary))
    }

    /// The offset of the closing quote, after the opening one. A single quote may be an apostrophe, and
    /// closes only before one of `followers` or a line break.
    fn string_end(&self, quote: char, followers: &[char]) -> Option<usize> {
        let inside = &self.rest[1..];
        let mut is_escaped = false;
        for (at, character) in inside.char_indices() {
            if character == quote && !is_escaped {
                let after = inside[at + 1..].trim_start_matches([' ', '\t', '\r']);
                let is_apostrophe = inside[..at].ends_with(char::is_alphanumeric)
                    && !(after.is_empty()
                        || after.starts_with('\n')
                        || after.starts_with(followers));
                if quote == '"' || !is_apostrophe {
                    return Some(at);
                }
            }
            is_escaped = !is_escaped && character == '\\';
        }
        None
    }

    /// Writes the inside of a string as JSON. A backslash that starts no escape is a backslash. If
    /// the string also has one that does, as `C:\users\new` does, there is no telling what was meant.
    fn write_string(&mut self, mut text: &str) -> Option<()> {
        let (mut has_escape, mut has_stray) = (false, false);
        self.out.push('"');
        while let Some(at) = text.find(['\\', '"']) {
            self.out += &text[..at];
            let (length, json) = match &text.as_bytes()[at..] {
                [b'"', ..] => (1, r#"\""#),
                [_, b'"', ..] => (2, r#"\""#),
                [_, b'\'', ..] => (2, "'"),
                [_, b'u', digits @ ..]
                    if digits
                        .get(..4)
                        .is_some_and(|four| four.iter().all(u8::is_ascii_hexdigit)) =>
                {
                    has_escape = true;
                    (6, &text[at..at + 6])
                }
                [_, b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => {
                    has_escape = true;
                    (2, &text[at..at + 2])
                }
                _ => {
                    has_stray = true;
                    (1, r"\\")
                }
            };
            self.out += json;
            text = &text[at + length..];
        }
        self.out.extend([text, "\""]);
        (!(has_escape && has_stray)).then_some(())
    }

    fn take_while(&mut self, keep: impl Fn(char) -> bool) -> &'a str {
        let taken;
        (taken, self.rest) = self
            .rest
            .split_at(self.rest.find(|character| !keep(character)).unwrap_or(self.rest.len()));
        taken
    }
}
