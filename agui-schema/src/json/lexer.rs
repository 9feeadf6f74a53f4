//! The JSON grammar, resumable at any character.
//!
//! Invariants:
//! - All that it remembers between calls is in the lexer, so the tokens do not depend on where the
//!   text is cut, except that a string's text comes in more pieces.
//! - `word` is the key, number or literal that is being read, or was read last.
//! - After a fault the state is as it was before the offending character.

use serde_json::Value;

use crate::limits::Limits;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Container {
    Object,
    Array,
}

impl Container {
    pub fn empty(self) -> Value {
        match self {
            Self::Object => Value::Object(Default::default()),
            Self::Array => Value::Array(Vec::new()),
        }
    }
}

#[derive(Debug)]
pub(crate) enum Token<'a> {
    Open(Container),
    Close,
    /// A whole key, in [`Lexer::word`].
    Key,
    StringStart,
    Text(&'a str),
    Escaped(char),
    StringEnd,
    /// A whole number or literal, spelled as in [`Lexer::word`].
    Scalar(Value),
}

/// The input stops before the offending character, so that a caller can recover from the fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Fault {
    #[error("expected a value")]
    NotAValue,
    #[error("expected a key in double quotes")]
    NotAKey,
    #[error("expected `:`")]
    NoColon,
    #[error("expected `,` or a closing bracket")]
    NoComma,
    #[error("a comma with nothing after it")]
    TrailingComma,
    #[error("the wrong closing bracket")]
    WrongBracket,
    #[error("a line break or control character that is not escaped")]
    Control,
    #[error("an invalid escape")]
    Escape,
    #[error("text after the end of the JSON")]
    Trailing,
    #[error("the JSON stops before its end")]
    Unfinished,
    #[error("nested more than {0} levels deep")]
    TooDeep(usize),
    #[error("a key longer than {0} bytes")]
    KeyTooLong(usize),
    #[error("longer than {0} bytes")]
    TooLong(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Value,
    FirstElement,
    FirstKey,
    Key,
    Colon,
    AfterValue,
    Word,
    String,
    /// After a backslash.
    Escape,
    /// In `\u`, with this many digits read.
    Unicode(u8, u16),
}

#[derive(Clone, Debug)]
pub(crate) struct Lexer {
    pub limits: Limits,
    state: State,
    open: Vec<Container>,
    is_key: bool,
    word: String,
    /// The first half of a surrogate pair.
    high: Option<u16>,
}

impl Lexer {
    pub fn new(limits: Limits) -> Self {
        Self {
            limits,
            state: State::Value,
            open: Vec::new(),
            is_key: false,
            word: String::new(),
            high: None,
        }
    }

    pub fn word(&self) -> &str {
        &self.word
    }

    pub fn depth(&self) -> usize {
        self.open.len()
    }

    pub fn is_done(&self) -> bool {
        self.state == State::AfterValue && self.open.is_empty()
    }

    pub fn is_in_string(&self) -> bool {
        matches!(self.state, State::String | State::Escape | State::Unicode(..))
    }

    /// Whether a value has ended, and no later key has.
    #[inline]
    pub fn is_between_members(&self) -> bool {
        matches!(self.state, State::AfterValue | State::Key)
    }

    /// Whether `bracket` is the one that closes the innermost container.
    pub fn is_closed_by(&self, bracket: u8) -> bool {
        matches!(
            (bracket, self.open.last()),
            (b']', Some(Container::Array)) | (b'}', Some(Container::Object))
        )
    }

    /// The number or literal that has begun, if any.
    pub fn open_word(&self) -> &str {
        if self.state == State::Word { &self.word } else { "" }
    }

