//! The events of a streamed response, or a whole one.

use agui_core::outcome::TokenUsage;
use agui_core::{CallPiece, JsonView, Piece, StopReason};
use foldhash::HashMap;
use serde_json::json;

use crate::error::Error;
use crate::origin;
use crate::read::{Held, Pieces, ProviderTool, Reader, Source};

/// The items that the model needs again in later turns, and that OpenAI takes without their ids.
pub(super) const KEPT_ITEMS: [&str; 3] = ["tool_search_call", "tool_search_output", "compaction"];

pub(super) const REASONING: &str = "reasoning";

#[derive(Debug)]
pub(super) struct ResponsesReader {
    provider: &'static str,
    /// By their places in the output.
    items: HashMap<u64, Progress>,
    /// The place of each item that came without one, by its id. llama.cpp sends them so.
    places: HashMap<String, u64>,
    held: Held,
}

#[derive(Debug, Default)]
struct Progress {
    /// It has had deltas, which its last event repeats.
    has_text: bool,
    has_refusal: bool,
    has_annotations: bool,
    is_done: bool,
}

impl Reader for ResponsesReader {
    fn read(&mut self, name: &str, event: JsonView<'_>, out: &mut Pieces) -> Result<(), Error> {
        let kind = event.get("type").as_str().unwrap_or(name.into());
        let Some(kind) = kind.strip_prefix("response.") else {
            return self.read_other(&kind, event, out);
        };
        for key in ["sequence_number", "obfuscation", "logprobs"] {
            out.ignore(event.get(key));
        }
        let delta = event.get("delta");
        match kind {
            "output_text.delta" => {
                self.progress(event)?.has_text |= !delta.is_empty();
                out.text(delta)?;
            }
            "reasoning_summary_text.delta" | "reasoning_text.delta" => {
                self.progress(event)?.has_text |= !delta.is_empty();
                out.reasoning(delta)?;
            }
            "reasoning_summary_part.added" if self.progress(event)?.has_text => {
                out.push(Piece::Reasoning("\n\n".into()));
            }
            "function_call_arguments.delta" => {
                out.call(CallPiece::default().index(self.place(event)?), delta);
            }
            "custom_tool_call_input.delta" => {
                out.call(CallPiece::default().index(self.place(event)?).text(), delta);
            }
            "refusal.delta" => {
                self.progress(event)?.has_refusal = true;
                out.refusal(delta);
            }
            "output_text.annotation.added" => {
                self.progress(event)?.has_annotations = true;
                read_annotation(event.get("annotation"), out);
            }
            "output_item.added" => start_item(self.place(event)?, event.get("item"), out),
            "output_item.done" => {
                let place = self.place(event)?;
                self.end_item(place, event.get("item"), out)?;
            }
            "completed" | "incomplete" | "failed" | "cancelled" | "done" => {
                self.end_response(kind, event.get("response"), out)?;
            }
            "error" => return Err(Error::reported(event)),
            // The item's last event has all that these say.
            _ if is_progress(kind) => {}
            other => out.skip(other),
        }
        Ok(())
    }

    fn allows_shortcut(&self) -> bool {
        true
    }
}

impl ResponsesReader {
    pub fn new(provider: &'static str) -> Self {
        Self {
            provider,
            items: HashMap::default(),
            places: HashMap::default(),
            held: Held::default(),
        }
    }

    fn read_other(
        &mut self,
        kind: &str,
        event: JsonView<'_>,
        out: &mut Pieces,
    ) -> Result<(), Error> {
        if event.get("output").is_array() {
            return self.end_response("completed", event, out);
        }
        if kind == "error" || !event.get("error").is_empty() {
            return Err(Error::reported(event.get("error").or(event)));
        }
        if !matches!(kind, "keepalive" | "ping") {
            out.skip(kind);
        }
        Ok(())
    }

