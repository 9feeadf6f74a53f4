//! One agent behind real pages of CopilotKit, assistant-ui and `useChat`, in Chromium.

use std::time::Duration;

use agui_agent::{Agent, Model};
use agui_core::dialect::AiSdk;
use agui_schema::Registry;
use agui_server::threads::MemoryStore;
use agui_server::{CopilotKit, Resumable, Run, Threads};
use agui_testkit::model::{self, Prompt, Reply};
use axum::Router;
use axum::extract::Path;
use axum::response::Html;
use axum::routing::get;
use serde_json::json;

use crate::{node, serve};

/// Calls the tool that the user names, and then repeats its result. Or it counts, or fails.
fn script(prompt: &Prompt) -> Reply {
    let (reply, said) =
        (Reply::new().paced(100, Duration::from_millis(100)), prompt.question().trim());
    let call = |reply: Reply, arguments: &str| reply.call_with_id("call_0", said, arguments);
    let count = |reply: Reply, letter| {
        (0..100).fold(reply, |reply, number| reply.text(format!("{letter}{number} ")))
    };
    match (said, prompt.results().pop()) {
        ("book twice", None) => {
            reply.call("book", r#"{"name":"Oslo"}"#).call("book", r#"{"name":"Rome"}"#)
        }
        ("book twice", Some(_)) => Reply::refusal(401, None),
        (_, Some(result)) => reply.text(format!("It says: {result}")),
        ("weather", _) => call(reply.reasoning("They want a forecast."), r#"{"name":"Oslo"}"#),
        ("book", _) => call(reply, r#"{"name":"Oslo"}"#),
        ("locate", _) => call(reply, "{}"),
        ("note", _) => call(reply, r#"{"type":"note","text":"Bring a coat."}"#),
        ("count", _) => count(reply, 'n'),
        ("count again", _) => count(reply, 'm'),
        _ => Reply::refusal(401, None),
    }
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct City {
    name: String,
}

async fn passes(front_end: &str) {
    let mut components = Registry::new();
    components.register("note", json!({ "properties": { "text": { "type": "string" } } })).unwrap();
    let agent = Agent::new(Model::llama_cpp("m").base_url(model::serve(script).await.unwrap()))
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
