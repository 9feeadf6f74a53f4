//! Reads a component's text, fixing its syntax where that is safe and skipping it where it is not.

use std::sync::Arc;

use agui_core::JsonNesting;
use serde_json::Value;

use super::draft::{Draft, Suspect};
use super::readable;
use super::reasons::Reasons;
use crate::json::lexer::{Fault, Lexer, Token};
use crate::limits::Limits;
use crate::registry::{Component, Registry};

#[derive(Debug)]
pub(super) struct Reader {
    pub draft: Draft,
    lexer: Lexer,
    skip: Option<Skip>,
    /// What follows the component's end.
    trailing: String,
    /// The bytes of content that the model wrote, to weigh what a repair kept against.
    written: usize,
}

/// The rest of a container that stopped being JSON. Nothing in it can be trusted: `$1,200` would
/// read as a broken item and then 200.
#[derive(Debug)]
struct Skip {
    fault: Fault,
    text: String,
    /// It starts with the broken container open.
    nesting: JsonNesting,
}

impl Reader {
    pub fn new(component: Arc<Component>, limits: Limits, draws: bool) -> Self {
        Self {
            draft: Draft::new(component, draws),
            lexer: Lexer::new(limits),
            skip: None,
            trailing: String::new(),
            written: 0,
        }
    }

    pub fn push(&mut self, mut rest: &str, reasons: &mut Reasons) {
        while !rest.is_empty() {
            if self.lexer.is_done() {
                self.trailing.push_str(rest);
                return;
            }
            if let Some(skip) = &mut self.skip {
                if skip.read(&mut rest) {
                    self.end_skip(reasons);
                }
                continue;
            }
            let token = self.lexer.next(&mut rest).or_else(|fault| {
                let recovered = self.lexer.recover(fault, &mut rest);
                let action = if recovered.is_ok() {
                    "read past it"
                } else {
                    "dropped the rest of this part"
                };
                reasons.add(|| self.draft.source_path(), format_args!("{fault}; {action}"));
                recovered
            });
            match token {
                Ok(Some(token)) => self.take(token, reasons),
                Ok(None) => {}
                Err(fault) => {
                    let mut nesting = JsonNesting::default();
                    nesting.push(b'[');
                    if self.lexer.is_in_string() {
                        nesting.push(b'"');
                    }
                    self.skip = Some(Skip { fault, text: self.lexer.open_word().into(), nesting });
                }
            }
        }
    }

    /// The component, or why there is none. `before` is the text in front of it.
    pub fn finish(
        &mut self,
        before: &str,
        registry: &Registry,
        reasons: &mut Reasons,
    ) -> Result<Value, String> {
        if self.skip.is_some() {
            self.end_skip(reasons);
        }
        if !self.lexer.is_done() {
            reasons
                .add(|| self.draft.source_path(), format_args!("{}; closed it", Fault::Unfinished));
            self.written += self.lexer.open_word().len();
            self.draft.close_all(reasons);
        }
        if !is_blank(&self.trailing) {
            reasons.add(String::new, "removed text after the JSON");
        }
        self.written += discarded(before, registry) + discarded(&self.trailing, registry);
        let component =
            self.draft.take_result().ok_or("it does not pass its schema, even after repairs")?;
        let name = component["type"].as_str().map_or(0, str::len);
        let keeps_half =
            2 * weight(&component).saturating_sub(name) >= self.written.saturating_sub(name);
        if !reasons.0.is_empty() && !keeps_half {
            return Err("repairs would lose most of the content".into());
        }
        Ok(component)
    }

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

    fn append(&mut self, text: &str) {
        self.written += text.len();
        self.draft.append(text);
    }

    fn end_skip(&mut self, reasons: &mut Reasons) {
        let Some(Skip { fault, text, .. }) = self.skip.take() else { return };
        // A model that echoes its prompt's `[string]` has written no content there.
        let is_echo = matches!(text.trim(), "string" | "number" | "integer" | "boolean");
        let lost = if is_echo { 0 } else { content_len(&text) };
        self.written += lost;
        let suspect = match fault {
            Fault::NotAValue if text.contains(|character: char| character.is_ascii_digit()) => {
                Suspect::Numbers
            }
            Fault::NoComma | Fault::NotAKey | Fault::NoColon => Suspect::LastValue,
            _ => Suspect::Nothing,
        };
        self.draft.damage(suspect, lost > 0);
        let close = self.lexer.abandon();
        self.take(close, reasons);
    }
}

impl Skip {
    /// Returns whether it has read the container's closing bracket.
    fn read(&mut self, rest: &mut &str) -> bool {
        let end = rest.bytes().position(|byte| {
            self.nesting.push(byte);
            self.nesting.depth() == 0
        });
        self.text.push_str(&rest[..end.unwrap_or(rest.len())]);
        *rest = end.map_or("", |end| &rest[end + 1..]);
        end.is_some()
    }
}

/// How much content is lost by dropping text around a component. A few sentences of prose do not
/// count. JSON always does: it is another answer, or a part that a stray bracket has cut off.
fn discarded(text: &str, registry: &Registry) -> usize {
    const FREE_PROSE: usize = 400;
    if text.trim_start_matches([']', '}', ' ', '\n', '\r', '\t']).starts_with([',', '"']) {
        return content_len(text);
    }
    let (prose, json) = text.split_at(readable::json_start(text));
    let json = json.split_at(json.rfind(['}', ']']).map_or(json.len(), |at| at + 1));
    (content_len(prose) + content_len(json.1)).saturating_sub(FREE_PROSE)
        + content_len(&readable::text(json.0, registry))
}

fn content_len(text: &str) -> usize {
    text.chars().filter(|character| character.is_alphanumeric()).map(char::len_utf8).sum()
}

/// The bytes of content in a value, without its keys and punctuation.
fn weight(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len(),
        Value::Array(array) => array.iter().map(weight).sum(),
        Value::Object(object) => object.values().map(weight).sum(),
        Value::Null => 0,
        Value::Bool(_) | Value::Number(_) => value.to_string().len(),
    }
}

/// By JSON's idea of white space.
pub(super) fn is_blank(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b' ' | b'\n' | b'\r' | b'\t'))
}
