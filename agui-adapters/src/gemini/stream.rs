//! The chunks of a streamed response, or a whole one.

use agui_core::outcome::TokenUsage;
use agui_core::{CallPiece, JsonIndex, JsonView, Piece, StopReason};
use serde_json::{Value, json};

use super::arguments;
use crate::error::Error;
use crate::read::{Held, Pieces, ProviderTool, Reader, Source, TextKind};

/// The members of the parts in which Gemini's own tools are used, and answer.
pub(super) const TOOL_PARTS: [&str; 4] =
    ["executableCode", "codeExecutionResult", "toolCall", "toolResponse"];

#[derive(Debug)]
pub(super) struct GeminiReader {
    provider: &'static str,
    /// Calls may lack ids, and each comes whole, so they are told apart by counting them.
    call_count: u64,
    /// The arguments of a call that is being streamed.
    partial_arguments: Option<Value>,
    /// What was written last is a call, which the signature of a later part must not go to.
    is_after_call: bool,
    /// How many of its own tools Gemini has used, and the last use as JSON.
    tool_count: u64,
    tool_use: String,
    held: Held,
    has_usage: bool,
}

impl Reader for GeminiReader {
    fn read(&mut self, _: &str, chunk: JsonView<'_>, out: &mut Pieces) -> Result<(), Error> {
        let [candidates, counts, feedback] =
            ["candidates", "usageMetadata", "promptFeedback"].map(|key| chunk.get(key));
        if !chunk.get("error").is_empty() {
            return Err(Error::reported(chunk.get("error")));
        }
        if candidates.or(counts).or(feedback).is_null() {
            out.skip("a chunk without candidates");
            return Ok(());
        }
        let is_first = |candidate: &JsonView<'_>| candidate.get("index").as_u64().unwrap_or(0) == 0;
        let candidate = candidates.items().find(is_first).unwrap_or_default();
        let (parts, reason) =
            (candidate.get("content").get("parts"), candidate.get("finishReason"));
        for part in parts.items() {
            self.read_part(part, out)?;
        }
        read_sources(candidate, out);

        // Every chunk has the counts so far. Those in the middle are of no use.
        if self.has_usage && reason.is_null() && !parts.is_empty() {
            out.ignore(counts);
        } else if !counts.get("promptTokenCount").is_null() {
            self.has_usage = true;
            out.usage(self.usage(counts, chunk.get("modelVersion")));
        }
        out.ignore(candidate.get("safetyRatings"));
        out.ignore(chunk.get("createTime"));

        // `STOP` may come twice, so the response ends only with its body.
        match reason.as_str().as_deref() {
            None | Some("" | "FINISH_REASON_UNSPECIFIED") => {}
            Some(spelled) => match StopReason::from_provider(spelled) {
                StopReason::Other(_) => out.stop_for(StopReason::Failed, spelled),
                known => out.stop_for(known, spelled),
            },
        }
        if let Some(blocked) = feedback.get("blockReason").as_str() {
            out.stop_for(StopReason::Filtered, &blocked);
        }
        Ok(())
    }

    fn allows_shortcut(&self) -> bool {
        true
    }
}

impl GeminiReader {
    pub fn new(provider: &'static str) -> Self {
        Self {
            provider,
            call_count: 0,
            partial_arguments: None,
            is_after_call: false,
            tool_count: 0,
            tool_use: String::new(),
            held: Held::default(),
            has_usage: false,
        }
    }

    fn read_part(&mut self, part: JsonView<'_>, out: &mut Pieces) -> Result<(), Error> {
        let is_thought = part.get("thought").is_true();
        let mut has_call = false;
        for (key, value) in part.members() {
            match key {
                "text" => {
                    self.is_after_call &= value.is_empty();
                    out.say(
                        if is_thought { TextKind::Reasoning } else { TextKind::Answer },
                        value,
                    )?;
                }
                "functionCall" => {
                    has_call = true;
                    self.read_call(value, out)?;
                }
                _ if TOOL_PARTS.contains(&key) => {
                    self.is_after_call = false;
                    // The whole part goes back, with its signature.
                    out.keep_block(self.provider, part.text());
                    self.show_tool(key, value, out);
                    return Ok(());
                }
                // An image among the thoughts is a draft.
                "inlineData" if !is_thought => read_file(value, out),
                "thought" | "thoughtSignature" | "inlineData" => {}
                other => out.skip(other),
            }
        }
        if let Some(signature) = part.get("thoughtSignature").as_str() {
            if self.is_after_call && !has_call {
                out.push(Piece::EndMessage);
            }
            out.seal(self.provider, &signature, json!({}));
        }
        Ok(())
    }

