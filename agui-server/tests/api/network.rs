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
use tower_http::compression::CompressionLayer;
use tower_http::cors::CorsLayer;
use tower_http::validate_request::ValidateRequestHeaderLayer;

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

#[tokio::test]
async fn the_listener_closes_the_socket_of_a_client_that_stopped_reading() {
    let (endpoint, mut hook) = hooked(Endpoint::new(|_, run| async move {
        loop {
            run.send(agui_core::Event::raw(serde_json::json!("x".repeat(50_000)))).await?;
        }
    }));
    let address = serve(
        loopback().await.stall_timeout(Duration::from_millis(100)),
        Router::new().route_service("/", endpoint),
    );
    let body = input().to_json();
    let head = format!(
        "POST / HTTP/1.1\r\nhost: a\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n",
        body.len()
    );
    let mut socket = TcpStream::connect(address).await.unwrap();
    socket.write_all((head + &body).as_bytes()).await.unwrap();

    assert!(matches!(hook.recv().await.unwrap().outcome, RunOutcome::Disconnected));
    assert!(socket.read_to_end(&mut Vec::new()).await.unwrap() > 0);
}
