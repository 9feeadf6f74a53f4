//! Connecting to PostgreSQL.

use sqlx::PgPool;

use super::schema::migrate;
use super::store::SqlStore;
use crate::threads::store::StoreError;

/// Threads in PostgreSQL, for several replicas.
pub type Postgres = SqlStore<sqlx::Postgres>;

impl Postgres {
    /// Connects to a URL such as `postgres://user@host/database`, and makes or updates the tables.
    pub async fn connect(url: &str) -> Result<Self, StoreError> {
        Self::from_pool(PgPool::connect(url).await?).await
    }

    /// Uses a pool of your own, and makes or updates the tables, whose names begin with `agui_`.
    pub async fn from_pool(pool: PgPool) -> Result<Self, StoreError> {
        // The lock's number is "agui" in ASCII.
        migrate(&pool, "BEGIN; SELECT pg_advisory_xact_lock(1634170217)").await?;
        let now = "CAST(extract(epoch FROM clock_timestamp()) * 1000 AS BIGINT)";
        Ok(Self { readers: pool.clone(), writers: pool, now })
    }
}
