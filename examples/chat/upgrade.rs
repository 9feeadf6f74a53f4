//! Moves the conversations that version 0.1.0 of this example stored into the library's tables.

use agui_core::event::RunError;
use agui_core::outcome::{Interrupt, Outcome};
use agui_core::saved::{SavedRun, SavedThread};
use agui_core::{Conversation, Message, Status};
use agui_server::threads::Sqlite;
use agui_server::{Threads, sqlx};
use axum::BoxError;
use serde::Deserialize;

/// The column `json` of the table `threads`.
#[derive(Deserialize)]
struct OldThread {
    messages: Vec<Message>,
    #[serde(default)]
    interrupts: Vec<Interrupt>,
    error: Option<RunError>,
}

/// The old table goes only when all its rows are in, so an upgrade that is cut short is done again.
pub async fn import_first_format(
    store: &Sqlite,
    threads: &Threads,
    owner: &str,
) -> Result<(), BoxError> {
    let table = sqlx::query("SELECT 1 FROM sqlite_schema WHERE name = 'threads'");
    if table.fetch_optional(store.pool()).await?.is_none() {
        return Ok(());
    }
    let rows = sqlx::query_as("SELECT id, json FROM threads ORDER BY rowid");
    let rows: Vec<(String, String)> = rows.fetch_all(store.pool()).await?;
    for (id, json) in rows {
        let old =
            serde_json::from_str(&json).map_err(|error| format!("the thread {id:?}: {error}"))?;
        threads.import(owner, convert(id, old)).await?;
    }
    sqlx::query("DROP TABLE threads").execute(store.pool()).await?;
    Ok(())
}

fn convert(id: String, old: OldThread) -> SavedThread {
    let mut thread = SavedThread::new(id);
    thread.record(&Conversation::from_iter(old.messages));
    for saved in &mut thread.messages {
        if saved.message.metadata().is_some_and(|metadata| metadata.contains_key("stopped")) {
            saved.status = Status::Aborted;
        }
    }
    let was_stopped = thread.messages.last().is_some_and(|saved| saved.status == Status::Aborted);
    let mut run = SavedRun::new("imported");
    run.head.clone_from(&thread.head);
    run.outcome = match old.error {
        Some(_) => None,
        None if !old.interrupts.is_empty() => Some(Outcome::interrupt(old.interrupts)),
        None if was_stopped => Some(Outcome::cancelled()),
        None => Some(Outcome::success()),
    };
    run.error = old.error;
    thread.runs([run])
}
