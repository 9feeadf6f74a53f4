use agui_core::input::Resume;
use agui_core::outcome::{Interrupt, TokenUsage};
use agui_core::patch::Operation;
use agui_core::{Consumer, Ending, Event, RunInput};
use agui_server::{AgentError, Endpoint, Run};
use agui_testkit::strategy;
use futures_util::future::try_join;
use futures_util::stream;
use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::{call, input, request, rest, run, run_with, texts};

async fn busy_agent(_: RunInput, run: Run) -> Result<(), AgentError> {
    let _left_open = run.step("work").await?;
    let mut thought = run.reasoning().await?;
    thought.push("hm").await?;
    thought.end().await?;
    run.say("Looking.").await?;

    let (mut search, mut confirm) =
        try_join(run.tool_call("search"), run.tool_call_with_id("c2", "confirm")).await?;
    search.push("{\"q\":").await?;
    confirm.end().await?;
    search.push("1}").await?;
    search.result("found").await?;

    let mut progress = run.activity("progress", json!({"done": 0})).await?;
    progress.update(json!({"done": 1})).await?;
    let helper = run.subagent("helper").await?;
    helper.text().await?.push("From the helper.").await?;
    helper.subagent("inner").await?.fail("password=hunter2").await?;

    run.add_usage(TokenUsage::new().output_tokens(3u64));
    run.set_result(42);
    Ok(())
}

#[tokio::test]
async fn handles_are_independent_and_what_is_open_is_closed() {
    let (events, report) = run(&Endpoint::new(busy_agent)).await;
    assert_eq!(texts(&report), ["hm", "Looking.", "found", "", "From the helper."]);
    let messages = json!(report.conversation.messages());
    assert_eq!(messages[2]["toolCalls"][0]["function"]["arguments"], "{\"q\":1}");
    assert_eq!(messages[4]["content"], json!({"done": 1}));
    assert!(messages[5]["subagentRunId"].is_string());
    assert!(!json!(events).to_string().contains("hunter2"));
    assert_eq!(json!(events.last())["usage"], json!([{"outputTokens": 3}]));

    let Ending::Success { result, pending_tool_calls, .. } = report.ending else {
        panic!("{}", report.ending)
    };
    assert_eq!(json!(result), 42);
    assert_eq!(
        json!(pending_tool_calls)[0]["function"],
        json!({"name": "confirm", "arguments": "{}"})
    );
}

