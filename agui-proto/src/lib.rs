//! The protobuf binding of AG-UI: each event in a frame with a four-byte length.
//!
//! A frame decodes to the event's JSON, which goes to a `Consumer`, `Decoder` or `Checker` of
//! `agui-core` like any other payload, and so gets the same verdict.
//!
//! ```
//! use agui_core::{Consumer, Event};
//!
//! let mut body = Vec::new();
//! agui_proto::encode_event(&Event::run_started("thread", "run"), &mut body);
//! agui_proto::encode_event(&Event::run_finished("thread", "run"), &mut body);
//!
//! let (mut decoder, mut consumer) = (agui_proto::Decoder::new(), Consumer::new());
//! decoder.push(&body, |json| consumer.push_json(json))?;
//! assert!(!decoder.is_in_frame() && consumer.finish().ending.is_success());
//! # Ok::<(), agui_core::Violation>(())
//! ```
//!
//! The wire has only doubles for the numbers in free-form values, so a whole number past 2⁵³ is rounded.

mod frame;
mod read;
mod schema;
mod wire;
mod write;

pub use self::frame::{Decoder, HEARTBEAT, encode_event};

/// The `Content-Type` of a response, which a request names in `Accept`.
pub const MEDIA_TYPE: &str = "application/vnd.ag-ui.event+proto";
