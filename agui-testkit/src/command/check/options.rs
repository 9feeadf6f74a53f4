//! The arguments of `agui check`.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::Value;

use crate::command::arguments::{Wire, seconds};
use crate::command::report;

/// Report every fault of a recorded stream, or of a live server.
///
/// The exit status is 1 if there is an error, as a server's run that fails is. Warnings do not change it.
#[derive(clap::Args)]
pub struct Options {
    /// A file, `-` for standard input, or an http(s) URL.
    #[arg(value_name = "FILE|URL")]
    pub(super) target: String,
    /// What it speaks.
    #[arg(long, visible_alias = "from", value_enum, default_value = "ag-ui")]
    pub(super) dialect: Wire,
    /// The request to send to a URL, or that a file answers.
    #[arg(long, alias = "input", value_name = "FILE")]
    pub(super) body: Option<PathBuf>,
    /// A header for each request, as `Name: value`.
    #[arg(short = 'H', long = "header", value_name = "HEADER")]
    pub(super) headers: Vec<String>,
    /// Write the response's body to this file.
    #[arg(long, value_name = "FILE")]
    pub(super) save: Option<PathBuf>,
    /// Send only the one request. The probes start up to four more runs.
    #[arg(long)]
    pub(super) no_probes: bool,
    /// Also play whole conversations. The agent's model must be `agui mock --model`.
    #[arg(long)]
    pub(super) scenarios: bool,
    /// A harmless tool of the agent's, which the scenarios have it run. By default `get_weather`, if it has one.
    #[arg(long, value_name = "NAME", requires = "scenarios")]
    pub(super) tool: Option<String>,
    /// The arguments for that tool.
    #[arg(long, value_name = "JSON", default_value = r#"{"city":"Oslo"}"#, requires = "scenarios", value_parser = |text: &str| text.parse::<Value>())]
    pub(super) tool_arguments: Value,
    /// How long one response may take.
    #[arg(long, value_name = "SECONDS", default_value = "120", value_parser = seconds)]
    pub(super) timeout: Duration,
    /// Warn of a longer silence.
    #[arg(long, value_name = "SECONDS", default_value = "20", value_parser = seconds)]
    pub(super) max_silence: Duration,
    /// Warn of a later first token.
    #[arg(long, value_name = "SECONDS", default_value = "5", value_parser = seconds)]
    pub(super) max_first_token: Duration,
    #[command(flatten)]
    pub(super) report: report::Options,
}
