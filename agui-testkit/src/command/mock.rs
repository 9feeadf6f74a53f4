//! `agui mock`.

use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use agui_core::{Limits, RunInput};
use agui_server::{AgentError, Endpoint, Run};
use anyhow::{Context, Result};
use axum::Router;
use axum::body::Bytes;
use futures_util::{StreamExt, stream};
use serde_json::json;
use tokio::time::sleep;
use tower_http::cors::CorsLayer;

use crate::command::arguments::Wire;
use crate::command::faults::{Faults, frame};
use crate::command::script::Script;
use crate::command::source::{BadInput, Source};
use crate::container::Container;

/// Serve a scripted agent or a scripted model on loopback. It prints its URL first.
///
/// Every run of the agent shows text, a tool call and a component. Pages of any origin may call it.
#[derive(clap::Args)]
pub struct Options {
    /// Be the model of your own agent, for `agui check --scenarios`. It speaks Chat Completions,
    /// OpenAI Responses, Anthropic Messages and Gemini, and takes any key and any model's name.
    #[arg(long, conflicts_with_all = ["dialect", "replay", "cut_after", "stall_after", "error_after", "chunk"])]
    model: bool,
    /// The port; 0 picks a free one.
    #[arg(long, default_value_t = 8000)]
    port: u16,
    /// What it speaks.
    #[arg(long, value_enum, default_value = "ag-ui")]
    dialect: Wire,
    /// Milliseconds between deltas.
    #[arg(long, value_name = "MS", default_value_t = 20)]
    pace: u64,
    /// Serve this recording's events instead of the script.
    #[arg(long, value_name = "FILE")]
    replay: Option<PathBuf>,
    #[command(flatten)]
    faults: Faults,
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(options: &Options) -> Result<ExitCode> {
    let pace = Duration::from_millis(options.pace);
    let endpoint = Endpoint::new(move |input, run| script(input, run, pace));
    let (faults, dialect) = (options.faults, options.dialect.dialect());
    let app = match (options.dialect, &options.replay) {
        _ if options.model => {
            let script = Script::new(pace);
            crate::model::routes(move |prompt| script.answer(prompt))
        }
        (Wire::Protobuf, replay) => {
            anyhow::ensure!(
                replay.is_none() && faults.is_none(),
                "--replay and the faults need SSE"
            );
            Router::new().fallback_service(endpoint.protobuf())
        }
        (_, None) => {
            Router::new().fallback(move |request| faults.respond(endpoint, dialect, request))
        }
        (_, Some(path)) => {
            let mut frames = read_frames(path)?;
            frames.truncate(faults.count().unwrap_or(usize::MAX));
            Router::new().fallback(async move || {
                let paced = stream::iter(frames).then(move |frame| async move {
                    sleep(pace).await;
                    frame
                });
                (agui_sse::HEADERS, faults.body(paced, dialect))
            })
        }
    };
    let listener = agui_server::listen((Ipv4Addr::LOCALHOST, options.port)).await;
    let listener = listener.with_context(|| format!("cannot listen on port {}", options.port))?;
    println!("http://{}/", listener.local_addr()?);
    axum::serve(listener, app.layer(CorsLayer::permissive())).await?;
    Ok(ExitCode::SUCCESS)
}

fn read_frames(path: &Path) -> Result<Vec<Bytes>> {
    let (mut container, mut frames) = (Container::new(Limits::default().event_size), Vec::new());
    let mut add = |json: &str, _| frames.push(frame(json));
    Source::of(path).for_each_chunk(|chunk| {
        container.push(chunk, &mut add).map_err(|error| BadInput(error.to_string()))?;
        Ok(true)
    })?;
    container.end();
    if let Some(lost) = container.take_lost().first() {
        anyhow::bail!(BadInput(crate::command::format::describe(lost)));
    }
    let rest = container.rest();
    if !rest.is_empty() {
        add(&rest, 0);
    }
    anyhow::ensure!(!frames.is_empty(), BadInput(format!("{} has no event", path.display())));
    Ok(frames)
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
