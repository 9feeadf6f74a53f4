//! What an application with a window needs: owned runs, saving, branches and tools that run by themselves.

use std::future::pending;
use std::time::{Duration, SystemTime};

use agui_client::{Action, Client, Error, Thread};
use agui_core::input::{Context, Resume, Tool};
use agui_core::outcome::{Interrupt, TokenUsage};
use agui_core::{Change, Ending, Event, Json, Message, RunInput, Status};
use agui_server::{AgentError, Endpoint, Run};
use futures_util::FutureExt;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::{client_of, texts};

/// Does what the user last said. Otherwise it repeats the history that it was given.
pub async fn agent(input: RunInput, run: Run) -> Result<(), AgentError> {
    run.add_usage(TokenUsage::new().input_tokens(1u64));
    if let Some(answer) = input.answer_to("ask") {
        return run.say(format!("{:?}", answer.status)).await;
    }
    let said = input.messages.iter().rfind(|message| message.role() == "user").unwrap().text();
    let is_new = matches!(input.messages.last(), Some(Message::User(_)));
    match said.split_once(' ').unwrap_or((&said, "")) {
        ("hang", _) => {
            run.text().await?.push("half").await?;
            pending().await
        }
        ("ask", when) => {
            run.activity("card", json!({})).await?;
            let wait = Duration::from_secs(if when == "late" { 0 } else { 600 });
            run.interrupt(Interrupt::new("ask", "approval").expires(SystemTime::now() + wait));
            Ok(())
        }
        ("loop", _) => run.tool_call("double").await?.arguments(json!({ "number": 1 })).await,
        ("call", calls) if is_new => {
            for (name, arguments) in calls.split(' ').filter_map(|call| call.split_once('=')) {
                run.tool_call(name)
                    .await?
                    .arguments(serde_json::from_str::<Value>(arguments)?)
                    .await?;
            }
            Ok(())
        }
        ("input", _) => {
            let token = run.headers()["authorization"].to_str()?;
            let (tools, context) = (input.tools.len(), input.context.len());
            run.say(format!("{token} {tools} {context} {}", json!(input.parent_run_id))).await
        }
        _ => {
            run.update_state(|state| {
                state["runs"] = json!(state["runs"].as_u64().unwrap_or(0) + 1)
            })
            .await?;
            let history = input.messages.iter().map(Message::text).filter(|text| !text.is_empty());
            run.say(format!("({})", Vec::from_iter(history).join(", "))).await
        }
    }
}

pub async fn say(thread: &mut Thread, text: &str) -> String {
    _ = thread.send(text).await.unwrap().finish().await;
    texts(thread).pop().unwrap()
}

#[derive(Deserialize)]
struct Double {
    number: u8,
}

fn with_double(thread: Thread) -> Thread {
    thread.with_handler(Tool::new("double", "Doubles."), async |Double { number }| match number {
        0 => pending().await,
        13 => panic!("unlucky"),
        _ => number.checked_mul(2).map(|double| double.to_string()).ok_or("too large"),
    })
}

#[tokio::test]
async fn a_spawned_run_can_be_read_and_stopped_and_gives_its_thread_back() {
    let thread = client_of(Endpoint::new(agent)).await.thread();
    let mut run = thread.start(Action::Send("hang".into()));
    let (view, stop) = (run.view(), run.stop_handle());
    let last = || {
        view.read(|all| {
            all.messages().last().map(|last| (last.text().to_string(), all.status(last)))
        })
    };
    assert_eq!(last(), Some(("hang".into(), Status::Done)));
    let task = tokio::spawn(run.finish());
    while last() != Some(("half".into(), Status::Streaming)) {
        sleep(Duration::from_millis(1)).await;
    }
    stop.stop();
    let (mut thread, report) = task.await.unwrap();
    assert!(report.was_accepted && matches!(report.cause, Some(Error::Stopped)));
    assert_eq!(last(), Some(("half".into(), Status::Aborted)));
    assert_eq!(say(&mut thread, "a").await, "(hang, half, a)");
}

#[tokio::test]
async fn an_owned_run_that_is_refused_or_stopped_early_leaves_its_thread_alone() {
    let full = client_of(Endpoint::new(agent).max_runs(0)).await;
    let mut run = full.thread().start(Action::Send("a".into()));
    assert!(matches!(run.next().await, Some(Err(Error::Status { .. }))));
    let stopped = full.thread().start(Action::Send("a".into())).stop().await;
    assert!(matches!(stopped.1.cause, Some(Error::Stopped)));
    for (thread, report) in [run.finish().await, stopped] {
        assert!(!report.was_accepted && texts(&thread).is_empty());
    }
}

