//! The client of an AG-UI agent.

// Each module uses only those above it.
mod dialect;

mod remote;

mod transport;

mod connection;

mod client;

mod thread;

mod run;

pub use self::client::Client;
pub use self::connection::StopHandle;
pub use self::run::{OwnedRun, Run, RunReport, View};
pub use self::thread::{Action, Thread};
