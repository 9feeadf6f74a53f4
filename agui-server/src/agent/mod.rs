//! What an agent sees: its [`Run`] with the handles that it writes through, and how it is started.

mod activity;
mod admission;
mod change;
#[cfg(feature = "schema")]
mod component;
mod diff;
#[cfg(all(feature = "adapters", feature = "schema"))]
mod drawings;
mod driver;
mod finished;
mod handles;
mod journal;
mod launcher;
#[cfg(feature = "adapters")]
mod relay;
mod run;
mod state;
mod turn;
mod typed;
#[cfg(feature = "adapters")]
mod upstream;

pub use self::activity::Activity;
pub use self::admission::Admission;
#[cfg(feature = "schema")]
pub use self::component::Component;
pub use self::finished::Finished;
pub use self::handles::{Step, Subagent, Text, ToolCall};
#[cfg(feature = "threads")]
pub(crate) use self::journal::Journal;
pub(crate) use self::launcher::Launcher;
#[cfg(feature = "adapters")]
pub use self::relay::{Relay, relay};
pub use self::run::Run;
pub use self::turn::Turn;
