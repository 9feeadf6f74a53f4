use std::future::pending;
use std::time::Duration;

use agui_core::{Ending, ErrorCode, RunInput, Status};
use agui_server::{AgentError, Endpoint, Finished, Run, RunOutcome, Runs};
use axum::http::StatusCode;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout};

use crate::{call, consume, hooked, input, read_until, request, rest, run, start};

async fn half_way(run: &Run) -> Result<(), AgentError> {
    sleep(Duration::from_millis(30)).await;
    run.say("Whole.").await?;
    run.text().await?.push("Half").await?;
    run.tool_call("pay").await?.push("{\"amount\":1").await
}

async fn stuck(_: RunInput, run: Run) -> Result<(), AgentError> {
    half_way(&run).await?;
    pending().await
}

fn saved(finished: &Finished) -> Vec<(String, Status)> {
    finished.new_messages().map(|(message, status)| (message.text().into(), status)).collect()
}

/// The hook's one call.
async fn only_call(endpoint: Endpoint, mut hook: mpsc::Receiver<Finished>) -> Finished {
    drop(endpoint);
    let finished = hook.recv().await.unwrap();
    assert!(hook.recv().await.is_none());
    finished
}

#[tokio::test(start_paused = true)]
async fn a_disconnect_stops_an_idle_agent_at_once_and_the_half_is_saved() {
    let (endpoint, hook) = hooked(Endpoint::new(stuck));
    let mut body = start(&endpoint).await;
    read_until(&mut body, "amount").await;
    let left_at = Instant::now();
    drop(body);

    let finished = only_call(endpoint, hook).await;
    assert_eq!(left_at.elapsed(), Duration::ZERO);
    assert!(matches!(finished.outcome, RunOutcome::Disconnected));
    assert_eq!(
        saved(&finished),
        [("Whole.".into(), Status::Done), ("Half".into(), Status::Aborted)]
    );
    assert_eq!(finished.time_to_first_token, Some(Duration::from_millis(30)));
}

#[tokio::test(start_paused = true)]
async fn a_task_that_outlives_the_run_learns_of_it_and_its_writes_fail() {
    let (sender, mut late) = mpsc::channel(1);
    let (endpoint, hook) = hooked(Endpoint::new(move |_, run: Run| {
        let sender = sender.clone();
        tokio::spawn(async move {
            run.stopped().await;
            sender.send(run.say("Too late.").await.is_err()).await
        });
        pending()
    }));
    let body = start(&endpoint).await;
    sleep(Duration::from_secs(1)).await;
    drop(body);
    assert_eq!(late.recv().await, Some(true));
    assert!(matches!(only_call(endpoint, hook).await.outcome, RunOutcome::Disconnected));
}

