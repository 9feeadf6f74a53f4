//! Server-Sent Events: bytes to frames and back, and AG-UI events on top of them.
//!
//! | From bytes to | Decoder |
//! |---|---|
//! | the frames of any SSE stream, borrowed from your chunks | [`FrameDecoder`] |
//! | the JSON payloads of its frames | [`PayloadDecoder`] |
//! | AG-UI events, whatever their order | [`EventDecoder`] |
//! | checked events, a conversation and an ending | [`RunDecoder`] |
//!
//! Each takes chunks that you `push`. All but `PayloadDecoder` also take a `Stream` through
//! `stream`, and a `Read` through `read`.
//! [`encode_frame`], [`encode_event`] and [`encode_stream`] go the other way.
//!
//! ```
//! # #[cfg(feature = "events")] {
//! use agui_core::{Event, Producer};
//! use agui_sse::{RunDecoder, encode_event};
//!
//! let mut producer = Producer::new("thread", "run");
//! producer.text("Hello")?;
//! producer.finish();
//! let mut body = Vec::new();
//! for event in producer.drain() {
//!     encode_event(&event, &mut body);
//! }
//!
//! let mut run = RunDecoder::new().read(&body[..]);
//! for update in &mut run {
//!     if let Event::TextMessageContent(text) = update?.event {
//!         print!("{}", text.delta);
//!     }
//! }
//! assert!(run.finish()?.ending.is_success());
//! # }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Without default features the crate is the frame layer alone, and needs only `alloc`.

#![cfg_attr(docsrs, feature(doc_cfg))]
#![cfg_attr(not(feature = "std"), no_std)]

extern crate alloc;

mod adapter;
#[cfg(feature = "events")]
mod body;
#[cfg(feature = "events")]
mod events;
mod frame;
#[cfg(feature = "events")]
mod json_values;
#[cfg(feature = "events")]
mod payloads;
#[cfg(feature = "events")]
mod run;

#[cfg(feature = "std")]
pub use self::adapter::DecodeReader;
pub use self::adapter::{DecodeStream, Error};
#[cfg(feature = "events")]
pub use self::body::{EncodeStream, Payload, encode_event, encode_stream};
#[cfg(feature = "events")]
pub use self::events::EventDecoder;
pub use self::frame::{
    EncodeError, Frame, FrameBuf, FrameDecoder, FrameTooLarge, Frames, HEADERS, HEARTBEAT,
    OwnedFrames, encode_comment, encode_frame, encode_retry,
};
#[cfg(feature = "events")]
pub use self::json_values::JsonValues;
#[cfg(feature = "events")]
pub use self::payloads::PayloadDecoder;
#[cfg(feature = "events")]
pub use self::run::{Disconnected, RunDecoder};