#[tokio::test]
async fn a_saved_thread_is_whole() {
    let client = client_of(Endpoint::new(agent)).await;
    let mut thread = client.thread();
    say(&mut thread, "a").await;
    let mut run = thread.send("hang").await.unwrap();
    while !matches!(run.next().await, Some(Ok(Event::TextMessageContent(_)))) {}
    drop(run);
    say(&mut thread, "ask").await;

    let json = serde_json::to_string(&thread.to_saved()).unwrap();
    let mut restored = client.restore(serde_json::from_str(&json).unwrap());
    assert_eq!(restored.to_saved(), thread.to_saved());
    let conversation = restored.conversation();
    assert_eq!(conversation.messages().last().unwrap().role(), "activity");
    assert_eq!(conversation.status(&conversation.messages()[3]), Status::Aborted);
    assert!(matches!(restored.send("b").await, Err(Error::UnansweredInterrupt(_))));
    _ = restored.resume([Resume::approval("ask", true)]).await.unwrap().finish().await;
    assert_eq!(
        (texts(&restored).pop().unwrap().as_str(), thread.interrupts().len()),
        ("Resolved", 1)
    );
    let twice = restored.resume([Resume::approval("ask", true)]).await;
    assert!(matches!(twice, Err(Error::UnknownInterrupt(_))));
}

#[tokio::test]
async fn an_edit_and_a_second_try_keep_the_state_and_the_old_branch() {
    let mut thread = client_of(Endpoint::new(agent)).await.thread();
    assert!(matches!(thread.regenerate().await, Err(Error::NoSuchMessage)));
    for text in ["a", "b", "ask"] {
        say(&mut thread, text).await;
    }
    let [_, answer, second, ..] = thread.conversation().messages() else { panic!("too few") };
    let (answer, second) = (answer.id().clone(), second.id().clone());
    assert!(matches!(thread.edit(answer, "c").await, Err(Error::NoSuchMessage)));
    _ = thread.edit(second, "c").await.unwrap().finish().await;
    _ = thread.regenerate().await.unwrap().finish().await;
    assert_eq!(texts(&thread), ["a", "(a)", "c", "(a, (a), c)"]);
    assert_eq!(
        (thread.state::<Value>().unwrap(), thread.interrupts()),
        (json!({ "runs": 4 }), &[][..])
    );
    let saved = thread.to_saved();
    assert_eq!(saved.messages.len(), 9);
    thread.switch_to(saved.messages[2].message.id()).unwrap();
    assert_eq!(say(&mut thread, "d").await, "(a, (a), b, (a, (a), b), ask, d)");

    say(&mut thread, "ask").await;
    let asked = thread.conversation().messages().last().unwrap().id().clone();
    for (id, open) in [(saved.head.as_ref().unwrap(), 0), (&asked, 1)] {
        thread.switch_to(id).unwrap();
        assert_eq!(thread.interrupts().len(), open);
    }
}

