//! agui against other implementations and real infrastructure. `interop/run` installs those.

mod chat;
mod conformance;
mod differential;
mod gateway;
mod limits;
mod llama_cpp;
mod memory;
mod nginx;
mod official_client;
mod pydantic_ai;
mod redis;
mod redis_server;
mod transport_limits;
mod transports;

use std::ffi::OsStr;
use std::process::Stdio;
use std::time::Duration;

use axum::Router;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};
use tokio::time::timeout;

/// Serves `app` on loopback, and returns its origin.
async fn serve(app: Router) -> String {
    let listener = agui_server::listen("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, app).into_future());
    origin
}

/// Starts a server that prints its URL first. Dropping the child stops it.
async fn spawn_server(command: &mut Command) -> (Child, String) {
    let mut child = command.stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let url = BufReader::new(child.stdout.as_mut().unwrap()).lines().next_line().await.unwrap();
    (child, url.expect("the server did not start"))
}

/// A program that `interop/run` has built, by its path in the profile's folder.
fn built(path: &str) -> Command {
    let test = std::env::current_exe().unwrap();
    Command::new(test.ancestors().nth(2).unwrap().join(path))
}

/// A program with 400 MB of the memory that `ulimit` has this option for, and a minute of processor
/// time for its debug build.
fn capped(memory: &str, program: impl AsRef<OsStr>, arguments: &str) -> Command {
    let mut shell = Command::new("sh");
    let script = format!("ulimit {memory} 400000; ulimit -t 60; exec \"$0\" {arguments}");
    shell.arg("-c").arg(script).arg(program);
    shell
}

/// Runs a test again, alone in a capped process that has these variables.
async fn rerun<const N: usize>(test: &str, variables: [(&str, &OsStr); N]) {
    // Not address space, of which a test's own thread reserves much that it never uses.
    let mut command =
        capped("-d", std::env::current_exe().unwrap(), &format!("--exact {test} 2>&1"));
    let output = command.env("IS_RERUN", "1").envs(variables).kill_on_drop(true).output();
    let output = timeout(Duration::from_secs(180), output).await.expect("it hangs").unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(said.contains("ok. 1 passed"), "{}: {said:.2000}", output.status);
}

fn is_rerun() -> bool {
    std::env::var_os("IS_RERUN").is_some()
}

/// Runs a script with `input` on standard input, and returns its JSON lines.
async fn node(arguments: &[&str], input: &str) -> Vec<Value> {
    let mut child = Command::new("node")
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).await.unwrap();
    let output = child.wait_with_output().await.unwrap();
    assert!(output.status.success());
    serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap).collect()
}

/// What `@ag-ui/client` makes of each URL.
async fn official_client(urls: &[String]) -> Vec<Value> {
    let reports = node(&["js/official.mjs"], &urls.join("\n")).await;
    assert_eq!(reports.len(), urls.len());
    reports
}
