//! The threads that this process has just written, so that their next turn need not read them whole.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::record::Loaded;
use super::store::ThreadKey;

/// In bytes of records. The threads take about twice that.
const MAX_SIZE: usize = 32 << 20;
const THREAD_OVERHEAD: usize = 2 << 10;

#[derive(Default)]
pub(super) struct Recent {
    by_key: HashMap<ThreadKey, (u64, Remembered)>,
    /// By a number that grows with each one.
    by_age: BTreeMap<u64, ThreadKey>,
    size: usize,
}

/// It is up to date if the store's last record is still this one, at the same index.
pub(super) struct Remembered {
    pub loaded: Loaded,
    pub last_record: String,
}

impl Remembered {
    fn size(&self) -> usize {
        THREAD_OVERHEAD + self.loaded.size
    }
}

impl Recent {
    pub fn put(&mut self, key: &ThreadKey, thread: Remembered) {
        self.take(key);
        self.size += thread.size();
        while self.size > MAX_SIZE
            && let Some(oldest) = self.by_age.values().next().cloned()
        {
            self.take(&oldest);
        }
        let number = self.by_age.keys().next_back().map_or(0, |newest| newest + 1);
        self.by_age.insert(number, key.clone());
        self.by_key.insert(key.clone(), (number, thread));
    }

    pub fn take(&mut self, key: &ThreadKey) -> Option<Remembered> {
        let (number, thread) = self.by_key.remove(key)?;
        self.by_age.remove(&number);
        self.size -= thread.size();
        Some(thread)
    }
}
