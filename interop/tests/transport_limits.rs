//! The limits of the client, of WebSockets and of resumable runs, with memory and time capped.

use std::convert::Infallible;

use agui_client::{Client, Error};
use agui_core::{Ending, Event, Rule};
use agui_server::{Endpoint, Resumable, Run};
use axum::Router;
use axum::body::{Body, Bytes};
use futures_util::{StreamExt, stream};
use reqwest::StatusCode;
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};

use crate::limits::EVENT_SIZE;
use crate::{serve, with_cap};

async fn ending(client: Client, text: String) -> Result<Ending, Error> {
    Ok(client.thread().send(text).await?.finish().await.ending)
}

fn assert_too_large(ending: Result<Ending, Error>) {
    let is_refused =
        matches!(&ending, Ok(Ending::Rejected(error)) if error.rule() == Rule::EventTooLarge);
    assert!(is_refused, "{ending:?}");
}

async fn answer_endlessly(status: u16, content_type: &'static str, start: &'static [u8]) -> Client {
    let answer = async move || {
        let chunks = stream::iter([start]).chain(stream::repeat(&[b'x'; 8192][..]));
        let body = Body::from_stream(chunks.map(Ok::<_, Infallible>));
        (StatusCode::from_u16(status).unwrap(), [("content-type", content_type)], body)
    };
    Client::new(serve(Router::new().fallback(answer)).await).unwrap()
}

/// Sends fragments of one text message until the other side hangs up, and counts their bytes.
/// A client's have a mask.
async fn send_endless_message(socket: &mut TcpStream, mask: &[u8]) -> usize {
    let length = if mask.is_empty() { 126 } else { 0x80 | 126 };
    let mut fragment = [&[1, length, 0x80, 0], mask, &[b'x'; 0x8000]].concat();
    let mut sent = 0;
    while socket.write_all(&fragment).await.is_ok() {
        (fragment[0], sent) = (0, sent + 0x8000);
    }
    sent
}

#[tokio::test]
async fn the_largest_request_and_event_pass_on_every_transport() {
    with_cap("transport_limits::the_largest_request_and_event_pass_on_every_transport", async {
        let text = || "x".repeat(EVENT_SIZE - 1000);
        let agent = Endpoint::new(move |_, run: Run| async move { run.say(text()).await });
        let resumable = agent.clone().resumable(Resumable::in_memory());
        let app = Router::new().route_service("/resumable", resumable);
        let url = serve(app.fallback_service(agent.protobuf().websocket([]))).await;
        let client = |path| Client::new(format!("{url}/{path}")).unwrap();
        for client in
            [client(""), client("").protobuf(), client("").websocket(), client("resumable")]
        {
            assert!(ending(client, text()).await.unwrap().is_success());
        }
    })
    .await;
}

#[tokio::test]
async fn the_client_stops_reading_what_never_ends() {
    with_cap("transport_limits::the_client_stops_reading_what_never_ends", async {
        let sse = answer_endlessly(200, "text/event-stream", b"data: ").await;
        assert_too_large(ending(sse, "Hi".into()).await);
        let protobuf = answer_endlessly(200, agui_proto::MEDIA_TYPE, &[0xff; 4]).await;
        assert_too_large(ending(protobuf.protobuf(), "Hi".into()).await);
        let refusal = ending(answer_endlessly(500, "text/plain", b"").await, "Hi".into()).await;
        assert!(matches!(refusal, Err(Error::Status { body, .. }) if body.len() == 8 << 10));

        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let client = Client::new(format!("http://{}/", listener.local_addr().unwrap())).unwrap();
        tokio::spawn(async move {
            let socket = tokio_tungstenite::accept_async(listener.accept().await.unwrap().0).await;
            send_endless_message(socket.unwrap().get_mut(), &[]).await;
        });
        assert_too_large(ending(client.websocket(), "Hi".into()).await);
    })
    .await;
}

#[tokio::test]
async fn the_server_hangs_up_on_an_endless_message() {
    with_cap("transport_limits::the_server_hangs_up_on_an_endless_message", async {
        let agent = Endpoint::new(|_, run| async move { run.say("Hello").await });
        let url = serve(Router::new().fallback_service(agent.websocket([]))).await;
        let address = url.trim_start_matches("http://");
        let socket = TcpStream::connect(address).await.unwrap();
        let handshake = tokio_tungstenite::client_async(format!("ws://{address}/"), socket).await;
        let sent = send_endless_message(handshake.unwrap().0.get_mut(), &[0; 4]).await;
        // The sockets' buffers take some megabytes more.
        assert!((16 << 20..100 << 20).contains(&sent), "{sent}");
        let client = Client::new(url).unwrap().websocket();
        assert!(ending(client, "Hi".into()).await.unwrap().is_success());
    })
    .await;
}

#[tokio::test]
async fn the_size_of_a_resumable_run_and_of_the_log() {
    with_cap("transport_limits::the_size_of_a_resumable_run_and_of_the_log", async {
        let agent = Endpoint::new(|input: agui_core::RunInput, run: Run| async move {
            for _ in 0..input.run_id.parse::<u64>().unwrap() {
                run.send(Event::custom("test.megabyte", json!("x".repeat(1 << 20)))).await?;
            }
            Ok(())
        });
        let log = Resumable::in_memory();
        let url = serve(Router::new().fallback_service(agent.resumable(log))).await;
        let run = async |megabytes: u64| {
            let input = json!({ "threadId": "t", "runId": megabytes.to_string(), "messages": [] });
            let request = reqwest::Client::new().post(&url).body(input.to_string());
            let response = request.header("content-type", "application/json").send().await.unwrap();
            let token = response.headers()["agui-resume-token"].to_str().unwrap().to_owned();
            let keep_end = async |end: Vec<u8>, chunk: reqwest::Result<Bytes>| {
                let both = [&end[..], &chunk.unwrap()].concat();
                both[both.len().saturating_sub(300)..].to_vec()
            };
            let end = response.bytes_stream().fold(Vec::new(), keep_end).await;
            (token, String::from_utf8(end).unwrap())
        };
        let status =
            async |token| reqwest::get(format!("{url}?resume={token}")).await.unwrap().status();

        let (first, end) = run(u64::MAX).await;
        assert!(end.contains("RUN_ERROR"), "{end}");
        assert_eq!(status(first.clone()).await, 200);
        // Together they are more than the cap.
        for _ in 0..13 {
            let (_, end) = run(31).await;
            assert!(end.contains("RUN_FINISHED"), "{end}");
        }
        assert_eq!(status(first).await, 404);
    })
    .await;
}
