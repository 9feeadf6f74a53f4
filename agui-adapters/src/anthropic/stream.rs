//! The events of a streamed message, or a whole one.

use agui_core::outcome::TokenUsage;
use agui_core::{CallPiece, JsonIndex, JsonView, Piece, ToJson};
use foldhash::HashMap;
use serde_json::json;

use crate::error::Error;
use crate::origin;
use crate::read::{Held, Pieces, ProviderTool, Reader, Source, Step, required};

pub(super) const REDACTED: &str = "redacted_thinking";

#[derive(Debug)]
pub(super) struct AnthropicReader {
    provider: &'static str,
    /// By their indexes, the open blocks that have something to do when they stop.
    blocks: HashMap<u64, Block>,
    /// The uses of Anthropic's own tools that wait for their results, as JSON, by their ids.
    tool_uses: HashMap<String, String>,
    held: Held,
    message_id: Option<String>,
    model: Option<String>,
    counts: Counts,
}

#[derive(Debug)]
enum Block {
    /// A call that has had no input so far.
    EmptyCall,
    Thinking {
        signature: String,
    },
    /// A use of one of Anthropic's own tools: its other members as JSON, and its input so far.
    ToolUse {
        members: String,
        input: String,
    },
    /// A summary that takes the place of the history before it: its members as JSON.
    Compaction {
        members: String,
    },
}

/// Each is the latest that an event has given. Input tokens in `message_delta` replace the first count.
#[derive(Debug, Default)]
struct Counts {
    uncached: Option<u64>,
    cache_read: Option<u64>,
    cache_write: Option<u64>,
    output: Option<u64>,
    thinking: Option<u64>,
}

impl Reader for AnthropicReader {
    fn read(&mut self, name: &str, event: JsonView<'_>, out: &mut Pieces) -> Result<(), Error> {
        let index = event.get("index").as_u64().unwrap_or(0);
        match event.get("type").as_str().as_deref().unwrap_or(name) {
            "content_block_delta" => self.read_delta(index, event.get("delta"), out)?,
            "content_block_start" => self.start_block(index, event.get("content_block"), out)?,
            "content_block_stop" => self.stop_block(index, out),
            "message_start" => self.read_message(event.get("message"), out)?,
            "message_delta" => {
                read_stop(event.get("delta"), out);
                self.read_usage(event.get("usage"), out);
            }
            "message_stop" => out.finish(),
            "message" if event.get("content").is_array() => self.read_message(event, out)?,
            "ping" => {}
            _ if !event.get("error").is_empty() => return Err(Error::reported(event.get("error"))),
            "error" => return Err(Error::reported(event)),
            other => out.skip(other),
        }
        Ok(())
    }

    fn allows_shortcut(&self) -> bool {
        true
    }
}

impl AnthropicReader {
    pub fn new(provider: &'static str) -> Self {
        Self {
            provider,
            blocks: HashMap::default(),
            tool_uses: HashMap::default(),
            held: Held::default(),
            message_id: None,
            model: None,
            counts: Counts::default(),
        }
    }

    fn read_message(&mut self, message: JsonView<'_>, out: &mut Pieces) -> Result<(), Error> {
        self.message_id = message.get("id").as_str().map(String::from);
        self.model = message.get("model").as_str().map(String::from);
        for (index, block) in (0..).zip(message.get("content").items()) {
            self.start_block(index, block, out)?;
            self.stop_block(index, out);
        }
        read_stop(message, out);
        self.read_usage(message.get("usage"), out);
        Ok(())
    }

    fn start_block(
        &mut self,
        index: u64,
        block: JsonView<'_>,
        out: &mut Pieces,
    ) -> Result<(), Error> {
        let input = block.get("input");
        let open = match &*required(block, "type")? {
            "text" => {
                for citation in block.get("citations").items() {
                    read_citation(citation, out);
                }
                return out.text(block.get("text"));
            }
            "tool_use" => {
                let piece = CallPiece::default().index(index).id(required(block, "id")?);
                let piece = piece.name(required(block, "name")?);
                if !input.is_empty() {
                    out.call(piece, input);
                    return Ok(());
                }
                // The input of a streamed call is `{}` here, which is not its start.
                out.push(piece);
                Block::EmptyCall
            }
            "thinking" => {
                out.push(Piece::EndMessage);
                out.reasoning(block.get("thinking"))?;
                Block::Thinking {
                    signature: block.get("signature").as_str().unwrap_or_default().into(),
                }
            }
            REDACTED => {
                out.push(Piece::EndMessage);
                self.end_thinking(REDACTED, &required(block, "data")?, out);
                return Ok(());
            }
            // The model has declined, and another takes over. The calls of the first must not run.
            "fallback" => {
                out.push(Piece::EndMessage);
                out.add(Step::Abandon);
                out.keep_block(self.provider, block.text());
                return Ok(());
            }
            "server_tool_use" | "mcp_tool_use" => Block::ToolUse {
                members: members_without(block, "input"),
                input: if input.is_empty() { String::new() } else { input.valid_text().into() },
            },
            "compaction" => Block::Compaction { members: members_without(block, "type") },
            kind if kind.ends_with("_tool_result") => {
                return self.read_tool_result(kind, block, out);
            }
            other => {
                out.skip(other);
                return Ok(());
            }
        };
        self.held.add(block.text())?;
        self.blocks.insert(index, open);
        Ok(())
    }

