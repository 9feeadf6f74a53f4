//! Over real connections on loopback.

use std::future::pending;
use std::net::SocketAddr;
use std::time::Duration;

use agui_core::ToJson;
use agui_server::{Endpoint, Listener, RunOutcome, Runs, listen};
use axum::Router;
use axum::http::{StatusCode, Version};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use tower_http::compression::CompressionLayer;
use tower_http::cors::CorsLayer;
use tower_http::validate_request::ValidateRequestHeaderLayer;

use crate::spans::Log;
use crate::{hooked, input};

fn waiting() -> Endpoint {
    Endpoint::new(|_, run| async move {
        run.text().await?.push("first token").await?;
        pending().await
    })
}

fn serve(listener: Listener, app: Router) -> SocketAddr {
    let address = listener.local_addr().unwrap();
    tokio::spawn(axum::serve(listener, app).into_future());
    address
}

async fn loopback() -> Listener {
    listen("127.0.0.1:0").await.unwrap()
}

fn post(client: reqwest::ClientBuilder, address: SocketAddr) -> reqwest::RequestBuilder {
    let request = client.no_proxy().build().unwrap().post(format!("http://{address}/"));
    request.header("content-type", "application/json").body(input().to_json())
}

async fn await_first_token(response: &mut reqwest::Response) {
    while !String::from_utf8_lossy(&response.chunk().await.unwrap().unwrap())
        .contains("first token")
    {}
}

#[tokio::test]
async fn both_versions_of_http_stream_and_notice_a_disconnect() {
    let (endpoint, mut hook) = hooked(waiting());
    let address = serve(loopback().await, Router::new().route_service("/", endpoint));
    let builder = reqwest::Client::builder;
    for (client, version) in
        [(builder(), Version::HTTP_11), (builder().http2_prior_knowledge(), Version::HTTP_2)]
    {
        let mut response = post(client, address).send().await.unwrap();
        assert_eq!(response.version(), version);
        await_first_token(&mut response).await;
        drop(response);
        assert!(matches!(hook.recv().await.unwrap().outcome, RunOutcome::Disconnected));
    }
}

#[tokio::test]
async fn cors_compression_and_authorization_layers_work_around_it() {
    let authorize = |request: &mut axum::extract::Request| {
        if request.headers().contains_key("authorization") {
            return Ok(());
        }
        Err(axum::response::IntoResponse::into_response(StatusCode::UNAUTHORIZED))
    };
    let app = Router::new()
        .route_service("/", waiting())
        .layer(ValidateRequestHeaderLayer::custom(authorize));
    let address =
        serve(loopback().await, app.layer(CompressionLayer::new()).layer(CorsLayer::permissive()));
    let request = || {
        post(reqwest::Client::builder(), address)
            .header("origin", "http://page.test")
            .header("accept-encoding", "gzip")
    };
    assert_eq!(request().send().await.unwrap().status(), StatusCode::UNAUTHORIZED);

    let mut response = request().bearer_auth("token").send().await.unwrap();
    assert_eq!(response.headers()["access-control-allow-origin"], "*");
    await_first_token(&mut response).await;

    let (client, preflight) =
        request().header("access-control-request-method", "POST").build_split();
    let mut preflight = preflight.unwrap();
    *preflight.method_mut() = axum::http::Method::OPTIONS;
    assert_eq!(client.execute(preflight).await.unwrap().status(), StatusCode::OK);
}

