//! The store of a single process, which forgets all when that ends.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{Append, Lease, StoreError, Stored, Summary, ThreadKey, ThreadStore};

/// About what a thread costs beside its text.
const THREAD_OVERHEAD: usize = 512;

/// Keeps threads in this process, for tests and prototypes. Clones share them.
///
/// When it is full, it forgets the threads that were written longest ago, and logs that.
#[derive(Clone)]
pub struct MemoryStore(Arc<Mutex<Contents>>);

struct Contents {
    threads: BTreeMap<ThreadKey, Thread>,
    by_age: BTreeSet<(i64, ThreadKey)>,
    by_holder: HashMap<String, ThreadKey>,
    /// The bytes that are free.
    room: usize,
}

#[derive(Default)]
struct Thread {
    records: Vec<String>,
    title: String,
    updated: i64,
    lease: Option<(Lease, Instant)>,
    size: usize,
}

impl MemoryStore {
    /// A store of at most `bytes`.
    pub fn new(bytes: usize) -> Self {
        Self(Arc::new(Mutex::new(Contents {
            threads: BTreeMap::new(),
            by_age: BTreeSet::new(),
            by_holder: HashMap::default(),
            room: bytes,
        })))
    }
}

/// A store of at most 256 MiB.
impl Default for MemoryStore {
    fn default() -> Self {
        Self::new(256 << 20)
    }
}

impl Thread {
    fn running_lease(&self) -> Option<&Lease> {
        self.lease.as_ref().filter(|(_, until)| Instant::now() < *until).map(|(lease, _)| lease)
    }
}

impl Contents {
    /// Takes `size` bytes for the thread `key`. Nothing is forgotten unless that makes enough room.
    fn reserve(&mut self, size: usize, key: &ThreadKey) -> Result<(), StoreError> {
        let (mut room, mut oldest) = (self.room, Vec::new());
        let mut others = self.by_age.iter().map(|(_, other)| other).filter(|other| *other != key);
        while room < size {
            let other = others.next().ok_or("the store is full")?;
            if self.threads[other].running_lease().is_none() {
                room += self.threads[other].size;
                oldest.push(other.clone());
            }
        }
        for other in oldest {
            tracing::warn!("the store in memory is full, so it forgets its oldest thread");
            self.remove(&other);
        }
        self.room -= size;
        Ok(())
    }

    fn take_lease(&mut self, key: &ThreadKey) -> Option<Lease> {
        let (lease, _) = self.threads.get_mut(key)?.lease.take()?;
        self.by_holder.remove(&lease.holder);
        Some(lease)
    }

    fn remove(&mut self, key: &ThreadKey) -> bool {
        self.take_lease(key);
        let Some(thread) = self.threads.remove(key) else { return false };
        self.by_age.remove(&(thread.updated, key.clone()));
        self.room += thread.size;
        true
    }
}

#[async_trait]
impl ThreadStore for MemoryStore {
    async fn load(&self, key: &ThreadKey, from: u64) -> Result<Option<Stored>, StoreError> {
        let contents = self.0.lock();
        let Some(thread) = contents.threads.get(key) else { return Ok(None) };
        Ok(Some(Stored {
            records: thread.records.get(from as usize..).unwrap_or_default().to_vec(),
            lease: thread.running_lease().cloned(),
        }))
    }

    async fn append(&self, append: Append<'_>) -> Result<bool, StoreError> {
        let Append { key, holder, .. } = append;
        let contents = &mut *self.0.lock();
        let known = contents.threads.get(key);
        let is_taken =
            known.and_then(Thread::running_lease).is_some_and(|lease| lease.holder != holder);
        if is_taken || known.map_or(0, |thread| thread.records.len() as u64) != append.index {
            return Ok(false);
        }
        let overhead = THREAD_OVERHEAD + 3 * (key.owner.len() + key.id.len());
        let size = append.record.len() + if known.is_none() { overhead } else { 0 };
        contents.reserve(size, key)?;

        let is_stopped =
            contents.take_lease(key).is_some_and(|old| old.holder == holder && old.is_stopped);
        let thread = contents.threads.entry(key.clone()).or_default();
        contents.by_age.remove(&(thread.updated, key.clone()));
        contents.by_age.insert((append.updated, key.clone()));
        thread.updated = append.updated;
        thread.size += size;
        thread.records.push(append.record.into());
        if thread.title.is_empty() {
            thread.title = append.title.into();
        }
        if !append.lease.is_zero() {
            let lease =
                Lease { holder: holder.into(), token: append.token.map(String::from), is_stopped };
            thread.lease = Some((lease, Instant::now() + append.lease));
            contents.by_holder.insert(holder.into(), key.clone());
        }
        Ok(true)
    }

    async fn renew(&self, holders: &[String], time: Duration) -> Result<Vec<Lease>, StoreError> {
        let contents = &mut *self.0.lock();
        let mut renewed = Vec::new();
        for key in holders.iter().filter_map(|holder| contents.by_holder.get(holder)) {
            if let Some((lease, until)) =
                contents.threads.get_mut(key).and_then(|thread| thread.lease.as_mut())
            {
                *until = Instant::now() + time;
                renewed.push(lease.clone());
            }
        }
        Ok(renewed)
    }

    async fn release(&self, key: &ThreadKey, holder: &str) -> Result<(), StoreError> {
        let mut contents = self.0.lock();
        if contents.by_holder.get(holder) == Some(key) {
            contents.take_lease(key);
        }
        Ok(())
    }

    async fn stop(&self, key: &ThreadKey) -> Result<bool, StoreError> {
        let mut contents = self.0.lock();
        let Some(thread) = contents.threads.get_mut(key) else { return Ok(false) };
        if let Some((lease, _)) = &mut thread.lease {
            lease.is_stopped = true;
        }
        Ok(true)
    }

    async fn delete(&self, key: &ThreadKey) -> Result<bool, StoreError> {
        Ok(self.0.lock().remove(key))
    }

    async fn list(
        &self,
        owner: &str,
        before: Option<(i64, &str)>,
        limit: usize,
    ) -> Result<Vec<Summary>, StoreError> {
        let contents = self.0.lock();
        let first = ThreadKey { owner: owner.into(), id: String::new() };
        let own = contents.threads.range(first..).take_while(|(key, _)| key.owner == owner);
        let mut listed = Vec::from_iter(
            own.map(|(key, thread)| (thread.updated, key.id.as_str(), &thread.title)),
        );
        listed.retain(|&(updated, id, _)| before.is_none_or(|before| (updated, id) < before));
        listed.sort_unstable();
        let newest = listed.into_iter().rev().take(limit);
        Ok(newest
            .map(|(updated, id, title)| Summary { id: id.into(), title: title.clone(), updated })
            .collect())
    }
}

impl std::fmt::Debug for MemoryStore {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("MemoryStore").field("room", &self.0.lock().room).finish_non_exhaustive()
    }
}
