//! `agui test-client` and `agui test-parser`.

mod case;
mod server;
mod subject;

use std::collections::BTreeMap;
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

/// The check that a body gives the same result however it is cut.
const CHUNKING: &str = "any-chunking";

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
    // The programs have process groups of their own, so only dropping the work ends them.
    tokio::select! {
        biased;
        stopped = subject::stop_signal() => Ok(stopped.map(|()| ExitCode::from(130))?),
        result = run_cases::<C>(options) => result,
    }
}

async fn run_cases<C: Case>(options: &Options) -> Result<ExitCode> {
    let mut cases = options.cases.as_deref().map_or_else(|| Ok(C::built_in()), load::<C>)?;
    // A fault that would show in nearly every case is counted once, under a name of its own.
    let mut shared = Vec::from_iter(C::REQUEST_CHECKS.iter().copied().chain([CHUNKING]));
    let names = Vec::from_iter(cases.iter().map(C::name).chain(shared.iter().copied()));
    let judge = Judge::new(&options.report, &names)?;
    let is_wanted = |name: &str| name.contains(&options.report.filter);
    shared.retain(|name| is_wanted(name));
    // A filter that names only a shared check needs all the cases to make it.
    if cases.iter().any(|case| is_wanted(case.name())) {
        cases.retain(|case| is_wanted(case.name()));
    }
    let mut out = terminal::Output::new();
    if let Some(folder) = &options.export {
        return export(&cases, folder)
            .with_context(|| format!("cannot write to {}", folder.display()));
    }
    if options.list {
        for name in cases.iter().map(C::name).filter(|name| is_wanted(name)).chain(shared) {
            writeln!(out, "{}", terminal::line(name))?;
        }
        out.flush()?;
        return Ok(ExitCode::SUCCESS);
    }

    let results = stream::iter(&cases)
        .map(async |case| Ok::<_, anyhow::Error>((case.name(), try_case(case, options).await?)));
    let (mut results, mut verdicts) = (results.buffered(options.jobs.get()), Vec::new());
    let mut announce = |verdict: Verdict| {
        if options.report.format == Format::Text && verdict.status.is_bad() {
            writeln!(out, "FAIL {}", terminal::line(&verdict.name))?;
            for fault in &verdict.faults {
                writeln!(out, "  {}", terminal::line(fault))?;
            }
        }
        verdicts.push(verdict);
        out.flush()
    };
    let mut shared_faults = BTreeMap::<&str, Vec<String>>::new();
    while let Some((name, Tried { mut faults, checks })) = results.try_next().await? {
        for (check, fault) in checks {
            if shared.contains(&check) {
                shared_faults
                    .entry(check)
                    .or_default()
                    .extend(fault.map(|fault| format!("in {name}: {fault}")));
            } else {
                faults.extend(fault.map(|fault| format!("{check}: {fault}")));
            }
        }
        if is_wanted(name) {
            announce(judge.verdict(name, faults))?;
        }
    }
    for check in shared {
        announce(match shared_faults.remove(check) {
            Some(faults) => judge.verdict(check, first_few(faults)),
            None => judge.skipped(check, "no case got that far"),
        })?;
    }
    let count =
        |status| verdicts.iter().filter(|verdict: &&Verdict| verdict.status == status).count();
    let (passed, known) = (count(Status::Passed), count(Status::KnownFailure));
    let failed = verdicts.iter().filter(|verdict| verdict.status.is_bad()).count();
    match options.report.format {
        Format::Text => writeln!(out, "{passed} passed, {failed} failed, {known} known failures")?,
        Format::Json => report::write_json(
            &json!({ "passed": passed, "failed": failed, "knownFailures": known, "cases": verdicts }),
            &mut out,
        )?,
        Format::Junit => report::write_junit(C::SUITE, &[], &verdicts, &mut out)?,
    }
    out.flush()?;
    judge.conclude(&verdicts)
}

#[derive(Default)]
struct Tried {
    /// What is wrong with the program's reading of this case.
    faults: Vec<String>,
    /// The shared checks that it got to, each with any fault.
    checks: Vec<(&'static str, Option<String>)>,
}

/// The body is sent whole first, so that a fault in the second round must come from the chunking.
async fn try_case<C: Case>(case: &C, options: &Options) -> Result<Tried> {
    let (body, mut tried) = (case.body(), Tried::default());
    let (faults, request) = serve(case, &[&body], options).await?;
    if let Some(request) = request {
        tried.checks.extend(C::REQUEST_CHECKS.iter().map(|&check| (check, None)));
        tried.checks.extend(
            C::request_faults(&request).into_iter().map(|(check, fault)| (check, Some(fault))),
        );
    }
    if faults.is_empty() {
        let (faults, _) = serve(case, &crate::builder::awkward_chunks(&body), options).await?;
        tried.checks.push((CHUNKING, faults.into_iter().next()));
    }
    Ok(Tried { faults, ..tried })
}

async fn serve(
    case: &impl Case,
    chunks: &[&[u8]],
    options: &Options,
) -> Result<(Vec<String>, Option<server::Request>)> {
    let server = server::Server::start(chunks).await?;
    let printed = subject::run(&options.command, &case.task(&server.url), options.timeout).await?;
    let request = server.request();
    let faults = match (printed, &request) {
        (Ok(printed), Some(request)) => case.faults(&printed, request),
        (Ok(_), None) => vec!["it sent no request".into()],
        (Err(fault), _) => vec![fault],
    };
    Ok((faults, request))
}

fn first_few(mut faults: Vec<String>) -> Vec<String> {
    const LISTED: usize = 3;
    if faults.len() > LISTED {
        let rest = faults.split_off(LISTED);
        faults.push(format!("and in {} more cases", rest.len()));
    }
    faults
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
