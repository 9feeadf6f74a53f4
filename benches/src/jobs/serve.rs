//! An agent's deltas to bytes on loopback sockets. The answer is the deltas of each stream.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use ag_ui::axum::RouterExt;
use agui_core::Event;
use agui_server::Endpoint;
use axum::response::sse;
use axum::{Json, Router, routing};
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use serde::Serialize;
use serde_json::Value;
use tokio::time::sleep;

use crate::http;
use crate::race::{Answer, Contestant};
use crate::workload::Workload;

type Deltas = Arc<[String]>;

pub(super) const MESSAGE_ID: &str = "3f2c8a1e-7b4d-4c9a-9e51-0d6f2b8c4a77";

/// What an agent says, and how long it waits before each delta.
#[derive(Clone)]
pub(super) struct Script {
    pub deltas: Deltas,
    pub pause: Option<Duration>,
}

/// The number of events in all, and the servers. Each of `streams` gets the workload's text deltas.
pub fn contestants(workload: &Workload, streams: usize) -> (usize, Vec<Contestant<'static>>) {
    let mut deltas = Vec::new();
    super::decode::events(std::slice::from_ref(&workload.body), |event| {
        deltas.extend(event.delta().filter(|delta| !delta.is_empty()).map(ToString::to_string));
    });
    deltas.truncate(200_000 / streams);
    let deltas = Deltas::from(deltas);
    let script = Script { deltas: deltas.clone(), pause: None };
    let apps = [
        ("agui", Router::new().route_service("/", ours(script.clone()))),
        ("axum", plain_axum(script)),
        ("ag-ui", Router::new().route_agui("/", AgUiAgent(deltas.clone()))),
    ];
    ((deltas.len() + 4) * streams, apps.map(|(name, app)| contestant(name, app, streams)).into())
}

fn contestant(name: &'static str, app: Router, streams: usize) -> Contestant<'static> {
    let server = http::Server::start(app);
    Contestant::new(name, move |answer| {
        let address = server.address();
        if !answer.is_checked() {
            let read = |_| async { http::discard(http::post(address, "/").await).await };
            for length in server.block_on(join_all((0..streams).map(read))) {
                answer.add(length.to_le_bytes());
            }
            return;
        }
        let client = http::client();
        for body in server
            .block_on(join_all((0..streams).map(|_| server.fetch(&client, http::INPUT.into()))))
        {
            add_deltas(&body, answer);
        }
    })
}

/// Adds the text deltas of a response, if the answer is checked. The run must be a success.
pub(super) fn add_deltas(body: &[u8], answer: &mut Answer) {
    if !answer.is_checked() {
        return;
    }
    let mut run = agui_sse::RunDecoder::new().read(body);
    for update in &mut run {
        if let Event::TextMessageContent(text) = update.unwrap().event {
            answer.add(text.delta.as_str());
        }
    }
    assert!(run.finish().unwrap().ending.is_success());
}

pub(super) fn ours(script: Script) -> Endpoint {
    Endpoint::new(move |_, run| {
        let Script { deltas, pause } = script.clone();
        async move {
            let mut text = run.text().await?;
            for delta in deltas.iter() {
                if let Some(pause) = pause {
                    sleep(pause).await;
                }
                text.push(delta).await?;
            }
            Ok(())
        }
    })
}

/// What a hand-written server does, at its cheapest: borrowed fields, no channel and no checks.
pub(super) fn plain_axum(Script { deltas, pause }: Script) -> Router {
    #[derive(Serialize)]
    #[serde(tag = "type", rename_all = "SCREAMING_SNAKE_CASE", rename_all_fields = "camelCase")]
    enum Plain<'a> {
        RunStarted { thread_id: &'a str, run_id: &'a str },
        TextMessageStart { message_id: &'a str },
        TextMessageContent { message_id: &'a str, delta: &'a str },
        TextMessageEnd { message_id: &'a str },
        RunFinished { thread_id: &'a str, run_id: &'a str },
    }
    let handler = async move |Json(_): Json<Value>| {
        let (thread_id, run_id, message_id) = ("t", "r", MESSAGE_ID);
        let delta_indexes = 2..deltas.len() + 2;
        let indexes = stream::iter(0..deltas.len() + 4);
        let indexes = match pause {
            None => indexes.left_stream(),
            Some(pause) => {
                let wait = move |index| {
                    let is_delta = delta_indexes.contains(&index);
                    async move {
                        if is_delta {
                            sleep(pause).await;
                        }
                        index
                    }
                };
                indexes.then(wait).right_stream()
            }
        };
        let events = indexes.map(move |index| {
            let event = match index {
                0 => Plain::RunStarted { thread_id, run_id },
                1 => Plain::TextMessageStart { message_id },
                _ if index < deltas.len() + 2 => {
                    Plain::TextMessageContent { message_id, delta: &deltas[index - 2] }
                }
                _ if index == deltas.len() + 2 => Plain::TextMessageEnd { message_id },
                _ => Plain::RunFinished { thread_id, run_id },
            };
            Ok::<_, Infallible>(sse::Event::default().data(serde_json::to_string(&event).unwrap()))
        });
        sse::Sse::new(events)
    };
    Router::new().route("/", routing::post(handler))
}

struct AgUiAgent(Deltas);

impl ag_ui::server::Agent for AgUiAgent {
    type State = Value;

    async fn run(
        &self,
        context: &mut ag_ui::server::RunContext<Value>,
    ) -> ag_ui::server::Result<ag_ui::RunOutcome> {
        let mut message = context.assistant_message()?;
        self.0.iter().try_for_each(|delta| message.delta(delta))?;
        message.end()?;
        Ok(ag_ui::RunOutcome::Success)
    }
}
