//! `agui check`.

mod exchange;
mod probes;
mod timing;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use crate::check::{Finding, StreamChecker};
use crate::container::Container;
use agui_core::{Checker, Rule};
use anyhow::{Result, ensure};
use serde_json::{Value, json};

use self::timing::Timing;
use crate::command::arguments::Wire;
use crate::command::report::{self, Format, Judge, Status};
use crate::command::source::{Source, read_input};
use crate::command::{rules, terminal};

/// Report every fault of a recorded stream, or of a live server.
///
/// The exit status is 1 if there is an error. Warnings do not change it.
#[derive(clap::Args)]
pub struct Options {
    /// A file, `-` for standard input, or an http(s) URL.
    #[arg(value_name = "FILE|URL")]
    target: String,
    /// What it speaks.
    #[arg(long, visible_alias = "from", value_enum, default_value = "ag-ui")]
    dialect: Wire,
    /// The request to send to a URL, or that a file answers.
    #[arg(long, alias = "input", value_name = "FILE")]
    body: Option<PathBuf>,
    /// A header for each request, as `Name: value`.
    #[arg(short = 'H', long = "header", value_name = "HEADER")]
    headers: Vec<String>,
    /// Write the response's body to this file.
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Send only the one request. The probes start up to four more runs.
    #[arg(long)]
    no_probes: bool,
    /// How long one response may take.
    #[arg(long, value_name = "SECONDS", default_value = "120", value_parser = crate::command::arguments::seconds)]
    timeout: Duration,
    /// Warn of a longer silence.
    #[arg(long, value_name = "SECONDS", default_value = "20", value_parser = crate::command::arguments::seconds)]
    max_silence: Duration,
    /// Warn of a later first token.
    #[arg(long, value_name = "SECONDS", default_value = "5", value_parser = crate::command::arguments::seconds)]
    max_first_token: Duration,
    #[command(flatten)]
    report: report::Options,
}

#[derive(Default)]
struct Checked {
    findings: Vec<Finding>,
    events: u64,
    timing: Option<Timing>,
}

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

fn to_json(finding: &Finding) -> Value {
    let (violation, rule) = (&finding.violation, finding.violation.rule());
    json!({
        "rule": rule.id(), "level": rules::level(rule), "event": violation.event(), "line": finding.line,
        "pointer": violation.pointer(), "message": violation.message(), "excerpt": finding.excerpt,
        "repeats": finding.repeats, "spec": rules::link(rule), "remedy": rule.remedy(),
    })
}

fn write_text(
    Checked { findings, events, timing }: &Checked,
    out: &mut impl Write,
) -> io::Result<()> {
    for finding in findings {
        let rule = finding.violation.rule();
        writeln!(out, "{}: {}", rules::level(rule), terminal::line(&finding.to_string()))?;
        if !finding.excerpt.is_empty() {
            writeln!(out, "  | {}", terminal::line(&finding.excerpt))?;
        }
        if finding.repeats > 0 {
            writeln!(out, "  and {} more like it", finding.repeats)?;
        }
        writeln!(out, "  fix: {}", rule.remedy())?;
        if let Some(link) = rules::link(rule) {
            writeln!(out, "  spec: {link}")?;
        }
    }
    if let Some(timing) = timing {
        writeln!(out, "{timing}")?;
    }
    let count = |is_error| {
        findings
            .iter()
            .filter(|finding| finding.is_error() == is_error)
            .map(|finding| 1 + finding.repeats)
            .sum::<u64>()
    };
    writeln!(out, "events: {events}, errors: {}, warnings: {}", count(true), count(false))
}
