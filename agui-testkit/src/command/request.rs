//! `agui request`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use agui_adapters::{Anthropic, ChatCompletions, Gemini, OpenAiResponses, Provider, Request};
use anyhow::Result;

use crate::command::source::read_input;
use crate::command::terminal;

/// Print the body of the request that asks a model to answer a run's input.
///
/// A part of a message that the provider cannot take is left out, and named on standard error.
#[derive(clap::Args)]
pub struct Options {
    /// The run's input, or `-` for standard input.
    #[arg(value_name = "RUN_INPUT.json")]
    input: PathBuf,
    /// The provider's API, or a preset of Chat Completions.
    #[arg(long, value_enum)]
    to: Target,
    /// The model's name.
    #[arg(long)]
    model: String,
    /// The limit on the answer's tokens.
    #[arg(long, value_name = "N")]
    max_tokens: Option<u32>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Target {
    /// Chat Completions, with the preset that the model's name suggests.
    Openai,
    OpenaiResponses,
    Anthropic,
    Gemini,
    Azure,
    Deepseek,
    Groq,
    Mistral,
    Openrouter,
    GeminiCompatible,
    Qwen,
    Vllm,
    LlamaCpp,
    Ollama,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let provider: &dyn Provider = match options.to {
        Target::Openai => &ChatCompletions::for_model(&options.model),
        Target::OpenaiResponses => &OpenAiResponses::new(),
        Target::Anthropic => &Anthropic::new(),
        Target::Gemini => &Gemini::new(),
        Target::Azure => &ChatCompletions::AZURE,
        Target::Deepseek => &ChatCompletions::DEEPSEEK,
        Target::Groq => &ChatCompletions::GROQ,
        Target::Mistral => &ChatCompletions::MISTRAL,
        Target::Openrouter => &ChatCompletions::OPENROUTER,
        Target::GeminiCompatible => &ChatCompletions::GEMINI,
        Target::Qwen => &ChatCompletions::QWEN,
        Target::Vllm => &ChatCompletions::VLLM,
        Target::LlamaCpp => &ChatCompletions::LLAMA_CPP,
        Target::Ollama => &ChatCompletions::OLLAMA,
    };
    let mut request = Request::new(&options.model);
    request.max_tokens = options.max_tokens;
    let mut body = request.write(provider, &read_input(&options.input)?);
    for part in &body.skipped {
        eprintln!("agui: skipped: {}", terminal::safe(&part.to_string()));
    }
    body.bytes.push(b'\n');
    io::stdout().write_all(&body.bytes)?;
    Ok(ExitCode::SUCCESS)
}
