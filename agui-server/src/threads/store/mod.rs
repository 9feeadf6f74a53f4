//! What a store of threads must do.

mod memory;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
mod sql;

use std::time::Duration;

use async_trait::async_trait;

pub use self::memory::MemoryStore;
#[cfg(feature = "postgres")]
pub use self::sql::Postgres;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
pub use self::sql::SqlStore;
#[cfg(feature = "sqlite")]
pub use self::sql::Sqlite;

/// Any failure of a store.
pub type StoreError = crate::error::BoxError;

/// Names a thread. Two owners may use the same id, and each has a thread of their own.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ThreadKey {
    /// Whose it is. At most 1,024 bytes, without NUL.
    pub owner: String,
    /// The id that the client chose. At most 1,024 bytes, without NUL.
    pub id: String,
}

/// A thread as its store has it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stored {
    /// Its records, in the order in which they were appended.
    pub records: Vec<String>,
    /// Its lease, unless that has run out or has been released.
    pub lease: Option<Lease>,
}

/// The right of one run to write a thread.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lease {
    /// The run, by an id that no other has.
    pub holder: String,
    /// What finds the run in the log of resumable runs.
    pub token: Option<String>,
    /// Someone has asked to [stop](ThreadStore::stop) the run.
    pub is_stopped: bool,
}

/// One record to add to a thread.
#[derive(Clone, Copy, Debug)]
pub struct Append<'a> {
    /// The thread.
    pub key: &'a ThreadKey,
    /// How many records the thread must have now. With 0 it must not exist, and is made.
    pub index: u64,
    /// JSON, which the store need not read.
    pub record: &'a str,
    /// The run that writes.
    pub holder: &'a str,
    /// For the [`Lease`].
    pub token: Option<&'a str>,
    /// How long `holder` then has the lease, by the store's clock. Zero releases it.
    pub lease: Duration,
    /// The thread's title, if it has none yet.
    pub title: &'a str,
    /// The thread's new [`updated`](Summary::updated).
    pub updated: i64,
}

/// A thread in a list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Summary {
    /// Its id.
    pub id: String,
    /// The start of its first question.
    pub title: String,
    /// When it was last written, in microseconds since 1970.
    pub updated: i64,
}

/// Keeps each thread as a list of records that only grows, with a lease on it.
///
/// Each call must be atomic. Test a store of your own with `agui_testkit::stores::check_thread_store`.
#[async_trait]
pub trait ThreadStore: Send + Sync + 'static {
    /// The thread, if there is one, without the records before the index `from`.
    async fn load(&self, key: &ThreadKey, from: u64) -> Result<Option<Stored>, StoreError>;

    /// Adds the record and sets the lease, if the thread has exactly `index` records and no other
    /// holder has a lease that is still running. Returns whether it did. A new holder is not stopped.
    async fn append(&self, append: Append<'_>) -> Result<bool, StoreError>;

    /// Extends the leases of these holders, also one that has run out and that nobody has taken.
    /// Returns those leases. It must not bring back one that was released.
    async fn renew(&self, holders: &[String], lease: Duration) -> Result<Vec<Lease>, StoreError>;

    /// Ends the thread's lease, if `holder` has it.
    async fn release(&self, key: &ThreadKey, holder: &str) -> Result<(), StoreError>;

    /// Marks the thread's lease as stopped, if it has one. Returns whether there is such a thread.
    async fn stop(&self, key: &ThreadKey) -> Result<bool, StoreError>;

    /// Removes the thread with its records and its lease. Returns whether there was one.
    async fn delete(&self, key: &ThreadKey) -> Result<bool, StoreError>;

    /// Up to `limit` of the owner's threads, by `updated` and then `id`, both descending. With
    /// `before`, they are those that come after that `updated` and `id` in this order.
    async fn list(
        &self,
        owner: &str,
        before: Option<(i64, &str)>,
        limit: usize,
    ) -> Result<Vec<Summary>, StoreError>;
}
