//! When a response's bytes arrived, and what that says about the way they came.

use std::fmt;
use std::time::Duration;

use agui_core::Rule;

use super::options::Options;
use crate::check::StreamChecker;

/// Events that are closer than this left the server together.
const TOGETHER: Duration = Duration::from_millis(4);
/// A burst is this many deltas together, after this long a wait.
const BURST: (usize, Duration) = (8, Duration::from_millis(200));

/// One read. Times count from the request.
pub struct Arrival {
    pub at: Duration,
    pub events: u64,
    pub deltas: usize,
}

#[derive(serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Timing {
    first_token_ms: Option<u128>,
    median_gap_ms: u128,
    longest_gap_ms: u128,
    total_ms: u128,
}

/// The last of `arrivals` is the response's end.
pub fn diagnose(arrivals: &[Arrival], options: &Options, check: &mut StreamChecker) -> Timing {
    let times = || [Duration::ZERO].into_iter().chain(arrivals.iter().map(|arrival| arrival.at));
    let silence =
        times().zip(times().skip(1)).map(|(from, to)| to - from).max().unwrap_or_default();
    let first_token = arrivals.iter().find(|arrival| arrival.deltas > 0).map(|arrival| arrival.at);
    let with_events = Vec::from_iter(arrivals.iter().filter(|arrival| arrival.events > 0));

    if let Some(message) = bursts(&with_events) {
        check.report(Rule::Buffered, message);
    } else {
        if silence > options.max_silence {
            check.report(
                Rule::Silence,
                format_args!("nothing came for {silence:.1?}, not even a heartbeat"),
            );
        }
        if let Some(late) = first_token.filter(|at| *at > options.max_first_token) {
            check.report(Rule::SlowStart, format_args!("the first token came after {late:.1?}"));
        }
    }

    let mut gaps =
        Vec::from_iter(with_events.windows(2).map(|pair| (pair[1].at - pair[0].at).as_millis()));
    // Events that came in one read have no gap between them.
    gaps.resize(
        with_events.iter().map(|arrival| arrival.events as usize).sum::<usize>().max(2) - 1,
        0,
    );
    gaps.sort_unstable();
    Timing {
        first_token_ms: first_token.map(|at| at.as_millis()),
        median_gap_ms: gaps[gaps.len() / 2],
        longest_gap_ms: gaps[gaps.len() - 1],
        total_ms: times().last().unwrap_or_default().as_millis(),
    }
}

/// Says so if most deltas came in bursts. A single burst counts only if it held back the run's
/// start too, since otherwise it may just be a quick model.
fn bursts(arrivals: &[&Arrival]) -> Option<String> {
    let (mut count, mut in_bursts, mut holds_start, mut last) = (0, 0, false, Duration::ZERO);
    for group in arrivals.chunk_by(|before, after| after.at - before.at < TOGETHER) {
        let deltas: usize = group.iter().map(|arrival| arrival.deltas).sum();
        if deltas >= BURST.0 && group[0].at - last >= BURST.1 {
            count += 1;
            in_bursts += deltas;
            holds_start |= last.is_zero();
        }
        last = group[group.len() - 1].at;
    }
    let total: usize = arrivals.iter().map(|arrival| arrival.deltas).sum();
    (2 * in_bursts > total && (holds_start || count > 1)).then(|| {
        format!("{in_bursts} of {total} deltas came in {count} burst(s); most likely a proxy such as nginx is buffering the response")
    })
}

impl fmt::Display for Timing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(ms) = self.first_token_ms {
            write!(f, "first token: {ms} ms, ")?;
        }
        write!(
            f,
            "gaps between events: median {} ms, longest {} ms, total: {} ms",
            self.median_gap_ms, self.longest_gap_ms, self.total_ms
        )
    }
}