#[tokio::test]
async fn the_same_agent_speaks_the_compact_dialect() {
    let response = call(&Endpoint::new(busy_agent).compact(), request(r#"{"message":"Hi"}"#)).await;
    let body = rest(response.into_body()).await;
    let events = body
        .split_terminator("\n\n")
        .map(|frame| serde_json::from_str::<Value>(&frame["data: ".len()..]).unwrap());
    let kinds: Vec<_> = events.map(|event| event["type"].as_str().unwrap().to_owned()).collect();
    let expected = "text_delta tool_start tool_start tool_end component_render component_render text_delta tool_end finish";
    assert_eq!(kinds.join(" "), expected);
}

#[tokio::test]
async fn state_goes_out_as_patches_against_what_the_client_holds() {
    let endpoint = Endpoint::new(|_, run| async move {
        run.set_state(json!({"big": "unchanged", "n": 2})).await?;
        run.set_state(run.state::<Value>()?).await?;
        run.send(Event::state_snapshot(json!({"list": [1]}))).await?;
        run.update_state(|state| state["list"][0] = 2.into()).await
    });
    let (events, report) =
        run_with(input().state(json!({"big": "unchanged", "n": 1})), &endpoint).await;
    assert_eq!(events[1], Event::state_delta([Operation::replace("/n", 2)]));
    assert_eq!(events[3], Event::state_delta([Operation::replace("/list/0", 2)]));
    assert_eq!((events.len(), report.conversation.state()), (5, &json!({"list": [2]})));
}

#[tokio::test]
async fn an_agent_interrupts_and_is_resumed() {
    let endpoint = Endpoint::new(|input: RunInput, run: Run| async move {
        match input.answer_to("go") {
            Some(answer) => run.say(json!(answer.payload).to_string()).await?,
            None => run.interrupt(Interrupt::new("go", "approval")),
        }
        Ok(())
    });
    assert_eq!(
        run(&endpoint).await.1.ending,
        Ending::Interrupted(vec![Interrupt::new("go", "approval")])
    );
    assert_eq!(
        texts(&run_with(input().resume([Resume::resolved("go", true)]), &endpoint).await.1),
        ["true"]
    );
}

fn forwarding(events: Vec<Event>) -> Endpoint {
    Endpoint::new(move |_, run| {
        let events = stream::iter(events.clone());
        async move { run.forward(events).await }
    })
}

#[tokio::test]
async fn a_forwarded_stream_that_is_cut_or_out_of_order_fails_the_run() {
    for events in [vec![Event::run_started("t", "other")], vec![Event::text_message_end("m")]] {
        assert!(matches!(run(&forwarding(events)).await.1.ending, Ending::Failed(_)));
    }
}

#[tokio::test]
async fn parallel_work_shares_a_step_and_no_call_is_left_half_made() {
    let endpoint = Endpoint::new(|_, run: Run| async move {
        let (first, second) = try_join(run.step("search"), run.step("search")).await?;
        first.end().await?;
        run.tool_call("slow").await?.fail("hunter2").await?;
        second.end().await?;
        run.tool_call("bare").await.map(drop)
    });
    let (events, report) = run(&endpoint).await;
    assert_eq!(events.iter().filter(|event| event.kind().starts_with("STEP")).count(), 2);
    assert!(!json!(events).to_string().contains("hunter2"));
    let Ending::Success { pending_tool_calls, .. } = report.ending else {
        panic!("{}", report.ending)
    };
    assert_eq!(
        json!(Vec::from_iter(pending_tool_calls.iter().map(|call| &call.function))),
        json!([{"name": "bare", "arguments": "{}"}])
    );
}

#[tokio::test]
async fn an_event_that_clients_would_reject_for_its_size_fails_the_write() {
    let mut limits = agui_core::Limits::default();
    limits.event_size = 1000;
    let endpoint =
        Endpoint::new(|_, run| async move { run.say("x".repeat(1000)).await }).limits(limits);
    assert!(matches!(run(&endpoint).await.1.ending, Ending::Failed(_)));
}

#[cfg(feature = "schema")]
#[tokio::test]
async fn a_component_is_drawn_as_it_grows_and_is_finished_however_the_run_ends() {
    let mut registry = agui_schema::Registry::new();
    registry
        .register(
            "list",
            json!({"properties": {"items": {"items": {"type": "string"}}}, "required": ["items"]}),
        )
        .unwrap();
    let endpoint = Endpoint::new(move |_, run: Run| {
        let registry = registry.clone();
        async move {
            let mut whole = run.component(&registry).await?;
            for delta in [r#"{"type":"list","items":["a""#, r#","b"]}"#] {
                whole.push(delta).await?;
            }
            assert_eq!(whole.end().await?.level, agui_schema::Level::Valid);
            run.component(&registry).await?.push("I cannot draw that.").await?;
            run.component(&registry).await?.push(r#"{"type":"list","items":["c","#).await?;
            Err("the model went away".into())
        }
    });
    let (events, report) = run(&endpoint).await;
    assert_eq!([events[1].kind(), events[2].kind()], ["ACTIVITY_SNAPSHOT", "ACTIVITY_DELTA"]);
    let messages = json!(report.conversation.messages());
    assert_eq!(
        [&messages[1]["metadata"]["status"], &messages[2]["metadata"]["status"]],
        ["valid", "repaired"]
    );
    assert_eq!(
        [&messages[1]["content"]["items"], &messages[2]["content"]["items"]],
        [&json!(["a", "b"]), &json!(["c"])]
    );
    assert_eq!(messages[3]["content"], "I cannot draw that.");
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(future)
}

proptest! {
    #![proptest_config(strategy::seeded(150))]

    #[test]
    fn a_forwarded_run_arrives_whole_whether_merged_or_not(events in strategy::run(), merges in any::<bool>()) {
        let mut direct = Consumer::new().with_conversation(&input());
        for event in &events {
            direct.push(event.clone());
        }
        let direct = direct.finish();

        let endpoint = forwarding(events).queue_size(200);
        let endpoint = if merges { endpoint.merge_window(std::time::Duration::from_secs(1)) } else { endpoint };
        let (_, served) = block_on(run(&endpoint));
        prop_assert_eq!(served.ending, direct.ending);
        prop_assert_eq!(served.conversation.messages(), direct.conversation.messages());
        prop_assert_eq!(served.conversation.state(), direct.conversation.state());
    }

    #[test]
    fn the_client_ends_with_the_last_state(states in vec(strategy::json(), 1..5)) {
        let last = states.last().cloned();
        let endpoint = Endpoint::new(move |_, run| {
            let states = states.clone();
            async move {
                for state in states {
                    run.set_state(state).await?;
                }
                Ok(())
            }
        });
        prop_assert_eq!(Some(block_on(run(&endpoint)).1.conversation.state().clone()), last);
    }
}
