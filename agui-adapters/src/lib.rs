//! Models and frameworks, both ways and without I/O: a run's input as a request, and the stream
//! that answers it as a valid AG-UI run.
//!
//! | To | Use |
//! |---|---|
//! | write a request | [`Request`], with [`Anthropic`], [`OpenAiResponses`], [`Gemini`] or a [`ChatCompletions`] preset |
//! | read the answer as a run | [`Adapter`], with that provider or a [`Format`] |
//! | read it into a run that you are writing | [`Feed`], or `Run::relay` in `agui-server` |
//! | add a provider | [`Provider`] and [`Reader`] |
//!
//! ```
//! use agui_adapters::{Adapter, ChatCompletions, Request};
//! use agui_core::{Message, Producer, RunInput};
//!
//! let input = RunInput::new("thread", "run", [Message::user("1", "Hi")]);
//! let body = Request::new("some-model").max_tokens(100).write(&ChatCompletions::GROQ, &input);
//! assert!(body.bytes.starts_with(br#"{"model":"some-model""#));
//!
//! let mut adapter = Adapter::new(&ChatCompletions::GROQ, Producer::new("thread", "run"));
//! adapter.push_bytes(b"data: {\"choices\":[{\"delta\":{\"content\":\"Hello\"}}]}\n\n")?;
//! adapter.push_bytes(b"data: [DONE]\n\n")?;
//! adapter.end("")?;
//!
//! let kinds: Vec<_> = adapter.drain().map(|event| event.kind()).collect();
//! assert_eq!(kinds[2..], ["TEXT_MESSAGE_CONTENT", "TEXT_MESSAGE_END", "RUN_FINISHED"]);
//! # Ok::<(), agui_adapters::Error>(())
//! ```

// What all formats share. Each module uses only those above it.
mod error;

mod origin;

mod read;

mod request;

mod provider;

// The formats.
mod ai_sdk;
mod anthropic;
mod chat;
mod gemini;
mod langchain;
mod responses;

mod format;

pub use self::anthropic::Anthropic;
pub use self::chat::{ChatCompletions, openai_request};
pub use self::error::{Error, ErrorKind};
pub use self::format::Format;
pub use self::gemini::Gemini;
pub use self::provider::{Provider, RequestBody};
pub use self::read::{Adapter, Feed, Pieces, Reader};
pub use self::request::{Request, ToolChoice, prompt};
pub use self::responses::OpenAiResponses;
