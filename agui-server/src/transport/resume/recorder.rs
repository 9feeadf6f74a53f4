//! Stands in for the connection of a resumable run, and writes its events to the log.
//!
//! No viewer gets an event before the log has confirmed it, and the finish hook waits until it has
//! confirmed the last. So all are told the same ending: the agent's, or else that the run is lost.

use std::future::poll_fn;
use std::sync::Arc;
use std::time::Duration;

use agui_core::{Event, Rule, Violation};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout};

use super::feed::Feed;
use super::log::{Batch, LogError, Status};
use super::tail::End;
use super::terms::{PATIENCE, Terms, retry, run_lost};
use crate::error::AgentError;
use crate::session::{Encoder, Output, Slot, Taken};

/// How often an idle recorder shows that it lives, and learns of a stop.
const HEARTBEAT: Duration = Duration::from_millis(250);
/// An ending that was sent may have arrived, although no answer has. Only the log can settle that.
const ENDING_PATIENCE: Duration = Duration::from_secs(20);
/// When an ended run is looked at again, in case a failover has lost its end.
const CHECK_PERIOD: Duration = Duration::from_secs(2);
const CHECK_TIME: Duration = Duration::from_secs(10);

pub(super) struct Recorder {
    pub feed: Arc<Feed>,
    pub terms: Terms,
    pub grace: Duration,
    /// Tells the finish hook that the ending is stored, or why it never will be.
    pub receipt: Option<oneshot::Sender<Result<(), AgentError>>>,
}

impl Recorder {
    /// `slot` makes shutdown wait for the log.
    pub async fn run(mut self, output: Output, slot: Arc<Slot>) {
        let recorded = self.record(&output).await;
        let is_stored = recorded.is_ok();
        match (recorded, self.receipt.take()) {
            (Ok(()), _) => {}
            (Err(error), Some(receipt)) => {
                let error = format!("the log of runs failed: {error}");
                _ = receipt.send(Err(AgentError::from_event(run_lost()).with_detail(error)));
            }
            (Err(error), None) => {
                tracing::warn!(%error, "an ended run could not be closed in the log")
            }
        }
        // As on any connection, viewers see their stream end once the finish hook has returned.
        output.0.cancel();
        while let Taken::Bytes { .. } = poll_fn(|cx| output.poll_take(cx)).await {}
        drop((output, slot));
        self.feed.tail.send_modify(|tail| tail.finish(End::Lost));
        if is_stored {
            self.check_end().await;
        }
    }

    async fn record(&mut self, output: &Output) -> Result<(), LogError> {
        let mut watched_at = Instant::now();
        loop {
            let batch = match timeout(HEARTBEAT, poll_fn(|cx| output.poll_take(cx))).await {
                Ok(Taken::Bytes { bytes, has_last_event }) => {
                    // The session's buffer has spare room, which the log would keep for minutes.
                    Some(Arc::new(Batch::new(self.last(), bytes.to_vec(), has_last_event)))
                }
                Ok(Taken::Stalled | Taken::End) => return self.close().await,
                Err(_) if self.receipt.is_some() && output.is_spent() => {
                    return Err("the dialect has no payload for the run's last event".into());
                }
                Err(_) => None,
            };
            let asked_at = Instant::now();
            let status = self.store(batch.as_ref()).await?;
            if let Some(batch) = batch {
                if let Some(receipt) = self.receipt.take_if(|_| batch.has_ending) {
                    _ = receipt.send(Ok(()));
                }
                self.feed.tail.send_modify(|tail| tail.push(batch));
            }

            // While the log was out of reach, no viewer could show itself, so that time does not count.
            watched_at += asked_at.elapsed();
            if status.has_viewer || self.feed.tail.receiver_count() > 0 {
                watched_at = Instant::now();
            }
            if status.is_stopped || watched_at.elapsed() > self.grace {
                output.0.cancel();
            }
        }
    }

    /// Brings the log up to the tail, and adds `batch`. What the log has lost is sent again.
    async fn store(&self, batch: Option<&Arc<Batch>>) -> Result<Status, LogError> {
        let (log, token) = (&self.feed.feeds.log, self.feed.token);
        let keep = self.terms.keep_while_open();
        let goal = batch.map_or(self.last(), |batch| batch.last);
        let has_ending = batch.is_some_and(|batch| batch.has_ending);
        let patience = if has_ending { ENDING_PATIENCE } else { PATIENCE };
        let deadline = Instant::now() + 2 * patience;
        let mut next = batch.cloned();
        while Instant::now() < deadline {
            let status = retry(patience, || log.append(token, next.as_deref(), keep)).await?;
            let stored = match status {
                // A viewer closes a run whose writer was away. That does no harm after its ending.
                Some(status) if status.is_closed => {
                    let is_whole = status.last == goal && (has_ending || self.has_ending());
                    return if is_whole {
                        Ok(status)
                    } else {
                        Err("the log gave the run up".into())
                    };
                }
                Some(status) if status.last == goal => return Ok(status),
                Some(status) => status.last,
                None => 0,
            };
            next = self.feed.tail.borrow().since(stored).next().cloned();
            next = next.or_else(|| batch.filter(|batch| batch.continues(stored)).cloned());
            if next.is_none() && stored != goal {
                _ = retry(HEARTBEAT, || log.close(token, stored, self.terms.retention)).await;
                return Err("the log has lost more of the run than can be sent again".into());
            }
            if status.is_none() {
                retry(patience, || log.create(token, keep)).await?;
            }
        }
        Err("the log does not take the run's events".into())
    }

    async fn close(&self) -> Result<(), LogError> {
        let close =
            || self.feed.feeds.log.close(self.feed.token, self.last(), self.terms.retention);
        if !retry(PATIENCE, close).await?.is_some_and(|status| status.is_closed) {
            self.store(None).await?;
            retry(PATIENCE, close).await?;
        }
        Ok(())
    }

    async fn check_end(&self) {
        if !self.feed.feeds.log.can_lose_writes() {
            return;
        }
        // It must stop before the run expires, or it would put that back.
        let deadline = Instant::now() + CHECK_TIME.min(self.terms.retention / 2);
        while Instant::now() + CHECK_PERIOD <= deadline {
            sleep(CHECK_PERIOD).await;
            if let Err(error) = self.close().await {
                tracing::warn!(%error, "an ended run could not be kept in the log");
                return;
            }
        }
    }

    fn last(&self) -> u64 {
        self.feed.tail.borrow().last
    }

    fn has_ending(&self) -> bool {
        self.feed.tail.borrow().has_ending
    }
}

/// Refuses the event that would take a run past its size, which fails the run before anyone sees it.
pub(super) struct SizeLimit {
    pub encoder: Box<dyn Encoder>,
    pub room: usize,
}

impl Encoder for SizeLimit {
    fn encode(&mut self, event: &Event, out: &mut Vec<u8>) -> Result<(), Violation> {
        let start = out.len();
        self.encoder.encode(event, out)?;
        let Some(room) = self.room.checked_sub(out.len() - start) else {
            let message = "the run is larger than `max_run_size`";
            return Err(Violation::new(Rule::ConversationTooLarge, "", message));
        };
        self.room = room;
        Ok(())
    }
}
