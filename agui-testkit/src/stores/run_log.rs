//! What every log of resumable runs must do.

use std::time::Duration;

use agui_server::run_log::{Batch, PAGE_SIZE, RunLog, Status, Token};
use futures_util::future::join_all;
use tokio::time::{Instant, sleep};

const KEEP: Duration = Duration::from_secs(60);

/// Checks `log` against all that [`RunLog`] asks for. It takes about four seconds, needs 32 MiB of
/// room, and uses only runs of its own.
pub async fn check_run_log(log: &impl RunLog) {
    tokio::join!(
        an_unknown_run_stays_unknown(log),
        batches_come_back_as_they_were(log),
        only_the_next_batch_is_taken(log),
        closing_is_final(log),
        a_race_to_append_or_close_has_one_winner(log),
        reads_are_bounded(log),
        a_stop_reaches_the_writer(log),
        writers_and_viewers_are_seen_for_a_moment(log),
        runs_expire(log),
        waiting_ends(log),
    );
}

/// A run in the log under test.
struct Run<'a, L> {
    log: &'a L,
    token: Token,
}

impl<'a, L: RunLog> Run<'a, L> {
    async fn create(log: &'a L) -> Self {
        let token = Token::random();
        log.create(token, KEEP).await.expect("`create` failed");
        Self { log, token }
    }

    async fn append(&self, batch: Option<&Batch>) -> Status {
        let status = self.log.append(self.token, batch, KEEP).await;
        status.expect("`append` failed").expect("`append` did not find the run")
    }

    async fn close(&self, last: u64) -> Status {
        let status = self.log.close(self.token, last, KEEP).await;
        status.expect("`close` failed").expect("`close` did not find the run")
    }

    async fn read(&self, after: u64) -> (Status, Vec<Batch>) {
        let read = self.log.read(self.token, after).await;
        read.expect("`read` failed").expect("`read` did not find the run")
    }

    async fn read_all(&self, mut after: u64) -> Vec<Batch> {
        let mut all = Vec::new();
        loop {
            let (_, page) = self.read(after).await;
            let Some(newest) = page.last() else { return all };
            assert!(newest.last > after, "`read` gave a batch that has nothing past {after}");
            after = newest.last;
            all.extend(page);
        }
    }
}

fn batch(after: u64, events: usize) -> Batch {
    Batch::new(after, format!("{{\"after\":{after}}}\n").repeat(events), false)
}

async fn an_unknown_run_stays_unknown(log: &impl RunLog) {
    let token = Token::random();
    let appended = log.append(token, Some(&batch(0, 1)), KEEP).await.expect("`append` failed");
    assert_eq!(appended, None, "`append` made a run");
    assert_eq!(log.close(token, 0, KEEP).await.expect("`close` failed"), None);
    assert!(!log.stop(token).await.expect("`stop` failed"), "`stop` found a run that is not there");
    assert_eq!(log.read(token, 0).await.expect("`read` failed"), None);
}

async fn batches_come_back_as_they_were(log: &impl RunLog) {
    let (run, other) = (Run::create(log).await, Run::create(log).await);
    let awkward = "{\"text\":\"你好 🚀 \\u0000 data: '; id: 7\"}\n{}\n";
    // Ids that sort differently as text and as numbers.
    let batches = [batch(0, 9), Batch::new(9, awkward, false), Batch::new(11, "{}\n", true)];
    for batch in &batches {
        assert_eq!(run.append(Some(batch)).await.last, batch.last);
    }
    log.create(run.token, KEEP).await.expect("a repeated `create` failed");
    for (after, skipped) in [(0, 0), (8, 0), (9, 1), (10, 1), (11, 2), (12, 3), (u64::MAX, 3)] {
        assert_eq!(run.read_all(after).await, batches[skipped..], "reading after the id {after}");
        assert_eq!(run.read(after).await.0.last, 12, "the status of a read after the id {after}");
    }
    assert_eq!(other.read_all(0).await, [], "a run has the events of another");
}

async fn only_the_next_batch_is_taken(log: &impl RunLog) {
    let run = Run::create(log).await;
    assert_eq!(run.append(Some(&batch(1, 1))).await.last, 0, "a run began after its first event");
    run.append(Some(&batch(0, 3))).await;
    for (wrong, fault) in
        [(batch(0, 3), "repeats"), (batch(2, 3), "overlaps"), (batch(4, 1), "skips")]
    {
        assert_eq!(run.append(Some(&wrong)).await.last, 3, "a batch that {fault} was taken");
    }
    assert_eq!(run.append(None).await.last, 3);
    assert_eq!(run.read_all(0).await, [batch(0, 3)]);
}