    /// The place in the output of the item that `event` is about.
    #[inline]
    fn place(&mut self, event: JsonView<'_>) -> Result<u64, Error> {
        if let Some(place) = event.get("output_index").as_u64() {
            return Ok(place);
        }
        let item = event.get("item");
        let id = event.get("item_id").or(item.get("id")).or(item.get("call_id")).text();
        if let Some(&place) = self.places.get(id) {
            return Ok(place);
        }
        let place = self.places.len() as u64;
        self.places.insert(self.held.add(id)?.into(), place);
        Ok(place)
    }

    #[inline]
    fn progress(&mut self, event: JsonView<'_>) -> Result<&mut Progress, Error> {
        let place = self.place(event)?;
        self.progress_at(place)
    }

    #[inline]
    fn progress_at(&mut self, place: u64) -> Result<&mut Progress, Error> {
        if !self.items.contains_key(&place) {
            self.held.add("")?;
        }
        Ok(self.items.entry(place).or_default())
    }

    fn end_item(&mut self, place: u64, item: JsonView<'_>, out: &mut Pieces) -> Result<(), Error> {
        let provider = self.provider;
        let progress = self.progress_at(place)?;
        if progress.is_done {
            return Ok(());
        }
        progress.is_done = true;
        match item.get("type").as_str().as_deref().unwrap_or_default() {
            "message" => {
                read_content(item.get("content"), progress, out)?;
                if let Some(phase) = item.get("phase").as_str() {
                    out.remember(provider, json!({ "phase": phase }));
                }
                out.push(Piece::EndMessage);
            }
            REASONING => {
                let parts = item.get("summary").or(item.get("content")).items();
                for (position, part) in parts.enumerate().filter(|_| !progress.has_text) {
                    if position > 0 {
                        out.push(Piece::Reasoning("\n\n".into()));
                    }
                    out.reasoning(part.get("text"))?;
                }
                // The other events that have this item have other bytes for it, which are not accepted.
                if let Some(sealed) = item.get("encrypted_content").as_str() {
                    out.seal(provider, &sealed, json!({ origin::KIND: REASONING }));
                }
                out.push(Piece::EndMessage);
            }
            "function_call" | "custom_tool_call" => end_call(provider, place, item, out),
            kind => {
                if KEPT_ITEMS.contains(&kind) {
                    out.keep_block(provider, item.text());
                }
                if kind != "compaction" {
                    show_tool(place, kind, item, false, out);
                }
            }
        }
        Ok(())
    }

    fn end_response(
        &mut self,
        kind: &str,
        response: JsonView<'_>,
        out: &mut Pieces,
    ) -> Result<(), Error> {
        // A response that is not streamed has its items only here, and so do those of some gateways.
        let has_streamed = self.items.values().any(|item| item.is_done);
        let has_places = self.places.is_empty();
        for (place, item) in (0..).zip(response.get("output").items()) {
            let is_open = self.items.get(&place).is_some_and(|item| !item.is_done);
            if !has_streamed || (has_places && is_open) {
                self.end_item(place, item, out)?;
            }
        }
        if response.get("usage").is_object() {
            out.usage(self.usage(response));
        }

        let status = response.get("status").as_str();
        let reason = response.get("incomplete_details").get("reason");
        match status.as_deref().filter(|_| kind != "failed").unwrap_or(kind) {
            _ if !response.get("error").is_empty() => {
                return Err(Error::reported(response.get("error")));
            }
            _ if !reason.is_empty() => out.stop(reason),
            "completed" | "done" if kind != "incomplete" => {
                out.push(Piece::Stop(StopReason::Complete))
            }
            "completed" | "incomplete" => out.stop_for(StopReason::Length, "incomplete"),
            other => out.stop_for(StopReason::Failed, other),
        }
        out.finish();
        Ok(())
    }

