//! The routes for CopilotKit. A real page is tried in `interop/`.

use agui_core::ToJson;
use agui_server::threads::MemoryStore;
use agui_server::{CopilotKit, Endpoint, Threads};
use axum::body::Body;
use axum::http::Request;
use axum::response::Response;
use serde_json::{Value, json};

use crate::{input, rest};

fn runtime() -> CopilotKit {
    let threads = Threads::new(MemoryStore::default(), |request| {
        Some(request.headers.get("user")?.to_str().ok()?.to_owned())
    });
    CopilotKit::new(&threads).agent("default", Endpoint::new(|_, _| std::future::pending()))
}

/// A request with a body is a POST.
async fn ask(runtime: &CopilotKit, user: &str, path: &str, body: Option<&str>) -> Response {
    let request = Request::builder().method(if body.is_some() { "POST" } else { "GET" }).uri(path);
    let request = request.header("user", user).header("content-type", "application/json");
    runtime.respond(request.body(body.unwrap_or_default().to_owned()).unwrap()).await.map(Body::new)
}

async fn json_of(response: Response) -> Value {
    serde_json::from_str(&rest(response.into_body()).await).unwrap()
}

#[tokio::test(start_paused = true)]
async fn only_its_owner_lists_follows_or_stops_a_run() {
    let (runtime, input) = (runtime(), input().to_json());
    let running = ask(&runtime, "first", "/agent/default/run", Some(&input)).await;
    let stop = async |user, body| {
        json_of(ask(&runtime, user, "/agent/default/stop/t", Some(body)).await).await
    };

    assert_eq!(
        json_of(ask(&runtime, "second", "/threads", None).await).await["threads"],
        json!([])
    );
    assert_eq!(
        rest(ask(&runtime, "second", "/agent/default/connect", Some(&input)).await.into_body())
            .await,
        ""
    );
    assert_eq!(stop("second", "").await["stopped"], false);
    assert_eq!(stop("first", r#"{"runId":"an earlier one"}"#).await["stopped"], false);

    assert_eq!(stop("first", r#"{"runId":"r"}"#).await["stopped"], true);
    assert!(rest(running.into_body()).await.contains("cancelled"));
    assert_eq!(
        json_of(ask(&runtime, "first", "/threads", None).await).await["threads"][0]["name"],
        "Hi"
    );
}

#[tokio::test]
async fn a_bad_request_gets_its_status_and_a_message() {
    for (user, path, body, status) in [
        ("", "/info", None, 401),
        ("first", "/agent/other/run", Some("{}"), 404),
        ("first", "/agent/default/run", Some("{}"), 400),
        ("first", "/agent/default/connect", Some("[]"), 400),
        ("first", "/agent/default/stop/t", Some("{"), 400),
        ("first", "/transcribe", Some("{}"), 404),
    ] {
        let response = ask(&runtime(), user, path, body).await;
        assert_eq!(response.status(), status, "{path}");
        let body = json_of(response).await;
        assert!(body["error"].is_string() && body["message"].is_string());
    }
}
