//! Saved threads, on two replicas that share a store.

mod history;
mod interrupts;
mod routes;
mod saving;
mod stores;

use std::future::pending;

use agui_core::outcome::Interrupt;
use agui_core::saved::SavedThread;
use agui_core::{Event, Message, RunInput, ToJson};
use agui_server::threads::{MemoryStore, ThreadStore};
use agui_server::{AgentError, Endpoint, Run, Threads};
use axum::Router;
use axum::body::Body;
use axum::http::Request;
use axum::response::Response;
use serde_json::{Value, json};
use tower_service::Service;

use crate::{consume, rest};

/// Does what the last message says. Otherwise it repeats the history that it was given.
async fn agent(input: RunInput, run: Run) -> Result<(), AgentError> {
    if let Some(answer) = input.answer_to("ask") {
        run.say(format!("approved: {}", answer.is_approved())).await?;
        if answer.payload.as_deref().is_some_and(|payload| payload["again"] == true) {
            run.interrupt(Interrupt::new("ask", "approval"));
        }
        return Ok(());
    }
    match &*input.messages.last().map(Message::text).unwrap_or_default() {
        "hang" => {
            run.tool_call("clock").await?.result("noon").await?;
            run.text().await?.push("half").await?;
            pending().await
        }
        "fail" => Err(AgentError::new("RATE_LIMIT")),
        "front end" => run.tool_call("locate").await?.end().await,
        "rich" => {
            run.set_state(json!({ "count": 1 })).await?;
            let mut turn = run.turn();
            turn.push(agui_core::Piece::Reasoning("hm".into())).await?;
            turn.push(agui_core::Piece::Sealed("sealed".into())).await?;
            turn.push(agui_core::Piece::Text("cut".into())).await?;
            turn.push(agui_core::Piece::Stop(agui_core::StopReason::Length)).await?;
            turn.end().await?;
            run.send(Event::activity_snapshot("chart", "chart", json!({ "bars": [1] }))).await
        }
        text @ ("ask" | "ask long ago") => {
            let mut call = run.tool_call("send").await?;
            call.end().await?;
            let mut asked = Interrupt::approval("ask", call.id());
            asked.expires_at = (text != "ask").then(|| "2001-01-01T00:00:00Z".into());
            run.interrupt(asked);
            Ok(())
        }
        _ => {
            run.say(format!(
                "({})",
                Vec::from_iter(input.messages.iter().map(Message::text)).join(" ")
            ))
            .await
        }
    }
}

#[derive(Clone)]
struct Replica {
    app: Router,
    owner: &'static str,
}

impl Replica {
    fn new() -> Self {
        Self::on(MemoryStore::default(), |endpoint| endpoint)
    }

    fn on(store: impl ThreadStore, configure: impl FnOnce(Endpoint) -> Endpoint) -> Self {
        let threads = Threads::new(store, |request| {
            Some(request.headers.get("user")?.to_str().ok()?.to_owned())
        });
        let endpoint = configure(Endpoint::new(agent).threads(&threads));
        let app = Router::new()
            .nest("/threads", threads.routes(&endpoint))
            .route_service("/agent", endpoint);
        Self { app, owner: "first" }
    }

    async fn call(&self, method: &str, path: &str, body: String) -> Response {
        let request = Request::builder().method(method).uri(path).header("user", self.owner);
        let request = request.header("content-type", "application/json").body(Body::from(body));
        self.app.clone().call(request.unwrap()).await.unwrap()
    }

    async fn get(&self, path: &str) -> Response {
        self.call("GET", path, String::new()).await
    }

    async fn post(&self, input: &RunInput) -> Response {
        self.call("POST", "/agent", input.to_json()).await
    }

    /// Runs to the end, and returns the history that the client then has.
    async fn run(&self, input: RunInput) -> Vec<Message> {
        let response = self.post(&input).await;
        assert_eq!(response.status(), 200);
        let (_, report) = consume(&input, &rest(response.into_body()).await);
        report.conversation.to_input("t", "r").messages
    }

    /// The code of the 409 that `input` gets.
    async fn conflict(&self, input: RunInput) -> String {
        let response = self.post(&input).await;
        assert_eq!(response.status(), 409);
        json_of(response).await["code"].as_str().unwrap().into()
    }

    async fn thread(&self) -> SavedThread {
        serde_json::from_str(&rest(self.get("/threads/t").await.into_body()).await).unwrap()
    }
}

async fn json_of(response: Response) -> Value {
    serde_json::from_str(&rest(response.into_body()).await).unwrap()
}

fn again(history: &[Message]) -> RunInput {
    RunInput::new("t", "r", history.to_vec())
}

/// The user's message has its text as its id.
fn say(history: &[Message], text: &str) -> RunInput {
    again(&[history, &[Message::user(text, text)]].concat())
}

fn last_text(messages: &[Message]) -> String {
    messages.last().unwrap().text().into()
}
