//! Resumable runs on two replicas, while their log fails.

mod faulty;

use std::time::Duration;

use agui_core::{Message, RunInput, ToJson};
use agui_server::run_log::{MemoryLog, RunLog, Token};
use agui_server::{Endpoint, Finished, Resumable, Run, Runs};
use axum::body::Body;
use axum::http::Request;
use axum::response::Response;
use http_body_util::BodyExt;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep};

use self::faulty::Faulty;
use crate::{call, consume, hooked, input, read_until, request, rest, texts};

const SECOND: Duration = Duration::from_secs(1);

/// Its message is "COUNT SIZE". It writes that many numbers of that size, ten in a second.
fn counter() -> Endpoint {
    Endpoint::new(|input: RunInput, run: Run| async move {
        let order = input.messages[0].text().into_owned();
        let (count, size) = order.split_once(' ').unwrap();
        let mut text = run.text().await?;
        for number in 0..count.parse()? {
            text.push(number_of(number, size.parse()?)).await?;
            sleep(SECOND / 10).await;
        }
        Ok(())
    })
}

fn number_of(number: usize, size: usize) -> String {
    format!("{number}{}", " ".repeat(size))
}

fn replica(log: impl RunLog) -> (Endpoint, mpsc::Receiver<Finished>) {
    hooked(counter().resumable(Resumable::new(log)))
}

async fn start(endpoint: &Endpoint, count: usize, size: usize) -> (Token, Body) {
    let input = RunInput::new("t", "r", [Message::user("u", format!("{count} {size}"))]);
    let response = call(endpoint, request(input.to_json())).await;
    let token = response.headers()["agui-resume-token"].to_str().unwrap().parse().unwrap();
    (token, response.into_body())
}

async fn attach(endpoint: &Endpoint, token: Token) -> Response {
    call(endpoint, Request::get(format!("/?resume={token}")).body(Body::empty()).unwrap()).await
}

/// Reads a run in the background. It gives how many numbers a client has, and the ending.
fn watch(body: Body) -> tokio::task::JoinHandle<(usize, String)> {
    tokio::spawn(async move {
        let (_, report) = consume(&input(), &rest(body).await);
        let text = texts(&report).concat();
        let numbers =
            Vec::from_iter(text.split_whitespace().map(|word| word.parse::<usize>().unwrap()));
        assert!(numbers.iter().copied().eq(0..numbers.len()), "{numbers:?}");
        let ending = report.ending.to_string();
        (numbers.len(), if ending.ends_with("[RUN_LOST]") { "lost".into() } else { ending })
    })
}

async fn outcome(hook: &mut mpsc::Receiver<Finished>) -> String {
    hook.recv().await.unwrap().outcome.to_string()
}

/// A run of 5 s with a viewer on each replica, which meets `fault` after 2 s. Gives what the viewers
/// end with, and the hook.
async fn with_fault(
    size: usize,
    fault: impl AsyncFnOnce(&Faulty, Token),
) -> ([(usize, String); 2], String) {
    let log = Faulty::new();
    let ((owner, mut hook), (other, _)) = (replica(log.clone()), replica(log.clone()));
    // A slow log must not count as a client that has stalled.
    let (token, body) = start(&owner.stall_timeout(SECOND), 50, size).await;
    let viewers = [watch(body), watch(attach(&other, token).await.into_body())];
    sleep(2 * SECOND).await;
    fault(&log, token).await;
    let [near, far] = viewers;
    ([near.await.unwrap(), far.await.unwrap()], outcome(&mut hook).await)
}

fn all_whole() -> ([(usize, String); 2], String) {
    ([(50, "success".into()), (50, "success".into())], "success".into())
}

#[tokio::test(start_paused = true)]
async fn the_log_in_memory_passes_the_suite() {
    agui_testkit::stores::check_run_log(&MemoryLog::new(32 << 20)).await;
}

