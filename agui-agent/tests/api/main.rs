//! An agent between our client and a model that follows a script.

mod approvals;
mod models;
mod tools;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use agui_agent::Model;
use agui_client::Client;
use agui_server::Endpoint;
use agui_testkit::model::{self, Prompt, Reply, Speaker};
use axum::Router;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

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

/// Gives its replies in turn, and then says "Bye".
struct Script {
    url: String,
    prompts: Arc<Mutex<Vec<Prompt>>>,
}

impl Script {
    async fn start(replies: impl IntoIterator<Item = Reply>) -> Self {
        let replies = Mutex::new(VecDeque::from_iter(replies));
        let prompts = Arc::new(Mutex::new(Vec::new()));
        let seen = prompts.clone();
        let answer = move |prompt: &Prompt| {
            seen.lock().unwrap().push(prompt.clone());
            replies.lock().unwrap().pop_front().unwrap_or_else(|| Reply::new().text("Bye"))
        };
        Self { url: model::serve(answer).await.unwrap(), prompts }
    }

    fn model(&self) -> Model {
        Model::groq("m", "key").base_url(&self.url)
    }

    fn count(&self) -> usize {
        self.prompts.lock().unwrap().len()
    }

    fn last_prompt(&self) -> Prompt {
        self.prompts.lock().unwrap().last().unwrap().clone()
    }

    /// The messages of the last request that `speaker` wrote.
    fn told(&self, speaker: Speaker) -> Vec<String> {
        self.last_prompt().said_by(speaker).into_iter().map(String::from).collect()
    }
}

fn calls(calls: &[(&str, &str)]) -> Reply {
    let mut reply = Reply::new();
    for (index, (name, arguments)) in calls.iter().enumerate() {
        reply = reply.call_with_id(&format!("call_{index}"), name, *arguments);
    }
    reply
}
