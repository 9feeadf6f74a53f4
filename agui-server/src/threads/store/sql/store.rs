//! The statements.

use std::time::Duration;

use async_trait::async_trait;
use sqlx::{
    AssertSqlSafe, ColumnIndex, Database, Decode, Encode, Executor, IntoArguments, Pool, Type,
    query, query_as,
};

use crate::threads::store::{Append, Lease, StoreError, Stored, Summary, ThreadKey, ThreadStore};

/// Joins a thread's records, since one row is much quicker to fetch than a thousand. No JSON has it.
const SEPARATOR: &str = "\u{1e}";
const HOLDERS_IN_STATEMENT: usize = 512;

/// Threads in a SQL database: the type behind `Sqlite` and `Postgres`. Clones share the connections.
pub struct SqlStore<D: Database> {
    pub(super) readers: Pool<D>,
    pub(super) writers: Pool<D>,
    /// The SQL for the database's time, in milliseconds. Leases use that one clock.
    pub(super) now: &'static str,
}

impl<D: Database> SqlStore<D> {
    /// Its connections, for tables of your own in the same database.
    pub fn pool(&self) -> &Pool<D> {
        &self.writers
    }

    /// Puts the time where `sql` says `NOW`.
    fn timed(&self, sql: &str) -> AssertSqlSafe<String> {
        AssertSqlSafe(sql.replace("NOW", self.now))
    }
}

