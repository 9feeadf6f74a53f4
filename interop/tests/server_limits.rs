//! What many clients, or one that never reads, can make a server hold. Memory and time are capped.

use std::time::Duration;

use agui_core::Event;
use agui_interop::Redis;
use agui_server::{Endpoint, Resumable, Run};
use axum::Router;
use futures_util::{SinkExt, StreamExt};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::{WebSocketStream, client_async};

use crate::{serve, with_cap};

const MEGABYTE: usize = 1 << 20;

async fn address_of(endpoint: Endpoint) -> String {
    serve(Router::new().fallback_service(endpoint)).await.replace("http://", "")
}

async fn send(address: &str, request: &str) -> TcpStream {
    let mut socket = TcpStream::connect(address).await.unwrap();
    // The server may have hung up already.
    _ = socket.write_all(request.as_bytes()).await;
    socket
}

async fn websocket(address: &str) -> WebSocketStream<TcpStream> {
    let socket = TcpStream::connect(address).await.unwrap();
    client_async(format!("ws://{address}/"), socket).await.unwrap().0
}

fn input(text: &str) -> String {
    format!(
        r#"{{"threadId":"t","runId":"r","messages":[{{"id":"u","role":"user","content":"{text}"}}]}}"#
    )
}

fn post(body: &str, length: usize) -> String {
    let head = "POST / HTTP/1.1\r\nhost: a\r\ncontent-type: application/json";
    format!("{head}\r\ncontent-length: {length}\r\n\r\n{body}")
}

/// The start of the answer, or nothing if the server has hung up or is still waiting.
async fn status(socket: &mut TcpStream) -> String {
    let mut start = [0; 12];
    _ = timeout(Duration::from_millis(200), socket.read_exact(&mut start)).await;
    String::from_utf8_lossy(&start).replace('\0', "")
}

#[tokio::test]
async fn a_head_that_never_ends() {
    with_cap("server_limits::a_head_that_never_ends", async {
        let address = address_of(Endpoint::new(|_, _| async { Ok(()) })).await;
        let mut socket = send(&address, "POST / HTTP/1.1\r\nx: ").await;
        let mut sent = 0;
        while socket.write_all(&[b'x'; 4096]).await.is_ok() {
            sent += 4096;
        }
        assert!(sent < 20 * MEGABYTE, "{sent}");
    })
    .await;
}

#[tokio::test]
async fn requests_that_are_larger_than_the_cap_together() {
    with_cap("server_limits::requests_that_are_larger_than_the_cap_together", async {
        let endpoint = Endpoint::new(|_, _| async { Ok(()) }).websocket([]);
        let address = address_of(endpoint.max_total_request_size(64 * MEGABYTE)).await;
        let unfinished = post(&" ".repeat(15 * MEGABYTE), 16 * MEGABYTE);
        let (mut posts, mut sockets) = (Vec::new(), Vec::new());
        for _ in 0..30 {
            posts.push(send(&address, &unfinished).await);
            let mut socket = websocket(&address).await.into_inner();
            // The header of a masked text frame of 16 MiB.
            _ = socket.write_all(&[0x81, 0xff, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0]).await;
            _ = socket.write_all(unfinished.as_bytes()).await;
            sockets.push(socket);
        }
        drop((posts, sockets));
        sleep(Duration::from_millis(200)).await;
        let body = input("Hi");
        assert_eq!(
            status(&mut send(&address, &post(&body, body.len())).await).await,
            "HTTP/1.1 200"
        );
    })
    .await;
}

