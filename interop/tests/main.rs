//! agui against other implementations and real infrastructure. `interop/run` installs those.

mod adk;
mod browser;
mod chat;
mod conformance;
mod differential;
mod frameworks;
mod front_ends;
mod gateway;
mod limits;
mod llama_cpp;
mod memory;
mod nginx;
mod official_client;
mod pydantic_ai;
mod server_limits;
mod transport_limits;
mod transports;

use std::ffi::OsStr;
use std::time::Duration;

use agui_interop::{built, node, serve, spawn_server};
use serde_json::Value;
use tokio::process::Command;
use tokio::time::timeout;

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

/// Runs `test` in a capped process. `name` is that of the calling test, with its module.
async fn with_cap(name: &str, test: impl Future<Output = ()>) {
    if is_rerun() { test.await } else { rerun(name, []).await }
}

fn is_rerun() -> bool {
    std::env::var_os("IS_RERUN").is_some()
}

/// What `@ag-ui/client` makes of each URL.
async fn official_client(urls: &[String]) -> Vec<Value> {
    let reports = node(&["js/official.mjs"], &urls.join("\n")).await;
    assert_eq!(reports.len(), urls.len());
    reports
}
