//! Reads a component's text as far as it is JSON.
//!
//! After a syntax error there is no telling which list or object a later value belongs to, so the
//! reading stops there. The exception is text without quotes or brackets up to the container's own
//! end, such as `$1,200`. What can be fixed in the text is for `syntax`, once it is all there.

use std::sync::Arc;

use serde_json::Value;

use super::draft::{Draft, Suspect};
use super::frame::weight;
use super::reasons::Reasons;
use crate::json::lexer::{Fault, Lexer, Token};
use crate::limits::Limits;
use crate::registry::Component;

#[derive(Debug)]
pub(super) struct Reader {
    pub draft: Draft,
    lexer: Lexer,
    skip: Option<Skip>,
    /// It has met text that it could not read past.
    has_stopped: bool,
    /// The first text that was not JSON, whether or not it could read past that.
    pub fault: Option<Fault>,
    /// The bytes after the component's end, or after the place where it stopped.
    unread: usize,
    /// The bytes of content that the model wrote, to weigh what a repair kept against.
    written: usize,
}

/// Text that is not JSON. Nothing in it can be trusted: `$1,200` would read as a broken item and 200.
#[derive(Debug)]
struct Skip {
    fault: Fault,
    text: String,
}

impl Reader {
    pub fn new(component: Arc<Component>, limits: Limits, draws: bool) -> Self {
        Self {
            draft: Draft::new(component, limits.depth, draws),
            lexer: Lexer::new(limits),
            skip: None,
            has_stopped: false,
            fault: None,
            unread: 0,
            written: 0,
        }
    }

    pub fn push(&mut self, mut rest: &str, reasons: &mut Reasons) {
        while !rest.is_empty() {
            if self.has_stopped || self.lexer.is_done() {
                self.unread += rest.len();
                return;
            }
            if self.skip.is_some() {
                self.read_skipped(&mut rest, reasons);
                continue;
            }
            match self.lexer.next(&mut rest) {
                Ok(Some(token)) => self.take(token, reasons),
                Ok(None) => {}
                Err(fault) => self.meet(fault, &mut rest, reasons),
            }
        }
    }

    /// Whether the last value may be only the start of one, so that it must not be drawn yet.
    #[inline]
    pub fn is_in_doubt(&self) -> bool {
        self.skip.is_some()
            || (self.lexer.is_between_members() && self.draft.ends_in_member_number())
    }

    /// Whether it has read the component's last bracket.
    pub fn is_whole(&self) -> bool {
        self.lexer.is_done()
    }

    /// Closes what is open. Returns how many bytes at the end it has not read.
    pub fn end(&mut self, reasons: &mut Reasons) -> usize {
        if self.skip.is_some() {
            self.end_skip(true);
            self.draft.close_all(reasons);
        } else if !self.has_stopped && !self.lexer.is_done() {
            reasons
                .add(|| self.draft.source_path(), format_args!("{}; closed it", Fault::Unfinished));
            self.written += self.lexer.open_word().len();
            if self.is_in_doubt() {
                self.draft.damage(Suspect::LastValue, true);
            }
            self.draft.close_all(reasons);
        }
        self.unread
    }

    /// The component, or why there is none. `lost` is the content that is dropped around it.
    pub fn result(&mut self, lost: usize, reasons: &Reasons) -> Result<Value, String> {
        let component =
            self.draft.take_result().ok_or("it does not pass its schema, even after repairs")?;
        if reasons.0.is_empty() {
            return Ok(component);
        }
        let name = component["type"].as_str().map_or(0, str::len);
        let written = (self.written + lost).saturating_sub(name + self.draft.punctuation);
        if 2 * weight(&component).saturating_sub(name) < written {
            return Err("repairs would lose most of the content".into());
        }
        Ok(component)
    }

    #[inline]
    fn take(&mut self, token: Token<'_>, reasons: &mut Reasons) {
        match token {
            Token::Open(container) => self.draft.open(container.empty()),
            Token::StringStart => self.draft.open(Value::String(String::new())),
            Token::Key => self.draft.set_key(self.lexer.word()),
            Token::Text(text) => self.append(text),
            Token::Escaped(character) => self.append(character.encode_utf8(&mut [0; 4])),
            Token::Close | Token::StringEnd => self.draft.close("", reasons),
            Token::Scalar(value) => {
                self.written += if value.is_null() { 0 } else { self.lexer.word().len() };
                self.draft.open(value);
                self.draft.close(self.lexer.word(), reasons);
            }
        }
    }

    #[inline]
    fn append(&mut self, text: &str) {
        self.written += text.len();
        self.draft.append(text);
    }

    #[cold]
    fn meet(&mut self, fault: Fault, rest: &mut &str, reasons: &mut Reasons) {
        let is_harmless = matches!(fault, Fault::TrailingComma | Fault::Control);
        let action = if is_harmless { "read past it" } else { "dropped the rest of this part" };
        reasons.add(|| self.draft.source_path(), format_args!("{fault}; {action}"));
        if is_harmless {
            if let Ok(Some(token)) = self.lexer.recover(fault, rest) {
                self.take(token, reasons);
            }
            return;
        }
        self.fault.get_or_insert(fault);
        self.skip = Some(Skip { fault, text: self.lexer.open_word().into() });
        if self.lexer.is_in_string() {
            self.stop(reasons);
        }
    }

    fn read_skipped(&mut self, rest: &mut &str, reasons: &mut Reasons) {
        let Some(skip) = &mut self.skip else { return };
        let end = rest.find(['"', '\'', '[', ']', '{', '}']).unwrap_or(rest.len());
        skip.text.push_str(&rest[..end]);
        *rest = &rest[end..];
        match rest.bytes().next() {
            None => {}
            // The last value was a key, so a `{` is missing and the next bracket is an inner object's.
            Some(_) if skip.text.trim_start().starts_with(':') => self.stop(reasons),
            // With nothing before it, the bracket is what was wrong.
            Some(bracket) if self.lexer.is_closed_by(bracket) && !is_blank(&skip.text) => {
                *rest = &rest[1..];
                self.end_skip(false);
                let close = self.lexer.abandon();
                self.take(close, reasons);
            }
            Some(_) => self.stop(reasons),
        }
    }

    fn stop(&mut self, reasons: &mut Reasons) {
        self.end_skip(false);
        self.draft.close_all(reasons);
        self.has_stopped = true;
    }

    fn end_skip(&mut self, is_at_end: bool) {
        let Some(Skip { fault, text }) = self.skip.take() else { return };
        // A model that echoes its prompt's `[string]` has written no content there.
        let is_echo =
            !is_at_end && matches!(text.trim(), "string" | "number" | "integer" | "boolean");
        let lost = if is_echo { 0 } else { content_len(&text) };
        self.written += lost;
        let suspect = match fault {
            Fault::NotAValue if text.contains(|character: char| character.is_ascii_digit()) => {
                Suspect::Numbers
            }
            // The bracket may be a stray one, in the middle of a number.
            Fault::WrongBracket => Suspect::Numbers,
            Fault::NoComma | Fault::NotAKey | Fault::NoColon => Suspect::LastValue,
            _ => Suspect::Nothing,
        };
        self.draft.damage(suspect, lost > 0);
    }
}

pub(super) fn content_len(text: &str) -> usize {
    text.chars().filter(|character| character.is_alphanumeric()).map(char::len_utf8).sum()
}

/// By JSON's idea of white space.
pub(super) fn is_blank(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b' ' | b'\n' | b'\r' | b'\t'))
}
