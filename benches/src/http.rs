//! A server on loopback, and a client that costs as little as it can, so that the server is what gets measured.

use std::net::SocketAddr;
use std::time::Duration;

use bytes::Bytes;
use rustix::time::{ClockId, clock_gettime};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::runtime::{Builder, Runtime};

/// A run input that every server accepts.
pub const INPUT: &str = r#"{"threadId":"t","runId":"r","messages":[{"id":"u","role":"user","content":"Hi"}],"tools":[],"context":[],"state":{},"forwardedProps":{}}"#;

/// An application on loopback, with one worker thread.
#[derive(Debug)]
pub struct Server {
    client: Runtime,
    address: SocketAddr,
    runtime: Runtime,
}

impl Server {
    /// Serves `app` until this is dropped.
    pub fn start(app: axum::Router) -> Self {
        Self::start_with(async || serve(app).await)
    }

    /// `serve` spawns the server, and returns its address.
    pub fn start_with(serve: impl AsyncFnOnce() -> SocketAddr) -> Self {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let address = runtime.block_on(serve());
        let client = Builder::new_current_thread().enable_all().build().unwrap();
        Self { client, address, runtime }
    }

    /// Runs a client on the benchmark's thread.
    pub fn block_on<T>(&self, client: impl Future<Output = T>) -> T {
        self.client.block_on(client)
    }

    /// Posts `body` through a real client, and returns the whole response.
    pub async fn fetch(&self, client: &reqwest::Client, body: Bytes) -> Bytes {
        let request = client
            .post(format!("http://{}/", self.address))
            .header("content-type", "application/json");
        request.body(body).send().await.unwrap().bytes().await.unwrap()
    }

    /// The CPU time that its thread has used, in the kernel too.
    pub fn cpu_time(&self) -> Duration {
        let read = self.runtime.spawn(async { clock_gettime(ClockId::ThreadCPUTime) });
        self.block_on(read).unwrap().try_into().unwrap()
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

/// Spawns `app` on a free port of loopback.
pub async fn serve(app: axum::Router) -> SocketAddr {
    let listener = agui_server::listen("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(axum::serve(listener, app).into_future());
    address
}

/// A client for [`Server::fetch`].
pub fn client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().build().unwrap()
}

/// Posts [`INPUT`] on a new connection, which the server closes after its response.
pub async fn post(address: SocketAddr, path: &str) -> TcpStream {
    let headers = "host: bench\r\nconnection: close\r\naccept: text/event-stream\r\ncontent-type: application/json";
    let request = format!(
        "POST {path} HTTP/1.1\r\n{headers}\r\ncontent-length: {}\r\n\r\n{INPUT}",
        INPUT.len()
    );
    let mut socket = TcpStream::connect(address).await.unwrap();
    socket.write_all(request.as_bytes()).await.unwrap();
    socket
}

/// Reads until `marker` has come, and returns all that has.
pub async fn read_until(socket: &mut TcpStream, marker: &str) -> String {
    let mut seen = Vec::with_capacity(1024);
    while !String::from_utf8_lossy(&seen).contains(marker) {
        assert_ne!(socket.read_buf(&mut seen).await.unwrap(), 0, "the response ended early");
    }
    String::from_utf8_lossy(&seen).into_owned()
}

/// Reads to the end without looking, and counts the bytes.
pub async fn discard(mut socket: TcpStream) -> usize {
    let (mut buffer, mut total) = (Vec::with_capacity(64 << 10), 0);
    while socket.read_buf(&mut buffer).await.unwrap() > 0 {
        total += buffer.len();
        buffer.clear();
    }
    total
}
