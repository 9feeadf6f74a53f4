//! `agui render`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use agui_schema::{Limits, Registry};
use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use crate::command::source::{Source, read_text};
use crate::command::terminal;

/// Feed a model's raw output through a registry of components, and print what a user would see.
///
/// The exit status is 1 if that is text rather than a component.
#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    source: Source,
    /// A JSON object with the JSON Schema of each component under its type.
    #[arg(long, value_name = "SCHEMAS.json")]
    schemas: PathBuf,
    /// Print the level, component, text and reasons as one JSON object.
    #[arg(long)]
    json: bool,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let registry = read_registry(&options.schemas)
        .with_context(|| format!("cannot use {}", options.schemas.display()))?;
    let mut bytes = Vec::new();
    options.source.for_each_chunk(|chunk| {
        bytes.extend_from_slice(chunk);
        Ok(bytes.len() <= Limits::default().size)
    })?;
    if bytes.starts_with(&[0xff, 0xfe]) || bytes.starts_with(&[0xfe, 0xff]) {
        eprintln!("agui: the file looks like UTF-16; save it as UTF-8");
    }

    let (mut stream, output) = (registry.stream("component"), String::from_utf8_lossy(&bytes));
    let mut rest = &*output;
    while !rest.is_empty() {
        let (delta, after) = rest.split_at(rest.ceil_char_boundary(options.source.chunk_size()));
        rest = after;
        stream.push(delta);
    }
    let (rendered, _) = stream.finish();

    let (level, reasons) =
        (rendered.level.as_str(), Vec::from_iter(rendered.reasons.iter().map(ToString::to_string)));
    let mut out = io::stdout().lock();
    if options.json {
        writeln!(
            out,
            "{}",
            json!({ "level": level, "component": rendered.component, "text": rendered.text, "reasons": reasons })
        )?;
    } else {
        let shown = rendered.text.unwrap_or_else(|| format!("{:#}", json!(rendered.component)));
        writeln!(out, "{}\n\nlevel: {level}", terminal::safe(&shown))?;
        for reason in &reasons {
            writeln!(out, "- {}", terminal::safe(reason))?;
        }
    }
    Ok(ExitCode::from(u8::from(rendered.component.is_none())))
}

fn read_registry(path: &Path) -> Result<Registry> {
    let schemas: Map<String, Value> = serde_json::from_str(&read_text(path)?)?;
    let mut registry = Registry::new();
    for (name, schema) in schemas {
        registry.register(name, schema)?;
    }
    Ok(registry)
}
