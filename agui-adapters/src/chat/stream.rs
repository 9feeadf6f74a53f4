//! Chat Completions chunks.

use agui_core::{CallPiece, JsonView};
use serde_json::json;

use super::presets::{GOOGLE, OPENAI, OPENROUTER};
use super::usage;
use crate::error::Error;
use crate::origin;
use crate::read::{Pieces, ProviderTool, Reader, Source, blocks, to_index};

#[derive(Debug, Default)]
pub(super) struct ChatReader {
    has_choices: bool,
    /// What the deltas have had. A last chunk may repeat it as a whole `message`.
    has_text: bool,
    has_reasoning: bool,
    has_calls: bool,
}

impl Reader for ChatReader {
    fn read(&mut self, _: &str, chunk: JsonView<'_>, out: &mut Pieces) -> Result<(), Error> {
        let [mut choices, mut counts, mut error, mut words] = [JsonView::default(); 4];
        for (key, value) in chunk.members() {
            match key {
                "id" | "created" | "obfuscation" | "timings" | "p" => out.ignore(value),
                "choices" => choices = value,
                "usage" => counts = counts.or(value),
                "error" => error = error.or(value),
                "x_groq" => {
                    counts = counts.or(value.get("usage"));
                    error = error.or(value.get("error"));
                }
                "message" | "detail" => words = value,
                _ => {}
            }
        }
        if counts.is_object() && !choices.is_null() {
            out.usage(usage::read(counts, chunk.get("model")));
        }
        if !choices.is_array() && !choices.is_null() {
            return Err(Error::malformed("`choices` is no list"));
        }
        self.has_choices |= choices.is_array();
        for choice in
            choices.items().filter(|choice| to_index(choice.get("index")).unwrap_or(0) == 0)
        {
            self.read_choice(choice, out)?;
            error = error.or(choice.get("error"));
        }

        if !error.is_empty() && error.text() != "false" {
            return Err(Error::reported(error));
        }
        if choices.is_null() {
            self.read_choiceless(chunk, counts, words, out)?;
        }
        Ok(())
    }

    /// Snowflake sends `[DONE]` and no reason, and others a reason and no `[DONE]`.
    fn end(&mut self, is_done: bool, out: &mut Pieces) -> Result<(), Error> {
        if !is_done && !out.has_stop() {
            return Err(Error::cut());
        }
        if !self.has_choices {
            return Err(Error::malformed("no Chat Completions chunk came before its end"));
        }
        Ok(())
    }

    fn allows_shortcut(&self) -> bool {
        true
    }
}

impl ChatReader {
    fn read_choiceless(
        &self,
        chunk: JsonView<'_>,
        counts: JsonView<'_>,
        words: JsonView<'_>,
        out: &mut Pieces,
    ) -> Result<(), Error> {
        // Older vLLM sends an error's members at the top level, and FastAPI only a `detail`.
        if words.is_string() {
            return Err(Error::reported(chunk));
        }
        if counts.get("prompt_tokens").is_null() {
            out.skip(&chunk.get("type").as_str().unwrap_or("a chunk without choices".into()));
        } else {
            out.usage(usage::read(counts, chunk.get("model")));
        }
        Ok(())
    }

    fn read_choice(&mut self, choice: JsonView<'_>, out: &mut Pieces) -> Result<(), Error> {
        let [mut delta, mut message, mut text, mut reason, mut native] = [JsonView::default(); 5];
        for (key, value) in choice.members() {
            match key {
                "delta" => delta = value,
                "message" => message = value,
                "text" => text = value,
                "finish_reason" => reason = value,
                "native_finish_reason" => native = value,
                "logprobs" | "token_ids" => out.ignore(value),
                _ => {}
            }
        }
        self.read_delta(Delta::of(delta), out)?;
        if message.is_object() {
            let mut whole = Delta::of(message);
            let absent = JsonView::default();
            if self.has_text {
                whole.content = absent;
            }
            if self.has_reasoning {
                (whole.reasoning, whole.reasoning_details) = (absent, absent);
            }
            if self.has_calls {
                (whole.tool_calls, whole.function_call) = (absent, absent);
            }
            whole.has_whole_calls = true;
            self.read_delta(whole, out)?;
        } else if delta.is_null() {
            // The older Completions API, which some gateways answer in.
            out.text(text)?;
        } else {
            out.ignore(text);
        }

        out.stop(reason);
        // OpenRouter may say `stop` where the model's own reason is a failure.
        if !reason.is_empty() {
            out.stop_if_cut_short(native);
        }
        Ok(())
    }

