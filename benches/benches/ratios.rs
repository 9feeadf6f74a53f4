//! Runs agui and its peers in turns, checks that they agree, and prints nanoseconds for each event.

use std::path::PathBuf;
use std::process::ExitCode;

use agui_benches::jobs::{CODEC, adapt, cpu, partial, prompt, request, serve, state};
use agui_benches::race::{Contestant, race};
use agui_benches::workload::{Cut, Workload};
use clap::Parser;

/// The peers that read an unfinished event again at each chunk.
const REREADERS: [&str; 3] = ["ag-ui", "eventsource-stream", "sseer"];

#[derive(Parser)]
struct Options {
    /// Recorded SSE responses to use instead of the built-in workloads.
    files: Vec<PathBuf>,
    /// Print a JSON line for each job, workload, cut and peer.
    #[arg(long)]
    json: bool,
    /// Run only these jobs.
    #[arg(long, value_delimiter = ',')]
    jobs: Vec<String>,
    /// Run only these built-in workloads.
    #[arg(long, value_delimiter = ',')]
    workloads: Vec<String>,
    /// Cargo passes this to every benchmark, and leaves it out when it runs one as a test.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> ExitCode {
    let options = Options::parse();
    // Cargo runs benchmarks in their package's folder, and paths are typed in the shell's.
    let shell = std::env::var_os("PWD").map(PathBuf::from).unwrap_or_default();
    let load = |path: &PathBuf| {
        Workload::load(&shell.join(path)).map_err(|error| format!("{}: {error}", path.display()))
    };
    let workloads = match options.files.iter().map(load).collect::<Result<Vec<_>, _>>() {
        Ok(workloads) if workloads.is_empty() => Workload::all()
            .into_iter()
            .filter(|all| is_among(&options.workloads, &all.name))
            .collect(),
        Ok(workloads) => workloads,
        Err(error) => {
            eprintln!("{error}");
            return ExitCode::from(2);
        }
    };

    let mut all_agree = true;
    for job in CODEC.iter().filter(|job| options.wants(job.name)) {
        for workload in &workloads {
            let events = workload.chunks(Cut::Event).len();
            for &cut in job.cuts {
                let chunks = workload.chunks(cut);
                let mut contestants = (job.contestants)(&chunks);
                // Those would take hours.
                if chunks.len() > if options.bench { 1000 } else { 20 } * events {
                    contestants.retain(|peer| !REREADERS.contains(&peer.name));
                }
                let row = Row { job: job.name, workload: &workload.name, cut, events };
                all_agree &= options.report(&row, contestants);
            }
        }
    }
    if options.wants("partial") && options.files.is_empty() {
        for (workload, size) in
            [("table-4KB", 4_000), ("table-40KB", 40_000), ("table-4MB", 4_000_000)]
        {
            let table = partial::table(size);
            let deltas = partial::deltas(&table);
            let row = Row { job: "partial", workload, cut: Cut::Size(4), events: deltas.len() };
            all_agree &= options.report(&row, partial::contestants(&table, &deltas));
        }
    }
    if options.wants("adapt") && options.files.is_empty() {
        for (workload, format, lines) in adapt::workloads() {
            let row = Row { job: "adapt", workload, cut: Cut::Event, events: lines.len() };
            all_agree &= options.report(&row, adapt::contestants(format, &lines, true));
        }
    }
    if options.jobs == ["adapt"] {
        for workload in workloads.iter().take(options.files.len()) {
            let (format, lines) = adapt::recorded(&workload.body);
            let row = Row {
                job: "adapt",
                workload: &workload.name,
                cut: Cut::Event,
                events: lines.len(),
            };
            options.report(&row, adapt::contestants(format, &lines, false));
        }
    }
    for workload in
        workloads.iter().take(options.files.len().max(1)).filter(|_| options.wants("serve"))
    {
        for streams in [1, 100] {
            let (events, contestants) = serve::contestants(workload, streams);
            let name = format!("{}-x{streams}", workload.name);
            all_agree &= options.report(
                &Row { job: "serve", workload: &name, cut: Cut::Event, events },
                contestants,
            );
        }
    }
    if options.files.is_empty() {
        all_agree &= options.report_servers();
    }
    if all_agree { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn is_among(wanted: &[String], name: &str) -> bool {
    wanted.is_empty() || wanted.iter().any(|wanted| wanted == name)
}

struct Row<'a> {
    job: &'a str,
    workload: &'a str,
    cut: Cut,
    events: usize,
}

impl Options {
    fn wants(&self, job: &str) -> bool {
        is_among(&self.jobs, job)
    }

    /// The jobs on requests, on state and on a server's CPU time. Returns whether all agreed.
    fn report_servers(&self) -> bool {
        let row = |job, workload, events| Row { job, workload, cut: Cut::Event, events };
        let (body, mut all_agree) = (request::body(), true);
        if self.wants("request") {
            all_agree &=
                self.report(&row("request", "history-100KB", 1), request::contestants(&body));
        }
        if self.wants("prompt") {
            let input = serde_json::from_str(&body).unwrap();
            for (workload, provider) in prompt::PROVIDERS {
                all_agree &=
                    self.report(&row("prompt", workload, 1), prompt::contestants(provider, &input));
            }
        }
        if self.wants("respond") {
            for (workload, has_hook) in [("history-100KB", false), ("history-100KB-hook", true)] {
                all_agree &= self.report(
                    &row("respond", workload, cpu::REQUESTS),
                    cpu::requests(&body, has_hook),
                );
            }
        }
        if self.wants("paced") {
            let (streams, tokens) = if self.bench { (500, 100) } else { (1, 3) };
            all_agree &= self
                .report(&row("paced", "500-at-50", streams * tokens), cpu::paced(streams, tokens));
        }
        if self.wants("state") {
            for way in state::WAYS {
                for (name, size) in [("1KB", 1000), ("100KB", 100_000)] {
                    let workload = format!("{way}-{name}");
                    let row = Row {
                        job: "state",
                        workload: &workload,
                        cut: Cut::Event,
                        events: state::UPDATES,
                    };
                    all_agree &= self.report(&row, state::contestants(way, size));
                }
            }
        }
        all_agree
    }

    /// Returns whether all gave our answer. One that did not is named, and not timed.
    fn report(&self, row: &Row<'_>, mut contestants: Vec<Contestant<'_>>) -> bool {
        let Row { job, workload, cut, events } = *row;
        let (entered, ours) = (contestants.len(), contestants[0].answer());
        contestants.retain_mut(|peer| {
            let agrees = peer.answer() == ours;
            if !agrees {
                eprintln!("{job} of {workload} at cut {cut}: {} gives another answer", peer.name);
            }
            agrees
        });
        let times = if self.bench { race(&mut contestants, 21) } else { Vec::new() };
        let nanos: Vec<_> = times
            .iter()
            .map(|time| (time.as_secs_f64() * 1e11 / events as f64).round() / 100.0)
            .collect();
        for (peer, peer_ns) in contestants.iter().zip(&nanos).skip(1) {
            let (peer, ours_ns) = (peer.name, nanos[0]);
            if self.json {
                let cut = cut.to_string();
                let line = serde_json::json!({
                    "job": job, "workload": workload, "cut": cut, "oursNs": ours_ns, "peer": peer, "peerNs": peer_ns,
                });
                println!("{line}");
            } else {
                let ratio = peer_ns / ours_ns;
                println!(
                    "{job:8}{workload:22} {cut:>6}{ours_ns:9.1} ns  {peer:21}{peer_ns:9.1} ns{ratio:7.2}×"
                );
            }
        }
        contestants.len() == entered
    }
}
