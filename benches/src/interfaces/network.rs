//! The server and the client, over loopback.

use std::sync::Arc;
use std::time::Duration;

use agui_adapters::Format;
use agui_client::Client;
use agui_core::Event;
use agui_server::{Endpoint, Resumable, Run};
use axum::Router;
use axum::body::Body;
use axum::http::Response;
use bytes::Bytes;
use fastrand::Rng;
use futures_util::{StreamExt, stream};
use serde_json::json;
use tokio::io::AsyncReadExt;

use super::runs::{Interface, on_every_shape, sse};
use super::{Case, models, ours};
use crate::http::{self, Server};
use crate::race::Contestant;
use crate::shapes::{frame, rows};

const TRANSPORTS: [(&str, Interface); 7] = [
    ("Run::send, to a socket", |events| serve(forward(events))),
    ("Run::send, merged", |events| serve(forward(events).merge_window(Duration::from_millis(1)))),
    ("Thread::send, from a socket", |events| {
        let body = sse(&events);
        let app = Router::new().fallback(async move || (agui_sse::HEADERS, Body::from(body)));
        call(app, |client| client)
    }),
    ("both, in SSE", |events| call(route(forward(events)), |client| client)),
    ("both, in protobuf", |events| call(route(forward(events).protobuf()), Client::protobuf)),
    ("both, on a WebSocket", |events| {
        call(route(forward(events).websocket([])), Client::websocket)
    }),
    ("both, resumable", |events| {
        call(route(forward(events).resumable(Resumable::in_memory())), |client| client)
    }),
];

type Agent = fn(usize) -> Endpoint;

fn model_answer(size: usize) -> Bytes {
    let deltas = (0..size).map(|at| models::chunk(json!({ "content": format!(" {at}") })));
    Bytes::from(String::from_iter(deltas.map(frame)) + &frame("[DONE]"))
}

const AGENTS: [(&str, &str, Agent); 4] = [
    ("Run::relay", "text", |size| {
        let body = model_answer(size);
        Endpoint::new(move |_, run: Run| {
            // A real body comes in chunks of a socket's size.
            let chunks = Vec::from_iter(body.chunks(16 << 10).map(|chunk| body.slice_ref(chunk)));
            let chunks = futures_util::stream::iter(chunks.into_iter().map(std::io::Result::Ok));
            let response = Response::new(Body::from_stream(chunks));
            async move { run.relay(Format::OpenAi, response).await.map(drop) }
        })
    }),
    ("relay", "text", |size| {
        let body = model_answer(size);
        Endpoint::new(move |_, run: Run| {
            let response = Response::new(Body::from(body.clone()));
            async move { run.try_forward(agui_server::relay(Format::OpenAi, response)).await }
        })
    }),
    ("Run::set_state", "many calls", |size| {
        Endpoint::new(move |_, run: Run| async move {
            for done in 0..size {
                run.set_state(json!({ "task": "Count", "done": done })).await?;
            }
            Ok(())
        })
    }),
    ("Run::set_state", "many rows", |size| {
        let states = Arc::new([1, 2].map(|seed| rows(size / 4, &mut Rng::with_seed(seed))));
        Endpoint::new(move |_, run: Run| {
            let states = states.clone();
            async move {
                run.set_state(json!({ "rows": states[0] })).await?;
                run.set_state(json!({ "rows": states[1] })).await?;
                run.set_state(json!({ "rows": [] })).await
            }
        })
    }),
];

pub fn cases() -> impl Iterator<Item = Case> {
    let agents = AGENTS.map(|(interface, shape, agent)| Case {
        interface,
        shape,
        build: Box::new(move |size| (size, call(route(agent(size)), |client| client))),
    });
    on_every_shape(TRANSPORTS).chain(agents)
}

pub fn forward(events: Vec<Event>) -> Endpoint {
    let events = Arc::new(events);
    Endpoint::new(move |_, run: Run| {
        let events = events.clone();
        async move { run.forward(stream::iter(0..events.len()).map(|at| events[at].clone())).await }
    })
}

pub fn route(endpoint: Endpoint) -> Router {
    Router::new().fallback_service(endpoint)
}

/// With a client that discards the bytes.
fn serve(endpoint: Endpoint) -> Vec<Contestant<'static>> {
    let server = Server::start(route(endpoint));
    server.block_on(async {
        let (mut socket, mut response) = (http::post(server.address(), "/").await, Vec::new());
        socket.read_to_end(&mut response).await.unwrap();
        assert!(String::from_utf8_lossy(&response).contains("RUN_FINISHED"));
    });
    ours(move || {
        _ = server.block_on(async { http::discard(http::post(server.address(), "/").await).await })
    })
}

pub fn call(app: Router, configure: fn(Client) -> Client) -> Vec<Contestant<'static>> {
    let server = Server::start(app);
    let client = configure(Client::new(format!("http://{}/", server.address())).unwrap());
    ours(move || {
        let report =
            server.block_on(async { client.thread().send("Hi").await.unwrap().finish().await });
        assert!(report.ending.is_success(), "{}", report.ending);
    })
}
