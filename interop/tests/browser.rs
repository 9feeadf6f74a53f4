//! Our client in Chromium, and our `EventSource` beside Chromium's.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use agui_client::EventSource;
use agui_core::{Message, RunInput};
use agui_server::{Admission, Endpoint, Refusal, Run, RunOutcome};
use axum::Router;
use axum::body::Body;
use axum::extract::Path;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use axum::routing::get;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tower_http::services::ServeDir;

use crate::{node, serve};

#[tokio::test]
async fn the_leptos_page_streams_stops_calls_a_tool_and_times_out() {
    let agent = async |input: RunInput, run: Run| match input.messages.last().unwrap() {
        result @ Message::Tool(_) => run.say(format!("It says: {}", result.text())).await,
        said if said.text() == "title" => run.tool_call("title").await?.end().await,
        _ => {
            run.text().await?.push("<b>Half</b> 北京").await?;
            std::future::pending().await
        }
    };
    let refuse = async |run: Admission| match &*run.input.messages.last().unwrap().text() {
        "refuse" => Err(Refusal::new(StatusCode::TOO_MANY_REQUESTS, "later")),
        _ => Ok(run),
    };
    let (sender, mut outcomes) = mpsc::unbounded_channel();
    let endpoint = Endpoint::new(agent)
        .on_start(refuse)
        .on_finish(move |run| std::future::ready(_ = sender.send(run.outcome)));
    let app = Router::new()
        .route_service("/agent", endpoint)
        .fallback_service(ServeDir::new("../examples/browser"));
    assert_eq!(node(&["js/wasm-page.mjs", &serve(app).await], "").await, ["passed"]);
    // Had Stop not reached the server, the first run would be the last to end.
    assert!(matches!(outcomes.recv().await, Some(RunOutcome::Disconnected)));
}

/// Each is the answers to one client's requests, and 204 comes after them. An answer is a status, or
/// a body. After `BREAK` in a body the connection is reset.
const SCRIPTS: &[&[&str]] = &[
    &["retry: 10\nid: 1\ndata: a\n\n", "data: b\n\nid: 3\nevent: tick\ndata: c\n\n"],
    &["retry: 10\nid: 1\ndata: a\n\n", ": only a comment\n\n", "data: b\n\n"],
    &["retry: 10\nid: 1\ndata: a\n\nid: 2\ndata: cut\n", "id: 2\ndata: b\n\n"],
    &["retry: 10\nid: 1\ndata: a\n\nid: 2\ndata: cuBREAK", "id: 2\ndata: b\n\n"],
    &["retry: 10\nid: 1\ndata: a\n\nid\ndata: b\n\n", "data: c\n\n"],
    &["retry: 10\nid: 7\n\n", "\u{feff}data: a\r\n\r\n"],
    &["retry: 10\nid: 北京 🚀\ndata: a\n\nid: a\0b\ndata: b\n\n", "data: c\n\n"],
    &["retry: 600\ndata: a\n\nretry: 1x\n", "data: b\n\n"],
    &["retry: 10\ndata: a\n\n", "503", "data: never\n\n"],
    &["404", "data: never\n\n"],
    &["retry: 10\ndata: a\n\n", "200", "data: never\n\n"],
];

/// For each client and script: the `Last-Event-ID` of each request, and when it came.
type Requests = Arc<Mutex<HashMap<(String, usize), Vec<(Option<Vec<u8>>, Instant)>>>>;

async fn scripted_server(requests: Requests) -> String {
    let answer = async move |Path(key): Path<(String, usize)>, headers: HeaderMap| {
        let mut requests = requests.lock().unwrap();
        let (script, earlier) = (SCRIPTS[key.1], requests.entry(key).or_default());
        let answer = script.get(earlier.len()).copied().unwrap_or("204");
        earlier.push((headers.get("last-event-id").map(|id| id.as_bytes().into()), Instant::now()));
        if let Ok(status) = answer.parse::<StatusCode>() {
            return (status, "").into_response();
        }
        let text = answer.trim_end_matches("BREAK");
        let reset = stream::iter(answer.ends_with("BREAK").then_some(())).then(async |()| {
            tokio::time::sleep(Duration::from_millis(100)).await;
            Err(io::Error::other("reset"))
        });
        let body = Body::from_stream(stream::iter([Ok(text)]).chain(reset));
        ([("content-type", "text/event-stream")], body).into_response()
    };
    serve(Router::new().route("/", get("A page")).route("/{client}/{script}", get(answer))).await
}

#[tokio::test]
async fn our_event_source_reconnects_as_chromiums_does() {
    let requests = Requests::default();
    let origin = scripted_server(requests.clone()).await;
    let urls = Vec::from_iter((0..SCRIPTS.len()).map(|index| format!("{origin}/chromium/{index}")));
    let chromiums = node(&["js/event-source.mjs"], &urls.join("\n")).await;
    assert_eq!(chromiums.len(), SCRIPTS.len());

    for (index, expected) in chromiums.into_iter().enumerate() {
        let mut source = EventSource::get(format!("{origin}/ours/{index}")).unwrap();
        let mut events = Vec::new();
        while let Some(Ok(frame)) = source.next().await {
            events.push(json!([frame.event(), frame.data(), frame.id()]));
        }
        let script = SCRIPTS[index];
        assert_eq!(Value::from(events), expected, "{script:?}");

        let requests = requests.lock().unwrap();
        let [ours, theirs] = ["ours", "chromium"].map(|client| &requests[&(client.into(), index)]);
        let [our_ids, their_ids] =
            [ours, theirs].map(|all| Vec::from_iter(all.iter().map(|(id, _)| id)));
        assert_eq!(our_ids, their_ids, "{script:?}");
        if script[0].starts_with("retry: 600") {
            for pair in ours.windows(2).chain(theirs.windows(2)) {
                assert!(pair[1].1 - pair[0].1 >= Duration::from_millis(590));
            }
        }
    }
}