#[tokio::test(start_paused = true)]
async fn the_error_of_a_write_after_a_cancel_does_not_change_the_outcome() {
    let (endpoint, hook) = hooked(Endpoint::new(|_, run: Run| async move {
        run.cancel();
        run.say("Too late.").await
    }));
    assert_eq!(run(&endpoint).await.1.ending, Ending::Cancelled);
    assert!(matches!(only_call(endpoint, hook).await.outcome, RunOutcome::Cancelled));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cancel_does_not_wait_for_the_closure_of_update_state() {
    let runs = Runs::new();
    let stopper = runs.clone();
    let (sender, mut verdict) = mpsc::unbounded_channel();
    let endpoint = Endpoint::new(move |_, run: Run| {
        let (stopper, sender) = (stopper.clone(), sender.clone());
        async move {
            run.update_state(move |_| {
                let (cancelled, wait) = std::sync::mpsc::channel();
                std::thread::spawn(move || cancelled.send(stopper.cancel("t", "r")));
                sender.send(wait.recv_timeout(Duration::from_secs(10))).unwrap();
            })
            .await
        }
    });
    let _body = start(&endpoint.runs(&runs)).await;
    assert_eq!(verdict.recv().await, Some(Ok(true)));
}

#[tokio::test(start_paused = true)]
async fn a_cancel_closes_what_is_open_and_says_so() {
    let runs = Runs::new();
    let (endpoint, hook) = hooked(Endpoint::new(stuck).runs(&runs));
    let mut body = start(&endpoint).await;
    let seen = read_until(&mut body, "amount").await;
    assert_eq!((runs.cancel("other", "r"), runs.cancel("t", "r")), (false, true));

    let (_, report) = consume(&input(), &(seen + &rest(body).await));
    let statuses: Vec<_> = report
        .conversation
        .messages()
        .iter()
        .map(|message| report.conversation.status(message))
        .collect();
    assert_eq!(
        (report.ending, statuses),
        (Ending::Cancelled, vec![Status::Done, Status::Done, Status::Aborted])
    );
    assert!(matches!(only_call(endpoint, hook).await.outcome, RunOutcome::Cancelled));
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_cancels_waits_for_the_hooks_and_refuses_new_runs() {
    let runs = Runs::new();
    let endpoint =
        Endpoint::new(stuck).compact().runs(&runs).on_finish(|_| sleep(Duration::from_secs(3)));
    let ask = || call(&endpoint, request(r#"{"message":"Hi"}"#));
    let mut body = ask().await.into_body();
    read_until(&mut body, "tool_start").await;

    let began = Instant::now();
    runs.shutdown().await;
    assert_eq!((began.elapsed().as_secs(), runs.active()), (3, 0));
    assert_eq!(rest(body).await, "data: {\"type\":\"finish\",\"reason\":\"aborted\"}\n\n");
    assert_eq!(ask().await.status(), StatusCode::SERVICE_UNAVAILABLE);
}

#[tokio::test(start_paused = true)]
async fn an_error_or_a_panic_is_one_friendly_run_error() {
    const SECRET: &str = "postgres://admin:hunter2@db";
    for (way, code) in [
        ("error", ErrorCode::ModelError),
        ("panic", ErrorCode::ModelError),
        ("coded", ErrorCode::RateLimit),
    ] {
        let (endpoint, hook) = hooked(Endpoint::new(move |_, run| async move {
            half_way(&run).await?;
            match way {
                "error" => Err(std::io::Error::other(SECRET).into()),
                "coded" => Err(AgentError::new(ErrorCode::RateLimit).with_detail(SECRET)),
                _ => panic!("{SECRET}"),
            }
        }));
        let body = rest(start(&endpoint).await).await;
        assert!(!body.contains("hunter2") && !body.contains("TOOL_CALL_END"));
        assert!(
            matches!(consume(&input(), &body).1.ending, Ending::Failed(error) if error.code == Some(code))
        );

        let finished = only_call(endpoint, hook).await;
        assert!(
            matches!(&finished.outcome, RunOutcome::Failed(error) if error.to_string().contains(SECRET))
        );
        assert_eq!(saved(&finished)[1].1, Status::Error);
    }
}

#[tokio::test(start_paused = true)]
async fn a_timeout_has_its_own_code() {
    let endpoint =
        Endpoint::new(|_, _| async { Ok(timeout(Duration::from_secs(1), pending()).await?) });
    assert!(
        matches!(run(&endpoint).await.1.ending, Ending::Failed(error) if error.code == Some(ErrorCode::Timeout))
    );
}

#[tokio::test(start_paused = true)]
async fn panics_before_the_agent_starts_and_in_the_hook_are_contained() {
    let runs = Runs::new();
    let agent = |_, _| -> std::future::Ready<_> { panic!("at once") };
    let endpoint = Endpoint::new(agent).runs(&runs).on_finish(|_| async { panic!("in the hook") });
    assert!(matches!(run(&endpoint).await.1.ending, Ending::Failed(_)));
    runs.shutdown().await;
}

#[tokio::test(start_paused = true)]
async fn the_response_ends_when_the_hook_has_saved_unless_that_takes_long() {
    for (saving, ends_after) in [(2, 2), (60, 5)] {
        let endpoint = Endpoint::new(|_, _| async { Ok(()) })
            .on_finish(move |_| sleep(Duration::from_secs(saving)));
        let (mut body, began) = (start(&endpoint).await, Instant::now());
        read_until(&mut body, "RUN_FINISHED").await;
        assert_eq!(began.elapsed(), Duration::ZERO);
        rest(body).await;
        assert_eq!(began.elapsed().as_secs(), ends_after);
    }
}

#[tokio::test(start_paused = true)]
async fn a_body_that_stops_arriving_does_not_hold_the_server() {
    let runs = Runs::new();
    let endpoint = Endpoint::new(stuck).runs(&runs);
    let ask = || {
        call(
            &endpoint,
            request(axum::body::Body::from_stream(futures_util::stream::pending::<
                std::io::Result<String>,
            >())),
        )
    };
    assert_eq!(ask().await.status(), StatusCode::REQUEST_TIMEOUT);
    assert_eq!(tokio::join!(ask(), runs.shutdown()).0.status(), StatusCode::SERVICE_UNAVAILABLE);
}

#[tokio::test(start_paused = true)]
async fn debug_output_holds_no_credentials_or_text() {
    let runs = Runs::new();
    let (endpoint, hook) = hooked(Endpoint::new(stuck).runs(&runs));
    let mut request = request(agui_core::ToJson::to_json(&input()));
    request.headers_mut().insert("authorization", "hunter2".parse().unwrap());
    let mut body = call(&endpoint, request).await.into_body();
    read_until(&mut body, "amount").await;
    let live = format!("{runs:?}");
    drop(body);
    let shown = format!("{live} {:?}", only_call(endpoint, hook).await);
    assert!(!shown.contains("hunter2") && !shown.contains("Half"));
}
