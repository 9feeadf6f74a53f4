//! A message's content: a string, or a list of blocks in the shapes of several providers.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::error::Error;
use crate::json::{Lazy, Str, parse};
use crate::output::{Output, TextKind, TurnId};

#[derive(Deserialize)]
struct Block<'a> {
    #[serde(rename = "type", borrow)]
    kind: Option<Str<'a>>,
    text: Lazy<'a>,
    thinking: Lazy<'a>,
    reasoning: Lazy<'a>,
    reasoning_content: Lazy<'a>,
    summary: Lazy<'a>,
    partial_json: Lazy<'a>,
}

/// Reasoning holds blocks of text, and nothing goes deeper.
const MAX_DEPTH: usize = 4;

/// Writes the text and the reasoning in a message's content.
#[inline]
pub(crate) fn read(out: &mut Output, turn: TurnId, content: &RawValue) -> Result<(), Error> {
    read_nested(out, turn, TextKind::Answer, content, 0)
}

fn read_nested(
    out: &mut Output,
    turn: TurnId,
    kind: TextKind,
    raw: &RawValue,
    depth: usize,
) -> Result<(), Error> {
    match raw.get().as_bytes()[0] {
        b'[' if depth < MAX_DEPTH => {
            for block in parse::<Vec<&RawValue>>(raw)? {
                read_nested(out, turn, kind, block, depth + 1)?;
            }
            Ok(())
        }
        b'{' if (1..MAX_DEPTH).contains(&depth) => {
            let block: Block<'_> = parse(raw)?;
            out.ignore(block.partial_json);
            let (kind, inner) = match block.kind.as_deref().unwrap_or("text") {
                "text" | "text_delta" | "output_text" | "summary_text" => (kind, block.text),
                "thinking" | "reasoning" | "reasoning_content" => {
                    let inner = block.thinking.or(block.reasoning).or(block.reasoning_content);
                    (TextKind::Reasoning, inner.or(block.summary).or(block.text))
                }
                _ => return Ok(()),
            };
            match inner {
                Some(inner) => read_nested(out, turn, kind, inner, depth + 1),
                None => Ok(()),
            }
        }
        _ => out.say(turn, kind, raw),
    }
}
