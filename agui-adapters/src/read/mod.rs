//! What reading shares, whatever the format.
//!
//! ```text
//! bytes ─ Body ─▶ payloads ─ Reader ─▶ Pieces (a queue of steps) ─ Writer ─▶ Turns ─▶ Producer
//! ```
//!
//! Only the last arrow needs the producer, so a server runs the rest outside its lock.

mod activity;
mod adapter;
pub(crate) mod blocks;
mod body;
mod feed;
mod guess;
mod halves;
mod held;
mod lane;
mod non_finite;
mod pattern;
mod payloads;
mod pieces;
mod reader;
mod step;
mod think;
mod verdict;
mod writer;

pub(crate) use self::activity::{ProviderTool, Source};
pub use self::adapter::Adapter;
pub use self::feed::Feed;
pub(crate) use self::held::Held;
pub use self::pieces::Pieces;
pub use self::reader::Reader;
pub(crate) use self::reader::{required, text_of, to_index};
pub(crate) use self::step::{LaneId, Step, TextKind};
