//! The protocol's types. Each field is declared once, with the macros of the `json` module.

mod approval;
pub mod capabilities;
pub mod content;
pub mod event;
#[cfg(feature = "expiry")]
mod expiry;
pub mod input;
pub mod message;
pub mod outcome;
pub mod patch;

mod display;
mod error_code;
mod text;

pub use self::display::strip_controls;
pub use self::error_code::ErrorCode;
pub use self::event::Event;
pub use self::input::RunInput;
pub use self::message::Message;
pub use self::text::{Delta, InterruptId, MessageId, RunId, SubagentRunId, ThreadId, ToolCallId};
pub use crate::json::Metadata;