    /// The next token, or `None` when `rest` is used up.
    #[inline(always)]
    pub fn next<'a>(&mut self, rest: &mut &'a str) -> Result<Option<Token<'a>>, Fault> {
        while let Some(&byte) = rest.as_bytes().first() {
            let token = match self.state {
                State::String if byte != b'\\' && self.high.is_some() => {
                    self.high = None;
                    match self.character(char::REPLACEMENT_CHARACTER)? {
                        None => continue,
                        token => return Ok(token),
                    }
                }
                State::String => match byte {
                    b'"' if self.is_key => self.go(State::Colon, Token::Key),
                    b'"' => self.go(State::AfterValue, Token::StringEnd),
                    b'\\' => self.go(State::Escape, None),
                    ..0x20 => return Err(Fault::Control),
                    _ => {
                        let before = *rest;
                        let text =
                            take_while(rest, |byte| byte >= 0x20 && byte != b'"' && byte != b'\\');
                        if !self.is_key {
                            return Ok(Some(Token::Text(text)));
                        }
                        if let Err(fault) = self.extend_key(text) {
                            // Stop at the first character that does not fit.
                            let room = self.limits.key_size.saturating_sub(self.word.len());
                            *rest = &before[before.floor_char_boundary(room)..];
                            return Err(fault);
                        }
                        continue;
                    }
                },
                State::Word => {
                    self.word.push_str(take_while(rest, is_word));
                    return if rest.is_empty() { Ok(None) } else { self.end_word().map(Some) };
                }
                State::Escape | State::Unicode(..) => match self.escape(rest)? {
                    None => continue,
                    token => return Ok(token),
                },
                _ if matches!(byte, b' ' | b'\n' | b'\r' | b'\t') => None,
                State::AfterValue => match (byte, self.open.last()) {
                    (_, None) => return Err(Fault::Trailing),
                    (b',', Some(Container::Array)) => self.go(State::Value, None),
                    (b',', Some(Container::Object)) => self.go(State::Key, None),
                    _ => Some(self.close(byte)?),
                },
                State::FirstElement | State::FirstKey if matches!(byte, b']' | b'}') => {
                    Some(self.close(byte)?)
                }
                State::Value | State::FirstElement => match byte {
                    b'"' => self.start_string(false),
                    b'[' => self.open(Container::Array, State::FirstElement)?,
                    b'{' => self.open(Container::Object, State::FirstKey)?,
                    b'-' | b'0'..=b'9' | b't' | b'f' | b'n' => {
                        self.word.clear();
                        self.state = State::Word;
                        continue;
                    }
                    b']' | b'}' if self.open.last() == Some(&Container::Array) => {
                        return Err(Fault::TrailingComma);
                    }
                    _ => return Err(Fault::NotAValue),
                },
                State::FirstKey | State::Key => match byte {
                    b'"' => self.start_string(true),
                    b']' | b'}' => return Err(Fault::TrailingComma),
                    _ => return Err(Fault::NotAKey),
                },
                State::Colon if byte == b':' => self.go(State::Value, None),
                State::Colon => return Err(Fault::NoColon),
            };
            *rest = &rest[1..];
            if token.is_some() {
                return Ok(token);
            }
        }
        Ok(None)
    }

    /// Gets past a fault that can mean only one thing, or hands it back.
    pub fn recover<'a>(
        &mut self,
        fault: Fault,
        rest: &mut &'a str,
    ) -> Result<Option<Token<'a>>, Fault> {
        match fault {
            Fault::TrailingComma => Ok(self.go(State::AfterValue, None)),
            Fault::Control => {
                let character = char::from(rest.as_bytes()[0]);
                *rest = &rest[1..];
                self.character(character)
            }
            _ => Err(fault),
        }
    }

    /// Closes the innermost container, whatever has begun in it.
    pub fn abandon(&mut self) -> Token<'static> {
        self.open.pop();
        self.state = State::AfterValue;
        self.high = None;
        Token::Close
    }

    /// Moves to `state`, and passes `token` on.
    #[inline]
    fn go<'a>(&mut self, state: State, token: impl Into<Option<Token<'a>>>) -> Option<Token<'a>> {
        self.state = state;
        token.into()
    }

    #[inline]
    fn start_string(&mut self, is_key: bool) -> Option<Token<'static>> {
        self.word.clear();
        self.is_key = is_key;
        self.go(State::String, (!is_key).then_some(Token::StringStart))
    }

    #[inline]
    fn open(
        &mut self,
        container: Container,
        state: State,
    ) -> Result<Option<Token<'static>>, Fault> {
        if self.open.len() >= self.limits.depth {
            return Err(Fault::TooDeep(self.limits.depth));
        }
        self.open.push(container);
        Ok(self.go(state, Token::Open(container)))
    }

    #[inline]
    fn close(&mut self, byte: u8) -> Result<Token<'static>, Fault> {
        match byte {
            _ if self.is_closed_by(byte) => Ok(self.abandon()),
            b']' | b'}' => Err(Fault::WrongBracket),
            _ => Err(Fault::NoComma),
        }
    }

    fn end_word(&mut self) -> Result<Token<'static>, Fault> {
        let value = match self.word.as_str() {
            "true" => Value::Bool(true),
            "false" => Value::Bool(false),
            "null" => Value::Null,
            number => Value::Number(number.parse().map_err(|_| Fault::NotAValue)?),
        };
        self.state = State::AfterValue;
        Ok(Token::Scalar(value))
    }

    /// Reads one character of an escape. Half a surrogate pair that stays alone becomes U+FFFD.
    fn escape(&mut self, rest: &mut &str) -> Result<Option<Token<'static>>, Fault> {
        let byte = rest.as_bytes()[0];
        let unit = match (self.state, byte) {
            (State::Unicode(digits, unit), _) => {
                let unit = unit << 4 | char::from(byte).to_digit(16).ok_or(Fault::Escape)? as u16;
                if digits < 3 {
                    *rest = &rest[1..];
                    return Ok(self.go(State::Unicode(digits + 1, unit), None));
                }
                unit
            }
            (_, b'u') => {
                *rest = &rest[1..];
                return Ok(self.go(State::Unicode(0, 0), None));
            }
            (_, b'"' | b'\\' | b'/') => byte.into(),
            (_, b'n') => 0x0a,
            (_, b't') => 0x09,
            (_, b'r') => 0x0d,
            (_, b'b') => 0x08,
            (_, b'f') => 0x0c,
            _ => return Err(Fault::Escape),
        };
        let high = self.high.take();
        let decoded =
            char::decode_utf16(high.into_iter().chain([unit])).next().and_then(Result::ok);
        // After a lone first half, this escape's last character is read again.
        if high.is_none() || decoded.is_some() {
            *rest = &rest[1..];
            self.state = State::String;
        }
        if high.is_none() && (0xd800..0xdc00).contains(&unit) {
            self.high = Some(unit);
            return Ok(None);
        }
        self.character(decoded.unwrap_or(char::REPLACEMENT_CHARACTER))
    }

    fn character(&mut self, character: char) -> Result<Option<Token<'static>>, Fault> {
        if !self.is_key {
            return Ok(Some(Token::Escaped(character)));
        }
        self.extend_key(character.encode_utf8(&mut [0; 4]))?;
        Ok(None)
    }

    #[inline]
    fn extend_key(&mut self, text: &str) -> Result<(), Fault> {
        if self.word.len() + text.len() > self.limits.key_size {
            return Err(Fault::KeyTooLong(self.limits.key_size));
        }
        self.word.push_str(text);
        Ok(())
    }
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'+' | b'.')
}

#[inline]
fn take_while<'a>(rest: &mut &'a str, keep: impl Fn(u8) -> bool) -> &'a str {
    let length = rest.bytes().position(|byte| !keep(byte)).unwrap_or(rest.len());
    let (taken, after) = rest.split_at(length);
    *rest = after;
    taken
}
