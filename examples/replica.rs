//! One of several replicas, any of which serves a run that another started.
//!
//! `cargo run --example replica -- redis://127.0.0.1/` prints its URL. The agent counts to the
//! number in the user's message.

use std::time::Duration;

use agui_core::RunInput;
use agui_server::{AgentError, Endpoint, Resumable, Run};

async fn count(input: RunInput, run: Run) -> Result<(), AgentError> {
    let last = input.messages.last().and_then(|message| message.text().parse().ok()).unwrap_or(100);
    let mut text = run.text().await?;
    for number in 1..=last {
        text.push(format!("{number} ")).await?;
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let redis = redis::Client::open(std::env::args().nth(1).ok_or("usage: replica REDIS_URL")?)?;
    let endpoint = Endpoint::new(count).resumable(Resumable::redis(redis));
    let listener = agui_server::listen("127.0.0.1:0").await?;
    println!("http://{}/", listener.local_addr()?);
    Ok(axum::serve(listener, axum::Router::new().fallback_service(endpoint)).await?)
}
