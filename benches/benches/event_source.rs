//! `EventSource` beside its peers, over a socket, in events for each second of the client's CPU.

use std::convert::Infallible;
use std::time::Duration;

use agui_benches::http::Server;
use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::Path;
use eventsource_client::Client;
use futures_util::{Stream, StreamExt, stream};
use rustix::time::{ClockId, clock_gettime};

const ROUNDS: usize = 7;

/// Its name, its number of events, the bytes of each one's data, how many share a chunk of the
/// response, and whether each has a name and an id.
const WORKLOADS: [(&str, usize, usize, usize, bool); 6] = [
    ("tokens, in chunks of 100", 100_000, 80, 100, false),
    ("tokens, a chunk each", 50_000, 80, 1, false),
    ("a model's chunks, a chunk each", 50_000, 300, 1, false),
    ("with names and ids, in chunks of 10", 50_000, 200, 10, true),
    ("documents of 40 KB", 500, 40_000, 1, true),
    ("tokens, a millisecond apart", 300, 80, 0, false),
];

async fn events(Path(workload): Path<usize>) -> impl axum::response::IntoResponse {
    let (_, count, len, together, is_named) = WORKLOADS[workload];
    let frame = |index: usize| {
        let fields = if is_named { format!("event: update\nid: {index}\n") } else { String::new() };
        format!("{fields}data: 北{}\n\n", "x".repeat(len - "北".len()))
    };
    let frames = Vec::from_iter((0..count).map(frame));
    let chunks =
        Vec::from_iter(frames.chunks(together.max(1)).map(|some| Bytes::from(some.concat())));
    let body = stream::iter(chunks).then(move |chunk| async move {
        if together == 0 {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        Ok::<_, Infallible>(chunk)
    });
    (agui_sse::HEADERS, Body::from_stream(body))
}

/// The CPU time of this thread, kernel included, for a stream of the lengths of events' data.
async fn time(lengths: impl Stream<Item = usize>, count: usize, len: usize) -> Duration {
    let now = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap();
    let start = now();
    let total = lengths.take(count).fold(0, async |total, len| total + len).await;
    assert_eq!(total, count * len);
    now() - start
}

fn main() {
    let server = Server::start(Router::new().route("/{workload}", axum::routing::get(events)));
    let ours = agui_benches::http::client();
    let earlier = reqwest_0_12::Client::builder().no_proxy().build().unwrap();
    println!(
        "workload: thousand events for each CPU second, then agui's factor over reqwest-eventsource and eventsource-client; reqwest's bytes alone"
    );
    for (index, (name, count, len, ..)) in WORKLOADS.into_iter().enumerate() {
        let url = format!("http://{}/{index}", server.address());
        let mut times = [const { Vec::new() }; 4];
        for _ in 0..ROUNDS {
            server.block_on(async {
                let source = agui_client::EventSource::new(ours.get(&url)).unwrap();
                times[0]
                    .push(time(source.map(|frame| frame.unwrap().data().len()), count, len).await);

                let source = reqwest_eventsource::EventSource::new(earlier.get(&url)).unwrap();
                let lengths = source.filter_map(async |event| match event.unwrap() {
                    reqwest_eventsource::Event::Message(message) => Some(message.data.len()),
                    reqwest_eventsource::Event::Open => None,
                });
                times[1].push(time(lengths, count, len).await);

                let transport =
                    launchdarkly_sdk_transport::HyperTransport::builder().build_http().unwrap();
                let client = eventsource_client::ClientBuilder::for_url(&url).unwrap();
                let lengths =
                    client.build_with_transport(transport).stream().filter_map(async |event| {
                        let eventsource_client::SSE::Event(event) = event.unwrap() else {
                            return None;
                        };
                        Some(event.data.len())
                    });
                times[2].push(time(lengths, count, len).await);

                let floor = stream::once(async {
                    let mut response = ours.get(&url).send().await.unwrap();
                    while response.chunk().await.unwrap().is_some() {}
                    1
                });
                times[3].push(time(floor, 1, 1).await);
            });
        }
        let [ours, first, second, floor] = times.map(|mut times| {
            times.sort();
            times[ROUNDS / 2].as_secs_f64()
        });
        let rate = count as f64 / ours / 1e3;
        println!(
            "{name}: {rate:.0}, {:.1}×, {:.1}×; {:.1}×",
            first / ours,
            second / ours,
            floor / ours
        );
    }
}
