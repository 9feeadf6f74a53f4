//! What the viewers of a run in this process share, so that their number costs the log nothing.

use std::sync::{Arc, Weak};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, watch};

use super::log::{Batch, LogError, PAGE_SIZE, RunLog, Token};
use super::tail::{End, Tail};
use crate::meter::Meter;
use crate::session::Session;

/// How many viewers may catch up from the log at once. More would only delay the writers.
const MAX_READS: usize = 16;

/// A log, with the runs in it that this process writes or follows.
pub(super) struct Feeds {
    pub log: Box<dyn RunLog>,
    pub viewers: Meter,
    by_token: Mutex<HashMap<Token, Weak<Feed>>>,
    reads: Semaphore,
}

/// One run. Its recorder fills the tail, or a follower if the run is another replica's.
pub(super) struct Feed {
    pub token: Token,
    pub feeds: Arc<Feeds>,
    /// Each viewer has a receiver.
    pub tail: watch::Sender<Tail>,
    /// The run itself, while it is under way in this process.
    pub session: Weak<Session>,
    /// The batches larger than a page that some viewer is sending. Others use the same copy.
    large: tokio::sync::Mutex<Vec<Weak<Batch>>>,
}

impl Feeds {
    pub fn new(log: impl RunLog) -> Self {
        Self {
            log: Box::new(log),
            viewers: Meter::default(),
            by_token: Mutex::default(),
            reads: Semaphore::new(MAX_READS),
        }
    }

    pub fn get(&self, token: Token) -> Option<Arc<Feed>> {
        let feed = self.by_token.lock().get(&token)?.upgrade();
        feed.filter(|feed| feed.is_usable())
    }

    /// Makes a feed with this tail, unless the run has one. Returns the feed, and whether it is new.
    pub fn open(
        self: &Arc<Self>,
        token: Token,
        tail: Tail,
        session: Weak<Session>,
    ) -> (Arc<Feed>, bool) {
        // Declared before the lock is taken, since dropping a feed takes that lock too.
        let known;
        let mut by_token = self.by_token.lock();
        known = by_token.get(&token).and_then(Weak::upgrade);
        if let Some(feed) = known.as_ref().filter(|feed| feed.is_usable()) {
            return (feed.clone(), false);
        }
        let tail = watch::Sender::new(tail);
        let feed =
            Arc::new(Feed { token, feeds: self.clone(), tail, session, large: Default::default() });
        by_token.insert(token, Arc::downgrade(&feed));
        (feed, true)
    }
}

impl Feed {
    /// For a viewer that is behind the tail: the next batches after the id `after`. There are none
    /// if the log lacks the very next event.
    pub async fn catch_up(&self, mut after: u64) -> Result<Vec<Arc<Batch>>, LogError> {
        let mut large = self.large.lock().await;
        large.retain(|batch| batch.strong_count() > 0);
        if let Some(batch) =
            large.iter().filter_map(Weak::upgrade).find(|batch| batch.continues(after))
        {
            return Ok(vec![batch]);
        }
        let _permit = self.feeds.reads.acquire().await?;
        let (_, read) = self.feeds.log.read(self.token, after).await?.unwrap_or_default();
        let mut page = Vec::new();
        for batch in read {
            if !batch.continues(after) {
                break;
            }
            after = batch.last;
            let shared = large.iter().filter_map(Weak::upgrade).find(|known| known.last == after);
            page.push(shared.unwrap_or_else(|| {
                let batch = Arc::new(batch);
                if batch.size() > PAGE_SIZE {
                    large.push(Arc::downgrade(&batch));
                }
                batch
            }));
        }
        Ok(page)
    }

    /// One whose follower has given up is of no use to a new viewer.
    fn is_usable(&self) -> bool {
        self.tail.borrow().end != Some(End::Unreachable)
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        let mut by_token = self.feeds.by_token.lock();
        if by_token.get(&self.token).is_some_and(|feed| feed.strong_count() == 0) {
            by_token.remove(&self.token);
        }
    }
}
