//! Tests of the public API, by topic. Most call the service directly, on a paused clock.

mod admission;
#[cfg(feature = "ai-sdk")]
mod ai_sdk;
#[cfg(feature = "copilotkit")]
mod copilotkit;
mod endings;
mod limits;
mod network;
mod pacing;
#[cfg(feature = "adapters")]
mod relay;
mod requests;
#[cfg(feature = "resume")]
mod resume;
mod spans;
mod state;
#[cfg(feature = "threads")]
mod threads;
mod turns;
mod writing;

use agui_core::{Consumer, Event, Report, RunInput, ToJson};
use agui_server::{Endpoint, Finished};
use agui_sse::RunDecoder;
use axum::body::Body;
use axum::http::Request;
use axum::response::Response;
use http_body_util::BodyExt;
use tokio::sync::mpsc;
use tower_service::Service;

fn input() -> RunInput {
    RunInput::new("t", "r", [agui_core::Message::user("u", "Hi")])
}

fn request(body: impl Into<Body>) -> Request<Body> {
    Request::post("/").header("content-type", "application/json").body(body.into()).unwrap()
}

async fn call(endpoint: &Endpoint, request: Request<Body>) -> Response {
    endpoint.clone().call(request).await.unwrap().map(Body::new)
}

async fn start(endpoint: &Endpoint) -> Body {
    call(endpoint, request(input().to_json())).await.into_body()
}

async fn next_chunk(body: &mut Body) -> String {
    String::from_utf8(body.frame().await.unwrap().unwrap().into_data().unwrap().into()).unwrap()
}

/// Reads chunks until one holds `text`, and returns them all.
async fn read_until(body: &mut Body, text: &str) -> String {
    let mut seen = String::new();
    while !seen.contains(text) {
        seen += &next_chunk(body).await;
    }
    seen
}

async fn rest(body: Body) -> String {
    String::from_utf8(body.collect().await.unwrap().to_bytes().into()).unwrap()
}

/// What a client makes of a response, which must give it no warning.
fn consume(input: &RunInput, body: &str) -> (Vec<Event>, Report) {
    let mut run = RunDecoder::from(Consumer::new().with_conversation(input)).read(body.as_bytes());
    let events = run.by_ref().map(|update| update.unwrap().event).collect();
    let report = run.finish().unwrap();
    assert_eq!(report.warnings, []);
    (events, report)
}

async fn run_with(input: RunInput, endpoint: &Endpoint) -> (Vec<Event>, Report) {
    consume(&input, &rest(call(endpoint, request(input.to_json())).await.into_body()).await)
}

async fn run(endpoint: &Endpoint) -> (Vec<Event>, Report) {
    run_with(input(), endpoint).await
}

async fn run_compact(endpoint: Endpoint) -> Report {
    let response = call(&endpoint.compact(), request(r#"{"message":"Hi"}"#)).await;
    let mut run = RunDecoder::from(Consumer::compact("t", "r"));
    run.push(rest(response.into_body()).await.as_bytes());
    run.finish()
}

fn hooked(endpoint: Endpoint) -> (Endpoint, mpsc::Receiver<Finished>) {
    let (sender, receiver) = mpsc::channel(8);
    let hook = move |finished| {
        let sender = sender.clone();
        async move { sender.send(finished).await.unwrap() }
    };
    (endpoint.on_finish(hook), receiver)
}

fn texts(report: &Report) -> Vec<String> {
    report.conversation.messages()[1..].iter().map(|message| message.text().into()).collect()
}
