//! A log that fails when it is told to.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use agui_server::run_log::{Batch, LogError, MemoryLog, RunLog, Status, Token};
use async_trait::async_trait;
use tokio::time::Instant;

#[derive(Clone)]
pub struct Faulty(Arc<Mutex<Inner>>);

struct Inner {
    log: MemoryLog,
    down_until: Instant,
    /// An outage begins as soon as an ending has been stored, and takes the answer with it.
    outage_at_ending: Option<Duration>,
    panics_at_ending: bool,
}

impl Faulty {
    pub fn new() -> Self {
        let log = MemoryLog::new(64 << 20);
        Self(Arc::new(Mutex::new(Inner {
            log,
            down_until: Instant::now(),
            outage_at_ending: None,
            panics_at_ending: false,
        })))
    }

    /// The same store, through a connection that fails apart from this one.
    pub fn other_connection(&self) -> Self {
        let other = Self::new();
        other.0.lock().unwrap().log = self.0.lock().unwrap().log.clone();
        other
    }

    pub fn go_down(&self, outage: Duration) {
        self.0.lock().unwrap().down_until = Instant::now() + outage;
    }

    pub fn go_down_at_the_ending(&self, outage: Duration) {
        self.0.lock().unwrap().outage_at_ending = Some(outage);
    }

    pub fn panic_at_the_ending(&self) {
        self.0.lock().unwrap().panics_at_ending = true;
    }

    /// Fails over to a replica that has the run's first `batches`, or does not have the run at all.
    pub async fn fail_over(&self, token: Token, batches: Option<usize>) {
        let (replica, keep) = (MemoryLog::new(64 << 20), Duration::from_secs(60));
        if let Some(count) = batches {
            replica.create(token, keep).await.unwrap();
            for batch in &self.read(token, 0).await.unwrap().unwrap().1[..count] {
                replica.append(token, Some(batch), keep).await.unwrap();
            }
        }
        self.0.lock().unwrap().log = replica;
    }

    fn reach(&self) -> Result<MemoryLog, LogError> {
        let inner = self.0.lock().unwrap();
        if Instant::now() < inner.down_until {
            Err("it is down".into())
        } else {
            Ok(inner.log.clone())
        }
    }
}

#[async_trait]
impl RunLog for Faulty {
    async fn create(&self, token: Token, keep: Duration) -> Result<(), LogError> {
        self.reach()?.create(token, keep).await
    }

    async fn append(
        &self,
        token: Token,
        batch: Option<&Batch>,
        keep: Duration,
    ) -> Result<Option<Status>, LogError> {
        let has_ending = batch.is_some_and(|batch| batch.has_ending);
        let panics = has_ending && self.0.lock().unwrap().panics_at_ending;
        assert!(!panics, "a bug in the log");
        let status = self.reach()?.append(token, batch, keep).await;
        let outage = self.0.lock().unwrap().outage_at_ending.take_if(|_| has_ending);
        self.go_down(outage.unwrap_or_default());
        self.reach().and(status)
    }

    async fn close(
        &self,
        token: Token,
        last: u64,
        keep: Duration,
    ) -> Result<Option<Status>, LogError> {
        self.reach()?.close(token, last, keep).await
    }

    async fn read(
        &self,
        token: Token,
        after: u64,
    ) -> Result<Option<(Status, Vec<Batch>)>, LogError> {
        self.reach()?.read(token, after).await
    }

    async fn stop(&self, token: Token) -> Result<bool, LogError> {
        self.reach()?.stop(token).await
    }
}
