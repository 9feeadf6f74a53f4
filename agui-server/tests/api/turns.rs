//! Calls, steps and messages that come from several sources in one run.

use agui_core::event::{RunFinished, ToolCallStart};
use agui_core::message::{AssistantMessage, FunctionCall, ToolCall};
use agui_core::outcome::{Interrupt, Outcome};
use agui_core::{Ending, Event, Message, Report};
use agui_server::{AgentError, Endpoint, Run};
use futures_util::future::try_join;
use futures_util::{Stream, StreamExt, stream};

use crate::{input, run, run_with, texts};

/// Each call's arguments with its result. It fails if two calls share an id.
fn pairs(report: &Report) -> Vec<(String, String)> {
    let messages = report.conversation.messages();
    let mut pairs = Vec::new();
    for call in messages.iter().flat_map(Message::tool_calls) {
        let answers = |message: &&Message| matches!(message, Message::Tool(result) if result.tool_call_id == call.id);
        let [result] = &Vec::from_iter(messages.iter().filter(answers))[..] else {
            panic!("{} does not have exactly one result", call.id);
        };
        pairs.push((call.function.arguments.clone(), result.text().into()));
    }
    pairs
}

fn forecasts() -> [(String, String); 2] {
    ["Rome", "Oslo"].map(|city| (city.into(), format!("sun in {city}")))
}

/// An upstream run with one call, which lets other tasks in after each event.
fn upstream(city: &'static str) -> impl Stream<Item = Event> {
    let events = [
        Event::step_started("agent"),
        ToolCallStart::new("call_0", "weather").parent_message_id(city).into(),
        Event::tool_call_args("call_0", city),
        Event::tool_call_end("call_0"),
        Event::tool_call_result(format!("{city}-result"), "call_0", format!("sun in {city}")),
        Event::step_finished("agent"),
    ];
    stream::iter(events).then(async |event| {
        tokio::task::yield_now().await;
        event
    })
}

async fn call_by_hand(run: &Run, city: &str) -> Result<(), AgentError> {
    let mut call = run.tool_call_with_id("call_0", "weather").await?;
    call.push(city).await?;
    call.end().await?;
    run.tool_result("call_0", format!("sun in {city}")).await
}

#[tokio::test]
async fn an_id_that_a_provider_uses_again_is_renamed() {
    let by_hand = Endpoint::new(|_, run: Run| async move {
        call_by_hand(&run, "Rome").await?;
        call_by_hand(&run, "Oslo").await
    });
    let forwarded = Endpoint::new(|_, run: Run| async move {
        run.forward(upstream("Rome").chain(upstream("Oslo"))).await
    });
    for endpoint in [by_hand, forwarded] {
        assert_eq!(pairs(&run(&endpoint).await.1), forecasts());
    }
}

#[tokio::test]
async fn an_id_from_an_earlier_run_is_renamed() {
    let call = ToolCall::new("call_0", FunctionCall::new("weather", "Rome"));
    let mut input = input();
    input.messages.push(AssistantMessage::new("a").tool_calls([call]).into());
    input.messages.push(Message::tool("b", "call_0", "sun in Rome"));
    let endpoint = Endpoint::new(|_, run: Run| async move { run.forward(upstream("Oslo")).await });
    assert_eq!(pairs(&run_with(input, &endpoint).await.1), forecasts());
}

#[tokio::test]
async fn a_paused_call_that_is_sent_again_keeps_its_id() {
    let call = ToolCall::new("call_0", FunctionCall::new("weather", "Rome"));
    let mut input = input();
    input.messages.push(AssistantMessage::new("a").tool_calls([call]).into());
    let endpoint = Endpoint::new(|_, run: Run| async move { run.forward(upstream("Rome")).await });
    assert_eq!(pairs(&run_with(input, &endpoint).await.1), forecasts()[..1]);
}

#[tokio::test]
async fn two_streams_at_once_share_their_step_and_keep_their_calls_apart() {
    let endpoint = Endpoint::new(|_, run: Run| async move {
        try_join(run.forward(upstream("Rome")), run.forward(upstream("Oslo"))).await?;
        Ok(())
    });
    let (events, report) = run(&endpoint).await;
    assert!(report.ending.is_success(), "{}", report.ending);
    assert_eq!(events.iter().filter(|event| event.kind().starts_with("STEP")).count(), 2);
    assert_eq!(pairs(&report), forecasts());
}

