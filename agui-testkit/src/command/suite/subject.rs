//! Runs the program under test, which may crash, hang or print anything.

use std::ffi::OsString;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::Value;
use tokio::io::{self, AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

const MAX_OUTPUT: u64 = 16 << 20;

/// The JSON values that it printed, or its fault. An error is the user's or the machine's.
pub async fn run(
    command: &[OsString],
    task: &Value,
    timeout: Duration,
) -> Result<Result<Vec<Value>, String>> {
    let (program, arguments) = command.split_first().context("no program follows `--`")?;
    let mut command = Command::new(program);
    #[cfg(unix)]
    command.process_group(0);
    let mut child = command
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .with_context(|| format!("cannot start {}", program.display()))?;
    #[cfg(unix)]
    let _group = child.id().map(Group);
    let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let write = async {
        // A program that does not read its task fails in some clearer way.
        _ = stdin.expect("it is piped").write_all(format!("{task}\n").as_bytes()).await;
        Ok(())
    };
    let all = async { tokio::try_join!(write, read(stdout), read(stderr), child.wait()) };
    Ok(match tokio::time::timeout(timeout, all).await {
        Err(_) => Err(format!("it did not end within {timeout:?}")),
        Ok(Err(error)) => Err(error.to_string()),
        Ok(Ok(((), _, errors, status))) if !status.success() => {
            let last = &errors[errors.len().saturating_sub(400)..];
            Err(format!("it ended with {status}: {}", String::from_utf8_lossy(last).trim()))
        }
        Ok(Ok(((), printed, ..))) => serde_json::Deserializer::from_slice(&printed)
            .into_iter()
            .collect::<Result<_, _>>()
            .map_err(|error| format!("it printed something that is not JSON: {error}")),
    })
}

async fn read(pipe: Option<impl AsyncRead + Unpin>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match pipe.expect("it is piped").take(MAX_OUTPUT).read_to_end(&mut bytes).await? as u64 {
        MAX_OUTPUT => Err(io::Error::other(format!("it printed more than {MAX_OUTPUT} bytes"))),
        _ => Ok(bytes),
    }
}

/// Ctrl-C, or the signal with which CI cancels a job.
pub async fn stop_signal() -> io::Result<()> {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let mut terminate = signal(SignalKind::terminate())?;
        tokio::select! {
            _ = terminate.recv() => Ok(()),
            result = tokio::signal::ctrl_c() => result,
        }
    }
    #[cfg(not(unix))]
    tokio::signal::ctrl_c().await
}

/// Also kills what the program started, as a script or `npx` does.
#[cfg(unix)]
struct Group(u32);

#[cfg(unix)]
impl Drop for Group {
    fn drop(&mut self) {
        use rustix::process::{Pid, Signal, kill_process_group};
        if let Some(leader) = Pid::from_raw(self.0.cast_signed()) {
            _ = kill_process_group(leader, Signal::KILL);
        }
    }
}
