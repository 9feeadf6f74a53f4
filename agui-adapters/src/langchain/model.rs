//! One call of a chat model.

use agui_core::outcome::TokenUsage;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::Line;
use crate::Error;
use crate::json::{Lazy, Str, is_string, parse, parse_owned};
use crate::output::Output;
use crate::turn::{Call, CallPiece, Turn, Voice};
use crate::verdict::Verdict;

#[derive(Debug)]
pub(super) struct Model {
    pub turn: Turn,
    names: Names,
    /// LangGraph's tag for a call that is not meant for the user.
    pub is_hidden: bool,
    has_streamed: bool,
    has_usage: bool,
}

#[derive(Debug, Default, Deserialize)]
struct Names {
    ls_provider: Option<String>,
    ls_model_name: Option<String>,
}

/// A message or a chunk, or one of the wrappers around them.
#[derive(Deserialize)]
struct Message<'a> {
    #[serde(borrow)]
    kwargs: Option<Box<Message<'a>>>,
    message: Option<Box<Message<'a>>>,
    generations: Option<Vec<Vec<Message<'a>>>>,
    content: Lazy<'a>,
    text: Lazy<'a>,
    additional_kwargs: Option<Additional<'a>>,
    response_metadata: Option<Response<'a>>,
    tool_call_chunks: Option<Vec<ToolCall<'a>>>,
    tool_calls: Lazy<'a>,
    invalid_tool_calls: Lazy<'a>,
    usage_metadata: Option<Box<Usage>>,
}

#[derive(Deserialize)]
struct Additional<'a> {
    #[serde(borrow)]
    reasoning_content: Lazy<'a>,
    refusal: Option<Str<'a>>,
}

#[derive(Deserialize)]
struct Response<'a> {
    #[serde(borrow)]
    finish_reason: Option<Str<'a>>,
    #[serde(alias = "stopReason", alias = "done_reason")]
    stop_reason: Lazy<'a>,
}

#[derive(Deserialize)]
struct ToolCall<'a> {
    index: Option<u64>,
    #[serde(borrow)]
    id: Option<Str<'a>>,
    name: Option<Str<'a>>,
    args: Lazy<'a>,
}

#[derive(Deserialize)]
struct Usage {
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    total_tokens: Option<u64>,
    input_token_details: Option<Details>,
    output_token_details: Option<Details>,
}

#[derive(Default, Deserialize)]
struct Details {
    cache_read: Option<u64>,
    cache_creation: Option<u64>,
    reasoning: Option<u64>,
}

impl Message<'_> {
    fn innermost(self) -> Option<Self> {
        match (self.kwargs.is_some() || self.message.is_some(), self.generations) {
            (true, _) => self.kwargs.or(self.message)?.innermost(),
            (false, Some(generations)) => generations.into_iter().flatten().next()?.innermost(),
            (false, None) => Some(Self { generations: None, ..self }),
        }
    }
}

impl Model {
    pub fn new(line: &Line<'_>) -> Result<Self, Error> {
        Ok(Self {
            turn: Turn::default(),
            names: line.metadata.map(parse).transpose()?.unwrap_or_default(),
            is_hidden: line.has_tag(|tag| matches!(tag, "nostream" | "langsmith:nostream"))?,
            has_streamed: false,
            has_usage: false,
        })
    }

    pub fn stream(
        &mut self,
        out: &mut Output,
        verdict: &mut Verdict,
        chunk: &RawValue,
    ) -> Result<(), Error> {
        self.has_streamed = true;
        if is_string(chunk) {
            return if self.is_hidden { Ok(()) } else { self.turn.content(out, chunk) };
        }
        let Some(mut chunk) = parse::<Message<'_>>(chunk)?.innermost() else { return Ok(()) };
        // These repeat the pieces of the calls.
        out.ignore(chunk.tool_calls);
        out.ignore(chunk.invalid_tool_calls);
        self.count(out, &mut chunk);
        self.write(out, verdict, &chunk)
    }

    /// The output repeats the chunks, if there were any. In v1 a model that failed ends with none.
    pub fn end(
        &mut self,
        out: &mut Output,
        verdict: &mut Verdict,
        output: Lazy<'_>,
    ) -> Result<Vec<(Call, Value)>, Error> {
        let mut parsed = Value::Null;
        let output =
            output.filter(|output| !is_string(output)).map(parse::<Message<'_>>).transpose()?;
        if let Some(output) = output {
            let Some(mut message) = output.innermost() else { return Ok(Vec::new()) };
            parsed = message.tool_calls.map(parse_owned).transpose()?.unwrap_or_default();
            if !self.has_usage {
                self.count(out, &mut message);
            }
            if !self.has_streamed {
                let lists = [message.tool_calls, message.invalid_tool_calls]
                    .into_iter()
                    .flatten()
                    .map(parse::<Vec<_>>);
                message.tool_call_chunks =
                    Some(lists.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect());
                self.write(out, verdict, &message)?;
            }
        }
        if verdict.is_length() {
            self.turn.cut_last_call(out)?;
        }
        let arguments = |call: &Call| {
            Some(
                parsed.as_array()?.iter().find(|parsed| parsed["id"] == call.id.as_str())?["args"]
                    .clone(),
            )
        };
        Ok(self
            .turn
            .end(out)?
            .into_iter()
            .map(|call| {
                let arguments = arguments(&call).unwrap_or_default();
                (call, arguments)
            })
            .collect())
    }

    fn write(
        &mut self,
        out: &mut Output,
        verdict: &mut Verdict,
        message: &Message<'_>,
    ) -> Result<(), Error> {
        if self.is_hidden {
            return Ok(());
        }
        if let Some(additional) = &message.additional_kwargs {
            if let Some(reasoning) = additional.reasoning_content {
                self.turn.say(out, Voice::Reasoning, reasoning)?;
            }
            verdict.refusal += additional.refusal.as_deref().unwrap_or_default();
        }
        if let Some(content) = message.content.or(message.text) {
            self.turn.content(out, content)?;
        }
        for ToolCall { index, id, name, args } in message.tool_call_chunks.iter().flatten() {
            self.turn.call(
                out,
                CallPiece {
                    index: *index,
                    id: id.as_deref(),
                    name: name.as_deref(),
                    arguments: *args,
                },
            )?;
        }
        if let Some(Response { finish_reason, stop_reason }) = &message.response_metadata {
            let reason =
                finish_reason.as_deref().map(String::from).or_else(|| parse((*stop_reason)?).ok());
            verdict.reason = reason.or(verdict.reason.take());
        }
        Ok(())
    }

    fn count(&mut self, out: &mut Output, message: &mut Message<'_>) {
        let Some(counts) = message.usage_metadata.take() else { return };
        let input = counts.input_token_details.unwrap_or_default();
        let mut usage = TokenUsage::new();
        usage.provider.clone_from(&self.names.ls_provider);
        usage.model.clone_from(&self.names.ls_model_name);
        usage.input_tokens = counts.input_tokens;
        usage.output_tokens = counts.output_tokens;
        usage.total_tokens = counts.total_tokens;
        usage.reasoning_tokens = counts.output_token_details.unwrap_or_default().reasoning;
        usage.cached_input_tokens = input.cache_read;
        usage.cache_write_input_tokens = input.cache_creation;
        out.add_usage(usage);
        self.has_usage = true;
    }
}