#[tokio::test]
async fn what_is_sent_can_change_between_turns() {
    let mut thread = client_of(Endpoint::new(agent)).await.bearer_token("old").unwrap().thread();
    assert_eq!(say(&mut thread, "input").await, "Bearer old 0 0 null");
    thread.set_bearer_token("new").unwrap();
    thread.set_tools([Tool::new("clock", "Tells the time.")]);
    thread.set_context([Context::new("page", "home")]);
    thread.set_parent_run_id("parent");
    assert_eq!(say(&mut thread, "input").await, r#"Bearer new 1 1 "parent""#);

    thread.set_state(&json!({ "theirs": 1, "list": [1] })).unwrap();
    thread.set_state_at("/list/0", &2).unwrap();
    thread.set_state_at("/mine", &"a").unwrap();
    assert!(matches!(thread.set_state_at("/no/such", &1), Err(Error::State(_))));
    assert!(matches!(thread.state::<Double>(), Err(Error::State(_))));
    assert_eq!(thread.conversation().state(), &json!({ "theirs": 1, "list": [2], "mine": "a" }));
}

#[tokio::test]
async fn an_expired_interrupt_is_cancelled_and_never_answered() {
    let mut thread = client_of(Endpoint::new(agent)).await.thread();
    say(&mut thread, "ask late").await;
    let late = thread.resume([Resume::approval("ask", true)]).await.map(drop);
    assert!(matches!(late, Err(Error::ExpiredInterrupt(_))));
    assert_eq!(say(&mut thread, "a").await, "Cancelled");
}

#[tokio::test]
async fn handlers_answer_in_one_stream() {
    let mut thread = with_double(client_of(Endpoint::new(agent)).await.thread());
    let mut run =
        thread.send(r#"call double={"number":2} double={"number":200} double={}"#).await.unwrap();
    let mut starts = Vec::new();
    while let Some(event) = run.next().await {
        starts.extend(matches!(event.unwrap(), Event::RunStarted(_)).then(|| run.change()));
    }
    let report = run.finish().await;
    assert_eq!(starts, [Change::None, Change::Messages]);
    assert!(report.ending.is_success() && report.usage.len() == 2);
    let told = texts(&thread).pop().unwrap();
    assert!(told.contains(", 4, too large, The arguments are not valid: missing field"), "{told}");
}

#[tokio::test]
async fn handlers_are_bounded_and_can_be_stopped_and_the_thread_goes_on() {
    let mut thread = with_double(client_of(Endpoint::new(agent)).await.thread()).with_max_rounds(3);
    let report = thread.send("loop").await.unwrap().finish().await;
    assert!(matches!(
        (report.ending, report.cause),
        (Ending::Truncated, Some(Error::TooManyRounds(3)))
    ));
    assert_eq!(say(&mut thread, "a").await, "(loop, 2, 2, 2, This call did not run., a)");

    let mut run = thread.send(r#"call double={"number":0} double={"number":4}"#).await.unwrap();
    while run.conversation().messages().last().unwrap().text() != "8" {
        _ = tokio::time::timeout(Duration::from_millis(5), run.next()).await;
    }
    assert!(matches!(run.stop().await.cause, Some(Error::Stopped)));
    assert!(say(&mut thread, "b").await.contains("8, This call was stopped."));
}

#[tokio::test]
async fn a_call_that_a_dropped_run_left_is_run_later_and_a_panic_is_its_result() {
    let mut thread = with_double(client_of(Endpoint::new(agent)).await.thread());
    let mut run = thread.send(r#"call double={"number":13}"#).await.unwrap();
    while !matches!(run.next().await, Some(Ok(Event::RunFinished(_)))) {}
    assert_eq!(run.to_saved().messages.len(), 2);
    drop(run);
    assert!(say(&mut thread.clone(), "a").await.contains("This call got no result."));
    assert!(thread.run().await.unwrap().finish().await.ending.is_success());
    assert!(texts(&thread).pop().unwrap().ends_with("The tool failed.)"));
}

#[tokio::test]
async fn calls_without_a_handler_are_listed_and_one_answer_may_do_for_unoffered_ones() {
    let client = client_of(Endpoint::new(agent)).await;
    let mut thread =
        with_double(client.thread()).with_tools([Tool::new("clock", "Tells the time.")]);
    let report = thread
        .send(r#"call double={"number":1} clock={} send={} confirm={}"#)
        .await
        .unwrap()
        .finish()
        .await;
    let Ending::Success { pending_tool_calls: offered, .. } = report.ending else {
        panic!("no success")
    };
    let names = offered.iter().chain(&report.unoffered_tool_calls).map(|call| &call.function.name);
    assert!(offered.len() == 1 && names.eq(["clock", "send", "confirm"]));
    assert!(
        matches!(thread.run().await, Err(Error::UnansweredToolCall(id)) if id == offered[0].id)
    );
    thread.answer(&offered[0].id, "noon").unwrap();
    assert!(matches!(thread.run().await, Err(Error::UnansweredToolCall(_))));
    thread.answer(&report.unoffered_tool_calls[1].id, "yes").unwrap();
    assert!(thread.run().await.unwrap().finish().await.ending.is_success());
}

#[test]
fn outside_tokio_a_run_is_an_error_and_one_that_has_begun_goes_on() {
    let mut thread = Client::new("http://127.0.0.1:1/").unwrap().thread();
    assert!(matches!(thread.send("a").now_or_never(), Some(Err(Error::NoRuntime))));

    let runtime = tokio::runtime::Runtime::new().unwrap();
    let thread = runtime.block_on(client_of(Endpoint::new(agent))).thread();
    let thread = thread.with_handler(Tool::new("clock", "Tells the time."), async |_: Json| {
        Ok::<_, String>("noon")
    });
    let mut run = thread.start(Action::Send("call clock={}".into()));
    runtime.block_on(run.next()).unwrap().unwrap();
    while run.next().now_or_never().is_none_or(|next| next.is_some()) {}
    assert_eq!(texts(&run.into_thread()).pop().unwrap(), "(call clock={}, noon)");
}
