//! One call of a chat model.

use agui_core::StopReason;
use agui_core::outcome::TokenUsage;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::line::Line;
use crate::blocks;
use crate::error::Error;
use crate::json::{Lazy, Str, is_string, parse, parse_owned};
use crate::output::{Call, Output, RawCall, TextKind, TurnId};
use crate::verdict::Verdict;

#[derive(Debug)]
pub(super) struct Model {
    pub turn: TurnId,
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
        if self.kwargs.is_some() || self.message.is_some() {
            return self.kwargs.or(self.message)?.innermost();
        }
        match self.generations {
            Some(generations) => generations.into_iter().flatten().next()?.innermost(),
            None => Some(self),
        }
    }
}

impl Model {
    pub fn new(out: &mut Output, line: &Line<'_>) -> Result<Self, Error> {
        Ok(Self {
            turn: out.start_turn(None),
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
            return if self.is_hidden { Ok(()) } else { blocks::read(out, self.turn, chunk) };
        }
        let Some(mut chunk) = parse::<Message<'_>>(chunk)?.innermost() else { return Ok(()) };
        // These repeat the pieces of the calls.
        out.ignore(chunk.tool_calls);
        out.ignore(chunk.invalid_tool_calls);
        self.count(out, &mut chunk);
        self.write(out, verdict, &chunk)
    }

    /// Returns the model's calls, each with its arguments as LangChain parsed them.
    ///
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
            let Some(mut message) = output.innermost() else {
                out.end_turn(self.turn, StopReason::Failed)?;
                return Ok(Vec::new());
            };
            parsed = message.tool_calls.map(parse_owned).transpose()?.unwrap_or_default();
            if !self.has_usage {
                self.count(out, &mut message);
            }
            if !self.has_streamed {
                let mut calls = Vec::new();
                for list in [message.tool_calls, message.invalid_tool_calls].into_iter().flatten() {
                    calls.extend(parse::<Vec<ToolCall<'_>>>(list)?);
                }
                message.tool_call_chunks = Some(calls);
                self.write(out, verdict, &message)?;
            }
        }
        let parsed = parsed.as_array().map_or(&[][..], Vec::as_slice);
        let mut calls = Vec::new();
        for call in out.end_turn(self.turn, verdict.stop_reason())? {
            let same = parsed.iter().find(|parsed| parsed["id"] == call.id.as_str());
            calls.push((call, same.map(|same| same["args"].clone()).unwrap_or_default()));
        }
        Ok(calls)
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
                out.say(self.turn, TextKind::Reasoning, reasoning)?;
            }
            verdict.refusal += additional.refusal.as_deref().unwrap_or_default();
        }
        if let Some(content) = message.content.or(message.text) {
            blocks::read(out, self.turn, content)?;
        }
        for ToolCall { index, id, name, args } in message.tool_call_chunks.iter().flatten() {
            out.call(
                self.turn,
                RawCall {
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
        out.run().add_usage(usage);
        self.has_usage = true;
    }
}
