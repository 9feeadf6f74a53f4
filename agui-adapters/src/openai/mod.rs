//! Chat Completions chunks.

pub(crate) mod request;
mod usage;

use agui_core::outcome::TokenUsage;
use serde::Deserialize;

use self::usage::Usage;
use crate::Error;
use crate::json::{Lazy, Str, is_string, parse, parse_owned};
use crate::output::Output;
use crate::turn::{CallPiece, Turn, Voice};
use crate::verdict::Verdict;

#[derive(Debug, Default)]
pub(crate) struct OpenAi {
    turn: Turn,
    verdict: Verdict,
    /// Providers repeat a running total, so only the last counts.
    usage: Option<TokenUsage>,
    has_choices: bool,
}

#[derive(Deserialize)]
struct Chunk<'a> {
    #[serde(borrow)]
    choices: Option<Vec<Choice<'a>>>,

    model: Lazy<'a>,
    usage: Lazy<'a>,
    x_groq: Lazy<'a>,
    message: Lazy<'a>,
    id: Lazy<'a>,
    obfuscation: Lazy<'a>,
    created: Lazy<'a>,
    error: Lazy<'a>,
}

#[derive(Deserialize)]
struct Choice<'a> {
    index: Option<u64>,
    #[serde(borrow)]
    delta: Option<Delta<'a>>,
    finish_reason: Option<Str<'a>>,
    error: Lazy<'a>,
}

#[derive(Deserialize)]
struct Delta<'a> {
    #[serde(borrow)]
    content: Lazy<'a>,
    reasoning_content: Lazy<'a>,
    reasoning: Lazy<'a>,
    reasoning_details: Option<Vec<ReasoningDetail<'a>>>,
    refusal: Option<Str<'a>>,
    tool_calls: Option<Vec<ToolCall<'a>>>,
    function_call: Option<Function<'a>>,
}

#[derive(Deserialize)]
struct ReasoningDetail<'a> {
    #[serde(borrow)]
    text: Lazy<'a>,
    summary: Lazy<'a>,
    data: Option<Str<'a>>,
    signature: Option<Str<'a>>,
}

#[derive(Deserialize)]
struct ToolCall<'a> {
    index: Option<u64>,
    #[serde(borrow)]
    id: Option<Str<'a>>,
    function: Option<Function<'a>>,
}

#[derive(Deserialize)]
struct Function<'a> {
    #[serde(borrow)]
    name: Option<Str<'a>>,
    arguments: Lazy<'a>,
}

#[derive(Deserialize)]
struct Groq<'a> {
    #[serde(borrow)]
    usage: Lazy<'a>,
    error: Lazy<'a>,
}

impl OpenAi {
    pub fn read(&mut self, out: &mut Output, payload: &str) -> Result<(), Error> {
        let chunk: Chunk<'_> = serde_json::from_str(payload)?;
        [chunk.id, chunk.created, chunk.obfuscation]
            .into_iter()
            .for_each(|member| out.ignore(member));
        let (mut usage, mut error) = (chunk.usage, chunk.error);
        if let Some(groq) = chunk.x_groq.map(parse::<Groq<'_>>).transpose()? {
            (usage, error) = (usage.or(groq.usage), error.or(groq.error));
        }
        if let Some(usage) = usage {
            // Counts in a shape of their own are no reason to lose the answer.
            let model = chunk.model.and_then(|model| parse(model).ok());
            self.usage = parse::<Usage>(usage)
                .ok()
                .map(|usage| usage.into_tokens(model))
                .or(self.usage.take());
        }
        self.has_choices |= chunk.choices.is_some();
        for choice in chunk.choices.iter().flatten().filter(|choice| choice.index.unwrap_or(0) == 0)
        {
            if let Some(delta) = &choice.delta {
                self.read_delta(out, delta)?;
            }
            if let Some(reason) =
                choice.finish_reason.as_deref().filter(|reason| !reason.is_empty())
            {
                self.verdict.reason = Some(reason.into());
            }
            error = error.or(choice.error);
        }
        // Some send the error's members at the top.
        if chunk.choices.is_none() && chunk.message.is_some_and(is_string) {
            error = error.or(serde_json::from_str(payload)?);
        }
        error.map_or(Ok(()), |error| Err(Error::reported(&parse_owned(error)?)))
    }

    fn read_delta(&mut self, out: &mut Output, delta: &Delta<'_>) -> Result<(), Error> {
        // Some send the same reasoning under two or three of these names.
        let reasoning = [delta.reasoning_content, delta.reasoning]
            .into_iter()
            .flatten()
            .find(|text| is_string(text) && text.get() != r#""""#);
        if let Some(text) = reasoning {
            self.turn.say(out, Voice::Reasoning, text)?;
        }
        for detail in delta.reasoning_details.iter().flatten() {
            match (reasoning, detail.text.or(detail.summary)) {
                (None, Some(text)) => self.turn.say(out, Voice::Reasoning, text)?,
                (_, repeated) => out.ignore(repeated),
            }
            if let Some(sealed) = detail
                .data
                .as_deref()
                .or(detail.signature.as_deref())
                .filter(|sealed| !sealed.is_empty())
            {
                self.turn.seal_reasoning(out, sealed)?;
            }
        }
        if let Some(content) = delta.content {
            self.turn.content(out, content)?;
        }
        self.verdict.refusal += delta.refusal.as_deref().unwrap_or_default();
        let calls = delta
            .tool_calls
            .iter()
            .flatten()
            .map(|call| (call.index, call.id.as_deref(), call.function.as_ref()));
        for (index, id, function) in
            calls.chain(delta.function_call.iter().map(|function| (Some(0), None, Some(function))))
        {
            let name = function.and_then(|function| function.name.as_deref());
            let piece = CallPiece {
                index,
                id,
                name,
                arguments: function.and_then(|function| function.arguments),
            };
            self.turn.call(out, piece)?;
        }
        Ok(())
    }

    /// Some providers send no `[DONE]`, and others no reason. Either shows that the answer is whole.
    pub fn end(&mut self, out: &mut Output, is_done: bool) -> Result<(), Error> {
        self.report_usage(out);
        if !is_done && self.verdict.reason.is_none() {
            return Err(Error::cut());
        }
        if !self.has_choices {
            return Err(Error::malformed("no Chat Completions chunk came before it"));
        }
        self.verdict.check()?;
        if self.verdict.is_length() {
            self.turn.cut_last_call(out)?;
        }
        self.turn.end(out)?;
        self.verdict.finish(out)
    }

    pub fn report_usage(&mut self, out: &mut Output) {
        self.usage.take().into_iter().for_each(|usage| out.add_usage(usage));
    }
}
