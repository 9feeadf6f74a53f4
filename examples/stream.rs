//! Starts an agent on loopback, streams one run to the terminal through the client, and exits.

use std::io::{self, Write};
use std::time::Duration;

use agui_client::Client;
use agui_core::{Event, RunInput, strip_controls};
use agui_server::{AgentError, Run};
use axum::Router;
use serde_json::json;
use tokio::time::sleep;

async fn agent(_input: RunInput, run: Run) -> Result<(), AgentError> {
    let mut call = run.tool_call("weather").await?;
    call.arguments(json!({ "city": "北京" })).await?;
    sleep(Duration::from_millis(300)).await;
    call.result("21 °C, clear").await?;

    let mut answer = run.text().await?;
    for word in "It is 21 °C and clear in 北京 ☀️ A good day for a walk.".split_inclusive(' ')
    {
        answer.push(word).await?;
        sleep(Duration::from_millis(40)).await;
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let listener = agui_server::listen("127.0.0.1:0").await?;
    let url = format!("http://{}/agent", listener.local_addr()?);
    let app = Router::new().route("/agent", agui_server::endpoint(agent));
    tokio::spawn(axum::serve(listener, app).into_future());

    let mut thread = Client::new(url)?.thread();
    let mut run = thread.send("What is the weather?").await?;
    while let Some(event) = run.next().await {
        match event? {
            Event::ToolCallStart(call) => print!("→ {} ", strip_controls(&call.tool_call_name)),
            Event::ToolCallResult(result) => {
                println!("= {}", strip_controls(&result.content.text()))
            }
            Event::TextMessageContent(text) => print!("{}", strip_controls(&text.delta)),
            _ => {}
        }
        io::stdout().flush()?;
    }
    println!("\n[{}]", run.finish().await.ending);
    Ok(())
}
