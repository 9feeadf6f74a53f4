//! What a check found, and how it is printed.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::timing::Timing;
use crate::check::Finding;
use crate::command::{rules, terminal};

#[derive(Default)]
pub struct Checked {
    pub findings: Vec<Finding>,
    pub events: u64,
    pub timing: Option<Timing>,
}

pub fn to_json(finding: &Finding) -> Value {
    let (violation, rule) = (&finding.violation, finding.violation.rule());
    json!({
        "rule": rule.id(), "level": rules::level(rule), "event": violation.event(), "line": finding.line,
        "pointer": violation.pointer(), "message": violation.message(), "excerpt": finding.excerpt,
        "repeats": finding.repeats, "spec": rules::link(rule), "remedy": rule.remedy(),
    })
}

pub fn write_text(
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
