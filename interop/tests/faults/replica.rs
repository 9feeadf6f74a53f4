//! The example `replica`, as a process.

use std::collections::HashMap;
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use agui_interop::{built, signal};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Child;

/// What the finish hooks have said of each run, by its id.
pub type Outcomes = Arc<Mutex<HashMap<String, String>>>;

pub struct Replica {
    pub url: String,
    pub port: u16,
    pub process: Child,
}

impl Replica {
    /// Several ports are the nodes of a Cluster.
    pub async fn start(redis_ports: &[u16], outcomes: &Outcomes) -> Self {
        let mut command = built("examples/replica");
        command.args(redis_ports.iter().map(|port| format!("redis://127.0.0.1:{port}/")));
        let mut process = command.stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let url = lines.next_line().await.unwrap().expect("the replica did not start");
        let outcomes = outcomes.clone();
        tokio::spawn(async move {
            while let Ok(Some(line)) = lines.next_line().await {
                let (run, outcome) = line.split_once(": ").unwrap();
                let earlier = outcomes.lock().unwrap().insert(run.into(), outcome.into());
                assert_eq!(earlier, None);
            }
        });
        Self { port: reqwest::Url::parse(&url).unwrap().port().unwrap(), url, process }
    }

    pub async fn shut_down(&mut self) {
        signal(&self.process, "INT").await;
        assert!(self.process.wait().await.unwrap().success());
    }
}

/// What its agent says when it is asked for `count`.
pub fn numbers(count: usize) -> String {
    (1..=count).map(|number| format!("{number} ")).collect()
}
