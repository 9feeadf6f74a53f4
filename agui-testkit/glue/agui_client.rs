//! Joins `agui-client` to `agui test-client`.

use agui_core::{Ending, Event, RunInput};
use serde_json::{Value, json};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let task: Value = serde_json::from_reader(std::io::stdin())?;
    let input: RunInput = serde_json::from_value(task["input"].clone())?;
    let mut thread =
        agui_client::Client::new(task["url"].as_str().ok_or("no URL")?)?.thread_from(input);

    let (mut events, mut run_error) = (Vec::new(), None);
    let mut run = thread.run().await?;
    while let Some(Ok(event)) = run.next().await {
        if let Event::RunError(error) = &event {
            run_error = Some(error.message.clone());
        }
        events.push(event);
    }
    let finished = run.finish().await;
    let outcome = match finished.ending {
        Ending::Rejected(_) => "failed",
        Ending::Truncated => "truncated",
        _ => "completed",
    };
    let report = json!({
        "outcome": outcome,
        "error": (outcome != "completed").then(|| finished.ending.to_string()),
        "runError": run_error,
        "warnings": Vec::from_iter(finished.warnings.iter().map(ToString::to_string)),
        "events": events,
        "messages": thread.conversation().messages(),
        "state": thread.conversation().state(),
    });
    println!("{report}");
    Ok(())
}
