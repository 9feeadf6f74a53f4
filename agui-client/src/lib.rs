//! Calls an AG-UI agent over HTTP, and keeps the conversation.
//!
//! ```no_run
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
//! A [`Client`] knows an endpoint, a [`Thread`] keeps history and state across turns, and a [`Run`]
//! is one answer as it streams.

// Each module uses only those above it.
mod error;

mod dialect;

mod remote;

mod transport;

mod connection;

mod client;

mod thread;

mod run;

pub use agui_core;
pub use reqwest;

pub use self::client::Client;
pub use self::connection::StopHandle;
pub use self::error::Error;
pub use self::run::{Run, RunReport};
pub use self::thread::Thread;
