//! Conversations in SQLite, each as the JSON that the page loads.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use agui_core::Status;
use agui_server::{Finished, RunOutcome};
use axum::BoxError;
use rusqlite::{Connection, OptionalExtension};
use serde_json::{Value, json};

#[derive(Clone)]
pub struct Store(Arc<Mutex<Connection>>);

impl Store {
    pub fn open(path: &str) -> rusqlite::Result<Self> {
        let connection = Connection::open(path)?;
        connection.execute(
            "CREATE TABLE IF NOT EXISTS threads (id TEXT PRIMARY KEY, title TEXT, json TEXT)",
            [],
        )?;
        Ok(Self(Arc::new(Mutex::new(connection))))
    }

    pub async fn save(&self, finished: &Finished) -> Result<(), BoxError> {
        let unfinished = finished.new_messages().filter(|(_, status)| *status != Status::Done);
        let unfinished: HashSet<_> = unfinished.map(|(message, _)| message.id()).collect();
        let messages = finished.conversation.messages();
        // The mark is metadata, so the page sends it back with the history.
        let marked = messages.iter().map(|message| {
            let mut stored = json!(message);
            if unfinished.contains(message.id()) {
                stored["metadata"]["stopped"] = true.into();
            }
            stored
        });
        let earlier = self.load(finished.thread_id.to_string()).await?;
        let mut thread = json!({ "messages": with_activities(marked, &earlier["messages"]) });
        match &finished.outcome {
            RunOutcome::Interrupted(interrupts) => thread["interrupts"] = json!(interrupts),
            RunOutcome::Failed(error) => thread["error"] = json!(error.event()),
            _ => {}
        }
        let title: String = messages
            .iter()
            .take(1)
            .map(|first| String::from_iter(first.text().chars().take(60)))
            .collect();
        let row = [finished.thread_id.to_string(), title, thread.to_string()];
        self.with(|db| db.execute("REPLACE INTO threads VALUES (?, ?, ?)", row)).await.map(drop)
    }

    /// The latest first.
    pub async fn list(&self) -> Result<Value, BoxError> {
        self.with(|db| {
            db.prepare("SELECT id, title FROM threads ORDER BY rowid DESC LIMIT 100")?
                .query_map([], |row| {
                    Ok(json!({ "id": row.get::<_, String>(0)?, "title": row.get::<_, String>(1)? }))
                })?
                .collect()
        })
        .await
    }

    pub async fn load(&self, id: String) -> Result<Value, BoxError> {
        let select = "SELECT json FROM threads WHERE id = ?";
        let stored: Option<String> =
            self.with(|db| db.query_row(select, [id], |row| row.get(0)).optional()).await?;
        Ok(serde_json::from_str(stored.as_deref().unwrap_or("{}"))?)
    }

    async fn with<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, BoxError> {
        let connection = self.0.clone();
        Ok(tokio::task::spawn_blocking(move || query(&connection.lock().expect("no query panics")))
            .await??)
    }
}

/// A client never sends activities back, so each earlier one is put after the message that it followed.
fn with_activities(messages: impl Iterator<Item = Value>, earlier: &Value) -> Value {
    let groups = earlier
        .as_array()
        .map_or(&[][..], Vec::as_slice)
        .chunk_by(|_, next| next["role"] == "activity");
    let following: HashMap<_, _> = groups.map(|group| (&group[0]["id"], &group[1..])).collect();
    let with_its_own = |message: Value| {
        let activities = following.get(&message["id"]).copied().unwrap_or_default();
        [message].into_iter().chain(activities.iter().cloned())
    };
    messages.flat_map(with_its_own).collect()
}
