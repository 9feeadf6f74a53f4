//! A message's content: a string, or a list of blocks in the shapes of several providers.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::Error;
use crate::json::{Lazy, Str, parse};
use crate::output::Output;
use crate::turn::{Turn, Voice};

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

impl Turn {
    #[inline]
    pub fn content(&mut self, out: &mut Output, content: &RawValue) -> Result<(), Error> {
        self.blocks(out, Voice::Text, content, 0)
    }

    fn blocks(
        &mut self,
        out: &mut Output,
        voice: Voice,
        raw: &RawValue,
        depth: usize,
    ) -> Result<(), Error> {
        match raw.get().as_bytes()[0] {
            b'[' if depth < MAX_DEPTH => parse::<Vec<&RawValue>>(raw)?
                .into_iter()
                .try_for_each(|block| self.blocks(out, voice, block, depth + 1)),
            b'{' if (1..MAX_DEPTH).contains(&depth) => {
                let block: Block<'_> = parse(raw)?;
                out.ignore(block.partial_json);
                let (voice, inner) = match block.kind.as_deref().unwrap_or("text") {
                    "text" | "text_delta" | "output_text" | "summary_text" => (voice, block.text),
                    "thinking" | "reasoning" | "reasoning_content" => {
                        let inner = block.thinking.or(block.reasoning).or(block.reasoning_content);
                        (Voice::Reasoning, inner.or(block.summary).or(block.text))
                    }
                    _ => return Ok(()),
                };
                inner.map_or(Ok(()), |inner| self.blocks(out, voice, inner, depth + 1))
            }
            _ => self.say(out, voice, raw),
        }
    }
}
