//! `EventSource` against scripted servers on loopback.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use agui_client::{Error, EventSource, reqwest};
use axum::Router;
use axum::body::Body;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use futures_util::{FutureExt, StreamExt, stream};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::time::sleep;

const MOMENT: Duration = Duration::from_millis(1);

/// The headers and the body of each request.
type Requests = Arc<Mutex<Vec<(HeaderMap, String)>>>;

/// `answer` is given the number of earlier requests.
async fn serve(
    answer: impl Fn(usize) -> Response + Clone + Send + Sync + 'static,
) -> (String, Requests) {
    let requests = Requests::default();
    let seen = requests.clone();
    let handler = async move |headers: HeaderMap, body: String| {
        let mut seen = seen.lock().unwrap();
        seen.push((headers, body));
        answer(seen.len() - 1)
    };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().fallback(handler)).into_future());
    (url, requests)
}

fn events(body: impl Into<Body>) -> Response {
    ([("content-type", "text/event-stream")], body.into()).into_response()
}

async fn read(source: EventSource) -> (Vec<String>, Option<Error>) {
    let (mut data, mut items) = (Vec::new(), source);
    while let Some(item) = items.next().await {
        match item {
            Ok(frame) => data.push(frame.into_data()),
            Err(error) => {
                assert!(items.next().await.is_none());
                return (data, Some(error));
            }
        }
    }
    (data, None)
}

