//! Opening SQLite.

use std::path::Path;

use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};

use super::schema::migrate;
use super::store::SqlStore;
use crate::threads::store::StoreError;

/// Threads in a file of SQLite, for one machine.
pub type Sqlite = SqlStore<sqlx::Sqlite>;

impl Sqlite {
    /// Opens or makes the file, and makes or updates the tables, whose names begin with `agui_`.
    /// The path `:memory:` makes no file.
    pub async fn open(path: impl AsRef<Path>) -> Result<Self, StoreError> {
        let path = path.as_ref();
        // A write reaches the disk before it counts, so that no power cut reopens an approval.
        let options = SqliteConnectOptions::new()
            .filename(path)
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full);
        let pool = |size| {
            let pool = SqlitePoolOptions::new().max_connections(size).test_before_acquire(false);
            pool.idle_timeout(None).max_lifetime(None)
        };
        // SQLite has one writer at a time. Others would poll for its lock, where a pool has a queue.
        let writers = pool(1).connect_with(options.clone()).await;
        let writers =
            writers.map_err(|error| format!("cannot open {}: {error}", path.display()))?;
        migrate(&writers, "BEGIN IMMEDIATE").await?;
        let readers = if path == ":memory:" {
            writers.clone()
        } else {
            pool(4).connect_with(options).await?
        };
        Ok(Self { readers, writers, now: "CAST(unixepoch('subsec') * 1000 AS INTEGER)" })
    }
}
