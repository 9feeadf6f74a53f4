//! The official client on our protobuf, and Chromium on our WebSocket and resumable runs.

use std::time::Duration;

use agui_server::{Endpoint, Resumable};
use agui_testkit::strategy;
use axum::Router;
use axum::body::Body;
use axum::middleware::map_response;
use axum::response::{Html, Response};
use axum::routing::get;
use futures_util::StreamExt;
use serde_json::json;

use crate::{node, serve};

fn endpoint() -> Endpoint {
    Endpoint::new(|_, run| async move {
        run.set_state(json!({"list": [1, 0.5, null, {"a": true}]})).await?;
        let mut text = run.text().await?;
        for delta in ["你", "好", " ", "🚀"] {
            text.push(delta).await?;
            tokio::time::sleep(Duration::from_millis(30)).await;
        }
        text.end().await?;
        run.tool_call("look").await?.result("seen").await
    })
}

#[tokio::test]
async fn the_official_client_reads_our_protobuf() {
    let url = serve(Router::new().fallback_service(endpoint().protobuf())).await;
    let report = &node(&["js/protobuf.mjs", &url], "").await[0];
    assert_eq!(report["contentType"], "application/vnd.ag-ui.event+proto");
    assert_eq!(
        [&report["messages"][0]["content"], &report["messages"][1]["content"]],
        ["你好 🚀", "seen"]
    );
    assert_eq!(report["state"], json!({"list": [1, 0.5, null, {"a": true}]}));
}

#[tokio::test]
async fn the_official_codec_gives_back_the_bytes_of_every_kind_of_event() {
    use proptest::strategy::{Strategy, ValueTree};
    let mut runner = proptest::test_runner::TestRunner::new(strategy::seeded(1));
    let events = Vec::from_iter(
        (0..1000).map(|_| strategy::event().new_tree(&mut runner).unwrap().current()),
    );
    let tasks = events.iter().map(|event| {
        let mut frame = Vec::new();
        agui_proto::encode_event(event, &mut frame);
        json!({ "event": event, "bytes": frame[4..] })
    });
    assert_eq!(
        node(&["js/protobuf.mjs"], &serde_json::Value::from_iter(tasks).to_string()).await,
        [json!([])]
    );
}

#[tokio::test]
async fn chromium_uses_the_websocket_and_reconnects_by_event_source() {
    // Each response ends after a few chunks, and asks for a quick return.
    let cut = map_response(async |response: Response| {
        let retry = futures_util::stream::iter(
            (response.status() == 200).then_some(Ok("retry: 10\n\n".into())),
        );
        response.map(|body| Body::from_stream(retry.chain(body.into_data_stream().take(2))))
    });
    let app = Router::new()
        .route_service("/resumable", endpoint().resumable(Resumable::in_memory()))
        .layer(cut)
        .route_service("/socket", endpoint().websocket([]))
        .route("/", get(Html("")));
    let report = &node(&["js/transports.mjs", &serve(app).await], "").await[0];
    assert_eq!(report["socket"], json!(["你好 🚀", "INVALID_INPUT", "cancelled"]));
    assert!(report["text"] == "你好 🚀" && report["opened"].as_u64() > Some(1), "{report}");
}

#[tokio::test]
async fn httpx_sse_gets_no_empty_event_within_a_resumable_run() {
    let endpoint = endpoint().heartbeat(Duration::from_millis(5)).resumable(Resumable::in_memory());
    let url = serve(Router::new().fallback_service(endpoint)).await;
    let mut python = tokio::process::Command::new("python");
    let output = python.args(["python/read_sse.py", &url]).output().await.unwrap();
    let events: Vec<String> = serde_json::from_slice(&output.stdout).unwrap();
    let last = events.iter().position(|data| data.contains("RUN_FINISHED")).unwrap();
    assert!(!events[..last].contains(&String::new()), "{events:?}");
}
