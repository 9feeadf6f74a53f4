//! A message's content: a string, or a list of blocks in the shapes of several providers. Mistral
//! sends those, and LangChain passes on each provider's own.

use agui_core::JsonView;

use super::pieces::Pieces;
use super::step::TextKind;
use crate::error::Error;

/// Writes the text, the reasoning and the refusal in a message's content.
#[inline]
pub(crate) fn read(content: JsonView<'_>, out: &mut Pieces) -> Result<(), Error> {
    if content.is_array() { read_nested(TextKind::Answer, content, out) } else { out.text(content) }
}

pub(crate) fn has_reasoning(content: JsonView<'_>) -> bool {
    content.items().any(|block| block.get("type").as_str().is_some_and(|kind| is_reasoning(&kind)))
}

fn is_reasoning(kind: &str) -> bool {
    matches!(kind, "thinking" | "reasoning" | "reasoning_content")
}

fn read_nested(kind: TextKind, content: JsonView<'_>, out: &mut Pieces) -> Result<(), Error> {
    if content.is_array() {
        for block in content.items() {
            read_nested(kind, block, out)?;
        }
        return Ok(());
    }
    if !content.is_object() {
        return out.say(kind, content);
    }
    match content.get("type").as_str().as_deref().unwrap_or("text") {
        "text" | "text_delta" | "output_text" | "summary_text" | "reasoning_text" => {
            let kind = if content.get("thought").is_true() { TextKind::Reasoning } else { kind };
            read_nested(kind, content.get("text"), out)?;
        }
        block if is_reasoning(block) => {
            let keys = ["thinking", "reasoning", "reasoning_content", "summary", "text"];
            let inner = keys.iter().map(|key| content.get(key)).find(|inner| !inner.is_empty());
            read_nested(TextKind::Reasoning, inner.unwrap_or_default(), out)?;
        }
        "refusal" => out.refusal(content.get("refusal")),
        // LangChain gives these as calls too.
        "tool_use" | "input_json_delta" | "function_call" | "tool_call" | "tool_call_chunk" => {
            for key in ["partial_json", "arguments", "args"] {
                out.ignore(content.get(key));
            }
        }
        other => out.skip(other),
    }
    Ok(())
}
