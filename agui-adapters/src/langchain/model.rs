//! One call of a chat model.

use agui_core::outcome::TokenUsage;
use agui_core::{CallPiece, JsonView, Piece};

use super::line::{Marks, Visibility, content_of, hides_calls, innermost, visibility};
use super::tools::Tools;
use crate::error::Error;
use crate::read::{LaneId, Pieces, Step, blocks, to_index};

#[derive(Debug)]
pub(super) struct Model {
    lane: LaneId,
    pub visibility: Visibility,
    shows_calls: bool,
    provider: Option<String>,
    name: Option<String>,
    /// What its chunks have had, which its output repeats.
    has_content: bool,
    has_usage: bool,
    calls: Vec<Call>,
}

#[derive(Debug)]
struct Call {
    index: Option<u64>,
    id: String,
    name: String,
    has_arguments: bool,
}

impl Model {
    /// `line` is any of its events.
    pub fn start(line: JsonView<'_>, out: &mut Pieces) -> Result<Self, Error> {
        let metadata = line.get("metadata");
        Ok(Self {
            lane: out.open_lane()?,
            visibility: visibility(line),
            shows_calls: !hides_calls(line),
            provider: metadata.get("ls_provider").as_str().map(String::from),
            name: metadata.get("ls_model_name").as_str().map(String::from),
            has_content: false,
            has_usage: false,
            calls: Vec::new(),
        })
    }

    /// Stands in for the author of a message that a node returns. If that is a model, its usage
    /// has been counted.
    pub fn stand_in(marks: Marks, out: &mut Pieces) -> Result<Self, Error> {
        let Marks { shows_text, shows_calls } = marks;
        let plain = Self::start(JsonView::default(), out)?;
        Ok(Self { shows_calls, has_content: !shows_text, has_usage: true, ..plain })
    }

    pub fn stream(
        &mut self,
        chunk: JsonView<'_>,
        tools: &mut Tools,
        out: &mut Pieces,
    ) -> Result<(), Error> {
        out.switch_to(self.lane);
        let Some(message) = innermost(chunk) else { return Ok(()) };
        self.count(message, out);
        if self.visibility != Visibility::Shown {
            return Ok(());
        }
        self.write_content(message, out)?;
        let [pieces, parsed, invalid] =
            ["tool_call_chunks", "tool_calls", "invalid_tool_calls"].map(|key| message.get(key));
        if pieces.is_empty() {
            self.write_whole_calls(message, tools, out);
        } else {
            // These repeat the pieces.
            out.ignore(parsed);
            out.ignore(invalid);
        }
        if self.shows_calls {
            for piece in pieces.items() {
                self.write_piece(piece, tools, out);
            }
        }
        read_stop(message.get("response_metadata"), out);
        Ok(())
    }

    /// `message` is the model's output, which has all that its chunks had, and may have more.
    pub fn end(
        mut self,
        message: JsonView<'_>,
        tools: &mut Tools,
        out: &mut Pieces,
    ) -> Result<(), Error> {
        out.switch_to(self.lane);
        if !self.has_usage {
            self.count(message, out);
        }
        let is_shown = self.visibility == Visibility::Shown;
        if is_shown {
            if !self.has_content {
                self.write_content(message, out)?;
            }
            self.write_whole_calls(message, tools, out);
            read_stop(message.get("response_metadata"), out);
        }
        let parsed = message.get("tool_calls");
        if !is_shown || !self.shows_calls {
            tools.hide(parsed);
        }
        for call in self.calls {
            let same = parsed
                .items()
                .find(|parsed| parsed.get("id").as_str().is_some_and(|id| id == call.id));
            tools.expect(call.id, call.name, same.unwrap_or_default().get("args"));
        }
        out.end_lane(self.lane, Step::Close);
        Ok(())
    }

    /// The graph may try again, or fail too.
    pub fn fail(self, out: &mut Pieces) {
        out.end_lane(self.lane, Step::Abandon);
    }

    fn write_content(&mut self, message: JsonView<'_>, out: &mut Pieces) -> Result<(), Error> {
        let content = content_of(message);
        let additional = message.get("additional_kwargs");
        let (reasoning, refusal) = (additional.get("reasoning_content"), additional.get("refusal"));
        self.has_content |= !content.or(reasoning).or(refusal).is_empty();
        if blocks::has_reasoning(content) {
            out.ignore(reasoning);
        } else {
            out.reasoning(reasoning)?;
        }
        out.refusal(refusal);
        blocks::read(content, out)
    }

