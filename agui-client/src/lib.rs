//! Calls an AG-UI agent and keeps the conversation, or reads any SSE API. It runs on tokio, and in a
//! browser.
//!
//! ```no_run
//! # #[cfg(feature = "agent")]
//! # async fn example() -> Result<(), agui_client::Error> {
//! use agui_core::Event;
//!
//! let mut thread = agui_client::Client::new("http://localhost:3000/agent")?.thread();
//! let mut run = thread.send("Hi").await?;
//! while let Some(event) = run.next().await {
//!     if let Event::TextMessageContent(text) = event? { print!("{}", text.delta); }
//! }
//! println!("\n{}", run.finish().await.ending);
//! # Ok(()) }
//! ```
//!
//! A `Client` knows an endpoint, a `Thread` keeps history and state across turns, and a `Run` is one
//! answer as it streams. [`EventSource`] reads an API that is not AG-UI.

#![cfg_attr(docsrs, feature(doc_cfg))]

// Each module uses only those above it.
mod error;

#[cfg_attr(not(target_family = "wasm"), path = "platform/native.rs")]
#[cfg_attr(target_family = "wasm", path = "platform/browser.rs")]
mod platform;

mod waiting;

mod exchange;

mod event_source;

#[cfg(feature = "agent")]
mod agent;

#[cfg(feature = "agent")]
pub use agui_core;
pub use agui_sse::FrameBuf;
pub use reqwest;

#[cfg(feature = "agent")]
pub use self::agent::{Action, Client, OwnedRun, Run, RunReport, StopHandle, Thread, View};
pub use self::error::Error;
pub use self::event_source::EventSource;
pub use self::platform::MaybeSend;