async fn closing_is_final(log: &impl RunLog) {
    let run = Run::create(log).await;
    run.append(Some(&batch(0, 2))).await;
    for wrong in [1, 3] {
        assert!(
            !run.close(wrong).await.is_closed,
            "a run was closed at an id that is not its last"
        );
    }
    assert!(run.close(2).await.is_closed && run.close(2).await.is_closed);
    log.create(run.token, KEEP).await.expect("a repeated `create` failed");
    let status = run.append(Some(&batch(2, 1))).await;
    assert_eq!((status.is_closed, status.last), (true, 2), "a closed run took a batch");
    assert!(run.read(0).await.0.is_closed);
    assert_eq!(run.read_all(0).await, [batch(0, 2)]);
    assert!(Run::create(log).await.close(0).await.is_closed, "an empty run was not closed");
}

async fn a_race_to_append_or_close_has_one_winner(log: &impl RunLog) {
    let race = async |_| {
        let (run, first) = (Run::create(log).await, batch(0, 1));
        let (one, two, closed) =
            tokio::join!(run.append(Some(&first)), run.append(Some(&first)), run.close(0));
        let stored = run.read_all(0).await.len() as u64;
        assert_eq!(stored, u64::from(!closed.is_closed), "both or neither won");
        assert_eq!((one.last, two.last), (stored, stored), "a writer was told the wrong status");
    };
    join_all((0..20).map(race)).await;
}

async fn reads_are_bounded(log: &impl RunLog) {
    let run = Run::create(log).await;
    let line = |len: usize| format!("\"{}\"\n", "x".repeat(len));
    let mut batches = Vec::from_iter((0..40).map(|after| Batch::new(after, line(10_000), false)));
    batches.push(Batch::new(40, line(16 << 20), false));
    for batch in &batches {
        run.append(Some(batch)).await;
    }
    let (_, mut page) = run.read(0).await;
    page.pop();
    let size: usize = page.iter().map(|batch| batch.lines.len()).sum();
    assert!(size < PAGE_SIZE, "a read went on after {size} bytes");
    assert!(run.read_all(0).await == batches, "large batches came back changed");
}

async fn a_stop_reaches_the_writer(log: &impl RunLog) {
    let run = Run::create(log).await;
    assert!(!run.append(None).await.is_stopped);
    assert!(log.stop(run.token).await.expect("`stop` failed"));
    let status = run.append(Some(&batch(0, 1))).await;
    assert!(status.is_stopped, "the writer was not told of a stop");
    assert_eq!(status.last, 1, "a stopped run must still take its last events");
}

async fn writers_and_viewers_are_seen_for_a_moment(log: &impl RunLog) {
    let (written, watched) = (Run::create(log).await, Run::create(log).await);
    assert!(!written.append(None).await.has_viewer, "a run that nobody has read has a viewer");
    assert!(written.read(0).await.0.has_writer && written.append(None).await.has_viewer);
    assert!(watched.read(0).await.0.has_writer, "a new run has no writer");
    for _ in 0..14 {
        sleep(Duration::from_millis(250)).await;
        tokio::join!(written.append(None), watched.read(0));
    }
    assert!(!written.append(None).await.has_viewer, "a viewer that has left is still seen");
    assert!(!watched.read(0).await.0.has_writer, "a writer that has left is still seen");
    assert!(written.read(0).await.0.has_writer, "an idle writer is not seen");
    assert!(watched.append(None).await.has_viewer, "a viewer is not seen");
}

async fn runs_expire(log: &impl RunLog) {
    let (closed, abandoned) = (Run::create(log).await, Run::create(log).await);
    let (renewed, brief) = (Run::create(log).await, Duration::from_secs(1));
    log.close(closed.token, 0, brief).await.expect("`close` failed");
    for run in [&abandoned, &renewed] {
        log.append(run.token, None, brief).await.expect("`append` failed");
    }
    renewed.append(None).await;
    closed.close(0).await;
    sleep(3 * brief).await;
    for run in [closed, abandoned] {
        assert_eq!(
            log.read(run.token, 0).await.expect("`read` failed"),
            None,
            "a run was kept too long"
        );
    }
    renewed.read(0).await;
}

async fn waiting_ends(log: &impl RunLog) {
    let (run, start) = (Run::create(log).await, Instant::now());
    let has_waited = log.wait(run.token, 0).await;
    assert!(start.elapsed() < Duration::from_secs(3), "`wait` took too long");
    assert!(
        !has_waited || start.elapsed() > Duration::from_millis(10),
        "`wait` says that it has waited and has not, which would make the server spin"
    );
}
