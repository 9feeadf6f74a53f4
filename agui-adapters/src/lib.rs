//! Turns the stream of a model or a framework into a valid AG-UI run, without I/O.
//!
//! ```
//! use agui_adapters::{Adapter, Format};
//! use agui_core::Producer;
//!
//! let mut adapter = Adapter::new(Format::OpenAi, Producer::new("thread", "run"));
//! adapter.push_json(r#"{"choices":[{"delta":{"content":"Hello"}}]}"#)?;
//! adapter.push_json("[DONE]")?;
//! adapter.end("")?;
//!
//! let kinds: Vec<_> = adapter.drain().map(|event| event.kind()).collect();
//! assert_eq!(kinds[2..], ["TEXT_MESSAGE_CONTENT", "TEXT_MESSAGE_END", "RUN_FINISHED"]);
//! # Ok::<(), agui_adapters::Error>(())
//! ```
//!
//! `relay` in `agui-server` does this for an HTTP response.

mod adapter;
mod ai_sdk;
mod blocks;
mod error;
mod json;
mod langchain;
mod openai;
mod output;
mod pattern;
mod verdict;

pub use self::adapter::{Adapter, Format};
pub use self::error::{Error, ErrorKind};
pub use self::openai::request::{UnsupportedContent, openai_request};
