//! `agui check --scenarios` and `agui mock --model`, with our own agent between them.

use std::process::Stdio;

use agui_agent::{Agent, Model};
use agui_core::{Message, RunInput};
use agui_server::{AgentError, Endpoint, Run};
use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Anything {}

async fn mock() -> (Child, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_agui"));
    command.args(["mock", "--model", "--port", "0", "--pace", "0"]);
    let mut mock = command.stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let url = BufReader::new(mock.stdout.take().unwrap()).lines().next_line().await;
    (mock, url.unwrap().unwrap())
}

fn agent(provider: &str, url: &str) -> Agent {
    let model = Model::of(provider, "mock", "key", Some(url)).unwrap();
    Agent::new(model).tool("get_weather", "", async |Anything {}| Ok("Sunny."))
}

/// Each scenario that did not pass, with the rules that it found broken.
async fn not_passed(endpoint: Endpoint) -> Vec<String> {
    let listener = agui_server::listen("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    tokio::spawn(
        axum::serve(listener, axum::Router::new().fallback_service(endpoint)).into_future(),
    );
    let mut command = Command::new(env!("CARGO_BIN_EXE_agui"));
    let output =
        command.args(["check", &url, "--scenarios", "--format", "json"]).output().await.unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let scenarios = report["scenarios"].as_array().unwrap();
    assert_eq!(scenarios.len(), 8);
    assert_eq!(
        output.status.success(),
        scenarios.iter().all(|one| one["status"] != "failed"),
        "{report}"
    );
    let describe = |one: &Value| {
        let rules = one["findings"].as_array().unwrap().iter().map(|finding| &finding["rule"]);
        let words = [&one["name"], &one["status"]].into_iter().chain(rules);
        Vec::from_iter(words.filter_map(Value::as_str)).join(" ")
    };
    scenarios.iter().filter(|one| one["status"] != "passed").map(describe).collect()
}

#[tokio::test]
async fn our_agent_passes_in_every_wire() {
    let (_mock, url) = mock().await;
    let check = async |provider| {
        assert_eq!(not_passed(agent(provider, &url).endpoint()).await, [""; 0], "{provider}")
    };
    join_all(["deepseek", "openai", "anthropic", "gemini"].map(check)).await;
}

#[tokio::test]
async fn the_model_refuses_a_result_without_its_call() {
    let (_mock, url) = mock().await;
    let requests = [
        ("chat/completions", json!({ "messages": [{ "role": "tool", "tool_call_id": "c" }] })),
        ("responses", json!({ "input": [{ "type": "function_call_output", "call_id": "c" }] })),
        (
            "messages",
            json!({ "messages": [{ "content": [{ "type": "tool_result", "tool_use_id": "c" }] }] }),
        ),
        (
            "m:generateContent",
            json!({ "contents": [{ "parts": [{ "functionResponse": { "name": "c" } }] }] }),
        ),
    ];
    for (path, request) in requests {
        let post = reqwest::Client::new().post(format!("{url}{path}")).body(request.to_string());
        let response = post.send().await.unwrap();
        assert_eq!(response.status(), 400, "{path}");
        assert!(response.text().await.unwrap().contains("Each call needs one result"), "{path}");
    }
}

/// Our agent, spoiled in the way that is named.
async fn spoiled(how: &str, url: &str, mut input: RunInput, run: Run) -> Result<(), AgentError> {
    let agent = agent("deepseek", url);
    match how {
        "forgets" => input
            .messages
            .retain(|message| message.role() != "assistant" || !message.tool_calls().is_empty()),
        "drops results" => {
            for message in &mut input.messages {
                if let Message::Tool(result) = message {
                    result.content = "?".into();
                }
            }
        }
        "offers no tools" => input.tools.clear(),
        "hides failures" => return agent.run(input, run).await.or(Ok(())),
        "has another model" => return run.say("Hello").await,
        "reverses the history" if input.tools.is_empty() => {
            input.messages.split_last_mut().unwrap().1.reverse()
        }
        "reverses the history" => {}
        "wraps the question in JSON" => {
            if let Some(Message::User(question)) = input.messages.last_mut() {
                question.content = json!({ "question": question.content }).to_string().into();
            }
        }
        _ => {
            let question = input.messages.last().unwrap().text();
            let request =
                json!({ "stream": true, "messages": [{ "role": "user", "content": question }] });
            let post = reqwest::Client::new().post(format!("{url}chat/completions"));
            let response = post.body(request.to_string()).send().await.unwrap();
            tokio::spawn(response.bytes());
        }
    }
    agent.run(input, run).await
}

#[tokio::test]
async fn one_fault_of_an_agent_shows_in_one_scenario() {
    let (_mock, url) = mock().await;
    let check = async |how: &'static str| {
        let url = url.clone();
        let agent = move |input, run| {
            let url = url.clone();
            async move { spoiled(how, &url, input, run).await }
        };
        not_passed(Endpoint::new(agent)).await
    };
    let expectations = [
        ("forgets", "second-turn failed agent.history"),
        ("reverses the history", "second-turn failed agent.history"),
        ("drops results", "frontend-tool failed agent.tools"),
        ("offers no tools", "frontend-tool skipped"),
        ("hides failures", "model-failure failed agent.failure-hidden"),
        ("reads on", "disconnect warned agent.keeps-running"),
    ];
    join_all(expectations.map(async |(how, expected)| assert_eq!(check(how).await, [expected])))
        .await;
    assert_eq!(check("wraps the question in JSON").await, [""; 0]);
    let unscripted = check("has another model").await;
    assert!(
        unscripted[0] == "text failed agent.answer"
            && unscripted[1..].iter().all(|one| one.ends_with("skipped"))
    );
}
