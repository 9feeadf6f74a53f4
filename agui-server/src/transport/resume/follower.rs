//! Fills the feed of a run that is not under way in this process, for as long as it has viewers.

use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::{Instant, sleep};

use super::feed::{Feed, Feeds};
use super::log::{LogError, Token};
use super::tail::{End, Tail};
use super::terms::{PATIENCE, Terms, retry};

/// A log that cannot wait is polled. The pause doubles while nothing comes.
const MIN_PAUSE: Duration = Duration::from_millis(20);
const MAX_PAUSE: Duration = Duration::from_millis(250);
/// A writer is dead when it has been away for this long from a log that works.
const MAX_ABSENCE: Duration = Duration::from_millis(4500);
/// A log that takes longer than this to answer may have been out of the writer's reach too.
const SLOW: Duration = Duration::from_secs(1);

/// An id past every event, which still fits a SQL `BIGINT`.
const PAST_ALL: u64 = i64::MAX as u64;

/// The run's feed, or `None` if the log has no such run.
pub(super) async fn follow(
    feeds: &Arc<Feeds>,
    token: Token,
    terms: Terms,
) -> Result<Option<Arc<Feed>>, LogError> {
    if let Some(feed) = feeds.get(token) {
        return Ok(Some(feed));
    }
    let Some((status, _)) = retry(PATIENCE, || feeds.log.read(token, PAST_ALL)).await? else {
        return Ok(None);
    };
    // The newest batch is read again, since it says whether the run has ended.
    let tail = Tail::starting_after(status.last.saturating_sub(1));
    let (feed, is_new) = feeds.open(token, tail, Weak::new());
    if is_new {
        let follower = Follower { terms, pause: MIN_PAUSE, writer_seen_at: Instant::now() };
        tokio::spawn(follower.run(Arc::downgrade(&feed)));
    }
    Ok(Some(feed))
}

struct Follower {
    terms: Terms,
    pause: Duration,
    writer_seen_at: Instant,
}

impl Follower {
    async fn run(mut self, feed: Weak<Feed>) {
        while let Some(feed) = feed.upgrade() {
            let end = match self.step(&feed).await {
                Ok(None) => continue,
                Ok(Some(end)) => end,
                Err(error) => {
                    tracing::error!(%error, "the log of runs failed");
                    End::Unreachable
                }
            };
            feed.tail.send_modify(|tail| tail.finish(end));
            return;
        }
    }

    /// Reads what is new, and waits for more. Returns why no more will come, once that is so.
    async fn step(&mut self, feed: &Feed) -> Result<Option<End>, LogError> {
        let (log, token) = (&feed.feeds.log, feed.token);
        let mut last = feed.tail.borrow().last;
        let asked_at = Instant::now();
        let (status, batches) =
            retry(PATIENCE, || log.read(token, last)).await?.unwrap_or_default();
        if status.has_writer || asked_at.elapsed() > SLOW {
            self.writer_seen_at = Instant::now();
        }

        self.pause = if batches.is_empty() { MAX_PAUSE.min(self.pause * 2) } else { MIN_PAUSE };
        let has_read = !batches.is_empty();
        for batch in batches {
            if !batch.continues(last) {
                tracing::error!(after = last, "the log of runs has a gap");
                return Ok(Some(End::Lost));
            }
            last = batch.last;
            feed.tail.send_modify(|tail| tail.push(Arc::new(batch)));
        }
        if has_read && last < status.last {
            return Ok(None);
        }
        if status.is_closed {
            return Ok(Some(End::Lost));
        }
        if self.writer_seen_at.elapsed() > MAX_ABSENCE {
            // Closing makes it final: a writer that comes back after all cannot end the run otherwise.
            let close = || log.close(token, status.last, self.terms.retention);
            if retry(PATIENCE, close).await?.is_none() {
                return Ok(Some(End::Lost));
            }
            tracing::warn!("a run was closed, since the replica that ran it has gone");
            self.writer_seen_at = Instant::now();
            return Ok(None);
        }
        if !retry(SLOW, || log.wait(token, last).map(Ok)).await.unwrap_or(true) {
            sleep(self.pause).await;
        }
        Ok(None)
    }
}