    #[inline]
    fn read_delta(
        &mut self,
        index: u64,
        delta: JsonView<'_>,
        out: &mut Pieces,
    ) -> Result<(), Error> {
        match (&*required(delta, "type")?, self.blocks.get_mut(&index)) {
            ("text_delta", _) => out.text(delta.get("text"))?,
            ("thinking_delta", _) => out.reasoning(delta.get("thinking"))?,
            ("input_json_delta", Some(Block::ToolUse { input, .. })) => {
                input.push_str(self.held.add(&required(delta, "partial_json")?)?);
            }
            ("input_json_delta", _) => {
                let more = delta.get("partial_json");
                if !more.is_empty() {
                    self.blocks.remove(&index);
                }
                out.call(CallPiece::default().index(index), more);
            }
            ("signature_delta", Some(Block::Thinking { signature })) => {
                signature.push_str(self.held.add(&required(delta, "signature")?)?);
            }
            ("citations_delta", _) => read_citation(delta.get("citation"), out),
            ("compaction_delta", Some(Block::Compaction { members })) => {
                *members = members_without(delta, "type");
            }
            (other, _) => out.skip(other),
        }
        Ok(())
    }

    fn stop_block(&mut self, index: u64, out: &mut Pieces) {
        match self.blocks.remove(&index) {
            Some(Block::EmptyCall) => out.push(CallPiece::new("{}").index(index).whole()),
            Some(Block::Thinking { signature }) => self.end_thinking("thinking", &signature, out),
            Some(Block::ToolUse { members, input }) => {
                let input = if input.trim_ascii().is_empty() { "{}" } else { input.as_str() };
                let json = format!(r#"{{"input":{input}{members}}}"#);
                // The input is not JSON if the answer ran out of tokens in it.
                let mut index = JsonIndex::default();
                let Ok(tool_use) = index.read(&json) else { return };
                let id = tool_use.get("id").as_str().unwrap_or_default().into_owned();
                out.keep_block(self.provider, &json);
                show_tool(tool_use, &id, "", JsonView::default(), out);
                self.tool_uses.insert(id, json);
            }
            Some(Block::Compaction { members }) => {
                out.keep_block(self.provider, &format!(r#"{{"type":"compaction"{members}}}"#));
            }
            None => {}
        }
    }

    fn end_thinking(&self, kind: &str, sealed: &str, out: &mut Pieces) {
        out.seal(
            self.provider,
            sealed,
            json!({ origin::KIND: kind, origin::RESPONSE: self.message_id }),
        );
        out.push(Piece::EndMessage);
    }

    fn read_tool_result(
        &mut self,
        kind: &str,
        block: JsonView<'_>,
        out: &mut Pieces,
    ) -> Result<(), Error> {
        let id = required(block, "tool_use_id")?;
        // After `pause_turn` the use was in the response before.
        let tool_use = self.tool_uses.remove(&*id).unwrap_or_default();
        let mut index = JsonIndex::default();
        let tool_use = index.read(&tool_use).unwrap_or_default();
        out.keep_block(self.provider, block.text());
        show_tool(tool_use, &id, kind.trim_end_matches("_tool_result"), block.get("content"), out);
        Ok(())
    }

    fn read_usage(&mut self, given: JsonView<'_>, out: &mut Pieces) {
        if !given.is_object() {
            return;
        }
        let counts = &mut self.counts;
        for (key, value) in given.members() {
            let (count, value) = match key {
                "input_tokens" => (&mut counts.uncached, value),
                "cache_read_input_tokens" => (&mut counts.cache_read, value),
                "cache_creation_input_tokens" => (&mut counts.cache_write, value),
                "output_tokens" => (&mut counts.output, value),
                "output_tokens_details" => (&mut counts.thinking, value.get("thinking_tokens")),
                _ => continue,
            };
            *count = value.as_u64().or(*count);
        }
        let sum =
            |counts: &[Option<u64>]| counts.iter().flatten().copied().reduce(u64::saturating_add);
        let mut usage = TokenUsage::new().provider(self.provider);
        usage.model.clone_from(&self.model);
        // Anthropic counts cached tokens apart from the input, and AG-UI as part of it.
        usage.input_tokens = sum(&[counts.uncached, counts.cache_read, counts.cache_write]);
        usage.output_tokens = counts.output;
        usage.total_tokens = sum(&[usage.input_tokens, counts.output]);
        usage.reasoning_tokens = counts.thinking;
        usage.cached_input_tokens = counts.cache_read;
        usage.cache_write_input_tokens = counts.cache_write;
        out.usage(usage);
    }
}

fn read_stop(holder: JsonView<'_>, out: &mut Pieces) {
    out.stop(holder.get("stop_reason"));
    if holder.get("stop_reason").text() == r#""refusal""# {
        out.refusal(holder.get("stop_details").get("explanation"));
    }
}

fn read_citation(citation: JsonView<'_>, out: &mut Pieces) {
    out.source(&Source {
        url: citation.get("url"),
        title: citation.get("title").or(citation.get("document_title")),
        cited_text: citation.get("cited_text"),
    });
}

fn show_tool(tool_use: JsonView<'_>, id: &str, kind: &str, output: JsonView<'_>, out: &mut Pieces) {
    out.provider_tool(&ProviderTool {
        id,
        name: &tool_use.get("name").as_str().unwrap_or(kind.into()),
        input: tool_use.get("input"),
        output,
        is_running: output.is_null(),
    });
}

/// The members of `object` that are not `null`, each with a comma before it.
fn members_without(object: JsonView<'_>, unwanted: &str) -> String {
    let mut json = String::new();
    for (key, value) in object.members().filter(|(key, value)| *key != unwanted && !value.is_null())
    {
        json.extend([",", &key.to_json(), ":", &value.valid_text()]);
    }
    json
}
