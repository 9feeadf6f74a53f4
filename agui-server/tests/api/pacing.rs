use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use agui_core::Event;
use agui_server::{Endpoint, RunOutcome};
use agui_sse::EventDecoder;
use http_body_util::BodyExt;
use tokio::time::{Instant, sleep};

use crate::{hooked, next_chunk, read_until, rest, run, start, texts};

/// Each chunk after the run's start, with its time in milliseconds: its deltas, or `:` for a heartbeat.
async fn timeline(endpoint: Endpoint) -> Vec<(u128, String)> {
    let (mut body, began, mut seen) = (start(&endpoint).await, Instant::now(), Vec::new());
    while let Some(frame) = body.frame().await {
        let chunk = frame.unwrap().into_data().unwrap();
        let events: Vec<Event> = EventDecoder::new().read(&chunk[..]).map(Result::unwrap).collect();
        let deltas =
            Vec::from_iter(events.iter().filter_map(Event::delta).map(|delta| delta.as_str()))
                .join("|");
        let shown = if chunk == agui_sse::HEARTBEAT { ":".into() } else { deltas };
        seen.extend((!shown.is_empty()).then(|| (began.elapsed().as_millis(), shown)));
    }
    seen
}

/// Waits the milliseconds before each delta, and a while after the last.
fn scripted(script: &'static [(u64, &str)]) -> Endpoint {
    Endpoint::new(move |_, run| async move {
        let mut text = run.text().await?;
        for &(pause, delta) in script {
            if pause > 0 {
                sleep(Duration::from_millis(pause)).await;
            }
            text.push(delta).await?;
        }
        sleep(Duration::from_secs(1)).await;
        Ok(())
    })
}

fn at<const N: usize>(chunks: [(u128, &str); N]) -> [(u128, String); N] {
    chunks.map(|(time, shown)| (time, shown.into()))
}

#[tokio::test(start_paused = true)]
async fn each_event_leaves_at_once_a_burst_shares_a_write_and_silence_gets_heartbeats() {
    let endpoint = scripted(&[(5, "a"), (5, "b"), (0, "c"), (0, "d"), (40_000, "e")]);
    assert_eq!(
        timeline(endpoint).await,
        at([(5, "a"), (10, "b|c|d"), (15_010, ":"), (30_010, ":"), (40_010, "e")])
    );
}

#[tokio::test(start_paused = true)]
async fn merging_never_delays_a_first_token_or_one_after_a_pause() {
    let endpoint = scripted(&[(5, "a"), (3, "b"), (3, "c"), (15, "d"), (100, "e")])
        .merge_window(Duration::from_millis(16));
    assert_eq!(timeline(endpoint).await, at([(5, "a"), (21, "bc"), (37, "d"), (126, "e")]));
}

#[tokio::test(start_paused = true)]
async fn merging_lets_the_first_token_of_each_item_through() {
    let endpoint = Endpoint::new(|_, run| async move {
        let (mut thought, mut text) = (run.reasoning().await?, run.text().await?);
        thought.push("a").await?;
        sleep(Duration::from_millis(1)).await;
        text.push("b").await?;
        sleep(Duration::from_secs(1)).await;
        Ok(())
    });
    assert_eq!(
        timeline(endpoint.merge_window(Duration::from_millis(500))).await,
        at([(0, "a"), (1, "b")])
    );
}

fn flood(deltas: usize, written: Arc<AtomicUsize>) -> Endpoint {
    Endpoint::new(move |_, run| {
        let written = written.clone();
        async move {
            let mut text = run.text().await?;
            for _ in 0..deltas {
                text.push("x".repeat(1024)).await?;
                written.fetch_add(1, Ordering::Relaxed);
            }
            Ok(())
        }
    })
}

#[tokio::test(start_paused = true)]
async fn a_client_that_never_reads_costs_one_queue_and_is_dropped() {
    for merges in [false, true] {
        let written = Arc::new(AtomicUsize::new(0));
        let endpoint = flood(200_000, written.clone());
        let (endpoint, mut hook) =
            hooked(if merges { endpoint.merge_window(Duration::from_secs(1)) } else { endpoint });
        let mut body = start(&endpoint).await;
        let finished = hook.recv().await.unwrap();
        assert!(matches!(finished.outcome, RunOutcome::Stalled));
        assert_eq!(finished.duration.as_secs(), 60);
        assert!(written.load(Ordering::Relaxed) < 80);
        assert!(body.frame().await.unwrap().is_err());
    }
}

#[tokio::test(start_paused = true)]
async fn a_burst_never_fails_a_client_that_reads_however_slowly() {
    let endpoint = flood(2000, Arc::default());
    assert_eq!(texts(&run(&endpoint).await.1)[0].len(), 2000 * 1024);

    let mut body = start(&endpoint).await;
    for _ in 0..5 {
        sleep(Duration::from_secs(50)).await;
        next_chunk(&mut body).await;
    }
    assert!(rest(body).await.contains("RUN_FINISHED"));
}

#[tokio::test]
async fn an_agent_that_never_awaits_anything_else_still_streams_and_can_be_stopped() {
    let (endpoint, mut hook) = hooked(Endpoint::new(|_, run| async move {
        let mut text = run.text().await?;
        text.push("first").await?;
        std::thread::sleep(Duration::from_millis(2));
        text.push("second").await?;
        loop {
            text.push("").await?;
        }
    }));
    read_until(&mut start(&endpoint).await, "second").await;
    assert!(matches!(hook.recv().await.unwrap().outcome, RunOutcome::Disconnected));
}
