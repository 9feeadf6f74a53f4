//! The AG-UI 1.0 protocol without I/O: its events and their JSON, the rules of a stream, and the
//! conversation that a stream builds.
//!
//! | To | Use |
//! |---|---|
//! | build or match an event | [`Event`] and the [`event`] module |
//! | write a run that is always valid | [`Producer`], and a [`Turn`] for each answer of a model |
//! | read a stream into messages and state | [`Consumer`], which keeps a [`Conversation`] |
//! | store a whole thread | [`saved::SavedThread`] |
//! | find every fault in a stream | [`Checker`] |
//! | only decode JSON into events | [`Decoder`], or plain serde |
//! | speak another vocabulary | [`compact`], or a [`dialect`] of your own |
//!
//! ```
//! use agui_core::{Consumer, Producer, ToJson};
//!
//! let mut producer = Producer::new("thread", "run");
//! producer.text("Hello, ")?;
//! producer.text("world.")?;
//! producer.finish();
//!
//! let mut consumer = Consumer::new();
//! for event in producer.drain() {
//!     consumer.push_json(&event.to_json());
//! }
//! let report = consumer.finish();
//! assert!(report.ending.is_success());
//! assert_eq!(report.conversation.messages()[0].text(), "Hello, world.");
//! # Ok::<(), agui_core::Violation>(())
//! ```
//!
//! The `agui-sse` crate joins these to bytes.

#![cfg_attr(docsrs, feature(doc_cfg))]

// Each module uses only those above it.
mod hash;

mod rules;

mod json;

mod types;

mod order;

mod conversation;

mod write;

pub mod compact;

#[cfg(feature = "ai-sdk")]
mod ai_sdk;

mod read;

pub mod dialect;

pub use self::conversation::{Applied, Change, Conversation, Ending, Report, Status, saved};
pub use self::json::{Json, JsonIndex, JsonNesting, JsonView, RawJson, ToJson};
pub use self::read::{Checker, Consumer, Decoder, Update};
pub use self::rules::{Level, Limits, PROTOCOL_VERSION, Rule, Violation};
pub use self::types::{
    Delta, ErrorCode, InterruptId, MessageId, Metadata, RunId, SubagentRunId, ThreadId, ToolCallId,
    capabilities, content, event, input, message, outcome, patch, strip_controls,
};
pub use self::write::{Answer, CallPiece, Piece, Producer, StopReason, Turn};
#[doc(no_inline)]
pub use self::{event::Event, input::RunInput, message::Message};
