//! What a check found, and how it is printed.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, Write};

use agui_core::outcome::Outcome;
use agui_core::{Event, Rule, RunInput};
use serde_json::{Value, json};

use super::coverage::applied_rules;
use super::timing::Timing;
use crate::check::{Finding, StreamChecker};
use crate::command::{rules, terminal};

#[derive(Default)]
pub struct Checked {
    pub findings: Vec<Finding>,
    pub events: u64,
    pub kinds: BTreeMap<&'static str, u64>,
    /// The event that ended the main run, if one did.
    pub last_event: Option<Event>,
    /// The rules that something could have broken.
    pub applied: HashSet<Rule>,
    pub timing: Option<Timing>,
    pub scenarios: Vec<Scenario>,
}

pub struct Scenario {
    pub name: &'static str,
    /// Why it could not be played to its end, if that is no fault.
    pub skipped: Option<String>,
    pub findings: Vec<Finding>,
}

impl Checked {
    /// Ends a stream, which answers `input`.
    pub fn of(mut check: StreamChecker, input: Option<&RunInput>) -> Self {
        let findings = check.end();
        let checker = check.checker();
        Self {
            findings,
            events: check.events(),
            kinds: checker.kinds().collect(),
            last_event: checker.last_event().cloned(),
            applied: applied_rules(checker, check.is_sse(), input).into_iter().collect(),
            ..Self::default()
        }
    }

    pub fn ending(&self) -> &'static str {
        match &self.last_event {
            Some(Event::RunFinished(finished)) => match finished.outcome {
                Some(Outcome::Interrupt(_)) => "interrupted",
                Some(Outcome::Cancelled(_)) => "cancelled",
                _ => "success",
            },
            Some(_) => "failed",
            None if self.kinds.is_empty() => "none",
            None => "truncated",
        }
    }

    pub fn run_error(&self) -> Option<&str> {
        let Some(Event::RunError(error)) = &self.last_event else { return None };
        Some(&error.message[..error.message.floor_char_boundary(200)])
    }

    pub fn kinds_text(&self) -> String {
        let counts =
            Vec::from_iter(self.kinds.iter().map(|(kind, count)| format!("{count} {kind}")));
        if counts.is_empty() { "none".into() } else { counts.join(", ") }
    }

    /// Those of the main run and the probes, and then those of the scenarios.
    pub fn all_findings(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().chain(self.scenarios.iter().flat_map(|scenario| &scenario.findings))
    }

    /// Whether something broke the rule, or could have.
    pub fn exercises(&self, rule: Rule) -> bool {
        self.applied.contains(&rule)
            || self.all_findings().any(|finding| finding.violation.rule() == rule)
    }

    /// Drops the scenarios' findings of rules that the main run breaks too. Their cause is the same.
    pub fn drop_repeats(&mut self) {
        let known: HashSet<_> =
            self.findings.iter().map(|finding| finding.violation.rule()).collect();
        for scenario in &mut self.scenarios {
            let is_new = |finding: &Finding| {
                finding.is_error() || !known.contains(&finding.violation.rule())
            };
            scenario.findings.retain(is_new);
        }
    }

    pub fn to_json(&self) -> Value {
        let list = |findings: &[Finding]| Value::from_iter(findings.iter().map(finding_json));
        let scenarios = self.scenarios.iter().map(|scenario| {
            json!({
                "name": scenario.name, "status": scenario.status(), "skipped": scenario.skipped,
                "findings": list(&scenario.findings),
            })
        });
        json!({
            "ending": self.ending(), "runError": self.run_error(), "events": self.events, "kinds": self.kinds,
            "findings": list(&self.findings), "timing": self.timing, "scenarios": Value::from_iter(scenarios),
        })
    }

    pub fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        for finding in &self.findings {
            write_finding(finding, "", out)?;
        }
        for Scenario { name, findings, .. } in &self.scenarios {
            for finding in findings {
                write_finding(finding, &format!("in the scenario {name}, "), out)?;
            }
        }
        for scenario in &self.scenarios {
            let why = scenario.skipped.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
            writeln!(out, "{:16}{}{why}", scenario.name, scenario.status())?;
        }
        let message =
            self.run_error().map(|message| format!(" with {message:?}")).unwrap_or_default();
        writeln!(out, "ending: {}{message}\nseen: {}", self.ending(), self.kinds_text())?;
        if let Some(timing) = &self.timing {
            writeln!(out, "{timing}")?;
        }
        let count = |is_error| -> u64 {
            let alike = self.all_findings().filter(|finding| finding.is_error() == is_error);
            alike.map(|finding| 1 + finding.repeats).sum()
        };
        writeln!(
            out,
            "events: {}, errors: {}, warnings: {}",
            self.events,
            count(true),
            count(false)
        )
    }
}

impl Scenario {
    fn status(&self) -> &'static str {
        match &self.skipped {
            _ if self.findings.iter().any(Finding::is_error) => "failed",
            Some(_) => "skipped",
            None if self.findings.is_empty() => "passed",
            None => "warned",
        }
    }
}

fn finding_json(finding: &Finding) -> Value {
    let (violation, rule) = (&finding.violation, finding.violation.rule());
    json!({
        "rule": rule.id(), "level": rules::level(rule), "event": violation.event(), "line": finding.line,
        "pointer": violation.pointer(), "message": violation.message(), "excerpt": finding.excerpt,
        "repeats": finding.repeats, "spec": rules::link(rule), "remedy": rule.remedy(),
    })
}

fn write_finding(finding: &Finding, place: &str, out: &mut impl Write) -> io::Result<()> {
    let rule = finding.violation.rule();
    writeln!(out, "{}: {place}{}", rules::level(rule), terminal::line(&finding.to_string()))?;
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
    Ok(())
}
