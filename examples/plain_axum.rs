//! An AG-UI endpoint on plain axum, from the types and the codec alone.

use std::time::Duration;

use agui_core::{Event, Limits, Producer, RunInput};
use agui_sse::{HEADERS, HEARTBEAT, encode_stream};
use axum::Router;
use axum::body::{Body, Bytes};
use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::routing::post;
use futures_util::{Stream, StreamExt, stream};
use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};

#[tokio::main]
async fn main() -> std::io::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let body = r#"{"threadId":"t","runId":"r","messages":[{"id":"u","role":"user","content":"Say this back"}]}"#;
    println!("curl -N http://{}/agent --json '{body}'", listener.local_addr()?);
    axum::serve(listener, Router::new().route("/agent", post(agent))).await
}

async fn agent(body: String) -> Result<impl IntoResponse, (StatusCode, String)> {
    let (input, _warnings) = RunInput::from_json(&body, &Limits::default())
        .map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))?;
    let chunks = Box::pin(encode_stream(echo(&input)));
    let with_heartbeats = stream::unfold(chunks, async |mut chunks| {
        let next = timeout(Duration::from_secs(15), chunks.next()).await;
        Some((next.unwrap_or(Some(Ok(Bytes::from_static(HEARTBEAT))))?, chunks))
    });
    Ok((HEADERS, Body::from_stream(with_heartbeats)))
}

/// Says the last message back, a word at a time.
fn echo(input: &RunInput) -> impl Stream<Item = Event> + use<> {
    let said = input.messages.last().map(|message| message.text()).unwrap_or_default();
    let mut producer = Producer::new(&input.thread_id, &input.run_id);
    for word in said.split_inclusive(' ') {
        producer.text(word).expect("the run is active");
    }
    producer.finish();
    stream::iter(Vec::from_iter(producer.drain())).then(async |event| {
        sleep(Duration::from_millis(100)).await;
        event
    })
}