/// Serves `frames` from the one after `Last-Event-ID`, and closes each connection at the next cut.
async fn serve_with_cuts(
    listener: TcpListener,
    frames: Vec<String>,
    cuts: Vec<prop::sample::Index>,
) {
    let mut cuts = cuts.into_iter();
    loop {
        let mut socket = BufReader::new(listener.accept().await.unwrap().0);
        let (mut lines, mut next) = ((&mut socket).lines(), 0);
        while let Some(line) = lines.next_line().await.unwrap().filter(|line| !line.is_empty()) {
            if let Some(id) = line.strip_prefix("last-event-id: ") {
                next = id.parse::<usize>().unwrap() + 1;
            }
        }
        let body = frames[next..].concat();
        let status = if body.is_empty() { 204 } else { 200 };
        // With a length a cut is an error, and without one it looks like the end.
        let length = if cuts.len().is_multiple_of(2) {
            format!("content-length: {}\r\n", body.len())
        } else {
            String::new()
        };
        let response = format!(
            "HTTP/1.1 {status} OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n{length}\r\n{body}"
        );
        let end = cuts.next().map_or(response.len(), |cut| cut.index(response.len()));
        socket.write_all(&response.as_bytes()[..end]).await.unwrap();
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_cut_at_any_byte_loses_and_repeats_nothing(
        frames in prop::collection::vec(("[a北🚀\n]{0,40}", "\n|\r\n|\r", any::<bool>()), 1..12),
        cuts in prop::collection::vec(any::<prop::sample::Index>(), 0..10),
    ) {
        let sent = Vec::from_iter(frames.iter().map(|(data, ..)| data.clone()));
        let write = |(index, (data, line_end, is_id_first)): (usize, (String, String, bool))| {
            let (id, data) = (format!("id: {index}\n"), format!("data: {}\n", data.replace('\n', "\ndata: ")));
            let frame = if is_id_first { [id, data] } else { [data, id] };
            format!(": hello\n{}\n", frame.concat()).replace('\n', &line_end)
        };
        let frames = Vec::from_iter(frames.into_iter().enumerate().map(write));
        static HTTP: std::sync::LazyLock<reqwest::Client> = std::sync::LazyLock::new(reqwest::Client::new);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let (received, error) = runtime.block_on(async {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let request = HTTP.get(format!("http://{}/", listener.local_addr().unwrap()));
            tokio::spawn(serve_with_cuts(listener, frames, cuts));
            read(EventSource::new(request).unwrap().pauses(MOMENT, MOMENT).max_retries(20)).await
        });
        prop_assert!(error.is_none(), "{error:?}");
        prop_assert_eq!(received, sent);
    }
}

#[tokio::test]
async fn a_stored_id_and_the_users_headers_are_sent_on_every_connection() {
    let (url, requests) = serve(|count| match count {
        0 => events("retry: 1\n: only a comment\n\n"),
        1 => events("data: a\n\nid: 8\ndata: b\n\n"),
        _ => StatusCode::NO_CONTENT.into_response(),
    })
    .await;
    let request = reqwest::Client::new().get(url).bearer_auth("key");
    let source = EventSource::new(request).unwrap().last_event_id("7");
    let ids: Vec<_> = source.map(|frame| frame.unwrap().id().to_owned()).collect().await;
    assert_eq!(ids, ["7", "8"]);
    let requests = requests.lock().unwrap();
    assert!(requests.iter().all(|(headers, _)| headers["authorization"] == "Bearer key"));
    assert!(requests.iter().map(|(headers, _)| &headers["last-event-id"]).eq(["7", "7", "8"]));
}

#[tokio::test]
async fn a_post_is_sent_once_unless_repeats_are_allowed() {
    let post = |url: &str| EventSource::new(reqwest::Client::new().post(url).body("ask")).unwrap();
    let (url, requests) = serve(|count| match count {
        0 | 3 => events("data: a\n\n"),
        1 => events("data: a\n\ndata: cu"),
        2 => Redirect::temporary("/elsewhere").into_response(),
        _ => StatusCode::NO_CONTENT.into_response(),
    })
    .await;
    assert!(matches!(read(post(&url)).await, (data, None) if data == ["a"]));
    assert!(matches!(read(post(&url)).await, (data, Some(Error::Truncated)) if data == ["a"]));
    assert!(
        matches!(read(post(&url)).await.1, Some(Error::Status { status, .. }) if status == 307)
    );
    assert_eq!(requests.lock().unwrap().len(), 3);
    assert!(read(post(&url).repeat_request().pauses(MOMENT, MOMENT)).await.1.is_none());
    assert!(requests.lock().unwrap().iter().map(|(_, body)| body).eq(["ask"; 5]));
}

#[tokio::test]
async fn pauses_grow_with_jitter_and_come_to_an_end() {
    let (url, _) = serve(|_| events("")).await;
    let pauses = Arc::new(Mutex::new(Vec::new()));
    let noted = pauses.clone();
    let source = EventSource::get(url).unwrap().pauses(50 * MOMENT, 150 * MOMENT).max_retries(4);
    let source = source.on_retry(move |_, pause| noted.lock().unwrap().push(pause));
    assert!(matches!(read(source).await.1, Some(Error::Truncated)));
    let pauses = pauses.lock().unwrap();
    assert!(pauses.len() == 4 && pauses[2] != pauses[3], "{pauses:?}");
    for (pause, base) in pauses.iter().zip([50, 100, 150, 150]) {
        assert!((base * MOMENT..=base * MOMENT * 5 / 4).contains(pause), "{pauses:?}");
    }
}

#[tokio::test]
async fn a_refusal_is_final_unless_busy_servers_are_tried_again() {
    let busy = |date: SystemTime| {
        let headers = [("retry-after", httpdate::fmt_http_date(date))];
        (StatusCode::SERVICE_UNAVAILABLE, headers, "x".repeat(100_000)).into_response()
    };
    let (url, _) = serve(move |count| match count {
        0 => busy(SystemTime::now() + Duration::from_secs(120)),
        1 => busy(SystemTime::UNIX_EPOCH),
        2 => events("data: too long\n\n"),
        _ => "a page".into_response(),
    })
    .await;
    let source = || EventSource::get(&url).unwrap().pauses(MOMENT, MOMENT);
    let Some(Error::Status { body, retry_after: Some(wait), .. }) = read(source()).await.1 else {
        panic!("it was not refused")
    };
    assert!(body.len() == 8192 && (100..=120).contains(&wait.as_secs()), "{wait:?}");
    let patient = source().retry_when_busy().max_frame_size(10);
    assert!(matches!(read(patient).await.1, Some(Error::TooLarge(10))));
    assert!(matches!(read(source()).await.1, Some(Error::ContentType(_))));
}

#[tokio::test]
async fn comments_keep_a_connection_alive_and_silence_ends_it() {
    let (url, requests) = serve(|count| {
        let pieces =
            stream::iter([":\n"; 8].into_iter().chain(["data: a\n\n"])).then(async |piece| {
                sleep(100 * MOMENT).await;
                io::Result::Ok(piece)
            });
        match count {
            0 => events(Body::from_stream(pieces.chain(stream::pending()))),
            _ => StatusCode::NO_CONTENT.into_response(),
        }
    })
    .await;
    let source = EventSource::get(url).unwrap().idle_timeout(500 * MOMENT).pauses(MOMENT, MOMENT);
    assert!(matches!(read(source).await, (data, None) if data == ["a"]));
    assert_eq!(requests.lock().unwrap().len(), 2);
}

#[tokio::test]
async fn a_failure_to_connect_names_its_cause_and_not_the_url() {
    let address = TcpListener::bind("127.0.0.1:0").await.unwrap().local_addr().unwrap();
    let source = EventSource::get(format!("http://{address}/?key=secret")).unwrap();
    let error = read(source.max_retries(0)).await.1.unwrap();
    assert!(
        error.to_string().contains("refused") && !format!("{error:?}").contains("secret"),
        "{error}"
    );
}

#[test]
fn outside_tokio_it_is_an_error() {
    let mut source = EventSource::get("http://127.0.0.1:1/").unwrap();
    assert!(matches!(source.next().now_or_never(), Some(Some(Err(Error::NoRuntime)))));
}