    fn usage(&self, response: JsonView<'_>) -> TokenUsage {
        let counts = response.get("usage");
        let of_input = counts.get("input_tokens_details");
        let mut usage = TokenUsage::new().provider(self.provider);
        usage.model = response.get("model").as_str().map(String::from);
        usage.input_tokens = counts.get("input_tokens").as_u64();
        usage.output_tokens = counts.get("output_tokens").as_u64();
        usage.total_tokens = counts.get("total_tokens").as_u64();
        usage.reasoning_tokens =
            counts.get("output_tokens_details").get("reasoning_tokens").as_u64();
        usage.cached_input_tokens = of_input.get("cached_tokens").as_u64();
        usage.cache_write_input_tokens = of_input.get("cache_write_tokens").as_u64();
        usage
    }
}

fn is_progress(kind: &str) -> bool {
    matches!(kind, "created" | "queued" | "in_progress")
        || kind.ends_with(".done")
        || kind.ends_with("_part.added")
        || kind.contains("_call")
        || kind.starts_with("mcp_")
}

fn start_item(place: u64, item: JsonView<'_>, out: &mut Pieces) {
    match item.get("type").as_str().as_deref().unwrap_or_default() {
        "message" | REASONING | "compaction" => out.push(Piece::EndMessage),
        "function_call" | "custom_tool_call" => {
            let (piece, arguments) = call_piece(place, item);
            out.call(piece, arguments);
        }
        kind => show_tool(place, kind, item, true, out),
    }
}

fn call_piece(place: u64, item: JsonView<'_>) -> (CallPiece, JsonView<'_>) {
    let mut piece = CallPiece::default().index(place);
    piece.id = item.get("call_id").as_str().map(Into::into);
    piece.name = item.get("name").as_str().map(String::from);
    piece.takes_text = item.get("type").text() == r#""custom_tool_call""#;
    (piece, item.get("arguments").or(item.get("input")))
}

fn end_call(provider: &str, place: u64, item: JsonView<'_>, out: &mut Pieces) {
    let (mut piece, arguments) = call_piece(place, item);
    let kind = piece.takes_text.then_some(origin::CUSTOM);
    // A gateway may leave the arguments out here, and then the deltas count.
    piece.is_whole = !arguments.is_empty();
    out.call(piece, arguments);
    // A gateway may call the response completed although this item is not.
    if item.get("status").text() == r#""incomplete""# {
        out.stop_for(StopReason::Length, "incomplete");
    }
    let namespace = item.get("namespace").as_str();
    if kind.is_some() || namespace.is_some() {
        out.remember(provider, json!({ origin::KIND: kind, "namespace": namespace }));
    }
}

fn read_content(content: JsonView<'_>, progress: &Progress, out: &mut Pieces) -> Result<(), Error> {
    for part in content.items() {
        if !progress.has_text {
            out.text(part.get("text"))?;
        }
        if !progress.has_refusal {
            out.refusal(part.get("refusal"));
        }
        for annotation in part.get("annotations").items().filter(|_| !progress.has_annotations) {
            read_annotation(annotation, out);
        }
    }
    Ok(())
}

fn read_annotation(annotation: JsonView<'_>, out: &mut Pieces) {
    let title =
        annotation.get("title").or(annotation.get("filename")).or(annotation.get("file_id"));
    out.source(&Source { url: annotation.get("url"), title, ..Source::default() });
}

fn show_tool(place: u64, kind: &str, item: JsonView<'_>, is_running: bool, out: &mut Pieces) {
    let first_of =
        |keys: &[&str]| keys.iter().fold(JsonView::default(), |found, key| found.or(item.get(key)));
    out.provider_tool(&ProviderTool {
        id: &place.to_string(),
        name: &item.get("name").as_str().unwrap_or(kind.trim_end_matches("_call").into()),
        input: first_of(&["action", "code", "queries", "arguments", "operation", "revised_prompt"]),
        output: first_of(&["output", "outputs", "results", "result", "tools", "error"]),
        is_running,
    });
}
