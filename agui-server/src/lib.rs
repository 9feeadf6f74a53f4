//! Serves an async function as an AG-UI agent.
//!
//! ```no_run
//! use agui_core::RunInput;
//! use agui_server::{AgentError, Run};
//! use axum::Router;
//!
//! async fn agent(_input: RunInput, run: Run) -> Result<(), AgentError> {
//!     let mut answer = run.text().await?;
//!     answer.push("Hello").await?; // waits when the client is slow
//!     Ok(()) // closes what is open, and ends the run
//! }
//!
//! #[tokio::main]
//! async fn main() -> std::io::Result<()> {
//!     let app = Router::new().route("/agent", agui_server::endpoint(agent));
//!     axum::serve(agui_server::listen("127.0.0.1:3000").await?, app).await
//! }
//! ```
//!
//! The agent writes through a [`Run`] and its handles. [`Endpoint`] has the settings and the
//! hooks, and [`Runs`] cancels runs and shuts down. Without the default feature `axum`, call
//! [`Endpoint::respond`] from any server that has `http` types.

#![cfg_attr(docsrs, feature(doc_cfg))]

// Each module uses only those above it.
mod error;

mod media_type;

mod meter;

mod refusal;

mod session;

mod agent;

mod transport;

#[cfg(feature = "threads")]
pub mod threads;

mod endpoint;

#[cfg(feature = "copilotkit")]
mod copilotkit;

#[cfg(feature = "axum")]
mod axum;

#[cfg(feature = "adapters")]
pub use agui_adapters;
pub use agui_core;
#[cfg(feature = "schema")]
pub use agui_schema;
#[cfg(feature = "redis")]
pub use redis;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
pub use sqlx;

#[cfg(feature = "schema")]
pub use self::agent::Component;
pub use self::agent::{Activity, Admission, Finished, Run, Step, Subagent, Text, ToolCall, Turn};
#[cfg(feature = "adapters")]
pub use self::agent::{Relay, relay};
#[cfg(feature = "axum")]
pub use self::axum::{Listener, endpoint, listen};
#[cfg(feature = "copilotkit")]
pub use self::copilotkit::CopilotKit;
pub use self::endpoint::Endpoint;
pub use self::error::AgentError;
pub use self::refusal::Refusal;
pub use self::session::{RunKey, RunOutcome, Runs};
#[cfg(feature = "threads")]
#[doc(no_inline)]
pub use self::threads::Threads;
pub use self::transport::ResponseBody;
#[cfg(feature = "resume")]
pub use self::transport::resume::{Resumable, log as run_log};
