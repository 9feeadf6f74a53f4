//! The writing side: pieces and events in, a valid run out.
//!
//! ```text
//! Producer ─▶ Turn ─▶ Output (all or nothing) ─▶ Ledger (judges and learns) ─▶ events
//! ```

mod arguments;
mod assembly;
mod calls;
mod draft;
mod ledger;
mod output;
mod piece;
mod producer;
mod spoken;
mod stop;
mod turn;

pub use self::piece::{CallPiece, Piece};
pub use self::producer::Producer;
pub use self::stop::StopReason;
pub use self::turn::{Answer, Turn};
