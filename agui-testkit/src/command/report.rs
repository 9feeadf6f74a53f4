//! Verdicts for CI: the filter, known failures, JUnit and the exit status.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use quick_xml::escape::escape;

use crate::command::source::read_text;
use crate::command::terminal;

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// The report's format.
    #[arg(long, value_enum, default_value = "text")]
    pub format: Format,
    /// Only the cases or rules whose name contains this.
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    pub filter: String,
    /// Names that must fail, one on each line. `#` starts a comment.
    #[arg(long, value_name = "FILE")]
    known_failures: Option<PathBuf>,
    /// Write the names that fail now to this file.
    #[arg(long, value_name = "FILE")]
    record_failures: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Junit,
}

#[derive(serde::Serialize)]
pub struct Verdict {
    pub name: String,
    pub status: Status,
    /// Why it failed, or why it was skipped.
    pub faults: Vec<String>,
    #[serde(skip)]
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Passed,
    Failed,
    KnownFailure,
    UnexpectedPass,
    Skipped,
}

impl Status {
    pub fn is_bad(self) -> bool {
        matches!(self, Self::Failed | Self::UnexpectedPass)
    }
}

pub struct Judge<'a> {
    options: &'a Options,
    known: BTreeSet<String>,
}

impl<'a> Judge<'a> {
    /// Refuses a filter or a known failure that matches none of `names`, so that neither goes stale.
    pub fn new(options: &'a Options, names: &[&str]) -> Result<Self> {
        let text =
            options.known_failures.as_deref().map(read_text).transpose()?.unwrap_or_default();
        let lines = text.lines().filter_map(|line| line.split('#').next());
        let known: BTreeSet<_> =
            lines.map(str::trim).filter(|name| !name.is_empty()).map(String::from).collect();
        for name in &known {
            ensure!(names.contains(&name.as_str()), "the known failure {name:?} names nothing");
        }
        ensure!(
            names.iter().any(|name| name.contains(&options.filter)),
            "no name contains {:?}",
            options.filter
        );
        Ok(Self { options, known })
    }

    pub fn verdict(&self, name: &str, mut faults: Vec<String>) -> Verdict {
        let status = match (faults.is_empty(), self.known.contains(name)) {
            (true, false) => Status::Passed,
            (false, false) => Status::Failed,
            (false, true) => Status::KnownFailure,
            (true, true) => Status::UnexpectedPass,
        };
        if status == Status::UnexpectedPass {
            faults.push("it does not fail; remove it from the known failures".into());
        }
        for fault in &mut faults {
            fault.truncate(fault.floor_char_boundary(600));
        }
        Verdict { name: name.into(), status, faults, warnings: Vec::new() }
    }

    /// A known failure that is skipped has gone stale, like one that passes.
    pub fn skipped(&self, name: &str, why: &str) -> Verdict {
        let verdict = self.verdict(name, Vec::new());
        match verdict.status {
            Status::Passed => {
                Verdict { status: Status::Skipped, faults: vec![why.into()], ..verdict }
            }
            _ => verdict,
        }
    }

    pub fn conclude(&self, verdicts: &[Verdict]) -> Result<ExitCode> {
        if let Some(path) = &self.options.record_failures {
            let failing = verdicts
                .iter()
                .filter(|verdict| matches!(verdict.status, Status::Failed | Status::KnownFailure));
            let text: String = failing.map(|verdict| format!("{}\n", verdict.name)).collect();
            std::fs::write(path, text)
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(ExitCode::from(u8::from(verdicts.iter().any(|verdict| verdict.status.is_bad()))))
    }
}

pub fn write_junit(
    suite: &str,
    properties: &[(&str, &str)],
    verdicts: &[Verdict],
    out: &mut impl Write,
) -> io::Result<()> {
    // XML has no way to write these two, or a control character.
    let text = |text: &str| {
        escape(terminal::line(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")).into_owned()
    };
    let failures = verdicts.iter().filter(|verdict| verdict.status.is_bad()).count();
    let is_skipped =
        |verdict: &&Verdict| matches!(verdict.status, Status::Skipped | Status::KnownFailure);
    let skipped = verdicts.iter().filter(is_skipped).count();
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(
        out,
        r#"<testsuite name="{suite}" tests="{}" failures="{failures}" skipped="{skipped}">"#,
        verdicts.len()
    )?;
    if !properties.is_empty() {
        writeln!(out, "  <properties>")?;
        for (name, value) in properties {
            writeln!(out, r#"    <property name="{name}" value="{}"/>"#, text(value))?;
        }
        writeln!(out, "  </properties>")?;
    }
    for Verdict { name, status, faults, warnings } in verdicts {
        let message = text(&faults.join("; "));
        let inner = match status {
            Status::Passed if warnings.is_empty() => String::new(),
            Status::Passed => {
                format!("<system-out>warning: {}</system-out>", text(&warnings.join("; ")))
            }
            Status::Skipped => format!(r#"<skipped message="{message}"/>"#),
            Status::KnownFailure => format!(r#"<skipped message="known failure: {message}"/>"#),
            Status::Failed | Status::UnexpectedPass => format!(r#"<failure message="{message}"/>"#),
        };
        writeln!(
            out,
            r#"  <testcase classname="{suite}" name="{}">{inner}</testcase>"#,
            text(name)
        )?;
    }
    writeln!(out, "</testsuite>")
}

/// JSON leaves some control characters as they are.
pub fn write_json(value: &serde_json::Value, out: &mut impl Write) -> io::Result<()> {
    let escaped = |character: char| {
        if terminal::is_unsafe(character) {
            format!("\\u{:04x}", u32::from(character))
        } else {
            character.into()
        }
    };
    writeln!(out, "{}", String::from_iter(value.to_string().chars().map(escaped)))
}
