//! The chat example: its page in Chromium, and its agent against an OpenAI-style server.

use std::convert::Infallible;
use std::time::Duration;

use agui_client::Client;
use axum::Router;
use axum::body::Body;
use axum::http::HeaderMap;
use axum::routing::post;
use futures_util::{StreamExt, stream};
use tokio::sync::mpsc;

use crate::{built, node, serve, spawn_server};

fn chat() -> tokio::process::Command {
    let mut command = built("examples/chat");
    command.env("CHAT_PORT", "0").env("CHAT_DB", ":memory:").env_remove("CHAT_BASE_URL");
    command
}

#[tokio::test]
async fn the_page_works_in_chromium() {
    let (_server, url) = spawn_server(&mut chat()).await;
    assert_eq!(node(&["js/chat.mjs", &url], "").await, ["passed"]);
}

#[tokio::test]
async fn stop_closes_the_connection_to_the_model() {
    let (sender, mut requests) = mpsc::channel(1);
    let model = post(async move |headers: HeaderMap, body: String| {
        let (held, released) = mpsc::channel::<()>(1);
        sender.send((headers, body, released)).await.unwrap();
        let first = stream::iter([Ok::<_, Infallible>(
            "data: {\"choices\":[{\"delta\":{\"content\":\"Hi\"}}]}\n\n",
        )]);
        Body::from_stream(first.chain(stream::pending()).inspect(move |_| _ = &held))
    });
    let base = serve(Router::new().route("/v1/chat/completions", model)).await + "/v1";
    let (_server, url) = spawn_server(chat().envs([
        ("CHAT_BASE_URL", &*base),
        ("CHAT_MODEL", "m"),
        ("CHAT_API_KEY", "k"),
    ]))
    .await;

    let mut thread = Client::new(url + "agent").unwrap().thread();
    let mut run = thread.send("Hello").await.unwrap();
    while run.next().await.unwrap().unwrap().delta().is_none() {}
    let (headers, body, mut released) = requests.recv().await.unwrap();
    assert!(headers["authorization"] == "Bearer k" && body.contains(r#""content":"Hello""#));
    assert!(!released.is_closed());
    drop(run);
    assert_eq!(tokio::time::timeout(Duration::from_secs(5), released.recv()).await, Ok(None));
}
