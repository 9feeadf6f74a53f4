//! Puts a Python LangGraph service behind AG-UI. `service.py` is the other half.
//!
//! `cargo run --example gateway -- SERVICE_URL [PORT]`

use agui_adapters::Format;
use agui_core::RunInput;
use agui_server::{Endpoint, Finished, Run, RunOutcome};
use axum::Router;
use serde_json::json;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let service: reqwest::Url =
        arguments.next().ok_or("usage: gateway SERVICE_URL [PORT]")?.parse()?;
    let port: u16 = arguments.next().map_or(Ok(8000), |port| port.parse())?;

    let http = reqwest::Client::new();
    let endpoint = Endpoint::new(move |input: RunInput, run: Run| {
        // The graph keeps the thread's history, so it needs only what is new.
        let request = http.post(service.clone()).json(&json!({
            "threadId": input.thread_id,
            "message": input.messages.last().map(|message| message.text()),
            "resume": input.resume,
        }));
        async move { run.relay(Format::LangChain, request.send().await?).await.map(drop) }
    })
    .on_finish(async |finished: Finished| {
        if let RunOutcome::Failed(error) = finished.outcome {
            eprintln!("run failed: {:?}", error.to_string());
        }
    });

    let listener = agui_server::listen(("127.0.0.1", port)).await?;
    println!("http://{}/", listener.local_addr()?);
    Ok(axum::serve(listener, Router::new().fallback_service(endpoint)).await?)
}
