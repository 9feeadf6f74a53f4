//! An agent that asks a model, runs the tools that it calls, and asks again.
//!
//! ```no_run
//! use agui_agent::{Agent, Model};
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct City {
//!     name: String,
//! }
//!
//! #[tokio::main]
//! async fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let agent = Agent::new(Model::anthropic("some-model", std::env::var("ANTHROPIC_API_KEY")?))
//!         .instructions("You help with travel.")
//!         .tool("weather", "The forecast for a city.", async |City { name }| {
//!             Ok(format!("It is sunny in {name}."))
//!         });
//!     let app = axum::Router::new().route_service("/agent", agent.endpoint());
//!     Ok(axum::serve(agui_server::listen("127.0.0.1:3000").await?, app).await?)
//! }
//! ```
//!
//! [`Agent::endpoint`] gives an [`Endpoint`](agui_server::Endpoint), which has the settings for
//! saving threads and resuming runs. For a loop of your own, use [`Model::answer`].

#![cfg_attr(docsrs, feature(doc_cfg))]

// Each module uses only those above it.
mod model;

mod providers;

mod tool;

mod approvals;

mod agent;

mod turn;

pub use {agui_adapters, agui_core, agui_schema, agui_server, reqwest};

pub use self::agent::Agent;
pub use self::model::Model;
pub use self::tool::{Tool, ToolFn};

/// A model or a tool that cannot be set up as it was asked for.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct SetupError(String);
