//! `agui test-client` and `agui test-parser`.

mod case;
mod server;
mod subject;

use std::ffi::OsString;
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::json;

use self::case::Case;
use crate::command::report::{self, Format, Judge, Status, Verdict};
use crate::command::source::read_text;
use crate::command::terminal;

#[derive(clap::Args)]
pub struct Options {
    /// The program and its arguments. It is started for each case.
    #[arg(last = true, required_unless_present_any = ["list", "export"])]
    command: Vec<OsString>,
    /// Run the `.json` cases in this folder instead of the kit's.
    #[arg(long, value_name = "DIR")]
    cases: Option<PathBuf>,
    /// Only print the names of the cases.
    #[arg(long)]
    list: bool,
    /// Only write each case to a file in this folder.
    #[arg(long, value_name = "DIR")]
    export: Option<PathBuf>,
    /// How long the program may take for one case.
    #[arg(long, value_name = "SECONDS", default_value = "20", value_parser = crate::command::arguments::seconds)]
    timeout: Duration,
    /// How many cases run at once.
    #[arg(long, value_name = "N", default_value = "4")]
    jobs: NonZeroUsize,
    #[command(flatten)]
    report: report::Options,
}

#[tokio::main(flavor = "current_thread")]
pub async fn run<C: Case>(options: &Options) -> Result<ExitCode> {
    let mut cases = options.cases.as_deref().map_or_else(|| Ok(C::built_in()), load::<C>)?;
    let judge = Judge::new(&options.report, &Vec::from_iter(cases.iter().map(C::name)))?;
    cases.retain(|case| case.name().contains(&options.report.filter));
    let mut out = io::stdout().lock();
    if let Some(folder) = &options.export {
        return export(&cases, folder)
            .with_context(|| format!("cannot write to {}", folder.display()));
    }
    if options.list {
        for case in &cases {
            writeln!(out, "{}", terminal::line(case.name()))?;
        }
        return Ok(ExitCode::SUCCESS);
    }

    let results = stream::iter(&cases).map(async |case| {
        Ok::<_, anyhow::Error>(judge.verdict(case.name(), try_case(case, options).await?))
    });
    let (mut results, mut verdicts) = (results.buffered(options.jobs.get()), Vec::new());
    while let Some(verdict) = results.try_next().await? {
        if options.report.format == Format::Text && verdict.status.is_bad() {
            writeln!(out, "FAIL {}", terminal::line(&verdict.name))?;
            for fault in &verdict.faults {
                writeln!(out, "  {}", terminal::line(fault))?;
            }
        }
        verdicts.push(verdict);
    }
    let count =
        |status| verdicts.iter().filter(|verdict: &&Verdict| verdict.status == status).count();
    let (passed, known) = (count(Status::Passed), count(Status::KnownFailure));
    let failed = verdicts.len() - passed - known;
    match options.report.format {
        Format::Text => writeln!(out, "{passed} passed, {failed} failed, {known} known failures")?,
        Format::Json => report::write_json(
            &json!({ "passed": passed, "failed": failed, "knownFailures": known, "cases": verdicts }),
            &mut out,
        )?,
        Format::Junit => report::write_junit(C::SUITE, &verdicts, &mut out)?,
    }
    judge.conclude(&verdicts)
}

/// The body is sent whole first, so that a fault in the second round must come from the chunking.
async fn try_case(case: &impl Case, options: &Options) -> Result<Vec<String>> {
    let body = case.body();
    for (prefix, chunks) in
        [("", vec![&body[..]]), ("cut at awkward bytes: ", crate::builder::awkward_chunks(&body))]
    {
        let server = server::Server::start(&chunks).await?;
        let faults =
            match subject::run(&options.command, &case.task(&server.url), options.timeout).await? {
                Ok(printed) => match server.request() {
                    Some(request) => case.faults(&printed, &request),
                    None => vec!["it sent no request".into()],
                },
                Err(fault) => vec![fault],
            };
        if !faults.is_empty() {
            return Ok(faults.iter().map(|fault| format!("{prefix}{fault}")).collect());
        }
    }
    Ok(Vec::new())
}

fn load<C: Case>(folder: &Path) -> Result<Vec<C>> {
    let entries =
        std::fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
    paths.sort();
    ensure!(!paths.is_empty(), "{} has no .json file", folder.display());
    let read = |path: &PathBuf| {
        serde_json::from_str(&read_text(path)?)
            .with_context(|| format!("{} is not a case", path.display()))
    };
    paths.iter().map(read).collect()
}

fn export(cases: &[impl Case], folder: &Path) -> Result<ExitCode> {
    std::fs::create_dir_all(folder)?;
    for case in cases {
        let name = case.name().replace(['/', '\\'], "-");
        std::fs::write(folder.join(name + ".json"), serde_json::to_string_pretty(case)? + "\n")?;
    }
    Ok(ExitCode::SUCCESS)
}
