//! The servers and the network that the interoperability tests set up, all on loopback.

mod balancer;
mod postgres_server;
mod redis_server;

use std::process::Stdio;

use axum::Router;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};

pub use self::balancer::Balancer;
pub use self::postgres_server::PostgresServer;
pub use self::redis_server::Redis;

/// Serves `app` on loopback, and returns its origin.
pub async fn serve(app: Router) -> String {
    let listener = agui_server::listen("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, app).into_future());
    origin
}

/// Starts a server that prints its URL first. Dropping the child stops it.
pub async fn spawn_server(command: &mut Command) -> (Child, String) {
    let mut child = command.stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let url = BufReader::new(child.stdout.as_mut().unwrap()).lines().next_line().await.unwrap();
    (child, url.expect("the server did not start"))
}

/// A program that `interop/run` has built, by its path in the profile's folder.
pub fn built(path: &str) -> Command {
    let test = std::env::current_exe().unwrap();
    let profile = test.ancestors().find(|folder| folder.join("examples").is_dir());
    Command::new(profile.unwrap().join(path))
}

/// A port that nothing listens on.
pub fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// Sends a signal, such as `INT` or `STOP`, to a process that a test has started.
pub async fn signal(process: &Child, name: &str) {
    let script = format!("kill -{name} {}", process.id().unwrap());
    assert!(Command::new("sh").args(["-c", &script]).status().await.unwrap().success());
}

/// The chat example, with its scripted model and this database.
pub fn chat(database: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = built("examples/chat");
    command.env("CHAT_PORT", "0").env("CHAT_DB", database);
    command.env_remove("CHAT_BASE_URL").env_remove("CHAT_PROVIDER");
    command
}

/// Runs a script with `input` on standard input, and returns its JSON lines.
pub async fn node(arguments: &[&str], input: &str) -> Vec<Value> {
    let mut child = Command::new("node")
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let write = async move { stdin.write_all(input.as_bytes()).await.unwrap() };
    let output = tokio::join!(write, child.wait_with_output()).1.unwrap();
    assert!(output.status.success());
    serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap).collect()
}
