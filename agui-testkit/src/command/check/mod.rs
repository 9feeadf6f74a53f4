//! `agui check`.

mod checked;
mod exchange;
mod options;
mod probes;
mod timing;

use std::io::{self, Write};
use std::process::ExitCode;

use agui_core::{Checker, Rule};
use anyhow::{Result, ensure};
use serde_json::{Value, json};

use self::checked::{Checked, to_json, write_text};
pub use self::options::Options;
use crate::check::{Finding, StreamChecker};
use crate::command::arguments::Wire;
use crate::command::report::{self, Format, Judge, Status};
use crate::command::source::{Source, read_input};
use crate::container::Container;

pub fn run(options: &Options) -> Result<ExitCode> {
    let judge =
        Judge::new(&options.report, &Vec::from_iter(Rule::ALL.iter().map(|rule| rule.id())))?;
    let is_url = ["http://", "https://"].iter().any(|scheme| options.target.starts_with(scheme));
    let mut checked = if is_url { probes::check_server(options)? } else { check_file(options)? };

    let is_wanted = |rule: Rule| rule.id().contains(&options.report.filter);
    checked.findings.retain(|finding| is_wanted(finding.violation.rule()));
    let verdict = |&rule: &Rule| {
        let errors = checked
            .findings
            .iter()
            .filter(|finding| finding.violation.rule() == rule && finding.is_error());
        judge.verdict(rule.id(), errors.map(Finding::to_string).collect())
    };
    let verdicts = Vec::from_iter(Rule::ALL.iter().filter(|&&rule| is_wanted(rule)).map(verdict));
    let stale = Vec::from_iter(
        verdicts
            .iter()
            .filter(|verdict| verdict.status == Status::UnexpectedPass)
            .map(|verdict| &verdict.name),
    );

    let mut out = io::stdout().lock();
    match options.report.format {
        Format::Text => {
            write_text(&checked, &mut out)?;
            for name in &stale {
                writeln!(out, "{name} passes; remove it from the known failures")?;
            }
        }
        Format::Json => {
            let findings = Value::from_iter(checked.findings.iter().map(to_json));
            let report = json!({ "findings": findings, "events": checked.events, "timing": checked.timing, "unexpectedPasses": stale });
            report::write_json(&report, &mut out)?;
        }
        Format::Junit => report::write_junit("check", &verdicts, &mut out)?,
    }
    judge.conclude(&verdicts)
}

fn check_file(options: &Options) -> Result<Checked> {
    ensure!(options.save.is_none() && options.headers.is_empty(), "--save and --header need a URL");
    let checker = match (options.dialect, &options.body) {
        (Wire::Compact, Some(_)) => {
            anyhow::bail!("a compact request tells nothing about a file; leave out --body")
        }
        (Wire::Compact, None) => Checker::compact(),
        (_, Some(path)) => Checker::new().with_input(&read_input(path)?),
        (_, None) => Checker::new(),
    };
    let mut check =
        StreamChecker::new(checker).with_container(options.dialect.container(Container::new));
    Source::of(&options.target).for_each_chunk(|chunk| {
        check.push(chunk);
        Ok(!check.has_given_up())
    })?;
    Ok(Checked { events: check.events(), findings: check.finish(), timing: None })
}
