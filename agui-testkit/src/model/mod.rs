//! A scripted model on loopback, which speaks each provider's wire, so that an agent can be tested
//! with no key.
//!
//! The path of a request chooses the wire: Chat Completions, OpenAI Responses, Anthropic Messages or
//! Gemini, streamed or whole. One script serves them all. Like a real provider, it refuses a history in
//! which a call has no result, or a result has no call.
//!
//! ```
//! # #[tokio::main(flavor = "current_thread")] async fn main() -> std::io::Result<()> {
//! use agui_testkit::model::{self, Prompt, Reply};
//!
//! let base_url = model::serve(|prompt: &Prompt| match prompt.results()[..] {
//!     [] => Reply::new().text("Let me look.").call("weather", r#"{"city":"Oslo"}"#),
//!     [forecast, ..] => Reply::new().text(format!("It says: {forecast}")),
//! })
//! .await?;
//! assert!(base_url.starts_with("http://127.0.0.1:"));
//! # Ok(()) }
//! ```

// Each module uses only those above it.
mod prompt;

mod reply;

mod wire;

use std::convert::Infallible;
use std::io;
use std::sync::Arc;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde_json::Value;

pub use self::prompt::{Prompt, Speaker};
use self::reply::End;
pub use self::reply::Reply;
use self::wire::Wire;

const MAX_REQUEST_SIZE: usize = 64 << 20;

/// Serves `script` on a free port of loopback, until the runtime ends. Returns its base URL.
pub async fn serve(
    script: impl Fn(&Prompt) -> Reply + Send + Sync + 'static,
) -> io::Result<String> {
    let listener = agui_server::listen("127.0.0.1:0").await?;
    let base_url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, routes(script)).into_future());
    Ok(base_url)
}

pub(crate) fn routes(script: impl Fn(&Prompt) -> Reply + Send + Sync + 'static) -> Router {
    let script = Arc::new(script);
    let answer = async move |head: Parts, body: Bytes| {
        let Some(wire) = wire::of_path(head.uri.path()) else {
            let message = "the path must end in /chat/completions, /responses, /messages, \
                :streamGenerateContent or :generateContent";
            return (StatusCode::NOT_FOUND, message).into_response();
        };
        let body: Value = match serde_json::from_slice(&body) {
            Ok(body) => body,
            Err(error) => return refuse(wire, StatusCode::BAD_REQUEST, &error.to_string()),
        };
        if let Some(fault) = wire::fault_of(wire, &body) {
            return refuse(wire, StatusCode::BAD_REQUEST, &fault);
        }
        let prompt =
            Prompt { messages: wire.messages(&body), tools: wire.tools(&body), head, body };
        respond(wire, &prompt, script(&prompt))
    };
    Router::new().fallback(answer).layer(DefaultBodyLimit::max(MAX_REQUEST_SIZE))
}

fn respond(wire: &dyn Wire, prompt: &Prompt, reply: Reply) -> Response {
    let is_streamed =
        prompt.body["stream"] == true || prompt.head.uri.path().ends_with(":streamGenerateContent");
    match reply.end {
        End::Refusal { status, retry_after } => {
            let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
            let wait = retry_after.map(|seconds| [(RETRY_AFTER, seconds)]);
            (wait, refuse(wire, status, "The scripted model refuses.")).into_response()
        }
        _ if is_streamed => stream_of(wire.frames(&prompt.body, &reply), reply),
        End::Done | End::Length => json(&wire.whole(&reply)),
        _ => refuse(wire, StatusCode::INTERNAL_SERVER_ERROR, wire::FAILURE),
    }
}

fn stream_of(frames: Vec<String>, reply: Reply) -> Response {
    let Reply { pace, end, held, .. } = reply;
    let paced = stream::iter(frames).then(move |frame| async move {
        if !pace.is_zero() {
            tokio::time::sleep(pace).await;
        }
        Ok::<_, Infallible>(frame)
    });
    let silence = stream::iter((end == End::Silence).then(stream::pending)).flatten();
    let body = paced.chain(silence).inspect(move |_| _ = &held);
    (agui_sse::HEADERS, Body::from_stream(body)).into_response()
}

fn refuse(wire: &dyn Wire, status: StatusCode, message: &str) -> Response {
    (status, json(&wire.error(status.as_u16(), message))).into_response()
}

fn json(value: &Value) -> Response {
    ([(CONTENT_TYPE, "application/json")], value.to_string()).into_response()
}
