//! The SSE grammar of the WHATWG HTML standard.

mod decode;
mod encode;
mod fields;
mod owned;
mod scan;
mod state;
mod types;

pub use self::decode::{FrameDecoder, Frames};
pub use self::encode::{
    EncodeError, HEADERS, HEARTBEAT, encode_comment, encode_frame, encode_retry,
};
pub use self::owned::OwnedFrames;
pub use self::types::{Frame, FrameBuf, FrameTooLarge};
