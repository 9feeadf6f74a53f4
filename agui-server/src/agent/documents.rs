//! The documents that a run changes by patches: the shared state, and activities.

use std::sync::Arc;

use agui_core::patch::Operation;
use agui_core::{Event, MessageId, Producer, Rule, Violation};
use json_patch::PatchOperation;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::run::Run;
use crate::error::AgentError;

/// Shared state and activities.
impl Run {
    /// The state as the client holds it: the input's, with this run's changes.
    pub fn state<T: DeserializeOwned>(&self) -> Result<T, AgentError> {
        Ok(T::deserialize(&*self.held_state())?)
    }

    /// Sends the patch that turns what the client holds into `state`, if they differ.
    pub async fn set_state(&self, state: impl Serialize) -> Result<(), AgentError> {
        let wanted = serde_json::to_value(state)?;
        self.change_state(|_| wanted).await
    }

    /// Changes the state in one step, so that parallel tasks lose none of each other's changes.
    pub async fn update_state(&self, change: impl FnOnce(&mut Value)) -> Result<(), AgentError> {
        self.change_state(|held| {
            let mut wanted = held.clone();
            change(&mut wanted);
            wanted
        })
        .await
    }

    /// Shows structured content, which must serialize to an object.
    pub async fn activity(
        &self,
        activity_type: impl Into<String>,
        content: impl Serialize,
    ) -> Result<Activity, AgentError> {
        let (activity_type, content) =
            (activity_type.into(), Arc::new(serde_json::to_value(content)?));
        let show = self.write(|producer| {
            let id: MessageId = producer.new_id();
            producer.send(self.attribute(Event::activity_snapshot(
                &id,
                &activity_type,
                content.clone(),
            )))?;
            Ok(id)
        });
        let id = show.await?;
        Ok(Activity { run: self.clone(), id, activity_type, content })
    }

    fn held_state(&self) -> Arc<Value> {
        self.session.lock().producer.state().clone()
    }

    async fn change_state(&self, change: impl FnOnce(&Value) -> Value) -> Result<(), AgentError> {
        let _state_lock = self.shared.state_lock.lock().await;
        let held = self.held_state();
        let wanted = Arc::new(change(&held));
        let patch = diff(&held, &wanted);
        // While the state is shared, patching it would copy it.
        drop(held);
        self.write(|producer| {
            if patch.is_empty() {
                return Ok(());
            }
            self.send_patch(
                producer,
                Event::state_delta(patch),
                Event::state_snapshot(wanted.clone()),
            )
        })
        .await
    }

    /// Sends `patch`, or `snapshot` if a client would refuse the patch for a limit. A patch can be
    /// larger than its result, and clients bound what patches build more tightly than a snapshot.
    fn send_patch(
        &self,
        producer: &mut Producer,
        patch: Event,
        snapshot: Event,
    ) -> Result<(), Violation> {
        match producer.send(self.attribute(patch)) {
            Err(refusal) if matches!(refusal.rule(), Rule::EventTooLarge | Rule::StateTooLarge) => {
                producer.send(self.attribute(snapshot))
            }
            result => result,
        }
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
    content: Arc<Value>,
}

impl Activity {
    /// The activity's message id.
    pub fn id(&self) -> &MessageId {
        &self.id
    }

    /// Sends the patch that turns the content into `content`, which must serialize to an object.
    pub async fn update(&mut self, content: impl Serialize) -> Result<(), AgentError> {
        let wanted = Arc::new(serde_json::to_value(content)?);
        if !wanted.is_object() {
            return Err("an activity's content must be an object".into());
        }
        let Self { run, id, activity_type, content } = self;
        let patch = diff(content, &wanted);
        run.write(|producer| {
            if !patch.is_empty() {
                let snapshot = Event::activity_snapshot(&*id, &*activity_type, wanted.clone());
                run.send_patch(
                    producer,
                    Event::activity_delta(&*id, &*activity_type, patch),
                    snapshot,
                )?;
                *content = wanted;
            }
            Ok(())
        })
        .await
    }
}

fn diff(held: &Value, wanted: &Value) -> Vec<Operation> {
    let convert = |operation| match operation {
        PatchOperation::Add(add) => Operation::add(add.path.as_str(), add.value),
        PatchOperation::Remove(remove) => Operation::remove(remove.path.as_str()),
        PatchOperation::Replace(replace) => {
            Operation::replace(replace.path.as_str(), replace.value)
        }
        PatchOperation::Move(step) => Operation::move_from(step.path.as_str(), step.from.as_str()),
        PatchOperation::Copy(copy) => Operation::copy_from(copy.path.as_str(), copy.from.as_str()),
        PatchOperation::Test(test) => Operation::test(test.path.as_str(), test.value),
    };
    json_patch::diff(held, wanted).0.into_iter().map(convert).collect()
}
