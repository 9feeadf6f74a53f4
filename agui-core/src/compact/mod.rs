//! The compact dialect: seven events, for front ends that read a stream with a few lines of `fetch`.
//!
//! A [`Reader`] translates it to AG-UI and a [`Writer`] from AG-UI.
//! [`Consumer::compact`](crate::Consumer::compact) reads its JSON straight into a conversation.
//!
//! ```
//! use agui_core::{Producer, ToJson, compact};
//!
//! let mut run = Producer::new("thread", "run");
//! run.text("Hi")?;
//! run.finish();
//!
//! let mut writer = compact::Writer::new();
//! for event in run.drain() {
//!     writer.push(&event);
//! }
//! let lines: Vec<_> = writer.drain().map(|event| event.to_json()).collect();
//! assert_eq!(lines, [
//!     r#"{"type":"text_delta","delta":"Hi","messageId":"run-1"}"#,
//!     r#"{"type":"finish","reason":"stop"}"#,
//! ]);
//! # Ok::<(), agui_core::Violation>(())
//! ```

mod reader;
mod types;
mod writer;

pub use self::reader::Reader;
pub use self::types::*;
pub use self::writer::Writer;
pub use crate::types::outcome::FINISH_REASON_KEY;
