//! An agent between our client and a model that follows a script.

mod approvals;
mod models;
mod tools;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use agui_agent::Model;
use agui_client::Client;
use agui_server::Endpoint;
use axum::http::{HeaderMap, Uri};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize, JsonSchema)]
struct City {
    /// As its people write it.
    name: String,
}

async fn serve(app: Router) -> String {
    let listener = agui_server::listen("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, app).into_future());
    url
}

async fn client_of(endpoint: Endpoint) -> Client {
    Client::new(serve(Router::new().fallback_service(endpoint)).await).unwrap()
}

/// Runs a history with an unanswered call, which our client refuses to send.
async fn run_unchecked(endpoint: &Endpoint, input: &agui_core::RunInput) {
    let request = axum::http::Request::post("/").header("content-type", "application/json");
    let request = request.body(axum::body::Body::from(json!(input).to_string())).unwrap();
    let body = axum::body::Body::new(endpoint.respond(request).await.into_body());
    let bytes = axum::body::to_bytes(body, usize::MAX).await.unwrap();
    assert!(String::from_utf8_lossy(&bytes).contains("RUN_FINISHED"), "{bytes:?}");
}

/// Gives its responses in turn, and then says "Bye".
struct Script {
    url: String,
    requests: Arc<Mutex<Vec<(Uri, HeaderMap, Value)>>>,
}

impl Script {
    async fn start(responses: impl IntoIterator<Item = Response>) -> Self {
        let responses = Arc::new(Mutex::new(VecDeque::from_iter(responses)));
        let requests = Arc::new(Mutex::new(Vec::new()));
        let seen = requests.clone();
        let answer = async move |uri: Uri, headers: HeaderMap, Json(body): Json<Value>| {
            seen.lock().unwrap().push((uri, headers, body));
            responses
                .lock()
                .unwrap()
                .pop_front()
                .unwrap_or_else(|| chunk(json!({ "content": "Bye" }), "stop"))
        };
        Self { url: serve(Router::new().fallback(answer)).await, requests }
    }

    fn model(&self) -> Model {
        Model::groq("m", "key").base_url(&self.url)
    }

    fn count(&self) -> usize {
        self.requests.lock().unwrap().len()
    }

    fn last_request(&self) -> Value {
        self.requests.lock().unwrap().last().unwrap().2.clone()
    }

    /// The contents of the last request's messages that have this role.
    fn told(&self, role: &str) -> Vec<String> {
        let messages = self.last_request()["messages"].as_array().unwrap().clone();
        let own = messages.iter().filter(|message| message["role"] == role);
        own.map(|message| message["content"].as_str().unwrap().into()).collect()
    }
}

fn chunk(delta: Value, finish_reason: &str) -> Response {
    let payload = json!({ "choices": [{ "delta": delta, "finish_reason": finish_reason }] });
    format!("data: {payload}\n\ndata: [DONE]\n\n").into_response()
}

fn calls(calls: &[(&str, &str)]) -> Response {
    let call = |(index, (name, arguments)): (usize, &(&str, &str))| json!({ "index": index, "id": format!("call_{index}"), "function": { "name": name, "arguments": arguments } });
    chunk(
        json!({ "tool_calls": Value::from_iter(calls.iter().enumerate().map(call)) }),
        "tool_calls",
    )
}
