//! A Redis of a test's own.

use std::process::Stdio;
use std::time::Duration;

use redis::FromRedisValue;
use tempfile::TempDir;
use tokio::process::{Child, Command};
use tokio::time::sleep;

use crate::{free_port, signal};

/// A server that keeps its data over a restart, and stops when this is dropped.
#[derive(Debug)]
pub struct Redis {
    /// Where it listens.
    pub port: u16,
    process: Child,
    command: Command,
    _folder: TempDir,
}

impl Redis {
    /// Starts `redis-server` with these further arguments.
    pub async fn start(arguments: &[&str]) -> Self {
        let (port, folder) = (free_port(), tempfile::tempdir().unwrap());
        let settings = format!(
            "bind 127.0.0.1\nport {port}\nsave \"\"\nappendonly yes\nrepl-diskless-sync-delay 0\n"
        );
        let file = folder.path().join("redis.conf");
        std::fs::write(&file, settings).unwrap();
        let mut command = Command::new("redis-server");
        command.arg(file).args(arguments).current_dir(folder.path());
        let process = command.stdout(Stdio::null()).kill_on_drop(true).spawn().unwrap();
        let mut server = Self { port, process, command, _folder: folder };
        server.wait_until_ready().await;
        server
    }

    /// A client for it.
    pub fn client(&self) -> redis::Client {
        redis::Client::open(("127.0.0.1", self.port)).unwrap()
    }

    /// Runs a command whose words are separated by spaces.
    pub async fn run<T: FromRedisValue>(&self, command: &str) -> T {
        self.try_run(command).await.unwrap()
    }

    /// Waits until the text that `command` answers with holds `wanted`.
    pub async fn wait_for(&self, command: &str, wanted: &str) {
        while !self.run::<String>(command).await.contains(wanted) {
            sleep(Duration::from_millis(50)).await;
        }
    }

    /// Freezes its process for a while. Its connections stay open.
    pub async fn pause(&self, time: Duration) {
        signal(&self.process, "STOP").await;
        sleep(time).await;
        signal(&self.process, "CONT").await;
    }

    /// Kills it.
    pub async fn kill(&mut self) {
        self.process.kill().await.unwrap();
    }

    /// Starts it again after [`kill`](Self::kill).
    pub async fn revive(&mut self) {
        self.process = self.command.spawn().unwrap();
        self.wait_until_ready().await;
    }

    async fn try_run<T: FromRedisValue>(&self, command: &str) -> redis::RedisResult<T> {
        let config = redis::AsyncConnectionConfig::new().set_response_timeout(None);
        let mut connection =
            self.client().get_multiplexed_async_connection_with_config(&config).await?;
        let words = Vec::from_iter(command.split(' '));
        redis::cmd(words[0]).arg(&words[1..]).query_async(&mut connection).await
    }

    async fn wait_until_ready(&mut self) {
        while self.try_run::<()>("PING").await.is_err() {
            assert!(self.process.try_wait().unwrap().is_none(), "Redis did not start");
            sleep(Duration::from_millis(10)).await;
        }
    }
}
