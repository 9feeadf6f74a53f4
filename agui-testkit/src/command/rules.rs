//! `agui rules`.

use std::io::{self, Write};
use std::process::ExitCode;

use agui_core::{Level, Rule};
use anyhow::{Result, ensure};
use serde_json::json;

/// List the rules, or explain those whose id contains a text.
#[derive(clap::Args)]
pub struct Options {
    /// Part of a rule's id.
    id: Option<String>,
    /// Print a JSON line for each rule.
    #[arg(long)]
    json: bool,
}

pub fn level(rule: Rule) -> &'static str {
    if rule.level() == Level::Must { "error" } else { "warning" }
}

pub fn link(rule: Rule) -> Option<String> {
    rule.section().map(|section| format!("https://docs.ag-ui.com/spec/1.0/{section}"))
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let wanted = options.id.as_deref().unwrap_or_default();
    let rules = Vec::from_iter(Rule::ALL.iter().copied().filter(|rule| rule.id().contains(wanted)));
    ensure!(!rules.is_empty(), "no rule's id contains {wanted:?}");
    let mut out = io::stdout().lock();
    for rule in rules {
        let (id, level, summary, remedy) = (rule.id(), level(rule), rule.summary(), rule.remedy());
        if options.json {
            writeln!(
                out,
                "{}",
                json!({ "rule": id, "level": level, "summary": summary, "remedy": remedy, "spec": link(rule) })
            )?;
            continue;
        }
        writeln!(out, "{id:26} {level:8} {summary}")?;
        if options.id.is_some() {
            writeln!(out, "  fix: {remedy}")?;
            if let Some(link) = link(rule) {
                writeln!(out, "  spec: {link}")?;
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}
