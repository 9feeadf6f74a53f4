//! A chat page that shows the whole chain, from a model to the browser.
//!
//! `cargo run --example chat` talks to a scripted model. Set `CHAT_BASE_URL`, `CHAT_MODEL` and
//! `CHAT_API_KEY` for any OpenAI-style endpoint, and `CHAT_PORT` or `CHAT_DB` to move the rest.
//! With `CHAT_RESUMABLE=1` an answer carries on after a reload.

mod agent;
mod model;
mod script;
mod store;
mod tools;

use std::env;
use std::sync::Arc;

use agui_server::{Endpoint, Finished, Resumable, RunOutcome};
use axum::extract::{Path, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{BoxError, Json, Router};
use serde_json::Value;

use self::agent::Agent;
use self::store::Store;

const SCRIPT: &str = "text/javascript; charset=utf-8";
const PAGE: [(&str, &str, &str); 8] = [
    ("/", "text/html; charset=utf-8", include_str!("page/index.html")),
    ("/style.css", "text/css", include_str!("page/style.css")),
    ("/app.js", SCRIPT, include_str!("page/app.js")),
    ("/components.js", SCRIPT, include_str!("page/components.js")),
    ("/markdown.js", SCRIPT, include_str!("page/markdown.js")),
    ("/stream.js", SCRIPT, include_str!("page/stream.js")),
    ("/thread.js", SCRIPT, include_str!("page/thread.js")),
    ("/view.js", SCRIPT, include_str!("page/view.js")),
];

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let agent = Arc::new(Agent::new(model::Model::from_env()?)?);
    let store = Store::open(&env::var("CHAT_DB").unwrap_or("chat.sqlite".into()))?;
    let saver = store.clone();
    let endpoint = Endpoint::new(move |input, run| agent.clone().run(input, run))
        .on_finish(move |finished| save(saver.clone(), finished));

    let endpoint = match env::var_os("CHAT_RESUMABLE") {
        Some(_) => endpoint.resumable(Resumable::in_memory()),
        None => endpoint,
    };

    let mut app = Router::new()
        .route_service("/agent", endpoint)
        .route("/threads", get(async |State(store): State<Store>| reply(store.list().await)))
        .route(
            "/threads/{id}",
            get(async |State(store): State<Store>, Path(id)| reply(store.load(id).await)),
        );
    for (path, content_type, body) in PAGE {
        let policy = "default-src 'self'; frame-ancestors 'none'";
        let headers =
            [(header::CONTENT_TYPE, content_type), (header::CONTENT_SECURITY_POLICY, policy)];
        app = app.route(path, get((headers, body)));
    }
    let app = app.layer(middleware::from_fn(only_loopback_names)).with_state(store);

    let port: u16 = env::var("CHAT_PORT").map_or(Ok(8000), |port| port.parse())?;
    let listener = agui_server::listen(("127.0.0.1", port)).await?;
    println!("http://{}/", listener.local_addr()?);
    Ok(axum::serve(listener, app).await?)
}

/// Runs however a run ends, also when the page has gone.
async fn save(store: Store, finished: Finished) {
    if let RunOutcome::Failed(error) = &finished.outcome {
        eprintln!("run failed: {:?}", error.to_string());
    }
    if let Err(error) = store.save(&finished).await {
        eprintln!("cannot save the conversation: {error}");
    }
}

fn reply(result: Result<Value, BoxError>) -> Result<Json<Value>, StatusCode> {
    result.map(Json).map_err(|error| {
        eprintln!("cannot read the store: {error}");
        StatusCode::INTERNAL_SERVER_ERROR
    })
}

/// Another site could point its own name at this machine, then read conversations and spend the key.
async fn only_loopback_names(request: Request, next: Next) -> Response {
    let host = request.headers().get(header::HOST).and_then(|host| host.to_str().ok());
    match host.and_then(|host| host.split(':').next()) {
        Some("127.0.0.1" | "localhost") => next.run(request).await,
        _ => StatusCode::FORBIDDEN.into_response(),
    }
}