    fn read_delta(&mut self, delta: Delta<'_>, out: &mut Pieces) -> Result<(), Error> {
        self.has_reasoning |= !delta.reasoning.is_empty();
        out.reasoning(delta.reasoning)?;
        out.ignore(delta.repeated_reasoning);
        for detail in delta.reasoning_details.items() {
            // OpenRouter sends the same text under `reasoning` and here.
            let text = detail.get("text").or(detail.get("summary"));
            if delta.reasoning.is_empty() {
                self.has_reasoning |= !text.is_empty();
                out.reasoning(text)?;
            } else {
                out.ignore(text);
            }
            if let Some(sealed) = detail.get("data").or(detail.get("signature")).as_str() {
                let [kind, id, format] =
                    ["type", "id", "format"].map(|key| detail.get(key).as_str());
                out.seal(
                    OPENROUTER,
                    &sealed,
                    json!({ origin::KIND: kind, "id": id, "format": format }),
                );
            }
        }

        self.has_text |= !delta.content.is_empty();
        blocks::read(delta.content, out)?;
        out.refusal(delta.refusal);
        for (position, call) in delta.tool_calls.items().enumerate() {
            self.has_calls = true;
            let index = if delta.has_whole_calls {
                Some(position as u64)
            } else {
                to_index(call.get("index"))
            };
            read_call(call, index, out);
        }
        // The form from before `tool_calls`, in which an answer has one call and no id.
        let function = delta.function_call;
        if !function.get("name").or(function.get("arguments")).is_empty() {
            self.has_calls = true;
            let mut piece = CallPiece::default().index(0);
            piece.name = function.get("name").as_str().map(String::from);
            out.call(piece, function.get("arguments"));
        }

        for annotation in delta.annotations.items() {
            let citation = annotation.get("url_citation");
            if citation.is_object() {
                let (url, title) = (citation.get("url"), citation.get("title"));
                out.source(&Source { url, title, ..Source::default() });
            }
        }
        // Groq's own tools.
        for tool in delta.executed_tools.items() {
            let output = tool.get("output");
            out.provider_tool(&ProviderTool {
                id: tool.get("index").text(),
                name: &tool.get("type").as_str().unwrap_or_default(),
                input: tool.get("arguments"),
                output,
                is_running: output.is_null(),
            });
        }
        if let Some(kind) = delta.unsupported {
            out.skip(kind);
        }
        Ok(())
    }
}

fn read_call(call: JsonView<'_>, index: Option<u64>, out: &mut Pieces) {
    let (function, custom) = (call.get("function"), call.get("custom"));
    let mut piece = CallPiece::default();
    piece.index = index;
    piece.id = call.get("id").as_str().map(Into::into);
    piece.name = function.or(custom).get("name").as_str().map(String::from);
    if function.is_empty() && custom.is_object() {
        let is_first = piece.name.is_some();
        out.call(piece.text(), custom.get("input"));
        if is_first {
            out.remember(OPENAI, json!({ origin::KIND: origin::CUSTOM }));
        }
        return;
    }
    out.call(piece, function.get("arguments"));

    let extra = call.get("extra_content");
    let signature = extra.get("google").or(extra.get("vertex")).get("thought_signature");
    if let Some(signature) = signature.as_str() {
        out.seal(GOOGLE, &signature, json!({}));
    }
}

/// The members of a `delta` or of a `message`.
#[derive(Default)]
struct Delta<'a> {
    content: JsonView<'a>,
    reasoning: JsonView<'a>,
    /// vLLM sends it under two names.
    repeated_reasoning: JsonView<'a>,
    reasoning_details: JsonView<'a>,
    refusal: JsonView<'a>,
    tool_calls: JsonView<'a>,
    has_whole_calls: bool,
    function_call: JsonView<'a>,
    annotations: JsonView<'a>,
    executed_tools: JsonView<'a>,
    unsupported: Option<&'a str>,
}

impl<'a> Delta<'a> {
    #[inline]
    fn of(object: JsonView<'a>) -> Self {
        let mut delta = Self::default();
        for (key, value) in object.members().filter(|(_, value)| !value.is_empty()) {
            match key {
                "content" => delta.content = value,
                "reasoning_content" | "reasoning" | "reasoning_text" if value.is_object() => {
                    delta.unsupported = Some(key);
                }
                "reasoning_content" | "reasoning" | "reasoning_text" => {
                    if delta.reasoning.is_null() {
                        delta.reasoning = value;
                    } else {
                        delta.repeated_reasoning = value;
                    }
                }
                "reasoning_details" => delta.reasoning_details = value,
                "refusal" => delta.refusal = value,
                "tool_calls" => delta.tool_calls = value,
                "function_call" => delta.function_call = value,
                "annotations" => delta.annotations = value,
                "executed_tools" => delta.executed_tools = value,
                "audio" | "images" => delta.unsupported = Some(key),
                _ => {}
            }
        }
        delta
    }
}
