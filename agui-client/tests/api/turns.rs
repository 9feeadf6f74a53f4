use std::future::pending;

use agui_client::Error;
use agui_core::input::{Resume, Tool};
use agui_core::outcome::{Interrupt, TokenUsage};
use agui_core::{Change, Ending, Event, Message, RunInput, Status};
use agui_server::{Endpoint, Run, RunOutcome};
use serde_json::json;
use tokio::sync::mpsc;

use crate::{client_of, texts};

#[tokio::test]
async fn a_thread_keeps_history_and_state_across_turns() {
    let endpoint = Endpoint::new(|input: RunInput, run: Run| async move {
        run.update_state(|state| state["turns"] = json!(state["turns"].as_u64().unwrap_or(0) + 1))
            .await?;
        run.activity("card", json!({})).await?;
        run.add_usage(TokenUsage::new().input_tokens(5u64));
        run.say(format!(
            "{} {:?} {}",
            input.messages.len(),
            input.protocol_version,
            run.headers()["authorization"].to_str()?
        ))
        .await
    });
    let client = client_of(endpoint).await.bearer_token("secret").unwrap();
    let mut thread = client.thread();
    let outcome = thread.send("one").await.unwrap().finish().await;
    assert!(outcome.ending.is_success() && outcome.warnings.is_empty());
    assert_eq!(outcome.usage, [TokenUsage::new().input_tokens(5u64)]);

    let mut thread = client.thread_from(thread.to_input());
    let mut run = thread.send("two").await.unwrap();
    while let Some(event) = run.next().await {
        if let Event::TextMessageContent(text) = event.unwrap() {
            assert_eq!(run.change(), Change::TextAppended { message: 4 });
            assert_eq!(run.conversation().messages()[4].text(), text.delta.as_str());
        }
    }
    drop(run);
    assert_eq!(texts(&thread)[4], "3 Some(\"1.0\") Bearer secret");
    assert_eq!(thread.conversation().state(), &json!({"turns": 2}));
    assert!(!format!("{client:?}").contains("secret"));
}

#[tokio::test]
async fn a_front_end_tool_call_must_be_answered_before_the_thread_goes_on() {
    let endpoint = Endpoint::new(|input: RunInput, run: Run| async move {
        match input.messages.last() {
            Some(result @ Message::Tool(_)) => run.say(format!("It is {}.", result.text())).await,
            _ if input.tools.is_empty() => run.tool_call("charge_card").await?.end().await,
            _ => run.tool_call(&input.tools[0].name).await?.arguments(json!({"zone": "UTC"})).await,
        }
    });
    let client = client_of(endpoint).await;
    let unasked = client.thread().send("Hi").await.unwrap().finish().await.ending;
    assert!(
        matches!(unasked, Ending::Success { pending_tool_calls, .. } if pending_tool_calls.is_empty())
    );

    let mut thread = client.thread().with_tools([Tool::new("clock", "Tells the time.")]);
    let outcome = thread.send("Time?").await.unwrap().finish().await;
    let Ending::Success { pending_tool_calls, .. } = outcome.ending else {
        panic!("{}", outcome.ending)
    };
    assert!(
        matches!(thread.send("Hello?").await, Err(Error::UnansweredToolCall(id)) if id == pending_tool_calls[0].id)
    );

    thread.answer(&pending_tool_calls[0].id, "noon").unwrap();
    assert!(matches!(
        thread.answer(&pending_tool_calls[0].id, "again"),
        Err(Error::UnknownToolCall(_))
    ));
    assert!(thread.run().await.unwrap().finish().await.ending.is_success());
    assert_eq!(texts(&thread), ["Time?", "", "noon", "It is noon."]);
}

#[tokio::test]
async fn every_interrupt_needs_an_answer() {
    let endpoint = Endpoint::new(|input: RunInput, run: Run| async move {
        if let Some(answer) = input.answer_to("a") {
            return run.tool_result("call", json!(answer.payload).to_string()).await;
        }
        run.tool_call_with_id("call", "pay").await?;
        for id in ["a", "b"] {
            run.interrupt(Interrupt::new(id, "approval"));
        }
        Ok(())
    });
    let mut thread = client_of(endpoint).await.thread();
    assert!(matches!(
        thread.send("Pay").await.unwrap().finish().await.ending,
        Ending::Interrupted(_)
    ));

    let [a, b, c] = [Resume::resolved("a", "yes"), Resume::cancelled("b"), Resume::cancelled("c")];
    assert!(matches!(thread.send("Never mind").await, Err(Error::UnansweredInterrupt(_))));
    assert!(
        matches!(thread.resume([a.clone()]).await, Err(Error::UnansweredInterrupt(id)) if id == "b")
    );
    assert!(matches!(
        thread.resume([a.clone(), b.clone(), c]).await,
        Err(Error::UnknownInterrupt(_))
    ));
    assert!(thread.resume([a, b]).await.unwrap().finish().await.ending.is_success());
    assert_eq!(
        (texts(&thread), thread.interrupts()),
        (vec!["Pay".into(), "".into(), "\"yes\"".into()], &[][..])
    );
}

#[tokio::test]
async fn a_stop_by_handle_or_by_drop_reaches_the_agent_and_keeps_the_half() {
    let (sender, mut ended) = mpsc::unbounded_channel();
    let endpoint = Endpoint::new(|_, run: Run| async move {
        run.text().await?.push("Half").await?;
        run.tool_call("pay").await?.push("{").await?;
        pending().await
    });
    let endpoint = endpoint.on_finish(move |finished| {
        sender.send(finished.outcome).unwrap();
        async {}
    });
    let mut thread = client_of(endpoint).await.thread();

    for by_handle in [true, false] {
        let mut run = thread.send("Go").await.unwrap();
        while !matches!(run.next().await.unwrap().unwrap(), Event::ToolCallArgs(_)) {}
        if by_handle {
            run.stop_handle().stop();
            // The connection closes although nobody polls the run.
            assert!(matches!(ended.recv().await, Some(RunOutcome::Disconnected)));
            assert!(run.next().await.is_none());
            let outcome = run.finish().await;
            assert!(matches!(
                (outcome.ending, outcome.cause),
                (Ending::Truncated, Some(Error::Stopped))
            ));
        } else {
            drop(run);
            assert!(matches!(ended.recv().await, Some(RunOutcome::Disconnected)));
        }
        let half = thread.conversation().messages().last().unwrap();
        assert_eq!((&*half.text(), thread.conversation().status(half)), ("Half", Status::Aborted));
        assert_eq!(thread.unanswered_tool_calls().count(), 1);
    }
    assert_eq!(texts(&thread)[2], "This call was cut off, and did not run.");
    thread.drop_unanswered_tool_calls();
    assert_eq!(thread.unanswered_tool_calls().count(), 0);
}

#[tokio::test]
async fn the_compact_dialect_arrives_as_the_same_events() {
    let endpoint = Endpoint::new(|input: RunInput, run: Run| async move {
        run.say(input.messages[0].text().to_uppercase()).await?;
        run.tool_call("note")
            .await?
            .result(input.forwarded_props.unwrap_or_default().to_string())
            .await
    });
    let mut thread = client_of(endpoint.compact())
        .await
        .compact()
        .thread()
        .with_forwarded_props(json!({"chat": 1}));
    for turn in ["one", "two"] {
        assert!(thread.send(turn).await.unwrap().finish().await.ending.is_success());
    }
    assert_eq!(texts(&thread), ["one", "ONE", "{\"chat\":1}", "two", "TWO", "{\"chat\":1}"]);
    assert!(matches!(thread.resume([]).await, Err(Error::NotCompact)));
}
