//! One agent behind real pages of CopilotKit, assistant-ui and `useChat`, in Chromium.

use std::convert::Infallible;
use std::time::Duration;

use agui_agent::{Agent, Model};
use agui_core::dialect::AiSdk;
use agui_schema::Registry;
use agui_server::threads::MemoryStore;
use agui_server::{CopilotKit, Resumable, Run, Threads};
use axum::Router;
use axum::body::Body;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use crate::{node, serve};

/// Calls the tool that the user names, and then repeats its result. Or it counts, or fails.
async fn model(request: String) -> Response {
    let request: Value = serde_json::from_str(&request).unwrap();
    let last = request["messages"].as_array().unwrap().last().unwrap();
    let said = last["content"].as_str().unwrap().trim();
    let call = |arguments: &str| json!({ "tool_calls": [{ "id": "call_0", "function": { "name": said, "arguments": arguments } }] });
    let count = |letter| {
        Vec::from_iter((0..100).map(|number| json!({ "content": format!("{letter}{number} ") })))
    };
    let deltas = match said {
        _ if last["role"] == "tool" => vec![json!({ "content": format!("It says: {said}") })],
        "weather" => vec![
            json!({ "reasoning_content": "They want a forecast." }),
            call(r#"{"name":"Oslo"}"#),
        ],
        "book" => vec![call(r#"{"name":"Oslo"}"#)],
        "locate" => vec![call("{}")],
        "note" => vec![call(r#"{"type":"note","text":"Bring a coat."}"#)],
        "count" => count('n'),
        "count again" => count('m'),
        _ => return StatusCode::UNAUTHORIZED.into_response(),
    };
    let payloads =
        deltas.into_iter().map(|delta| json!({ "choices": [{ "delta": delta }] }).to_string());
    let frames = stream::iter(payloads.chain(["[DONE]".into()])).then(async |payload| {
        tokio::time::sleep(Duration::from_millis(100)).await;
        Ok::<_, Infallible>(format!("data: {payload}\n\n"))
    });
    Body::from_stream(frames).into_response()
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct City {
    name: String,
}

async fn passes(front_end: &str) {
    let mut components = Registry::new();
    components.register("note", json!({ "properties": { "text": { "type": "string" } } })).unwrap();
    let agent =
        Agent::new(Model::llama_cpp("m").base_url(serve(Router::new().fallback(model)).await))
            .tool("weather", "", async |City { name }, run: Run| {
                run.set_state_at("/city", &name).await?;
                Ok(format!("Sunny in {name}."))
            })
            .tool_with_approval("book", "", async |City { name }| Ok(format!("Booked {name}.")))
            .components(components);

    let threads = Threads::new(MemoryStore::default(), |_| Some("me"));
    let plain = agent.endpoint().threads(&threads);
    let resumable = plain.clone().resumable(Resumable::in_memory());
    let page = async |Path(name): Path<String>| {
        Html(format!(
            r#"<meta charset="utf-8"><div id="root"></div><script type="module" src="/built/{name}.js"></script>"#
        ))
    };
    let script = async |Path(name): Path<String>| {
        (
            [("content-type", "text/javascript")],
            std::fs::read(format!("front-ends/built/{name}")).unwrap(),
        )
    };
    let app = Router::new()
        .route("/pages/{name}", get(page))
        .route("/built/{name}", get(script))
        .nest("/threads", threads.routes(&resumable))
        .nest("/copilotkit", CopilotKit::new(&threads).agent("default", resumable.clone()).routes())
        .route_service("/agent", resumable)
        .route_service("/chat", plain.dialect(AiSdk));
    assert_eq!(node(&["front-ends/drive.mjs", &serve(app).await, front_end], "").await, ["passed"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn copilotkit() {
    passes("copilotkit").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn assistant_ui() {
    passes("assistant-ui").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn use_chat() {
    passes("use-chat").await;
}
