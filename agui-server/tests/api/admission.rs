//! Which requests become runs, and whose run is stopped.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use agui_core::{Message, RunInput, ToJson};
use agui_server::{Admission, Endpoint, Refusal, Run, RunKey, RunOutcome, Runs};
use axum::body::Body;
use axum::http::StatusCode;
use axum::response::Response;
use futures_util::{StreamExt, stream};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};

use crate::{call, hooked, input, read_until, request, rest, run, texts};

fn waiting() -> Endpoint {
    Endpoint::new(|_, run| async move {
        run.say("started").await?;
        pending().await
    })
}

async fn post(endpoint: &Endpoint) -> Response {
    call(endpoint, request(input().to_json())).await
}

fn assert_busy(response: Response) {
    assert_eq!(response.status(), StatusCode::SERVICE_UNAVAILABLE);
    assert_eq!(response.headers()["retry-after"], "1");
}

fn key_of(response: &Response) -> RunKey {
    response.headers()["agui-run-key"].to_str().unwrap().parse().unwrap()
}

#[tokio::test(start_paused = true)]
async fn runs_past_the_cap_are_refused_until_one_ends() {
    let runs = Runs::new();
    let [one, other] = [(); 2].map(|()| waiting().max_runs(2).runs(&runs));
    let (first, _second) = (post(&one).await, post(&other).await);
    assert_busy(post(&one).await);
    assert_busy(post(&other).await);

    assert!(runs.stop(key_of(&first)));
    rest(first.into_body()).await;
    assert_eq!(post(&one).await.status(), StatusCode::OK);
}

#[tokio::test(start_paused = true)]
async fn requests_count_together_until_their_runs_end() {
    let size = input().to_json().len();
    let endpoint = waiting().max_request_size(size).max_total_request_size(2 * size);
    let (first, _second) = (post(&endpoint).await, post(&endpoint).await);
    assert_busy(post(&endpoint).await);
    drop(first);
    sleep(Duration::from_millis(1)).await;
    assert_eq!(post(&endpoint).await.status(), StatusCode::OK);
    assert_eq!(post(&waiting().max_total_request_size(1)).await.status(), StatusCode::OK);
}

#[tokio::test(start_paused = true)]
async fn a_body_that_trickles_is_refused() {
    let drip = stream::repeat(" ").then(async |space| {
        sleep(Duration::from_secs(50)).await;
        Ok::<_, std::io::Error>(space)
    });
    let start = Instant::now();
    let response = call(&waiting(), request(Body::from_stream(drip))).await;
    assert_eq!((response.status().as_u16(), start.elapsed().as_secs()), (408, 60));
}

#[tokio::test(start_paused = true)]
async fn start_hooks_change_the_input_and_the_request_in_order() {
    let echo = Endpoint::new(|input: RunInput, run: Run| async move {
        assert_eq!(run.extensions().get::<RunKey>(), Some(&run.key()));
        run.say(String::from_iter(input.messages.iter().map(Message::text))).await
    });
    let add = |text: &'static str| {
        move |mut run: Admission| async move {
            run.input.messages.push(Message::user(text, text));
            let key = run.key();
            run.request.extensions.insert(key);
            Ok(run)
        }
    };
    let (_, report) = run(&echo.on_start(add(" one")).on_start(add(" two"))).await;
    assert_eq!(texts(&report), ["Hi one two"]);
}

#[tokio::test(start_paused = true)]
async fn a_guard_lives_until_the_finish_hook_returns_and_a_refusal_starts_nothing() {
    let permits = Arc::new(Semaphore::new(1));
    let seen = permits.clone();
    let endpoint = Endpoint::new(|_, _| async { Ok(()) })
        .on_start(move |mut run: Admission| {
            let permit = permits.clone().try_acquire_owned();
            async move {
                let refusal = Refusal::new(StatusCode::TOO_MANY_REQUESTS, "One \"at\" a time.");
                run.hold(permit.or(Err(refusal.retry_after(Duration::from_millis(2500))))?);
                Ok(run)
            }
        })
        .on_finish(|_| sleep(Duration::from_secs(2)));
    let mut first = post(&endpoint).await.into_body();
    read_until(&mut first, "RUN_FINISHED").await;

    let refused = post(&endpoint).await;
    assert_eq!(refused.status(), StatusCode::TOO_MANY_REQUESTS);
    assert_eq!(refused.headers()["retry-after"], "3");
    assert_eq!(rest(refused.into_body()).await, r#"{"error":"One \"at\" a time."}"#);
    rest(first).await;
    assert_eq!(seen.available_permits(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_start_hook_that_fails_gives_its_place_back() {
    let runs = Runs::new();
    let (endpoint, mut finished) = hooked(waiting().runs(&runs));
    let panics = endpoint.clone().on_start(async |_| panic!("no database"));
    let hangs = endpoint.clone().on_start(async |run| {
        let _held = run;
        pending().await
    });
    let spoils = endpoint.on_start(async |mut run: Admission| {
        run.input.thread_id = "x".repeat(1 << 20).into();
        Ok(run)
    });
    for (endpoint, status) in [(&panics, 500), (&hangs, 503), (&spoils, 400)] {
        assert_eq!(post(endpoint).await.status(), status);
        assert_eq!(runs.active(), 0);
    }
    let start = Instant::now();
    let (refused, ()) = tokio::join!(biased; post(&hangs), runs.shutdown());
    assert_busy(refused);
    assert!(start.elapsed().is_zero() && finished.try_recv().is_err());
}

#[tokio::test(start_paused = true)]
async fn two_users_with_the_same_ids_do_not_stop_each_other() {
    let runs = Runs::new();
    let (endpoint, mut finished) = hooked(waiting().runs(&runs));
    let (mine, _theirs) = (post(&endpoint).await, post(&endpoint).await);
    assert!(!runs.cancel("t", "r"));

    assert!(runs.stop(key_of(&mine)));
    let stopped = finished.recv().await.unwrap();
    assert!(stopped.key == key_of(&mine) && matches!(stopped.outcome, RunOutcome::Cancelled));
    rest(mine.into_body()).await;
    assert_eq!((runs.active(), runs.stop(stopped.key)), (1, false));
}

#[tokio::test(start_paused = true)]
async fn a_run_can_be_stopped_while_it_is_being_admitted() {
    let runs = Runs::new();
    let endpoint = waiting().runs(&runs).on_start(move |run: Admission| {
        assert!(runs.stop(run.key()));
        async { Ok(run) }
    });
    assert_eq!(run(&endpoint).await.1.ending, agui_core::Ending::Cancelled);
}

#[tokio::test(start_paused = true)]
async fn a_client_that_reads_a_large_event_slowly_has_not_stalled() {
    let endpoint = Endpoint::new(|_, run: Run| async move {
        run.say("x".repeat(4 << 20)).await?;
        run.say("more").await
    });
    let (mut body, mut last) = (post(&endpoint).await.into_body().into_data_stream(), Vec::new());
    while let Some(chunk) = body.next().await {
        last = chunk.unwrap().into();
        sleep(Duration::from_secs(last.len() as u64 / 32_000)).await;
    }
    assert!(String::from_utf8(last).unwrap().contains("success"));
}

#[tokio::test(start_paused = true)]
async fn a_compact_run_is_stopped_by_its_key() {
    let runs = Runs::new();
    let response = call(&waiting().compact().runs(&runs), request(r#"{"message":"Hi"}"#)).await;
    assert!(runs.stop(key_of(&response)));
    assert!(rest(response.into_body()).await.contains("aborted"));
}