#[tokio::test]
async fn a_graceful_shutdown_ends_open_streams_as_cancelled() {
    let (runs, listener) = (Runs::new(), loopback().await);
    let address = listener.local_addr().unwrap();
    let (signal, signalled) = tokio::sync::oneshot::channel();
    let app = Router::new().route_service("/", waiting().runs(&runs));
    let shutdown = async move {
        signalled.await.unwrap();
        runs.shutdown().await;
    };
    let server =
        tokio::spawn(axum::serve(listener, app).with_graceful_shutdown(shutdown).into_future());

    let mut response = post(reqwest::Client::builder(), address).send().await.unwrap();
    await_first_token(&mut response).await;
    signal.send(()).unwrap();
    assert!(response.text().await.unwrap().contains(r#""outcome":{"type":"cancelled"}"#));
    server.await.unwrap().unwrap();
}

/// Sends a whole request, and `extra` after it.
async fn post_by_hand(address: SocketAddr, extra: &str) -> TcpStream {
    let body = input().to_json();
    let head = format!(
        "POST / HTTP/1.1\r\nhost: a\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n",
        body.len()
    );
    let mut socket = TcpStream::connect(address).await.unwrap();
    socket.write_all((head + &body + extra).as_bytes()).await.unwrap();
    socket
}

async fn read_up_to(socket: &mut TcpStream, text: &str) {
    let mut seen = Vec::new();
    while !String::from_utf8_lossy(&seen).contains(text) {
        assert_ne!(socket.read_buf(&mut seen).await.unwrap(), 0);
    }
}

#[tokio::test]
async fn the_endpoints_stall_timeout_also_closes_the_socket() {
    let (log, _guard) = Log::capture();
    let (endpoint, mut hook) = hooked(Endpoint::new(|_, run| async move {
        loop {
            run.send(agui_core::Event::raw(serde_json::json!("x".repeat(50_000)))).await?;
        }
    }));
    let endpoint = endpoint.stall_timeout(Duration::from_secs(1));
    let address = serve(loopback().await, Router::new().route_service("/", endpoint));
    let mut socket = post_by_hand(address, "").await;

    assert!(matches!(hook.recv().await.unwrap().outcome, RunOutcome::Stalled));
    sleep(Duration::from_secs(2)).await;
    assert!(log.text().contains("the peer has stopped reading"), "{}", log.text());
    assert!(socket.read_to_end(&mut Vec::new()).await.unwrap() > 0);
}

#[tokio::test]
async fn a_disconnect_is_noticed_after_a_stray_line_end() {
    let (endpoint, mut hook) = hooked(waiting());
    let address = serve(loopback().await, Router::new().route_service("/", endpoint));
    let mut socket = post_by_hand(address, "\r\n").await;
    read_up_to(&mut socket, "first token").await;
    drop(socket);
    let finished = timeout(Duration::from_secs(5), hook.recv()).await.unwrap();
    assert!(matches!(finished.unwrap().outcome, RunOutcome::Disconnected));
}

#[tokio::test]
async fn only_a_connection_with_an_unfinished_head_is_timed_out() {
    let (log, _guard) = Log::capture();
    let quick = Endpoint::new(|_, _| async { Ok(()) });
    let quick = serve(loopback().await, Router::new().route_service("/", quick));
    let silent = waiting().heartbeat(Duration::MAX);
    let silent = serve(loopback().await, Router::new().route_service("/", silent));

    let mut unfinished = Vec::new();
    for start in ["", "\r\n\r\n", "POST / HTTP/1.1\r\nhost: a\r\n"] {
        let mut socket = TcpStream::connect(quick).await.unwrap();
        socket.write_all(start.as_bytes()).await.unwrap();
        unfinished.push(socket);
    }
    let mut second_request = post_by_hand(quick, "").await;
    read_up_to(&mut second_request, "\r\n0\r\n\r\n").await;
    second_request.write_all(b"POST / HT").await.unwrap();
    unfinished.push(second_request);
    let mut streams = Vec::new();
    for client in [reqwest::Client::builder(), reqwest::Client::builder().http2_prior_knowledge()] {
        let mut response = post(client, silent).send().await.unwrap();
        await_first_token(&mut response).await;
        streams.push(response);
    }

    tokio::time::pause();
    sleep(Duration::from_secs(31)).await;
    tokio::time::resume();
    for mut socket in unfinished {
        assert_eq!(socket.read(&mut [0]).await.unwrap(), 0);
    }
    for mut response in streams {
        assert!(timeout(Duration::from_millis(50), response.chunk()).await.is_err());
    }
    assert_eq!(log.text().matches("head did not arrive").count(), 4);
}
