//! A client that costs as little as it can, so that the server is what gets measured.

use std::net::SocketAddr;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

/// A run input that every server accepts.
pub const INPUT: &str = r#"{"threadId":"t","runId":"r","messages":[{"id":"u","role":"user","content":"Hi"}],"tools":[],"context":[],"state":{},"forwardedProps":{}}"#;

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

/// Reads until `marker` has come.
pub async fn read_until(socket: &mut TcpStream, marker: &str) {
    let mut seen = Vec::with_capacity(1024);
    while !String::from_utf8_lossy(&seen).contains(marker) {
        assert_ne!(socket.read_buf(&mut seen).await.unwrap(), 0, "the response ended early");
    }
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
