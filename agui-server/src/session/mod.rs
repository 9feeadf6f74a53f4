//! One run between its agent and its connection: the queue, the clocks and the ways to stop.
//! Nothing here knows HTTP, or how events look on the wire.

mod encoder;
pub(crate) mod json_len;
mod key;
mod merge;
mod outbox;
mod outcome;
mod output;
pub(crate) mod pace;
mod runs;
mod settings;
mod shared;
mod state;
mod trace;

pub(crate) use self::encoder::Encoder;
pub use self::key::RunKey;
pub use self::outcome::RunOutcome;
pub(crate) use self::output::Output;
pub use self::runs::Runs;
pub(crate) use self::runs::Slot;
pub(crate) use self::settings::{Settings, schedulable};
pub(crate) use self::shared::{Session, Taken};
pub(crate) use self::state::Ended;
#[cfg(feature = "schema")]
pub(crate) use self::state::Unfinished;
pub(crate) use self::trace::ModelTrace;
