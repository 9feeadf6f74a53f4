//! The reading side: payloads in; events, a conversation or findings out.

mod check;
mod consumer;
mod decode;
mod decoder;
mod input;

pub use self::check::Checker;
pub use self::consumer::{Consumer, Update};
pub use self::decoder::Decoder;
