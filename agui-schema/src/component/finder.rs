//! Finds the component in an output that may start with prose or a fence.

use std::sync::Arc;

use super::readable::{THINK_END, THINK_START};
use crate::json::lexer::{Fault, Lexer, Token};
use crate::registry::{Component, Registry};

/// Looks for the first object whose own `type` is registered. It reads each byte once.
#[derive(Debug, Default)]
pub(super) struct Finder {
    position: usize,
    thinking: Thinking,
    candidate: Option<Candidate>,
    unknown_type: Option<String>,
    first_fault: Option<(usize, Fault)>,
}

/// Whether the output starts with a `<think>` block, in which a component is only a draft.
#[derive(Debug, Default, PartialEq)]
enum Thinking {
    #[default]
    Unknown,
    Inside,
    Over,
}

#[derive(Debug)]
struct Candidate {
    start: usize,
    lexer: Lexer,
    /// The value of `type`, while it is being read.
    name: Option<String>,
}

impl Finder {
    /// `output` is all the text so far. Returns where the component starts, and which it is.
    pub fn search(&mut self, output: &str, registry: &Registry) -> Option<(usize, Arc<Component>)> {
        self.skip_thinking(output)?;
        let mut rest = &output[self.position..];
        self.position = output.len();
        loop {
            let Candidate { start, lexer, name } = match &mut self.candidate {
                Some(candidate) => candidate,
                none => {
                    rest = &rest[rest.find('{')?..];
                    none.insert(Candidate {
                        start: output.len() - rest.len(),
                        lexer: Lexer::new(registry.limits),
                        name: None,
                    })
                }
            };
            let token = lexer.next(&mut rest).or_else(|fault| lexer.recover(fault, &mut rest));
            match (token, name) {
                (Ok(None), _) if rest.is_empty() => return None,
                (Ok(Some(Token::Key)), name) => {
                    *name = (lexer.depth() == 1 && lexer.word() == "type").then(String::new)
                }
                (Ok(Some(Token::Text(text))), Some(name)) => name.push_str(text),
                (Ok(Some(Token::Escaped(character))), Some(name)) => name.push(character),
                (Ok(Some(Token::StringEnd)), name @ Some(_)) => {
                    let name = name.take().filter(|_| lexer.depth() == 1);
                    match name.as_deref().and_then(|name| registry.get(name)) {
                        Some(_) if is_inside_json(&output[..*start]) => {}
                        Some(component) => return Some((*start, component.clone())),
                        None => self.unknown_type = self.unknown_type.take().or(name),
                    }
                }
                (Ok(_), _) if !lexer.is_done() => {}
                // The candidate has ended or broken without a known type, so the search goes on.
                (ended, _) => {
                    if let Err(fault) = ended {
                        self.first_fault.get_or_insert((output.len() - rest.len(), fault));
                    }
                    if lexer.depth() == 0 && !lexer.is_done() {
                        return None;
                    }
                    self.candidate = None;
                }
            }
        }
    }

    /// Moves past a leading `<think>` block. `None` means that it may not have ended.
    #[inline]
    fn skip_thinking(&mut self, output: &str) -> Option<()> {
        if self.thinking == Thinking::Unknown {
            let start = output[self.position..]
                .trim_start_matches(|first: char| first.is_whitespace() || first == '\u{feff}');
            self.position = output.len() - start.len();
            if THINK_START.starts_with(start) {
                return None;
            }
            self.thinking =
                if start.starts_with(THINK_START) { Thinking::Inside } else { Thinking::Over };
        }
        if self.thinking == Thinking::Inside {
            let Some(end) = output[self.position..].find(THINK_END) else {
                // The tag may be cut between two deltas.
                self.position =
                    output.floor_char_boundary(output.len().saturating_sub(THINK_END.len()));
                return None;
            };
            self.position += end + THINK_END.len();
            self.thinking = Thinking::Over;
        }
        Some(())
    }

    /// Why nothing was found.
    pub fn complaint(&self, registry: &Registry) -> String {
        let known = Vec::from_iter(registry.names()).join(", ");
        match (&self.unknown_type, self.first_fault) {
            (Some(name), _) => format!(
                "the type {:?} is not one of: {known}",
                &name[..name.floor_char_boundary(80)]
            ),
            (None, Some((offset, fault))) => format!("invalid JSON at byte {offset}: {fault}"),
            (None, None) => {
                format!("there is no JSON object with a `type`, which must be one of: {known}")
            }
        }
    }
}

/// Whether an object that follows `before` is a member or an item of broken JSON, and so only a part.
fn is_inside_json(before: &str) -> bool {
    const NEAR: usize = 256;
    let near = &before[before.floor_char_boundary(before.len().saturating_sub(NEAR))..];
    let last_word =
        near.trim_end_matches(|last: char| last.is_whitespace() || ",:[]{}\"'".contains(last));
    let punctuation = &near[last_word.len()..];
    let follows_whole_object = punctuation.trim_end().ends_with('}');
    let follows_bare_key = punctuation.contains(':') && near.rfind('{') > near.rfind('}');
    !follows_whole_object
        && (follows_bare_key
            || punctuation.contains(['"', '\''])
            || (punctuation.contains(',') && punctuation.contains([']', '}'])))
}
