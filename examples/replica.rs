//! One of several replicas, any of which serves a run that another started.
//!
//! `cargo run --example replica -- redis://127.0.0.1/` prints its URL, and then how each run ends.
//! Several URLs are the nodes of a Redis Cluster. The agent counts to the number in the user's message.

use std::time::Duration;

use agui_core::RunInput;
use agui_server::run_log::RedisLog;
use agui_server::{AgentError, Endpoint, Finished, Resumable, Run, Runs};
use redis::cluster::ClusterClient;

async fn count(input: RunInput, run: Run) -> Result<(), AgentError> {
    let last = input.messages.last().and_then(|message| message.text().parse().ok()).unwrap_or(100);
    let mut text = run.text().await?;
    for number in 1..=last {
        text.push(format!("{number} ")).await?;
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    Ok(())
}

fn resumable(urls: Vec<String>) -> redis::RedisResult<Resumable> {
    if let [url] = &urls[..] {
        return Ok(Resumable::redis(redis::Client::open(url.as_str())?));
    }
    let cluster = ClusterClient::new(urls)?;
    Ok(Resumable::new(RedisLog::connect_with(move || {
        let cluster = cluster.clone();
        async move { cluster.get_async_connection().await }
    })))
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let runs = Runs::new();
    let endpoint = Endpoint::new(count)
        .resumable(resumable(std::env::args().skip(1).collect())?)
        .on_finish(async |run: Finished| println!("{}: {}", run.run_id, run.outcome))
        .runs(&runs);
    let shutdown = async move {
        _ = tokio::signal::ctrl_c().await;
        runs.shutdown().await;
    };
    let listener = agui_server::listen("127.0.0.1:0").await?;
    println!("http://{}/", listener.local_addr()?);
    let app = axum::Router::new().fallback_service(endpoint);
    Ok(axum::serve(listener, app).with_graceful_shutdown(shutdown).await?)
}