    fn read_call(&mut self, call: JsonView<'_>, out: &mut Pieces) -> Result<(), Error> {
        self.is_after_call = true;
        let will_continue = call.get("willContinue").is_true();
        if let Some(name) = call.get("name").as_str().filter(|name| !name.is_empty()) {
            self.call_count += 1;
            let mut piece = CallPiece::default().index(self.call_count).name(name);
            piece.id = call.get("id").as_str().map(Into::into);
            if !will_continue && call.get("partialArgs").is_empty() {
                self.partial_arguments = None;
                // `{}` says that the call is whole, where it has no `args`.
                piece.arguments = "{}".into();
                out.call(piece.whole(), call.get("args"));
                return Ok(());
            }
            // The open brace keeps the call from being run, if the rest never comes.
            piece.arguments = "{".into();
            out.push(piece);
            self.partial_arguments = Some(json!({}));
        }

        let Some(arguments) = &mut self.partial_arguments else {
            return if call.is_empty() {
                Ok(())
            } else {
                Err(Error::malformed("a call has no name"))
            };
        };
        for partial in call.get("partialArgs").items() {
            self.held.add(partial.text())?;
            arguments::add(arguments, partial)
                .ok_or_else(|| Error::malformed("an argument has no valid `jsonPath`"))?;
        }
        if !will_continue {
            out.push(CallPiece::new(arguments.to_string()).index(self.call_count).whole());
            self.partial_arguments = None;
        }
        Ok(())
    }

    /// A result follows its use directly.
    fn show_tool(&mut self, key: &str, value: JsonView<'_>, out: &mut Pieces) {
        let is_running = matches!(key, "executableCode" | "toolCall");
        if is_running {
            self.tool_count += 1;
            self.tool_use = value.text().into();
        }
        let mut index = JsonIndex::default();
        let tool_use = index.read(&self.tool_use).unwrap_or_default();
        let name = value.get("toolType").as_str().map(|name| name.to_ascii_lowercase());
        out.provider_tool(&ProviderTool {
            id: &self.tool_count.to_string(),
            name: name.as_deref().unwrap_or("code_execution"),
            input: tool_use.get("code").or(tool_use.get("args")),
            output: value.get("output").or(value.get("response")),
            is_running,
        });
    }

    fn usage(&self, counts: JsonView<'_>, model: JsonView<'_>) -> TokenUsage {
        let sum = |keys: [&str; 2]| {
            keys.iter().filter_map(|key| counts.get(key).as_u64()).reduce(u64::saturating_add)
        };
        let mut usage = TokenUsage::new().provider(self.provider);
        usage.model = model.as_str().map(String::from);
        usage.input_tokens = sum(["promptTokenCount", "toolUsePromptTokenCount"]);
        // Gemini counts thoughts apart from the output, and AG-UI as part of it.
        usage.output_tokens = sum(["candidatesTokenCount", "thoughtsTokenCount"]);
        usage.total_tokens = counts.get("totalTokenCount").as_u64();
        usage.reasoning_tokens = counts.get("thoughtsTokenCount").as_u64();
        usage.cached_input_tokens = counts.get("cachedContentTokenCount").as_u64();
        usage
    }
}

fn read_file(data: JsonView<'_>, out: &mut Pieces) {
    let [media_type, bytes] =
        ["mimeType", "data"].map(|key| data.get(key).as_str().unwrap_or_default());
    let url = format!("data:{media_type};base64,{bytes}");
    out.activity(None, "file", json!({ "type": "file", "mediaType": media_type, "url": url }));
}

fn read_sources(candidate: JsonView<'_>, out: &mut Pieces) {
    let grounding = candidate.get("groundingMetadata");
    if !grounding.get("webSearchQueries").is_empty() {
        out.provider_tool(&ProviderTool {
            id: "grounding",
            name: "google_search",
            input: grounding.get("webSearchQueries"),
            output: grounding.get("searchEntryPoint"),
            is_running: false,
        });
    }
    // Each has one member, which is named for its kind, such as `web` or `maps`.
    let grounds = grounding.get("groundingChunks").items().flat_map(JsonView::members);
    let citations = candidate.get("citationMetadata");
    let citations = citations.get("citationSources").or(citations.get("citations")).items();
    for source in grounds.map(|(_, source)| source).chain(citations) {
        let (url, title) = (source.get("uri"), source.get("title"));
        if !url.or(title).is_empty() {
            out.source(&Source { url, title, ..Source::default() });
        }
    }
}