#[tokio::test]
async fn websockets_that_have_carried_large_messages() {
    with_cap("server_limits::websockets_that_have_carried_large_messages", async {
        let echo = Endpoint::new(|input: agui_core::RunInput, run: Run| async move {
            run.say(input.messages[0].text().into_owned()).await
        });
        let address = address_of(echo.websocket([])).await;
        let mut sockets = Vec::new();
        for _ in 0..30 {
            let mut socket = websocket(&address).await;
            // The second is on its way while the server deals with the first.
            for text in ["x".repeat(15 * MEGABYTE), "Hi".into()] {
                socket.feed(Message::text(input(&text))).await.unwrap();
            }
            socket.flush().await.unwrap();
            let (mut received, mut runs) = (0, 0);
            while runs < 2 {
                let message = socket.next().await.unwrap().unwrap();
                received += message.len();
                runs += usize::from(message.into_data().starts_with(br#"{"type":"RUN_FINISHED""#));
            }
            assert!(received > 15 * MEGABYTE);
            // Without the client's own buffers.
            sockets.push(socket.into_inner());
        }
    })
    .await;
}

#[tokio::test]
async fn a_websocket_that_pings_and_never_reads() {
    with_cap("server_limits::a_websocket_that_pings_and_never_reads", async {
        let endpoint = Endpoint::new(|_, _| async { Ok(()) }).websocket([]);
        let address = address_of(endpoint.stall_timeout(Duration::from_secs(1))).await;
        let mut socket = websocket(&address).await.into_inner();
        let pings = [&[0x89, 0x80 | 125, 0, 0, 0, 0][..], &[b'x'; 125]].concat().repeat(500);
        let mut sent = 0;
        while socket.write_all(&pings).await.is_ok() {
            sent += pings.len();
        }
        assert!(sent < 50 * MEGABYTE, "{sent}");
    })
    .await;
}

#[tokio::test]
async fn a_websocket_may_be_slow_but_may_not_leave_a_message_unfinished() {
    let echo = Endpoint::new(|input: agui_core::RunInput, run: Run| async move {
        run.say(input.messages[0].text().repeat(3)).await?;
        run.say("more").await
    });
    let plain = echo.websocket([]).stall_timeout(Duration::from_secs(1));
    for endpoint in [plain.clone(), plain.resumable(Resumable::in_memory())] {
        let address = address_of(endpoint).await;
        let (mut slow, mut unfinished) = (websocket(&address).await, websocket(&address).await);
        // A first fragment of one byte, with a mask of zeros. Reading answers the server's pings.
        unfinished.get_mut().write_all(&[0x01, 0x81, 0, 0, 0, 0, b'{']).await.unwrap();
        let closed = async { while !unfinished.next().await.unwrap().unwrap().is_close() {} };

        let exchange = async {
            let (text, socket) = (input(&"x".repeat(MEGABYTE)), slow.get_mut());
            let header = [&[0x81, 0xff][..], &(text.len() as u64).to_be_bytes(), &[0; 4]].concat();
            for piece in [header, text.into()].concat().chunks(32 << 10) {
                socket.write_all(piece).await.unwrap();
                sleep(Duration::from_millis(100)).await;
            }
            let mut seen = Vec::new();
            while !seen.windows(7).any(|word| word == b"success") {
                seen.drain(..seen.len().saturating_sub(7));
                assert_ne!(socket.take(100_000).read_buf(&mut seen).await.unwrap(), 0);
                seen.reserve(100_000);
                // An unasked pong stands in for the answers to pings.
                socket.write_all(&[0x8a, 0x80, 0, 0, 0, 0]).await.unwrap();
                sleep(Duration::from_millis(100)).await;
            }
        };
        tokio::join!(timeout(Duration::from_secs(5), closed), exchange).0.unwrap();
    }
}

#[tokio::test]
async fn viewers_that_do_not_read_a_large_run() {
    with_cap("server_limits::viewers_that_do_not_read_a_large_run", async {
        let redis = Redis::start(&[]).await;
        let endpoint = Endpoint::new(|_, run: Run| async move {
            for megabytes in [15, 1, 14] {
                run.send(Event::custom("test.large", json!("x".repeat(megabytes * MEGABYTE))))
                    .await?;
            }
            Ok(())
        });
        let replica = || endpoint.clone().resumable(Resumable::redis(redis.client()));
        let owner = address_of(replica()).await;
        let other = address_of(replica().stall_timeout(Duration::from_secs(5))).await;
        let request = reqwest::Client::new().post(format!("http://{owner}/")).body(input("Hi"));
        let mut response = request.header("content-type", "application/json").send().await.unwrap();
        let token = response.headers()["agui-resume-token"].to_str().unwrap().to_owned();
        while response.chunk().await.unwrap().is_some() {}

        let mut viewers = Vec::new();
        for after in (0..4).cycle().take(100) {
            let head = format!("host: a\r\nconnection: close\r\nlast-event-id: {after}");
            viewers.push(
                send(&other, &format!("GET /?resume={token} HTTP/1.1\r\n{head}\r\n\r\n")).await,
            );
        }
        sleep(Duration::from_secs(15)).await;
        let mut received = Vec::new();
        _ = viewers[0].read_to_end(&mut received).await;
        assert!(received.starts_with(b"HTTP/1.1 200") && received.len() < 15 * MEGABYTE);
    })
    .await;
}