#[tokio::test]
async fn a_call_joins_the_last_message_whoever_wrote_it() {
    let endpoint = Endpoint::new(|_, run: Run| async move {
        run.say("First.").await?;
        run.send(Event::text_message_start("m")).await?;
        run.send(Event::text_message_content("m", "Last.")).await?;
        run.send(Event::text_message_end("m")).await?;
        run.tool_call("search").await?.end().await
    });
    let (_, report) = run(&endpoint).await;
    assert_eq!(report.conversation.message("m").unwrap().tool_calls().len(), 1);
}

#[tokio::test]
async fn a_refused_duplicate_leaves_the_first_call_alone() {
    let endpoint = Endpoint::new(|_, run: Run| async move {
        let mut call = run.tool_call_with_id("c", "search").await?;
        call.push("[1]").await?;
        assert!(run.tool_call_with_id("c", "search").await.is_err());
        call.end().await
    });
    let (_, report) = run(&endpoint).await;
    assert_eq!(report.conversation.tool_call("c").unwrap().function.arguments, "[1]");
}

#[tokio::test]
async fn the_model_reads_that_a_tool_failed() {
    let endpoint = Endpoint::new(|_, run: Run| async move {
        run.tool_call("a").await?.fail("database is down").await?;
        let chosen = AgentError::from("secret").with_message("No such city.");
        run.tool_call("b").await?.fail(chosen).await
    });
    assert_eq!(
        texts(&run(&endpoint).await.1),
        ["", "Error: the tool failed.", "", "No such city."]
    );
}

fn paused_run(city: &'static str) -> impl Stream<Item = Event> {
    let asked = Interrupt::new(city, "approval").tool_call_id("call_0");
    stream::iter([
        Event::run_started("t", "r"),
        ToolCallStart::new("call_0", "book").parent_message_id(city).into(),
        Event::tool_call_args("call_0", city),
        Event::tool_call_end("call_0"),
        RunFinished::new("t", "r").outcome(Outcome::interrupt([asked])).into(),
    ])
}

#[tokio::test]
async fn a_forwarded_interrupt_names_its_own_call_and_subagent() {
    let (_, report) = run(&Endpoint::new(|_, run| async move {
        for city in ["Rome", "Oslo"] {
            run.subagent(city).await?.forward(paused_run(city)).await?;
        }
        Ok(())
    }))
    .await;
    let Ending::Interrupted(asked) = &report.ending else { panic!("{}", report.ending) };
    assert_eq!(asked.len(), 2);
    for interrupt in asked {
        let call = report.conversation.tool_call(interrupt.tool_call_id.as_ref().unwrap()).unwrap();
        assert_eq!(interrupt.id, call.function.arguments);
        assert!(interrupt.subagent_run_id.is_some());
    }
}

#[tokio::test]
async fn calls_of_a_stream_or_a_subagent_that_fails_are_answered_and_not_run() {
    let (_, report) = run(&Endpoint::new(|_, run| async move {
        let broken = [
            Ok(Event::tool_call_start("a", "book")),
            Ok(Event::tool_call_args("a", "{}")),
            Err("reset"),
        ];
        let mut turn = run.turn();
        assert!(turn.try_forward(stream::iter(broken)).await.is_err());
        assert!(turn.end().await?.calls.is_empty());

        let helper = run.subagent("helper").await?;
        helper.tool_call("book").await?.push("[").await?;
        helper.fail("reset").await
    }))
    .await;
    let results = Vec::from_iter(pairs(&report).into_iter().map(|(_, result)| result));
    assert_eq!(results, ["Error: the call was cut off, and was not run."; 2]);
}

#[tokio::test]
async fn a_turn_learns_why_a_forwarded_run_stopped() {
    let (_, report) = run(&Endpoint::new(|_, run| async move {
        let mut turn = run.turn();
        turn.send(Event::run_finished("t", "r").with_metadata("finishReason", "length")).await?;
        run.say(turn.end().await?.stop.as_str()).await
    }))
    .await;
    assert_eq!(texts(&report), ["length"]);
}
