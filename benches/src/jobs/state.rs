//! One number changes in a state of rows, again and again. The answer is the state that a client ends with.

use agui_core::patch::Operation;
use agui_core::{Consumer, Event, RunInput, ToJson};
use agui_server::{AgentError, Endpoint, Run};
use axum::body::{Body, to_bytes};
use axum::http::Request;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::race::Contestant;
use crate::shapes::rows;

/// How many updates one run makes.
pub const UPDATES: usize = 1000;

/// The ways to make an update.
pub const WAYS: [&str; 3] = ["update_state", "update_state_as", "update_state_at"];

#[derive(Deserialize, Serialize)]
struct Progress {
    count: usize,
}

async fn agent(way: &str, run: Run) -> Result<(), AgentError> {
    for count in 1..=UPDATES {
        match way {
            "update_state" => run.update_state(|state| state["count"] = count.into()).await?,
            "update_state_as" => {
                run.update_state_as(|progress: &mut Progress| progress.count += 1).await?
            }
            "update_state_at" => {
                run.update_state_at("/count", |count: &mut usize| *count += 1).await?
            }
            _ => run.send(Event::state_delta([Operation::replace("/count", count)])).await?,
        }
    }
    Ok(())
}

/// One of [`WAYS`], beside sending the patch by hand. The state has about `size` bytes.
pub fn contestants(way: &'static str, size: usize) -> Vec<Contestant<'static>> {
    let state = json!({ "count": 0, "rows": rows(size / 67, &mut fastrand::Rng::with_seed(5)) });
    let input = RunInput::new("t", "r", []).state(state);
    let contestant = |name, way: &'static str| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        let endpoint = Endpoint::new(move |_, run| agent(way, run));
        let (input, json) = (input.clone(), input.to_json());
        Contestant::new(name, move |answer| {
            let request = Request::post("/").header("content-type", "application/json");
            let body = runtime.block_on(async {
                let response = endpoint.respond(request.body(json.clone()).unwrap()).await;
                to_bytes(Body::new(response.into_body()), usize::MAX).await.unwrap()
            });
            answer.add_with(|| {
                let client = agui_sse::RunDecoder::from(Consumer::new().with_conversation(&input));
                let report = client.read(&body[..]).finish().unwrap();
                assert_eq!(report.conversation.state()["count"], UPDATES);
                report.conversation.state().to_string()
            });
        })
    };
    vec![contestant("agui", way), contestant("by-hand", "by-hand")]
}
