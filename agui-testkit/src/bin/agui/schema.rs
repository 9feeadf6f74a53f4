//! `agui schema`.

use std::io::{self, Write};
use std::process::ExitCode;

use agui_schema::protocol;
use anyhow::Result;

use crate::Dialect;

/// Print the JSON Schema of an event. The request's schema is among its `$defs`.
#[derive(clap::Args)]
pub struct Options {
    /// Whose schema.
    #[arg(long, value_enum, default_value = "ag-ui")]
    dialect: Dialect,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let schema = match options.dialect {
        Dialect::AgUi | Dialect::Protobuf => protocol::ag_ui(),
        Dialect::Compact => protocol::compact(),
    };
    writeln!(io::stdout(), "{schema:#}")?;
    Ok(ExitCode::SUCCESS)
}
