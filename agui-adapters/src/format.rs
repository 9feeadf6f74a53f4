//! The formats that can be read, by name.

use crate::ai_sdk::AiSdk;
use crate::anthropic::Anthropic;
use crate::chat::ChatCompletions;
use crate::gemini::Gemini;
use crate::langchain::LangChain;
use crate::provider::Provider;
use crate::read::Reader;
use crate::responses::OpenAiResponses;

/// What the upstream speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Chat Completions, of OpenAI and those who follow it.
    OpenAi,
    /// OpenAI's Responses API.
    OpenAiResponses,
    /// Anthropic's Messages API.
    Anthropic,
    /// Gemini's `streamGenerateContent`.
    Gemini,
    /// `astream_events` of LangChain and LangGraph, v1 or v2, through `dumps` or `model_dump`.
    LangChain,
    /// The UI message stream of the Vercel AI SDK.
    AiSdk,
}

impl From<Format> for Box<dyn Reader> {
    fn from(format: Format) -> Self {
        match format {
            Format::OpenAi => ChatCompletions::OPENAI.reader(),
            Format::OpenAiResponses => OpenAiResponses::new().reader(),
            Format::Anthropic => Anthropic::new().reader(),
            Format::Gemini => Gemini::new().reader(),
            Format::LangChain => Box::new(LangChain::default()),
            Format::AiSdk => Box::new(AiSdk::default()),
        }
    }
}
