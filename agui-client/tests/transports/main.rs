//! The client and the server on each transport.

mod resume_suite;
mod scripted_socket;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use agui_client::{Client, Error};
use agui_core::Ending;
use agui_core::input::Tool;
use agui_server::Resumable;
use axum::Router;
use axum::extract::Request;
use axum::middleware::map_request;

use self::resume_suite::{ANSWER, endpoint, serve, text_of};

#[tokio::test(flavor = "multi_thread")]
async fn the_log_in_memory_passes_the_suite() {
    resume_suite::run(Resumable::in_memory()).await;
}

#[tokio::test]
async fn a_full_log_drops_ended_runs_and_never_leaves_a_gap() {
    let url = serve(
        Router::new().fallback_service(endpoint().0.resumable(Resumable::in_memory_of(4000))),
    )
    .await;
    let (mut thread, mut tokens) = (Client::new(url).unwrap().thread(), Vec::new());
    for _ in 0..3 {
        let run = thread.send("short").await.unwrap();
        tokens.push(run.resume_token().unwrap().to_owned());
        assert!(run.finish().await.ending.is_success());
    }
    assert!(
        matches!(thread.attach(&tokens[0]).await, Err(Error::Status { status, .. }) if status == 404)
    );
    assert!(matches!(
        thread.send("endless").await.unwrap().finish().await.ending,
        Ending::Failed(_)
    ));
}

#[tokio::test]
async fn protobuf_goes_only_to_those_who_name_it() {
    let url = serve(Router::new().fallback_service(endpoint().0.protobuf())).await;
    let proto = "application/vnd.ag-ui.event+proto";
    for (accept, is_protobuf) in [
        ("*/*".into(), false),
        (format!("{proto};q=0"), false),
        (format!("text/event-stream, {proto}; q=0.1"), true),
    ] {
        let request = reqwest::Client::new()
            .post(&url)
            .header("accept", accept)
            .header("content-type", "application/json");
        let response =
            request.body(r#"{"threadId":"t","runId":"r","messages":[]}"#).send().await.unwrap();
        assert_eq!(response.headers()["content-type"] == proto, is_protobuf);
    }
    for url in [url, serve(Router::new().fallback_service(endpoint().0)).await] {
        let mut thread = Client::new(url).unwrap().protobuf().thread();
        assert!(thread.send("short").await.unwrap().finish().await.ending.is_success());
        assert_eq!(text_of(&thread), ANSWER.concat());
    }
}

#[tokio::test]
async fn one_websocket_carries_several_runs_and_a_cancel() {
    let ((endpoint, mut outcomes), requests) = (endpoint(), Arc::new(AtomicUsize::new(0)));
    let counter = requests.clone();
    let count = map_request(move |request: Request| {
        counter.fetch_add(1, Ordering::Relaxed);
        async { request }
    });
    let url = serve(Router::new().fallback_service(endpoint.websocket([])).layer(count)).await;
    let mut thread = Client::new(url).unwrap().websocket().thread();
    for _ in 0..2 {
        assert!(thread.send("short").await.unwrap().finish().await.ending.is_success());
        assert_eq!(
            (text_of(&thread), outcomes.recv().await.unwrap()),
            (ANSWER.concat(), "Success".into())
        );
        let stopped = thread.send("endless").await.unwrap().stop().await;
        assert!(matches!(stopped.cause, Some(Error::Stopped)));
        assert_eq!(outcomes.recv().await.unwrap(), "Cancelled");
    }
    assert_eq!(requests.load(Ordering::Relaxed), 1);

    let mut left = thread.send("endless").await.unwrap();
    left.next().await.unwrap().unwrap();
    drop(left);
    assert_eq!(outcomes.recv().await.unwrap(), "Disconnected");
}

#[tokio::test]
async fn the_cap_on_runs_holds_on_every_transport() {
    let (endpoint, _outcomes) = endpoint();
    let endpoint = endpoint.protobuf().websocket([]).max_runs(1);
    let resumable = endpoint.clone().resumable(Resumable::in_memory());
    let app = Router::new().route_service("/resumable", resumable).fallback_service(endpoint);
    let url = serve(app).await;
    let client = |path| Client::new(format!("{url}{path}")).unwrap();
    let mut open_socket = client("").websocket().thread();
    assert!(open_socket.send("short").await.unwrap().finish().await.ending.is_success());
    // A socket's run ends with its last event, a moment before its finish hook has returned.
    tokio::time::sleep(Duration::from_millis(100)).await;

    let mut holder = client("").thread();
    let _held = holder.send("endless").await.unwrap();
    for client in [client(""), client("").protobuf(), client("").websocket(), client("resumable")] {
        let Err(Error::Status { status, retry_after, .. }) = client.thread().send("short").await
        else {
            panic!("it was not refused");
        };
        assert_eq!((status.as_u16(), retry_after), (503, Some(Duration::from_secs(1))));
    }
    let Ending::Failed(error) = open_socket.send("short").await.unwrap().finish().await.ending
    else {
        panic!("it was not refused");
    };
    let error = serde_json::to_value(error).unwrap();
    assert_eq!(error["code"], "RUN_REFUSED");
    assert_eq!(error["metadata"], serde_json::json!({ "status": 503, "retryAfter": 1 }));
}

#[tokio::test]
async fn a_websocket_is_refused_to_other_origins() {
    let url =
        serve(Router::new().fallback_service(endpoint().0.websocket(["https://app.example"])))
            .await;
    for (origin, is_allowed) in [
        (url.trim_end_matches('/'), true),
        ("https://app.example", true),
        ("https://other.example", false),
        ("null", false),
    ] {
        let mut thread =
            Client::new(&url).unwrap().websocket().header("origin", origin).unwrap().thread();
        assert_eq!(thread.send("short").await.is_ok(), is_allowed, "{origin}");
    }
}

#[tokio::test]
async fn a_run_is_resumable_on_every_transport() {
    let (endpoint, mut outcomes) = endpoint();
    let endpoint = endpoint.protobuf().websocket([]).resumable(Resumable::in_memory());
    let plain = Client::new(serve(Router::new().fallback_service(endpoint)).await).unwrap();
    for client in [plain.clone(), plain.clone().protobuf(), plain.clone().websocket()] {
        let mut starter = client.thread();
        let mut left = starter.send("short").await.unwrap();
        left.next().await.unwrap().unwrap();
        let token = left.resume_token().unwrap().to_owned();
        drop(left);
        assert_eq!(outcomes.recv().await.unwrap(), "Success");

        let mut viewer = client.thread();
        assert!(viewer.attach(&token).await.unwrap().finish().await.ending.is_success());
        assert_eq!(text_of(&viewer), ANSWER.concat());

        _ = viewer.send("endless").await.unwrap().stop().await;
        assert_eq!(outcomes.recv().await.unwrap(), "Cancelled");
    }
}

#[tokio::test]
async fn settings_that_cannot_work_together_send_nothing() {
    let (endpoint, mut outcomes) = endpoint();
    let client = Client::new(serve(Router::new().fallback_service(endpoint)).await).unwrap();
    for conflicting in [client.clone().protobuf().compact(), client.clone().websocket().protobuf()]
    {
        assert!(matches!(conflicting.thread().send("short").await, Err(Error::Setting(_))));
    }
    let mut with_tool = client.compact().thread().with_tools([Tool::new("clock", "The time.")]);
    assert!(matches!(with_tool.send("short").await, Err(Error::NotCompact)));
    assert!(outcomes.try_recv().is_err());
}