    fn write_piece(&mut self, given: JsonView<'_>, tools: &mut Tools, out: &mut Pieces) {
        let text = |key| given.get(key).as_str().filter(|text| !text.is_empty());
        let (index, mut id, name) = (to_index(given.get("index")), text("id"), text("name"));
        let known = self.calls.iter().rposition(|call| match &id {
            Some(id) => call.id == *id,
            None => {
                call.index == index
                    && name.as_ref().is_none_or(|name| index.is_some() && call.name == *name)
            }
        });
        let position = match (known, &name) {
            (None, Some(name)) => {
                let id = id.get_or_insert_with(|| tools.new_id().into()).to_string();
                // The id may be one that was made up here, so no later piece must repeat it.
                let mut start = CallPiece::default().id(&id).name(&**name);
                start.index = index;
                out.push(start);
                self.calls.push(Call { index, id, name: name.to_string(), has_arguments: false });
                Some(self.calls.len() - 1)
            }
            _ => known,
        };
        if let Some(position) = position {
            self.calls[position].has_arguments |= !given.get("args").is_empty();
        }
        let mut piece = CallPiece::default();
        piece.index = index;
        piece.id = id.map(Into::into);
        piece.name = name.filter(|_| known.is_some()).map(String::from);
        out.call(piece, given.get("args"));
    }

    /// LangChain closes half-written JSON when it parses it, so a parsed call counts only where no
    /// piece has had its arguments.
    fn write_whole_calls(&mut self, message: JsonView<'_>, tools: &mut Tools, out: &mut Pieces) {
        if !self.shows_calls {
            return;
        }
        let had_calls = !self.calls.is_empty();
        for given in
            message.get("tool_calls").items().chain(message.get("invalid_tool_calls").items())
        {
            let Some(name) = given.get("name").as_str().filter(|name| !name.is_empty()) else {
                continue;
            };
            let id = given.get("id").as_str().filter(|id| !id.is_empty());
            let known = self.calls.iter().position(|call| id.as_deref() == Some(&call.id));
            let position = match known {
                Some(known) if self.calls[known].has_arguments || given.get("args").is_empty() => {
                    continue;
                }
                Some(known) => known,
                // Without an id there is no telling it from those that were streamed.
                None if id.is_none() && had_calls => continue,
                None => {
                    let id = id.map_or_else(|| tools.new_id(), String::from);
                    self.calls.push(Call {
                        index: None,
                        id,
                        name: name.to_string(),
                        has_arguments: false,
                    });
                    self.calls.len() - 1
                }
            };
            let call = &mut self.calls[position];
            call.has_arguments = !given.get("args").is_empty();
            out.call(CallPiece::default().id(&call.id).name(name).whole(), given.get("args"));
        }
    }

    fn count(&mut self, message: JsonView<'_>, out: &mut Pieces) {
        let counts = message.get("usage_metadata");
        if !counts.is_object() {
            return;
        }
        let of_input = counts.get("input_token_details");
        let mut usage = TokenUsage::new();
        usage.provider.clone_from(&self.provider);
        usage.model.clone_from(&self.name);
        usage.input_tokens = counts.get("input_tokens").as_u64();
        usage.output_tokens = counts.get("output_tokens").as_u64();
        usage.total_tokens = counts.get("total_tokens").as_u64();
        usage.reasoning_tokens = counts.get("output_token_details").get("reasoning").as_u64();
        usage.cached_input_tokens = of_input.get("cache_read").as_u64();
        usage.cache_write_input_tokens = of_input.get("cache_creation").as_u64();
        out.push(Piece::Usage(usage));
        self.has_usage = true;
    }
}

/// Each integration keeps the reason under its provider's own name.
pub(super) fn read_stop(metadata: JsonView<'_>, out: &mut Pieces) {
    for (key, value) in metadata.members() {
        match key {
            "finish_reason" | "finishReason" | "stop_reason" | "stopReason" | "done_reason" => {
                out.stop(value)
            }
            "incomplete_details" => out.stop(value.get("reason")),
            "status" | "normalized_finish_reason" => out.stop_if_cut_short(value),
            _ => {}
        }
    }
}
