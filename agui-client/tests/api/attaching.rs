//! A server whose resumable streams are faulty.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use agui_client::{Client, Error, RunReport};
use agui_core::Ending;
use axum::Router;
use tokio::time::sleep;

use crate::{serve, texts};

/// A run of three deltas, of which only the events with these ids are there.
fn events(ids: &[usize]) -> String {
    let delta =
        |text| format!(r#"{{"type":"TEXT_MESSAGE_CHUNK","messageId":"m","delta":"{text}"}}"#);
    let run = |kind| format!(r#"{{"type":"RUN_{kind}","threadId":"t","runId":"r"}}"#);
    let all = [run("STARTED"), delta("a"), delta("b"), delta("c"), run("FINISHED")];
    let end = if ids.contains(&5) { "id: end\n\n" } else { "" };
    String::from_iter(ids.iter().map(|id| format!("data: {}\nid: {id}\n\n", all[id - 1]))) + end
}

/// Gives the report, the text and the number of requests. The last body is repeated.
async fn follow(bodies: Vec<String>) -> (RunReport, String, usize) {
    let requests = Arc::new(AtomicUsize::new(0));
    let counter = requests.clone();
    let answer = async move || {
        let body = bodies[counter.fetch_add(1, Ordering::Relaxed).min(bodies.len() - 1)].clone();
        ([("content-type", "text/event-stream"), ("agui-resume-token", "token")], body)
    };
    // The paused clock jumps to the next timer while sockets are awaited, so one must always be near.
    tokio::spawn(async {
        loop {
            sleep(Duration::from_millis(5)).await;
        }
    });
    let mut thread = Client::new(serve(Router::new().fallback(answer)).await).unwrap().thread();
    let report = thread.send("Hi").await.unwrap().finish().await;
    (report, texts(&thread).pop().unwrap(), requests.load(Ordering::Relaxed))
}

#[tokio::test(start_paused = true)]
async fn a_gap_or_a_repeat_is_mended_by_attaching_again() {
    for faulty in [&[1, 2, 4, 5][..], &[1, 2, 2, 3, 4, 5]] {
        let (report, text, requests) = follow(vec![events(faulty), events(&[3, 4, 5])]).await;
        assert_eq!((report.ending.is_success(), text.as_str(), requests), (true, "abc", 2));
    }
}

#[tokio::test(start_paused = true)]
async fn a_gap_that_stays_is_never_a_success() {
    let (report, text, _) = follow(vec![events(&[1, 2]), events(&[4, 5])]).await;
    assert_eq!((report.ending, text.as_str()), (Ending::Truncated, "a"));
    assert!(matches!(report.cause, Some(Error::Gap { after: 2, .. })));
}

#[tokio::test(start_paused = true)]
async fn attaches_that_bring_only_a_heartbeat_come_to_an_end() {
    let (report, _, requests) = follow(vec![events(&[1, 2]), ": keep-alive\n\n".into()]).await;
    assert_eq!((report.ending, requests), (Ending::Truncated, 11));
}
