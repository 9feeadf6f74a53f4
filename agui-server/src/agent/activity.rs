//! Structured content that changes by patches.

use agui_core::{Event, Json, MessageId};
use serde::Serialize;

use super::change::Document;
use super::diff::diff;
use super::run::Run;
use crate::error::AgentError;

/// Activities.
impl Run {
    /// Shows structured content, which must serialize to an object.
    pub async fn activity(
        &self,
        activity_type: impl Into<String>,
        content: impl Serialize,
    ) -> Result<Activity, AgentError> {
        let (activity_type, content) =
            (activity_type.into(), Json::from(serde_json::to_value(content)?));
        let show = self.write(|producer| {
            let id: MessageId = producer.new_id();
            producer.send(self.attribute(Event::activity_snapshot(
                &id,
                &activity_type,
                content,
            )))?;
            Ok(id)
        });
        let id = show.await?;
        Ok(Activity { run: self.clone(), id, activity_type })
    }
}

/// Structured content that the client draws, and that can change. It needs no closing.
///
/// ```
/// # async fn agent(run: agui_server::Run) -> Result<(), agui_server::AgentError> {
/// let mut progress = run.activity("progress", serde_json::json!({ "percent": 0 })).await?;
/// progress.update(serde_json::json!({ "percent": 50 })).await
/// # }
/// ```
#[derive(Debug)]
pub struct Activity {
    run: Run,
    id: MessageId,
    activity_type: String,
}

impl Activity {
    /// The activity's message id.
    pub fn id(&self) -> &MessageId {
        &self.id
    }

    /// Sends the patch that turns the content into `content`, which must serialize to an object.
    pub async fn update(&mut self, content: impl Serialize) -> Result<(), AgentError> {
        let wanted = Json::from(serde_json::to_value(content)?);
        if !wanted.is_object() {
            return Err("an activity's content must be an object".into());
        }
        let document = Document::Activity(&self.id, &self.activity_type);
        let held = self.run.session.lock().producer.activity(&self.id).cloned();
        match held.map(|held| diff("", &held, &wanted)) {
            Some(patch) => self.run.send_change(document, patch, || Some(wanted)).await,
            None => self.run.send_snapshot(document, wanted).await,
        }
    }
}
