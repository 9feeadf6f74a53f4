//! The official client against our server.

use std::time::Duration;

use agui_core::RunInput;
use agui_core::outcome::{Interrupt, TokenUsage};
use agui_server::{AgentError, Endpoint, Run};
use axum::Router;
use serde_json::json;
use tokio::sync::mpsc;

use crate::{official_client, serve};

/// Uses every handle, and ends as its path says.
async fn agent(_: RunInput, run: Run) -> Result<(), AgentError> {
    run.step("work").await?;
    run.reasoning().await?.push("hm").await?;
    let mut text = run.text().await?;
    text.push("你好 🚀\r\n\u{2028}").await?;
    tokio::time::sleep(Duration::from_millis(30)).await;
    let (mut search, mut confirm) =
        (run.tool_call("search").await?, run.tool_call("confirm").await?);
    search.push("{\"q\":1}").await?;
    confirm.end().await?;
    search.result("found").await?;
    run.set_state(json!({"a/b": [1, 2]})).await?;
    run.set_state(json!({"a/b": [2], "c": null})).await?;
    run.activity("progress", json!({"done": 0})).await?.update(json!({"done": 1})).await?;
    run.subagent("helper").await?.say("From the helper.").await?;
    run.add_usage(TokenUsage::new().model("m").input_tokens(1u64));
    match run.uri().path() {
        "/interrupt" => run.interrupt(Interrupt::new("i", "approval").tool_call_id(confirm.id())),
        "/cancel" => run.cancel(),
        "/error" => return Err("a secret".into()),
        _ => {}
    }
    Ok(())
}

#[tokio::test]
async fn it_reads_every_ending_without_a_warning() {
    let (sender, mut transcripts) = mpsc::unbounded_channel();
    let endpoint = Endpoint::new(agent).heartbeat(Duration::from_millis(5));
    let endpoint = endpoint.on_finish(move |finished| {
        sender.send(finished.conversation).unwrap();
        async {}
    });
    let origin = serve(Router::new().fallback_service(endpoint)).await;

    let urls =
        ["success", "interrupt", "cancel", "error"].map(|ending| format!("{origin}/{ending}"));
    for (report, outcome) in official_client(&urls).await.iter().zip([
        Some("success"),
        Some("interrupt"),
        Some("cancelled"),
        None,
    ]) {
        assert_eq!((&report["error"], &report["warnings"]), (&json!(null), &json!([])));
        assert_eq!(
            report["events"].as_array().unwrap().last().unwrap()["outcome"]["type"].as_str(),
            outcome
        );
        let transcript = transcripts.recv().await.unwrap();
        assert_eq!(
            (&report["messages"], &report["state"]),
            (&json!(transcript.messages()), transcript.state())
        );
    }
}
