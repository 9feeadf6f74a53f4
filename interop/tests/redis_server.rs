//! A Redis of a test's own, which stops when it is dropped.

use std::process::Stdio;
use std::time::Duration;

use tokio::net::TcpStream;
use tokio::process::{Child, Command};
use tokio::time::sleep;

pub async fn start_on(port: u16) -> Child {
    let mut command = Command::new("redis-server");
    let command = command.args(["--bind", "127.0.0.1", "--save", "", "--port", &port.to_string()]);
    let mut server = command.stdout(Stdio::null()).kill_on_drop(true).spawn().unwrap();
    while TcpStream::connect(("127.0.0.1", port)).await.is_err() {
        assert!(server.try_wait().unwrap().is_none(), "Redis did not start");
        sleep(Duration::from_millis(10)).await;
    }
    server
}

pub async fn start() -> (Child, u16) {
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    (start_on(port).await, port)
}
