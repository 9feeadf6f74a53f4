//! Whole conversations: saved threads, the front ends' dialects, and the tool loops of both sides.

use std::hint::black_box;

use agui_agent::{Agent, Model};
use agui_client::Client;
use agui_core::dialect::{AiSdk, Dialect};
use agui_core::input::Tool;
use agui_core::saved::SavedThread;
use agui_core::{Consumer, Event, Json, Limits, RunInput};
use agui_server::threads::MemoryStore;
use agui_server::{CopilotKit, Endpoint, Resumable, Run, Threads};
use agui_testkit::model::{self, Prompt, Reply};
use axum::Router;
use serde_json::{Value, json};

use super::network::{call, forward, route};
use super::runs::{Interface, on_every_shape};
use super::{Case, ours};
use crate::http::{self, Server};
use crate::race::Contestant;

const INTERFACES: [(&str, Interface); 5] = [
    ("both, with threads", |events| {
        let endpoint = forward(events).threads(&threads()).resumable(Resumable::in_memory());
        call(route(endpoint), |client| client)
    }),
    ("Thread, saved and restored", |events| {
        let client = Client::new("http://127.0.0.1/").unwrap();
        let thread = client.restore(saved(events));
        ours(move || {
            let json = serde_json::to_string(&thread.to_saved()).unwrap();
            black_box(client.restore(serde_json::from_str(&json).unwrap()));
        })
    }),
    ("Thread, opened and followed", |events| {
        let server = serve_stored(events);
        let client = Client::new(format!("http://{}/", server.address()))
            .unwrap()
            .threads("/threads")
            .unwrap();
        ours(move || {
            let report = server.block_on(async {
                client.open_thread("t").await.unwrap().follow().await.unwrap().finish().await
            });
            assert!(report.ending.is_success(), "{}", report.ending);
        })
    }),
    ("CopilotKit, connect", |events| {
        post(
            serve_stored(events),
            "copilotkit/agent/default/connect",
            r#"{"threadId":"t"}"#,
            "RUN_FINISHED",
        )
    }),
    ("useChat, the stream", |events| {
        let request = r#"{"id":"t","messages":[{"id":"u","role":"user","parts":[{"type":"text","text":"Hi"}]}]}"#;
        post(Server::start(route(forward(events).dialect(AiSdk))), "", request, "[DONE]")
    }),
];

type ForSize = fn(usize) -> Vec<Contestant<'static>>;

/// A call with its result is about this many events.
const EVENTS_FOR_CALL: usize = 4;

const SIZED: [(&str, &str, ForSize); 3] = [
    ("useChat, the request", "history", |size| {
        let message = |index: usize| {
            let role = ["user", "assistant"][index % 2];
            json!({ "id": index.to_string(), "role": role, "parts": [{ "type": "text", "text": "Hello" }] })
        };
        let body =
            json!({ "id": "t", "messages": Value::from_iter((0..size).map(message)) }).to_string();
        ours(move || {
            drop(black_box(AiSdk.read_request(&body, &Limits::default(), String::new).unwrap()))
        })
    }),
    ("Thread::with_handler", "tool calls", |size| {
        let endpoint = Endpoint::new(move |input: RunInput, run: Run| async move {
            let count = if input.messages.len() == 1 { size / EVENTS_FOR_CALL } else { 0 };
            for _ in 0..count {
                run.tool_call("clock").await?.end().await?;
            }
            Ok(())
        });
        let server = Server::start(route(endpoint));
        let client = Client::new(format!("http://{}/", server.address())).unwrap();
        ours(move || {
            let clock = async |_: Json| Ok::<_, String>("noon");
            let mut thread = client.thread().with_handler(Tool::new("clock", ""), clock);
            let report = server.block_on(async { thread.send("Hi").await.unwrap().finish().await });
            assert!(report.ending.is_success() && thread.unanswered_tool_calls().count() == 0);
        })
    }),
    // Most of this is the scripted model's time.
    ("Agent, with its model", "tool calls", |size| {
        const CALLS_IN_ANSWER: usize = 4000;
        let count = size / EVENTS_FOR_CALL;
        let script = move |prompt: &Prompt| {
            let calls = (count - prompt.results().len()).min(CALLS_IN_ANSWER);
            (0..calls).fold(Reply::new().text("Hm."), |reply, _| reply.call("clock", "{}"))
        };
        let server = Server::start_with(async || {
            let model = Model::groq("m", "").base_url(model::serve(script).await.unwrap());
            let clock = agui_agent::Tool::from_schema(
                "clock",
                "",
                json!({ "type": "object" }),
                async |_: Value| Ok("noon"),
            )
            .unwrap();
            http::serve(route(Agent::new(model).with_tool(clock).endpoint())).await
        });
        post(server, "", http::INPUT, "RUN_FINISHED")
    }),
];

pub fn cases() -> impl Iterator<Item = Case> {
    let sized = SIZED.map(|(interface, shape, build)| Case {
        interface,
        shape,
        build: Box::new(move |size| (size, build(size))),
    });
    on_every_shape(INTERFACES).chain(sized)
}

fn threads() -> Threads {
    Threads::new(MemoryStore::default(), |_| Some("owner"))
}

fn saved(events: Vec<Event>) -> SavedThread {
    let mut consumer = Consumer::new();
    for event in events {
        consumer.push(event);
    }
    let (conversation, mut thread) = (consumer.finish().conversation, SavedThread::new("t"));
    thread.record(&conversation);
    thread.state(conversation.state_json().clone())
}

/// A server that has stored what `events` build, as the thread `t`.
fn serve_stored(events: Vec<Event>) -> Server {
    Server::start_with(async || {
        let (threads, endpoint) = (threads(), forward(Vec::new()));
        assert!(threads.import("owner", saved(events)).await.unwrap());
        let app = Router::new()
            .nest("/threads", threads.routes(&endpoint))
            .nest("/copilotkit", CopilotKit::new(&threads).agent("default", endpoint).routes());
        http::serve(app).await
    })
}

/// Each response must have `mark` near its end.
fn post(
    server: Server,
    path: &str,
    body: &'static str,
    mark: &'static str,
) -> Vec<Contestant<'static>> {
    let (client, url) = (http::client(), format!("http://{}/{path}", server.address()));
    ours(move || {
        let request = client.post(&url).header("content-type", "application/json").body(body);
        let response = server.block_on(async { request.send().await?.bytes().await }).unwrap();
        let end = String::from_utf8_lossy(&response[response.len().saturating_sub(400)..]);
        assert!(end.contains(mark), "{end}");
    })
}
