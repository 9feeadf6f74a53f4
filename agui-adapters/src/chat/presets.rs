//! What each provider of Chat Completions needs of a request.

use crate::request::prompt::{CallIds, MediaKind};

/// Each sealed value has the name of whoever invented its member, whichever gateway it came through.
pub(super) const OPENAI: &str = "openai";
pub(super) const OPENROUTER: &str = "openrouter";
pub(super) const GOOGLE: &str = "google";

/// The Chat Completions API, with the quirks of one provider. All are read alike.
///
/// ```
/// use agui_adapters::{ChatCompletions, Request};
///
/// # let input = agui_core::RunInput::new("thread", "run", [agui_core::Message::user("1", "Hi")]);
/// let body = Request::new("mistral-small-latest").write(&ChatCompletions::MISTRAL, &input);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ChatCompletions {
    pub(super) name: &'static str,
    pub(super) max_tokens_key: &'static str,
    /// It sends usage only if `stream_options` asks for it.
    pub(super) asks_for_usage: bool,
    pub(super) reasoning: ReasoningBack,
    pub(super) call_ids: CallIds,
    /// The model's chat template may refuse two messages of one role in a row.
    pub(super) alternates: bool,
    /// It refuses a user's message directly after a tool's result.
    pub(super) answers_after_results: bool,
    pub(super) media: &'static [MediaKind],
}

/// How a provider wants the reasoning of earlier turns.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum ReasoningBack {
    /// It refuses the member, or has no use for it.
    Never,
    /// As text under this key.
    Under(&'static str),
    /// As `reasoning_content`, even on a turn that had none.
    Always,
    /// As `reasoning_details`, with the sealed values.
    Details,
    /// As the signature of each call, in `extra_content`.
    Signatures,
}

impl ChatCompletions {
    /// OpenAI. It refuses `max_tokens` for reasoning models, and the id of a call over 40 characters.
    pub const OPENAI: Self = Self {
        name: OPENAI,
        max_tokens_key: "max_completion_tokens",
        call_ids: CallIds::UpTo(40),
        media: &[MediaKind::Image, MediaKind::Audio, MediaKind::Document],
        ..Self::PLAIN
    };

    /// Azure OpenAI. It takes what OpenAI does.
    pub const AZURE: Self = Self::OPENAI;

    /// DeepSeek. It takes only text, and refuses a turn that comes back without `reasoning_content`.
    pub const DEEPSEEK: Self =
        Self { name: "deepseek", reasoning: ReasoningBack::Always, media: &[], ..Self::PLAIN };

    /// Groq. It refuses `reasoning_content`, and sends usage unasked.
    pub const GROQ: Self = Self {
        name: "groq",
        max_tokens_key: "max_completion_tokens",
        asks_for_usage: false,
        ..Self::PLAIN
    };

    /// Mistral. It refuses `stream_options`, the id of a call that is not nine letters and digits,
    /// and a user's message directly after a tool's result.
    pub const MISTRAL: Self = Self {
        name: "mistral",
        asks_for_usage: false,
        call_ids: CallIds::NineCharacters,
        alternates: true,
        answers_after_results: true,
        ..Self::PLAIN
    };

    /// OpenRouter. Claude and Gemini behind it refuse a call that comes back without its
    /// `reasoning_details`.
    pub const OPENROUTER: Self = Self {
        name: OPENROUTER,
        reasoning: ReasoningBack::Details,
        media: &[MediaKind::Image, MediaKind::Audio, MediaKind::Video, MediaKind::Document],
        ..Self::PLAIN
    };

    /// Gemini's compatible endpoint. Gemini 3 refuses a call that comes back without its signature.
    pub const GEMINI: Self = Self {
        name: GOOGLE,
        reasoning: ReasoningBack::Signatures,
        alternates: true,
        media: &[MediaKind::Image, MediaKind::Audio],
        ..Self::PLAIN
    };

    /// Qwen, on Alibaba Cloud's compatible endpoint.
    pub const QWEN: Self =
        Self { name: "qwen", media: &[MediaKind::Image, MediaKind::Video], ..Self::PLAIN };

    /// vLLM, with any model's chat template.
    pub const VLLM: Self = Self {
        name: "vllm",
        media: &[MediaKind::Image, MediaKind::Audio, MediaKind::Video],
        ..Self::LLAMA_CPP
    };

    /// The server of llama.cpp, with any model's chat template.
    pub const LLAMA_CPP: Self = Self {
        name: "llama.cpp",
        reasoning: ReasoningBack::Under("reasoning_content"),
        alternates: true,
        media: &[MediaKind::Image, MediaKind::Audio],
        ..Self::PLAIN
    };

    /// Ollama's `/v1` endpoint. It ignores `max_completion_tokens`.
    pub const OLLAMA: Self =
        Self { name: "ollama", reasoning: ReasoningBack::Under("reasoning"), ..Self::PLAIN };

    const PLAIN: Self = Self {
        name: "",
        max_tokens_key: "max_tokens",
        asks_for_usage: true,
        reasoning: ReasoningBack::Never,
        call_ids: CallIds::Any,
        alternates: false,
        answers_after_results: false,
        media: &[MediaKind::Image],
    };

    /// The preset that a model's name suggests. Where you know the provider, name its preset instead.
    pub fn for_model(model: &str) -> Self {
        const MISTRAL: [&str; 4] = ["mistral", "stral-", "mixtral", "pixtral"];
        let model = model.to_ascii_lowercase();
        if model.starts_with("deepseek-") && !model.contains("distill") {
            Self::DEEPSEEK
        } else if model.contains("deepseek") || model.contains("kimi") {
            Self { reasoning: ReasoningBack::Under("reasoning_content"), ..Self::PLAIN }
        } else if MISTRAL.iter().any(|name| model.contains(name)) {
            Self::MISTRAL
        } else if model.starts_with("google/") || model.starts_with("anthropic/") {
            Self::OPENROUTER
        } else if model.contains("gemini") {
            Self::GEMINI
        } else if model.contains("qwen") {
            Self::QWEN
        } else {
            Self::OPENAI
        }
    }
}
