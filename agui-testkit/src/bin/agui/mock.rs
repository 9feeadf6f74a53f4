//! `agui mock`.

use std::net::Ipv4Addr;
use std::process::ExitCode;
use std::time::Duration;

use agui_core::RunInput;
use agui_server::{AgentError, Endpoint, Run};
use anyhow::{Context, Result};
use axum::Router;
use serde_json::json;
use tokio::time::sleep;
use tower_http::cors::CorsLayer;

use crate::Dialect;

/// Serve a scripted agent on loopback, for front-end work. It prints its URL first.
///
/// Every run shows text, a tool call and a component. Pages of any origin may call it.
#[derive(clap::Args)]
pub struct Options {
    /// The port; 0 picks a free one.
    #[arg(long, default_value_t = 8000)]
    port: u16,
    /// What it speaks.
    #[arg(long, value_enum, default_value = "ag-ui")]
    dialect: Dialect,
    /// Milliseconds between deltas.
    #[arg(long, value_name = "MS", default_value_t = 20)]
    pace: u64,
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(options: &Options) -> Result<ExitCode> {
    let pace = Duration::from_millis(options.pace);
    let endpoint = Endpoint::new(move |input, run| script(input, run, pace));
    let endpoint = match options.dialect {
        Dialect::AgUi => endpoint,
        Dialect::Compact => endpoint.compact(),
    };
    let listener = agui_server::listen((Ipv4Addr::LOCALHOST, options.port)).await;
    let listener = listener.with_context(|| format!("cannot listen on port {}", options.port))?;
    println!("http://{}/", listener.local_addr()?);
    axum::serve(listener, Router::new().fallback_service(endpoint).layer(CorsLayer::permissive()))
        .await?;
    Ok(ExitCode::SUCCESS)
}

async fn script(_: RunInput, run: Run, pace: Duration) -> Result<(), AgentError> {
    let say = async |text: &str| {
        let mut message = run.text().await?;
        for word in text.split_inclusive(' ') {
            message.push(word).await?;
            sleep(pace).await;
        }
        message.end().await
    };
    say("Let me look up the weather in 北京 🔍").await?;

    let mut call = run.tool_call("get_weather").await?;
    for piece in ["{\"city\":", "\"北京\"", "}"] {
        call.push(piece).await?;
        sleep(pace).await;
    }
    call.result(json!({ "celsius": 21, "sky": "clear" }).to_string()).await?;

    let rows = [["Today", "21 °C"], ["Tomorrow", "18 °C"]];
    let table =
        |rows: &[[&str; 2]]| json!({ "type": "table", "columns": ["Day", "High"], "rows": rows });
    let mut forecast = run.activity("table", table(&rows[..1])).await?;
    sleep(pace).await;
    forecast.update(table(&rows)).await?;
    say("It is **21 °C** and clear ☀️").await
}
