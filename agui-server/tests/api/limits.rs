//! A write is all or nothing, and what the server sends, a default client accepts.

use agui_core::{Ending, Event, Message};
use agui_server::{Endpoint, Run, RunOutcome};
use serde_json::{Value, json};

use crate::{hooked, input, run, run_compact, run_with};

fn oversized() -> String {
    "x".repeat(17 << 20)
}

fn nested(depth: usize) -> Value {
    (0..depth).fold(json!(0), |inner, _| json!([inner]))
}

#[tokio::test]
async fn a_refused_state_is_not_applied() {
    let (endpoint, mut hook) = hooked(Endpoint::new(|_, run: Run| async move {
        for _ in 0..2 {
            assert!(run.set_state(json!({ "text": oversized() })).await.is_err());
        }
        assert_eq!(run.state::<Value>()?, json!({}));
        Ok(())
    }));
    assert!(run(&endpoint).await.1.ending.is_success());
    assert_eq!(*hook.recv().await.unwrap().conversation.state(), json!({}));
}

#[tokio::test]
async fn a_refused_result_is_not_saved_and_can_be_sent_again() {
    let (endpoint, mut hook) = hooked(Endpoint::new(|_, run: Run| async move {
        let mut call = run.tool_call("read").await?;
        call.end().await?;
        assert!(run.tool_result(call.id(), oversized()).await.is_err());
        run.tool_result(call.id(), "short").await
    }));
    assert!(run(&endpoint).await.1.ending.is_success());
    let finished = hook.recv().await.unwrap();
    let results =
        finished.new_messages().filter(|(message, _)| matches!(message, Message::Tool(_)));
    assert_eq!(Vec::from_iter(results.map(|(message, _)| message.text().len())), [5]);
}

#[tokio::test]
async fn a_refused_message_leaves_no_empty_one_behind() {
    let endpoint = Endpoint::new(|_, run: Run| async move {
        assert!(run.say(oversized()).await.is_err());
        Ok(())
    });
    let (events, report) = run(&endpoint).await;
    assert!(report.ending.is_success());
    assert_eq!(events.len(), 2);
}

#[tokio::test]
async fn a_change_to_a_state_too_heavy_to_patch_still_arrives() {
    let rows = Value::from(vec![json!({ "a": 0 }); 300_000]);
    let endpoint = Endpoint::new(|_, run: Run| async move {
        run.update_state(|state| state["flag"] = true.into()).await
    });
    let (_, report) = run_with(input().state(json!({ "rows": rows })), &endpoint).await;
    assert!(report.ending.is_success());
    assert_eq!(report.conversation.state()["flag"], true);
}

#[tokio::test]
async fn values_are_sent_up_to_the_depth_that_a_client_reads() {
    for (depth, is_accepted) in [(120, true), (121, false)] {
        let endpoint = Endpoint::new(move |_, run: Run| async move {
            let state = run.set_state(nested(depth)).await;
            let custom = run.send(Event::custom("a.b", nested(depth))).await;
            let raw = run.send(Event::raw(nested(depth))).await;
            assert_eq!([state.is_ok(), custom.is_ok(), raw.is_ok()], [is_accepted; 3]);
            Ok(())
        });
        assert!(run(&endpoint).await.1.ending.is_success());
    }
}

#[tokio::test]
async fn an_ending_that_is_too_large_fails_the_run_for_client_and_hook() {
    let (endpoint, mut hook) = hooked(Endpoint::new(|_, run: Run| async move {
        run.set_result(oversized());
        Ok(())
    }));
    assert!(matches!(run(&endpoint).await.1.ending, Ending::Failed(_)));
    assert!(matches!(hook.recv().await.unwrap().outcome, RunOutcome::Failed(_)));

    let endpoint = Endpoint::new(|_, _| async {
        Err(agui_server::AgentError::new("OWN").with_message(oversized()))
    });
    assert!(matches!(run(&endpoint).await.1.ending, Ending::Failed(_)));
}

#[tokio::test]
async fn events_that_grow_in_the_compact_dialect_never_make_a_client_reject_the_run() {
    let half = || "x".repeat(9 << 20);
    let (endpoint, mut hook) = hooked(Endpoint::new(move |_, run: Run| async move {
        let mut call = run.tool_call("copy").await?;
        call.arguments(half()).await?;
        _ = call.result(half()).await;
        Ok(())
    }));
    assert!(matches!(run_compact(endpoint).await.ending, Ending::Failed(_)));
    assert!(matches!(hook.recv().await.unwrap().outcome, RunOutcome::Failed(_)));

    let endpoint = Endpoint::new(|_, run: Run| async move {
        let mut call = run.tool_call("deep").await?;
        call.arguments(nested(125)).await?;
        call.result("done").await
    });
    assert!(run_compact(endpoint).await.ending.is_success());
}