#[async_trait]
impl<D: Database> ThreadStore for SqlStore<D>
where
    for<'c> &'c mut D::Connection: Executor<'c, Database = D>,
    for<'q> i64: Encode<'q, D> + Decode<'q, D> + Type<D>,
    for<'q> String: Decode<'q, D> + Type<D>,
    for<'q> &'q str: Encode<'q, D> + Type<D>,
    for<'q> Option<&'q str>: Encode<'q, D>,
    usize: ColumnIndex<D::Row>,
    D::Arguments: IntoArguments<D>,
{
    async fn load(&self, key: &ThreadKey, from: u64) -> Result<Option<Stored>, StoreError> {
        let select = self.timed(
            "SELECT CASE WHEN lease_until > NOW THEN holder END, token, stopped,
                (SELECT string_agg(json, $3 ORDER BY number) FROM agui_records
                 WHERE owner = $1 AND thread = $2 AND number >= $4)
             FROM agui_threads WHERE owner = $1 AND id = $2",
        );
        let select = query_as(select)
            .bind(&*key.owner)
            .bind(&*key.id)
            .bind(SEPARATOR)
            .bind(from.cast_signed());
        let row: Option<(Option<String>, Option<String>, i64, Option<String>)> =
            select.fetch_optional(&self.readers).await?;
        Ok(row.map(|(holder, token, stopped, records)| Stored {
            records: records
                .iter()
                .flat_map(|all| all.split(SEPARATOR))
                .map(String::from)
                .collect(),
            lease: holder.map(|holder| Lease { holder, token, is_stopped: stopped != 0 }),
        }))
    }

    async fn append(&self, append: Append<'_>) -> Result<bool, StoreError> {
        let Append { key, holder, .. } = append;
        let claim = self.timed(if append.index == 0 {
            "INSERT INTO agui_threads VALUES ($1, $2, $3, $4, $5 + 1, $6, $7, NOW + $8, 0)
             ON CONFLICT DO NOTHING RETURNING id"
        } else {
            "UPDATE agui_threads SET title = CASE WHEN title = '' THEN $3 ELSE title END,
                updated = $4, records = $5 + 1, holder = $6, token = $7, lease_until = NOW + $8,
                stopped = CASE WHEN holder = $9 THEN stopped ELSE 0 END
             WHERE owner = $1 AND id = $2 AND records = $5
                AND (holder IS NULL OR holder = $9 OR lease_until <= NOW)
             RETURNING id"
        });
        let stays = !append.lease.is_zero();
        let mut claim = query(claim)
            .bind(&*key.owner)
            .bind(&*key.id)
            .bind(append.title)
            .bind(append.updated)
            .bind(append.index.cast_signed())
            .bind(stays.then_some(holder))
            .bind(append.token.filter(|_| stays))
            .bind(append.lease.as_millis() as i64);
        if append.index > 0 {
            claim = claim.bind(holder);
        }
        let mut transaction = self.writers.begin().await?;
        if claim.fetch_all(&mut *transaction).await?.is_empty() {
            transaction.rollback().await?;
            return Ok(false);
        }
        query("INSERT INTO agui_records VALUES ($1, $2, $3, $4)")
            .bind(&*key.owner)
            .bind(&*key.id)
            .bind(append.index.cast_signed())
            .bind(append.record)
            .execute(&mut *transaction)
            .await?;
        transaction.commit().await?;
        Ok(true)
    }

    async fn renew(&self, holders: &[String], lease: Duration) -> Result<Vec<Lease>, StoreError> {
        let mut renewed = Vec::new();
        for holders in holders.chunks(HOLDERS_IN_STATEMENT) {
            // Padding the list keeps the number of different statements small.
            let count = holders.len().next_power_of_two();
            let places =
                Vec::from_iter((0..count).map(|index| format!("${}", index + 2))).join(",");
            let mut update = query_as(self.timed(&format!(
                "UPDATE agui_threads SET lease_until = NOW + $1 WHERE holder IN ({places})
                 RETURNING holder, token, stopped"
            )))
            .bind(lease.as_millis() as i64);
            for holder in holders.iter().cycle().take(count) {
                update = update.bind(holder.as_str());
            }
            let rows: Vec<(String, Option<String>, i64)> = update.fetch_all(&self.writers).await?;
            for (holder, token, stopped) in rows {
                renewed.push(Lease { holder, token, is_stopped: stopped != 0 });
            }
        }
        Ok(renewed)
    }

    async fn release(&self, key: &ThreadKey, holder: &str) -> Result<(), StoreError> {
        let update = query(
            "UPDATE agui_threads SET holder = NULL, token = NULL
             WHERE owner = $1 AND id = $2 AND holder = $3",
        );
        update.bind(&*key.owner).bind(&*key.id).bind(holder).execute(&self.writers).await?;
        Ok(())
    }

    async fn stop(&self, key: &ThreadKey) -> Result<bool, StoreError> {
        let update =
            query("UPDATE agui_threads SET stopped = 1 WHERE owner = $1 AND id = $2 RETURNING id");
        Ok(!update.bind(&*key.owner).bind(&*key.id).fetch_all(&self.writers).await?.is_empty())
    }

    async fn delete(&self, key: &ThreadKey) -> Result<bool, StoreError> {
        let mut transaction = self.writers.begin().await?;
        let thread = query("DELETE FROM agui_threads WHERE owner = $1 AND id = $2 RETURNING id");
        let deleted = thread.bind(&*key.owner).bind(&*key.id).fetch_all(&mut *transaction).await?;
        // If there was none, any records are those of a thread that has been made just now.
        if !deleted.is_empty() {
            let records = query("DELETE FROM agui_records WHERE owner = $1 AND thread = $2");
            records.bind(&*key.owner).bind(&*key.id).execute(&mut *transaction).await?;
        }
        transaction.commit().await?;
        Ok(!deleted.is_empty())
    }

    async fn list(
        &self,
        owner: &str,
        before: Option<(i64, &str)>,
        limit: usize,
    ) -> Result<Vec<Summary>, StoreError> {
        let (updated, id) = before.unwrap_or((i64::MAX, ""));
        let select = query_as(
            "SELECT id, title, updated FROM agui_threads WHERE owner = $1 AND (updated, id) < ($2, $3)
             ORDER BY updated DESC, id DESC LIMIT $4",
        );
        let rows: Vec<(String, String, i64)> = select
            .bind(owner)
            .bind(updated)
            .bind(id)
            .bind(limit as i64)
            .fetch_all(&self.readers)
            .await?;
        Ok(rows.into_iter().map(|(id, title, updated)| Summary { id, title, updated }).collect())
    }
}

impl<D: Database> Clone for SqlStore<D> {
    fn clone(&self) -> Self {
        Self { readers: self.readers.clone(), writers: self.writers.clone(), now: self.now }
    }
}

/// Leaves out the address, which may hold a password.
impl<D: Database> std::fmt::Debug for SqlStore<D> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("SqlStore").field("database", &D::NAME).finish_non_exhaustive()
    }
}
