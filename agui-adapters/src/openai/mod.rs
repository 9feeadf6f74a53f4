//! Chat Completions chunks.

pub(crate) mod request;
mod usage;

use agui_core::outcome::TokenUsage;
use serde::Deserialize;

use self::usage::Usage;
use crate::blocks;
use crate::error::Error;
use crate::json::{Lazy, Str, is_string, parse, parse_owned};
use crate::output::{Output, RawCall, TextKind, TurnId};
use crate::verdict::Verdict;

#[derive(Debug)]
pub(crate) struct OpenAi {
    turn: TurnId,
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
    pub fn new(out: &mut Output) -> Self {
        Self {
            turn: out.start_turn(None),
            verdict: Verdict::default(),
            usage: None,
            has_choices: false,
        }
    }
    pub fn read(&mut self, out: &mut Output, payload: &str) -> Result<(), Error> {
        let chunk: Chunk<'_> = serde_json::from_str(payload)?;
        for member in [chunk.id, chunk.created, chunk.obfuscation] {
            out.ignore(member);
        }
        let (mut usage, mut error) = (chunk.usage, chunk.error);
        if let Some(groq) = chunk.x_groq.map(parse::<Groq<'_>>).transpose()? {
            usage = usage.or(groq.usage);
            error = error.or(groq.error);
        }
        // Counts in a shape that we do not know are no reason to lose the answer.
        if let Some(usage) = usage
            && let Ok(usage) = parse::<Usage>(usage)
        {
            let model = chunk.model.and_then(|model| parse(model).ok());
            self.usage = Some(usage.into_tokens(model));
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
        // Older vLLM sends an error's members at the top level, and not under `error`.
        if chunk.choices.is_none() && chunk.message.is_some_and(is_string) {
            error = error.or(serde_json::from_str(payload)?);
        }
        match error {
            Some(error) => Err(Error::reported(&parse_owned(error)?)),
            None => Ok(()),
        }
    }

    fn read_delta(&mut self, out: &mut Output, delta: &Delta<'_>) -> Result<(), Error> {
        // OpenRouter sends the same reasoning under `reasoning` and in `reasoning_details`.
        let reasoning = [delta.reasoning_content, delta.reasoning]
            .into_iter()
            .flatten()
            .find(|text| is_string(text) && text.get() != r#""""#);
        if let Some(text) = reasoning {
            out.say(self.turn, TextKind::Reasoning, text)?;
        }
        for detail in delta.reasoning_details.iter().flatten() {
            match (reasoning, detail.text.or(detail.summary)) {
                (None, Some(text)) => out.say(self.turn, TextKind::Reasoning, text)?,
                (_, repeated) => out.ignore(repeated),
            }
            if let Some(sealed) = detail
                .data
                .as_deref()
                .or(detail.signature.as_deref())
                .filter(|sealed| !sealed.is_empty())
            {
                out.seal(self.turn, sealed)?;
            }
        }
        if let Some(content) = delta.content {
            blocks::read(out, self.turn, content)?;
        }
        self.verdict.refusal += delta.refusal.as_deref().unwrap_or_default();
        for call in delta.tool_calls.iter().flatten() {
            out.call(self.turn, raw_call(call.index, call.id.as_deref(), call.function.as_ref()))?;
        }
        // The form from before `tool_calls`, in which an answer has one call and no id.
        if let Some(function) = &delta.function_call {
            out.call(self.turn, raw_call(Some(0), None, Some(function)))?;
        }
        Ok(())
    }

    /// `[DONE]` or a `finish_reason` shows that the answer is whole. Snowflake sends no reason.
    pub fn end(&mut self, out: &mut Output, is_done: bool) -> Result<(), Error> {
        self.report_usage(out);
        if !is_done && self.verdict.reason.is_none() {
            return Err(Error::cut());
        }
        if !self.has_choices {
            return Err(Error::malformed("no Chat Completions chunk came before it"));
        }
        self.verdict.check()?;
        out.end_turn(self.turn, self.verdict.stop_reason())?;
        self.verdict.finish(out)
    }

    pub fn report_usage(&mut self, out: &mut Output) {
        if let Some(usage) = self.usage.take() {
            out.run().add_usage(usage);
        }
    }
}

fn raw_call<'a>(
    index: Option<u64>,
    id: Option<&'a str>,
    function: Option<&'a Function<'a>>,
) -> RawCall<'a> {
    RawCall {
        index,
        id,
        name: function.and_then(|function| function.name.as_deref()),
        arguments: function.and_then(|function| function.arguments),
    }
}