#[tokio::test(start_paused = true)]
async fn nobody_notices_an_outage_of_four_seconds() {
    assert_eq!(with_fault(1, async |log, _| log.go_down(4 * SECOND)).await, all_whole());
}

#[tokio::test(start_paused = true)]
async fn what_a_failover_loses_is_sent_again() {
    for kept in [None, Some(0), Some(10)] {
        assert_eq!(
            with_fault(1, async |log, token| log.fail_over(token, kept).await).await,
            all_whole()
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_loss_too_large_to_repair_is_lost_for_all() {
    for kept in [None, Some(2)] {
        let (viewers, hook) =
            with_fault(20_000, async |log, token| log.fail_over(token, kept).await).await;
        assert_eq!([&viewers[0].1, &viewers[1].1, &hook], ["lost", "lost", "failed"]);
    }
}

#[tokio::test(start_paused = true)]
async fn an_ending_whose_answer_was_lost_is_the_same_for_viewer_and_hook() {
    let log = Faulty::new();
    let ((owner, mut hook), (other, _)) = (replica(log.clone()), replica(log.other_connection()));
    log.go_down_at_the_ending(15 * SECOND);
    let (token, body) = start(&owner, 3, 1).await;
    let (near, far) = (watch(body), watch(attach(&other, token).await.into_body()));
    assert_eq!(
        [near.await.unwrap(), far.await.unwrap()],
        [(3, "success".into()), (3, "success".into())]
    );
    assert_eq!(outcome(&mut hook).await, "success");
}

#[tokio::test(start_paused = true)]
async fn an_ending_that_a_failover_loses_is_put_back() {
    let log = Faulty::new();
    let ((owner, _hook), (other, _)) = (replica(log.clone()), replica(log.clone()));
    let (token, body) = start(&owner, 9, 1).await;
    rest(body).await;
    log.fail_over(token, Some(3)).await;
    assert_eq!(
        watch(attach(&other, token).await.into_body()).await.unwrap(),
        (9, "success".into())
    );
}

#[tokio::test(start_paused = true)]
async fn a_writer_that_comes_back_too_late_cannot_end_the_run_otherwise() {
    let log = Faulty::new();
    let ((owner, mut hook), (other, _)) = (replica(log.clone()), replica(log.other_connection()));
    let (token, body) = start(&owner, 20, 1).await;
    let (near, far) = (watch(body), watch(attach(&other, token).await.into_body()));
    sleep(SECOND).await;
    log.go_down(7 * SECOND);
    let endings = [near.await.unwrap().1, far.await.unwrap().1, outcome(&mut hook).await];
    assert_eq!(endings, ["lost", "lost", "failed"]);
}

#[tokio::test(start_paused = true)]
async fn a_viewer_that_cannot_reach_the_log_gives_no_verdict() {
    let log = Faulty::new();
    let cut_off = log.other_connection();
    let ((owner, mut hook), (other, _)) = (replica(log), replica(cut_off.clone()));
    let (token, _body) = start(&owner, 20, 1).await;
    let far = attach(&other, token).await.into_body();
    cut_off.go_down(20 * SECOND);
    assert!(far.collect().await.is_err());
    assert_eq!(attach(&other, token).await.status(), 503);
    assert_eq!(
        watch(attach(&other, token).await.into_body()).await.unwrap(),
        (20, "success".into())
    );
    assert_eq!(outcome(&mut hook).await, "success");
}

#[tokio::test(start_paused = true)]
async fn shutdown_waits_until_the_ending_is_stored() {
    let (log, runs) = (Faulty::new(), Runs::new());
    let (token, _body) =
        start(&counter().resumable(Resumable::new(log.clone())).runs(&runs), 99, 1).await;
    sleep(SECOND).await;
    log.go_down(3 * SECOND);
    runs.shutdown().await;
    let (status, batches) = log.read(token, 0).await.unwrap().unwrap();
    assert!(status.is_closed);
    assert!(str::from_utf8(&batches.last().unwrap().lines).unwrap().contains("cancelled"));
}

#[tokio::test(start_paused = true)]
async fn a_slow_viewer_keeps_its_run_and_a_stalled_one_does_not() {
    let (endpoint, mut hook) = replica(MemoryLog::new(64 << 20));
    let (_, mut slow) = start(&endpoint, 1200, 1000).await;
    while hook.is_empty() {
        slow.frame().await.unwrap().unwrap();
        sleep(50 * SECOND).await;
    }
    assert_eq!(outcome(&mut hook).await, "success");

    let ((_, stalled), since) = (start(&endpoint, 1200, 1000).await, Instant::now());
    assert_eq!((outcome(&mut hook).await, since.elapsed().as_secs()), ("cancelled".into(), 90));
    assert!(stalled.collect().await.is_err());
}

#[tokio::test(start_paused = true)]
async fn the_largest_run_is_the_one_that_a_full_log_fails() {
    let (endpoint, _hook) = replica(MemoryLog::new(100_000));
    let small = watch(start(&endpoint, 100, 1).await.1);
    let large = watch(start(&endpoint, 3, 1).await.1);
    assert_eq!(large.await.unwrap().1, "success");
    let large = watch(start(&endpoint, 999, 1000).await.1);
    assert_eq!(
        (large.await.unwrap().1, small.await.unwrap()),
        ("lost".into(), (100, "success".into()))
    );
}

#[tokio::test(start_paused = true)]
async fn a_viewer_whose_finished_run_is_dropped_is_not_told_to_try_again() {
    let (endpoint, mut hook) = replica(MemoryLog::new(1 << 20));
    let (_, behind) = start(&endpoint, 40, 20_000).await;
    assert_eq!(outcome(&mut hook).await, "success");
    watch(start(&endpoint, 40, 20_000).await.1).await.unwrap();
    assert!(watch(behind).await.unwrap().1.ends_with("[RUN_EXPIRED]"));
}

#[tokio::test(start_paused = true)]
async fn a_log_that_panics_loses_the_run_for_all() {
    let (viewers, hook) = with_fault(1, async |log, _| log.panic_at_the_ending()).await;
    assert_eq!([&viewers[0].1, &viewers[1].1, &hook], ["lost", "lost", "failed"]);
}

#[tokio::test(start_paused = true)]
async fn the_event_that_passes_the_size_of_a_run_is_neither_sent_nor_saved() {
    let (endpoint, mut hook) =
        hooked(counter().resumable(Resumable::in_memory().max_run_size(2500)));
    let (count, ending) = watch(start(&endpoint, 3, 1000).await.1).await.unwrap();
    assert!(count == 2 && ending.contains("MODEL_ERROR"), "{count} {ending}");
    let finished = hook.recv().await.unwrap();
    assert_eq!(finished.outcome.to_string(), "failed");
    assert_eq!(finished.new_messages().next().unwrap().0.text().len(), 2002);
}

#[tokio::test(start_paused = true)]
async fn viewers_past_the_cap_are_refused() {
    let endpoint = counter().resumable(Resumable::in_memory().max_viewers(2));
    let (token, _first) = start(&endpoint, 99, 1).await;
    let second = attach(&endpoint, token).await;
    assert_eq!([second.status(), attach(&endpoint, token).await.status()], [200, 503]);
    assert_eq!(call(&endpoint, request(input().to_json())).await.status(), 503);
    drop(second);
    sleep(SECOND).await;
    assert_eq!(attach(&endpoint, token).await.status(), 200);
}

#[tokio::test(start_paused = true)]
async fn a_heartbeat_after_an_id_has_no_empty_line() {
    let endpoint = counter().heartbeat(SECOND / 30).resumable(Resumable::in_memory());
    let stream = read_until(&mut start(&endpoint, 3, 1).await.1, "RUN_FINISHED").await;
    assert!(stream.contains(": keep-alive\n"));
    assert!(stream.split_terminator("\n\n").all(|frame| frame.contains("data: ")), "{stream}");
}
