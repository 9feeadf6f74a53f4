//! `agui check`.

mod checked;
mod coverage;
mod exchange;
mod options;
mod probes;
mod scenarios;
mod timing;

use std::io::Write;
use std::process::ExitCode;

use agui_core::{Checker, Rule};
use anyhow::{Result, ensure};
use serde_json::json;

use self::checked::Checked;
pub use self::options::Options;
use crate::check::{Finding, StreamChecker};
use crate::command::arguments::Wire;
use crate::command::report::{self, Format, Judge, Status, Verdict};
use crate::command::source::{Source, read_input};
use crate::command::{format, terminal};
use crate::container::Container;

pub fn run(options: &Options) -> Result<ExitCode> {
    let scenario_names = scenarios::full_names();
    let scenario_names = scenario_names.iter().filter(|_| options.scenarios);
    let rule_names = Rule::ALL.iter().map(|rule| rule.id());
    let names = Vec::from_iter(rule_names.chain(scenario_names.map(String::as_str)));
    let judge = Judge::new(&options.report, &names)?;
    let is_url = ["http://", "https://"].iter().any(|scheme| options.target.starts_with(scheme));
    let mut checked = if is_url { probes::check_server(options)? } else { check_file(options)? };
    checked.drop_repeats();

    let filter = &options.report.filter;
    // No filter makes a run count that did not take place.
    let is_wanted = |rule: Rule| {
        rule.id().contains(filter) || matches!(rule, Rule::RunFailed | Rule::HttpStatus)
    };
    checked.findings.retain(|finding| is_wanted(finding.violation.rule()));
    let rules = Rule::ALL.iter().filter(|&&rule| is_wanted(rule));
    let mut verdicts = Vec::from_iter(rules.map(|&rule| judge_rule(&judge, rule, &checked)));
    let idle = Rule::ALL.iter().filter(|&&rule| is_wanted(rule) && !checked.exercises(rule));
    let skipped = Vec::from_iter(idle.map(|rule| rule.id()));
    let applied = verdicts.len() - skipped.len();
    for scenario in &checked.scenarios {
        let name = scenarios::full_name(scenario.name);
        verdicts.push(judge_findings(
            &judge,
            &name,
            &scenario.findings,
            scenario.skipped.as_deref(),
        ));
    }
    let known = Vec::from_iter(names_with(Status::KnownFailure, &verdicts));
    let stale = Vec::from_iter(names_with(Status::UnexpectedPass, &verdicts));

    let mut out = terminal::Output::new();
    match options.report.format {
        Format::Text => {
            checked.write_text(&mut out)?;
            writeln!(
                out,
                "rules: {applied} applied, {} skipped since nothing exercised them",
                skipped.len()
            )?;
            if !known.is_empty() {
                writeln!(out, "known failures: {}", known.join(", "))?;
            }
            for name in &stale {
                writeln!(out, "{name} does not fail; remove it from the known failures")?;
            }
        }
        Format::Json => {
            let mut report = checked.to_json();
            report["skippedRules"] = json!(skipped);
            report["knownFailures"] = json!(known);
            report["unexpectedPasses"] = json!(stale);
            report::write_json(&report, &mut out)?;
        }
        Format::Junit => {
            let properties = [("ending", checked.ending()), ("kinds", &checked.kinds_text())];
            report::write_junit("check", &properties, &verdicts, &mut out)?;
        }
    }
    out.flush()?;
    judge.conclude(&verdicts)
}

fn names_with(status: Status, verdicts: &[Verdict]) -> impl Iterator<Item = &str> {
    verdicts
        .iter()
        .filter(move |verdict| verdict.status == status)
        .map(|verdict| verdict.name.as_str())
}

/// A scenario's findings count against that scenario, so that one fault fails one test.
fn judge_rule(judge: &Judge<'_>, rule: Rule, checked: &Checked) -> Verdict {
    let is_of_rule = |finding: &&Finding| finding.violation.rule() == rule;
    let findings = Vec::from_iter(checked.findings.iter().filter(is_of_rule));
    let skipped = if !checked.exercises(rule) {
        Some("nothing exercised it")
    } else if findings.is_empty() && checked.all_findings().any(|finding| is_of_rule(&finding)) {
        Some("a scenario reports it")
    } else {
        None
    };
    judge_findings(judge, rule.id(), findings, skipped)
}

fn judge_findings<'a>(
    judge: &Judge<'_>,
    name: &str,
    findings: impl IntoIterator<Item = &'a Finding>,
    skipped: Option<&str>,
) -> Verdict {
    let (errors, warnings): (Vec<_>, Vec<_>) =
        findings.into_iter().partition(|finding| finding.is_error());
    let texts = |findings: Vec<&Finding>| findings.into_iter().map(Finding::to_string).collect();
    match skipped {
        Some(why) if errors.is_empty() => judge.skipped(name, why),
        _ => Verdict { warnings: texts(warnings), ..judge.verdict(name, texts(errors)) },
    }
}

fn check_file(options: &Options) -> Result<Checked> {
    ensure!(
        options.save.is_none() && options.headers.is_empty() && !options.scenarios,
        "--save, --header and --scenarios need a URL"
    );
    ensure!(
        !options.target.starts_with("localhost:") && !options.target.starts_with("127.0.0.1:"),
        "a URL starts with http:// or https://"
    );
    let is_compact = options.dialect == Wire::Compact;
    ensure!(
        !is_compact || options.body.is_none(),
        "a compact request tells nothing about a file; leave out --body"
    );
    let input = options.body.as_deref().map(read_input).transpose()?;
    let checker = match &input {
        _ if is_compact => Checker::compact(),
        Some(input) => Checker::new().with_input(input),
        None => Checker::new(),
    };
    let mut check =
        StreamChecker::new(checker).with_container(options.dialect.container(Container::new));
    let mut first_payload = None;
    Source::of(&options.target).for_each_chunk(|chunk| {
        check.push_with(chunk, |json| _ = first_payload.get_or_insert_with(|| json.to_owned()));
        Ok(!check.has_given_up())
    })?;
    let checked = Checked::of(check, input.as_ref());
    if checked.last_event.is_none() {
        format::advise(options.dialect.into(), first_payload.as_deref());
    }
    Ok(checked)
}
