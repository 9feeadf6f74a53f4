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

#[tokio::test]
async fn it_rebuilds_a_streamed_table_exactly() {
    let rows = Vec::from_iter((0..50).map(|row| {
        json!([format!("城市 {row} 🚀"), "a \"long\" cell, with a/b~c in it\n".repeat(row)])
    }));
    let table = json!({"type": "table", "columns": ["City", "Note"], "rows": rows});
    let output = format!(
        r#"{{"type": "table", "columns": {}, "rows": {:#}}}"#,
        table["columns"], table["rows"]
    );
    let mut registry = agui_schema::Registry::new();
    registry.register("table", json!({"required": ["columns", "rows"]})).unwrap();
    let endpoint = Endpoint::new(move |_, run| {
        let (registry, characters) = (registry.clone(), Vec::from_iter(output.chars()));
        async move {
            let mut component = run.component(&registry).await?;
            for delta in characters.chunks(4) {
                component.push(String::from_iter(delta)).await?;
            }
            component.end().await.map(drop)
        }
    });
    let report =
        &official_client(&[serve(Router::new().fallback_service(endpoint)).await]).await[0];
    assert_eq!((&report["error"], &report["warnings"]), (&json!(null), &json!([])));
    assert_eq!(
        (&report["messages"][0]["content"], &report["messages"][0]["metadata"]["status"]),
        (&table, &json!("valid"))
    );
    let count = |kind| {
        report["events"].as_array().unwrap().iter().filter(|event| event["type"] == kind).count()
    };
    assert!(count("ACTIVITY_SNAPSHOT") == 1 && count("ACTIVITY_DELTA") > 100);
}
