//! The tables. `docs/threads.md` describes them.

use sqlx::{AssertSqlSafe, ColumnIndex, Database, Decode, Executor, Pool, Row, Type};

use crate::threads::store::StoreError;

/// Each brings the schema from its index to the next version. One that is released never changes.
const MIGRATIONS: &[&str] = &["
    CREATE TABLE agui_threads (
        owner TEXT NOT NULL,
        id TEXT NOT NULL,
        title TEXT NOT NULL,
        updated BIGINT NOT NULL,
        records BIGINT NOT NULL,
        holder TEXT,
        token TEXT,
        lease_until BIGINT NOT NULL,
        stopped BIGINT NOT NULL,
        PRIMARY KEY (owner, id)
    );
    CREATE INDEX agui_threads_by_age ON agui_threads (owner, updated, id);
    CREATE INDEX agui_threads_by_holder ON agui_threads (holder) WHERE holder IS NOT NULL;
    CREATE TABLE agui_records (
        owner TEXT NOT NULL,
        thread TEXT NOT NULL,
        number BIGINT NOT NULL,
        json TEXT NOT NULL,
        PRIMARY KEY (owner, thread, number)
    );
"];

/// `begin` starts a transaction that replicas which start together take in turn.
pub(super) async fn migrate<D: Database>(
    pool: &Pool<D>,
    begin: &'static str,
) -> Result<(), StoreError>
where
    for<'c> &'c mut D::Connection: Executor<'c, Database = D>,
    for<'r> i64: Decode<'r, D> + Type<D>,
    usize: ColumnIndex<D::Row>,
{
    let mut transaction = pool.begin_with(begin).await?;
    transaction.execute("CREATE TABLE IF NOT EXISTS agui_schema (version BIGINT NOT NULL)").await?;
    let row = transaction.fetch_one("SELECT COALESCE(MAX(version), 0) FROM agui_schema").await?;
    let version = row.try_get::<i64, _>(0)? as usize;
    if version > MIGRATIONS.len() {
        return Err(
            format!("the threads have version {version} of the schema, from a later agui").into()
        );
    }
    for (index, migration) in MIGRATIONS.iter().enumerate().skip(version) {
        transaction.execute(*migration).await?;
        let note = format!("INSERT INTO agui_schema VALUES ({})", index + 1);
        transaction.execute(AssertSqlSafe(note)).await?;
    }
    Ok(transaction.commit().await?)
}
