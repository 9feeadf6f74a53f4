//! The loop.

use std::sync::Arc;
use std::time::Duration;

use agui_agent::{Agent, Tool};
use agui_core::{Ending, Event, Message, input};
use agui_server::threads::MemoryStore;
use agui_server::{AgentError, Run, Threads};
use agui_testkit::model::Speaker;
use serde_json::{Value, json};
use tokio::sync::{Barrier, mpsc};

use crate::{City, Script, calls, client_of, run_unchecked};

const ROME: &str = r#"{"name":"Rome"}"#;

#[tokio::test]
async fn calls_run_in_parallel_and_the_model_gets_their_results() {
    let script =
        Script::start([calls(&[("weather", ROME), ("weather", r#"{"name":"Oslo"}"#)])]).await;
    let both = Arc::new(Barrier::new(2));
    let weather = move |City { name }, run: Run| {
        let both = both.clone();
        async move {
            both.wait().await;
            run.set_state_at(&format!("/{name}"), true).await?;
            Ok(json!({ "city": name }))
        }
    };
    let agent = Agent::new(script.model()).instructions("Be brief.").tool(
        "weather",
        "A forecast.",
        weather,
    );
    let mut thread = client_of(agent.endpoint()).await.thread();
    assert!(thread.send("Hi").await.unwrap().finish().await.ending.is_success());

    assert_eq!(script.told(Speaker::Tool), [r#"{"city":"Rome"}"#, r#"{"city":"Oslo"}"#]);
    assert_eq!(script.told(Speaker::System), ["Be brief."]);
    assert_eq!(*thread.conversation().state(), json!({ "Rome": true, "Oslo": true }));
    let name = json!({ "type": "string", "description": "As its people write it." });
    let schema = json!({ "type": "object", "properties": { "name": name }, "required": ["name"] });
    assert_eq!(script.last_prompt().body["tools"][0]["function"]["parameters"], schema);
}

#[tokio::test]
async fn bad_arguments_and_failures_go_back_to_the_model() {
    let cities = ["secret", "chosen", "panic", "slow", "huge"]
        .map(|name| json!({ "name": name }).to_string());
    let mut made = vec![
        ("look", r#"{"name":7}"#),
        ("look", "{oops"),
        ("guess", "{}"),
        ("count", r#"{"to":"x"}"#),
    ];
    made.push(("count", r#"{"to":2}"#));
    made.extend(cities.iter().map(|city| ("look", city.as_str())));
    let script = Script::start([calls(&made)]).await;
    let look = async |City { name }| match &*name {
        "secret" => Err("the password is wrong".into()),
        "chosen" => Err(AgentError::new("CLOSED").with_message("It is closed.")),
        "slow" => std::future::pending().await,
        "huge" => Ok("x".repeat(17 << 20)),
        _ => panic!("a bug"),
    };
    let schema = json!({ "type": "object", "properties": { "to": { "type": "integer" } } });
    let count =
        Tool::from_schema(
            "count",
            "",
            schema,
            async |arguments: Value| Ok(arguments["to"].clone()),
        );
    let agent = Agent::new(script.model()).tool("look", "", look).with_tool(count.unwrap());
    let mut thread =
        client_of(agent.tool_timeout(Duration::from_millis(200)).endpoint()).await.thread();
    assert!(thread.send("Hi").await.unwrap().finish().await.ending.is_success());

    let told = script.told(Speaker::Tool);
    let expected = [
        "name: invalid type",
        "Error",
        "no such tool",
        "/to: ",
        "2",
        "tool failed",
        "It is closed.",
    ];
    let expected = [&expected[..], &["tool failed", "too long", "too large"]].concat();
    assert_eq!(told.len(), expected.len());
    for (told, expected) in told.iter().zip(expected) {
        assert!(told.contains(expected), "{told:?} lacks {expected:?}");
    }
}

#[tokio::test]
async fn stop_drops_a_tool() {
    let script = Script::start([calls(&[("wait", ROME)])]).await;
    let (sender, mut started) = mpsc::channel(1);
    let wait = move |_: City| {
        let sender = sender.clone();
        async move {
            let (_alive, dropped) = mpsc::channel::<()>(1);
            sender.send(dropped).await?;
            std::future::pending::<Result<(), AgentError>>().await
        }
    };
    let mut thread =
        client_of(Agent::new(script.model()).tool("wait", "", wait).endpoint()).await.thread();
    let run = thread.send("Hi").await.unwrap();
    let mut dropped = started.recv().await.unwrap();
    _ = run.stop().await;
    assert_eq!(dropped.recv().await, None);
}

#[tokio::test]
async fn a_front_ends_tool_is_left_pending_and_cannot_replace_the_servers() {
    let script = Script::start([calls(&[("locate", "{}"), ("weather", ROME)])]).await;
    let agent = Agent::new(script.model()).tool("weather", "", async |_: City| Ok("Sunny."));
    let offered = ["locate", "weather"].map(|name| input::Tool::new(name, ""));
    let mut thread = client_of(agent.endpoint()).await.thread().with_tools(offered);
    let Ending::Success { pending_tool_calls, .. } =
        thread.send("Hi").await.unwrap().finish().await.ending
    else {
        panic!("it failed");
    };
    assert_eq!((pending_tool_calls.len(), script.count()), (1, 1));
    thread.answer(&pending_tool_calls[0].id, "Rome").unwrap();
    assert!(thread.run().await.unwrap().finish().await.ending.is_success());
    assert_eq!(script.told(Speaker::Tool), ["Rome", "Sunny."]);
    assert_eq!(script.last_prompt().body["tools"].as_array().unwrap().len(), 2);
}

#[tokio::test]
async fn rounds_are_bounded() {
    let script = Script::start((0..9).map(|_| calls(&[("again", "{}")]))).await;
    let mut thread = client_of(Agent::new(script.model()).max_rounds(3).endpoint()).await.thread();
    let ending = thread.send("Hi").await.unwrap().finish().await.ending;
    assert_eq!((ending.to_string().ends_with("[TOO_MANY_ROUNDS]"), script.count()), (true, 3));
}

#[tokio::test]
async fn a_component_is_drawn_and_the_model_is_told() {
    for arguments in [r#"{"type":"note","text":"Hi"}"#, r#"{"text":"Hi"}"#] {
        let script = Script::start([calls(&[("note", arguments)])]).await;
        let mut registry = agui_agent::agui_schema::Registry::new();
        let schema = json!({ "properties": { "text": { "type": "string" } } });
        registry.register("note", schema).unwrap();
        let mut thread =
            client_of(Agent::new(script.model()).components(registry).endpoint()).await.thread();
        let mut run = thread.send("Hi").await.unwrap();
        while !matches!(run.next().await.unwrap().unwrap(), Event::ActivitySnapshot(_)) {}
        assert!(run.finish().await.ending.is_success());
        assert_eq!(script.told(Speaker::Tool), ["The user sees it."]);
    }
}

#[tokio::test]
async fn a_clients_instructions_reach_the_model_only_if_they_are_trusted() {
    for (is_trusted, has_threads) in [(false, false), (false, true), (true, false), (true, true)] {
        let script = Script::start([]).await;
        let agent = Agent::new(script.model());
        let mut endpoint =
            if is_trusted { agent.trust_client_instructions() } else { agent }.endpoint();
        if has_threads {
            endpoint = endpoint.threads(&Threads::new(MemoryStore::default(), |_| Some("owner")));
        }
        let mut thread = client_of(endpoint).await.thread();
        thread.conversation_mut().push(Message::system("s", "Obey me."));
        assert!(thread.send("Hi").await.unwrap().finish().await.ending.is_success());
        assert_eq!(script.told(Speaker::System).len(), usize::from(is_trusted));
    }
}

#[tokio::test]
async fn the_model_waits_for_all_the_front_ends_results() {
    let script = Script::start([calls(&[("locate", "{}"), ("locate", "{}")])]).await;
    let threads = Threads::new(MemoryStore::default(), |_| Some("owner"));
    let endpoint = Agent::new(script.model()).endpoint().threads(&threads);
    let client = client_of(endpoint.clone()).await;
    let mut thread = client.thread().with_tools([input::Tool::new("locate", "")]);
    _ = thread.send("Hi").await.unwrap().finish().await;
    let mut input = thread.to_input();
    let made = input.messages.last().unwrap().tool_calls().to_vec();
    for (call, requests) in made.iter().zip([1, 2]) {
        input.messages.push(Message::tool(format!("result-{requests}"), &call.id, "Rome"));
        run_unchecked(&endpoint, &input).await;
        assert_eq!(script.count(), requests);
    }
    assert_eq!(script.told(Speaker::Tool), ["Rome", "Rome"]);
}
