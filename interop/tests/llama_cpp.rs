//! A real model behind the server of llama.cpp, through each API that it speaks.

use std::process::Stdio;
use std::time::Duration;

use agui_adapters::{Anthropic, ChatCompletions, OpenAiResponses, Provider, Request};
use agui_client::{Client, Thread};
use agui_core::message::{AssistantMessage, FunctionCall, ToolCall};
use agui_core::{Event, Message, RunInput};
use agui_server::{Run, endpoint};
use axum::Router;
use serde_json::Value;
use tokio::process::{Child, Command};
use tokio::time::{sleep, timeout};

use crate::{built, serve, spawn_server};

const APIS: [(&str, &dyn Provider); 3] = [
    ("/v1/chat/completions", &ChatCompletions::LLAMA_CPP),
    ("/v1/messages", &Anthropic::named("llama.cpp")),
    ("/v1/responses", &OpenAiResponses::named("llama.cpp")),
];

const QUESTION: &str = "What is the capital of France?";

struct Llama {
    _process: Child,
    origin: String,
}

impl Llama {
    async fn start() -> Self {
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let process = Command::new(".llama/bin/llama-server")
            .args([
                "--model",
                ".llama/model.gguf",
                "--host",
                "127.0.0.1",
                "--port",
                &port.to_string(),
            ])
            .args(["--ctx-size", "4096", "--parallel", "1", "--threads", "1", "--slots"])
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let llama = Self { _process: process, origin: format!("http://127.0.0.1:{port}") };
        llama.wait_until_idle(Duration::from_secs(120)).await;
        llama
    }

    async fn wait_until_idle(&self, limit: Duration) {
        let is_idle = async || {
            let slots =
                reqwest::get(format!("{}/slots", self.origin)).await.ok()?.bytes().await.ok()?;
            Some(serde_json::from_slice::<Value>(&slots).ok()?[0]["is_processing"] == false)
        };
        let wait = async {
            while is_idle().await != Some(true) {
                sleep(Duration::from_millis(50)).await;
            }
        };
        timeout(limit, wait).await.expect("llama.cpp is not idle");
    }

    /// A client of an agent that relays this model.
    async fn client(
        &self,
        (path, provider): (&str, &'static dyn Provider),
        request: Request,
    ) -> Client {
        let (url, request) = (format!("{}{path}", self.origin), request.temperature(0.0));
        let agent = move |input: RunInput, run: Run| {
            let post = reqwest::Client::new().post(&url).header("content-type", "application/json");
            let post = post.body(request.write(provider, &input).bytes);
            async move { run.relay(provider, post.send().await?).await.map(drop) }
        };
        Client::new(serve(Router::new().route("/", endpoint(agent))).await).unwrap()
    }
}

/// Returns the run's last event, and the thread's last text.
async fn ask(thread: &mut Thread, question: &str) -> (Value, String) {
    let mut run = thread.send(question).await.unwrap();
    let mut last = Value::Null;
    while let Some(event) = run.next().await {
        last = serde_json::to_value(event.unwrap()).unwrap();
    }
    assert_eq!(run.finish().await.warnings, []);
    (last, thread.conversation().messages().last().unwrap().text().into())
}

/// One test, since the model takes a core to itself.
#[tokio::test]
async fn a_real_model_answers_stops_and_runs_out_of_tokens() {
    let llama = Llama::start().await;
    for api in APIS {
        let client = llama.client(api, Request::new("any").max_tokens(100)).await;
        let (last, text) = ask(&mut client.thread(), QUESTION).await;
        assert!(text.contains("Paris") && last["metadata"].is_null(), "{}: {text} {last}", api.0);
        assert!(last["usage"][0]["outputTokens"].as_u64() > Some(0), "{}: {last}", api.0);

        let cut = ToolCall::new("call", FunctionCall::new("look", r#"{"city":"Par"#));
        let history = [
            Message::user("1", "Hi"),
            AssistantMessage::new("2").tool_calls([cut]).into(),
            Message::tool("3", "call", "Error: the call was cut off."),
            Message::system("4", "Be brief."),
        ];
        let mut thread = client.thread_from(RunInput::new("thread", "run", history));
        let (last, _) = ask(&mut thread, QUESTION).await;
        assert_eq!(last["type"], "RUN_FINISHED", "{}: {last}", api.0);

        let (last, _) = ask(&mut client.thread(), &"word ".repeat(5000)).await;
        assert_eq!(last["code"], "CONTEXT_LENGTH", "{}: {last}", api.0);

        let short = llama.client(api, Request::new("any").max_tokens(3)).await;
        let (last, _) = ask(&mut short.thread(), QUESTION).await;
        // On its Responses API, llama.cpp says `completed` however the model stopped.
        let reason = (api.0 != "/v1/responses").then_some("length");
        assert_eq!(last["metadata"]["finishReason"].as_str(), reason, "{}: {last}", api.0);

        // The model would go on for minutes, unless Stop reaches it.
        let endless = Request::new("any").max_tokens(4000).member("ignore_eos", true);
        let mut thread = llama.client(api, endless).await.thread();
        let mut run = thread.send("Tell a long story.").await.unwrap();
        while !matches!(run.next().await, Some(Ok(Event::TextMessageContent(_)))) {}
        assert!(!run.stop().await.ending.is_success());
        llama.wait_until_idle(Duration::from_secs(15)).await;
    }

    let mut bridge = built("agui-genai-example");
    bridge.args(["genai_1::any", "0"]).env("GENAI_1_ENDPOINT", format!("{}/v1/", llama.origin));
    let (_bridge, url) = spawn_server(bridge.env("GENAI_1_API_KEY", "none")).await;
    let (last, text) = ask(&mut Client::new(url).unwrap().thread(), "Say hello.").await;
    assert!(last["type"] == "RUN_FINISHED" && !text.is_empty(), "{last}");
}
