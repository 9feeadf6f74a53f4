//! A chat page that shows the whole chain, from a model to a saved conversation in the browser.
//!
//! `cargo run --example chat` talks to a scripted model. For a real one, set `CHAT_PROVIDER` (a name
//! that `Model::of` knows), `CHAT_MODEL`, `CHAT_API_KEY` and perhaps `CHAT_BASE_URL`. `CHAT_PORT` and
//! `CHAT_DB` move the rest.

mod markdown;
mod page;
mod script;
mod tools;
mod upgrade;

use std::env;

use agui_agent::{Agent, Model};
use agui_server::threads::Sqlite;
use agui_server::{Finished, Resumable, RunOutcome, Runs, Threads};
use axum::BoxError;
use axum::extract::Request;
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};

/// Only this machine can reach the page, so all threads are one person's. With several users, take
/// the owner from what your authentication layer attaches to the request.
const OWNER: &str = "local";

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let store = Sqlite::open(setting("CHAT_DB").unwrap_or("chat.sqlite".into())).await?;
    let threads = Threads::new(store.clone(), |_| Some(OWNER));
    upgrade::import_first_format(&store, &threads, OWNER).await?;

    let agent = Agent::new(model().await?)
        .tool("get_weather", "Gives a sample forecast for a city.", tools::get_weather)
        .tool_with_approval("send_email", "Pretends to send an email.", tools::send_email)
        .components(tools::components()?);
    let runs = Runs::new();
    let endpoint = agent
        .endpoint()
        .threads(&threads)
        .resumable(Resumable::in_memory())
        .runs(&runs)
        .on_finish(report);
    let app = page::routes()
        .nest("/threads", threads.routes(&endpoint))
        .route_service("/agent", endpoint)
        .layer(middleware::from_fn(only_loopback_names));

    let port: u16 = setting("CHAT_PORT").map_or(Ok(8000), |port| port.parse())?;
    let listener = agui_server::listen(("127.0.0.1", port)).await?;
    println!("http://{}/", listener.local_addr()?);
    let shutdown = async move {
        _ = stop_signal().await;
        runs.shutdown().await;
    };
    Ok(axum::serve(listener, app).with_graceful_shutdown(shutdown).await?)
}

fn setting(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

async fn model() -> Result<Model, BoxError> {
    let (provider, base_url) = (setting("CHAT_PROVIDER"), setting("CHAT_BASE_URL"));
    if provider.is_none() && base_url.is_none() {
        return Ok(script::model().await?);
    }
    let name = setting("CHAT_MODEL").ok_or("set CHAT_MODEL to the model's name")?;
    let key = setting("CHAT_API_KEY").unwrap_or_default();
    Ok(Model::of(provider.as_deref().unwrap_or("chat"), &name, &key, base_url.as_deref())?)
}

async fn report(finished: Finished) {
    if let RunOutcome::Failed(error) = &finished.outcome {
        eprintln!("a run failed: {:?}", error.to_string());
    }
    if let Some(error) = &finished.save_error {
        eprintln!("a run could not be saved: {error}");
    }
}

/// Ctrl-C, or what a service manager sends.
async fn stop_signal() -> std::io::Result<()> {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let mut terminate = signal(SignalKind::terminate())?;
        tokio::select! {
            _ = terminate.recv() => Ok(()),
            result = tokio::signal::ctrl_c() => result,
        }
    }
    #[cfg(not(unix))]
    tokio::signal::ctrl_c().await
}

/// Another site could point its own name at this machine, then read conversations and spend the key.
async fn only_loopback_names(request: Request, next: Next) -> Response {
    let host = request.headers().get(header::HOST).and_then(|host| host.to_str().ok());
    match host.and_then(|host| host.split(':').next()) {
        Some("127.0.0.1" | "localhost") => next.run(request).await,
        _ => StatusCode::FORBIDDEN.into_response(),
    }
}
