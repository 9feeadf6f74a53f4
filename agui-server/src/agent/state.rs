//! The state that the agent shares with the client.
//!
//! Each update holds `state_lock` from reading the state until its change is sent. Updates keep
//! several trees of the state's size, so one that is past `state_size` is only ever sent whole.

use agui_core::patch::Operation;
use agui_core::{Json, Rule, Violation};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::change::Document;
use super::diff::diff;
use super::run::Run;
use super::typed;
use crate::error::AgentError;

/// Shared state. Each update is one step, so parallel tasks lose none of each other's changes.
impl Run {
    /// The input's state, or `{}`, with this run's changes, also those that are still held back.
    pub fn state<T: DeserializeOwned>(&self) -> Result<T, AgentError> {
        Ok(self.held_state().parse()?)
    }

    /// Replaces the whole state. Keys that `state` lacks are removed, also the client's own; to keep
    /// those, use [`update_state_as`](Self::update_state_as).
    pub async fn set_state(&self, state: impl Serialize) -> Result<(), AgentError> {
        let wanted = Json::from(serde_json::to_value(state)?);
        let _lock = self.lock_state().await;
        let held = self.held_state();
        if self.is_heavy(&held) || self.is_heavy(&wanted) {
            return self.send_snapshot(Document::State, wanted).await;
        }
        let patch = diff("", &held, &wanted);
        // While the state is shared, patching it would copy it.
        drop(held);
        self.send_change(Document::State, patch, || Some(wanted)).await
    }

    /// Changes the state as a tree. Finding what changed takes one walk through the state.
    pub async fn update_state(&self, change: impl FnOnce(&mut Value)) -> Result<(), AgentError> {
        let mut spare = self.shared.state_lock.lock().await;
        let held = self.held_state();
        let mut wanted = spare.take().unwrap_or_else(|| held.to_value());
        change(&mut wanted);
        if self.is_heavy(&held) {
            let snapshot = Json::from_serialize(&wanted)?;
            drop((held, wanted));
            return self.send_snapshot(Document::State, snapshot).await;
        }
        let patch = diff("", &held, &wanted);
        drop(held);
        self.send_change(Document::State, patch, || Json::from_serialize(&wanted).ok()).await?;
        *spare = Some(wanted);
        Ok(())
    }

    /// Changes the state as a `T`. Only what `change` changes is sent, and keys that `T` does not
    /// have stay as they are. It fails if the state is no `T`, before or after the change.
    ///
    /// ```
    /// #[derive(serde::Serialize, serde::Deserialize)]
    /// struct Progress {
    ///     #[serde(default)]
    ///     searches: u32,
    /// }
    ///
    /// # async fn agent(run: agui_server::Run) -> Result<(), agui_server::AgentError> {
    /// run.update_state_as(|progress: &mut Progress| progress.searches += 1).await
    /// # }
    /// ```
    pub async fn update_state_as<T>(&self, change: impl FnOnce(&mut T)) -> Result<(), AgentError>
    where
        T: Serialize + DeserializeOwned,
    {
        self.update_state_at("", change).await
    }

    /// [Changes](Self::update_state_as) the value at a JSON pointer, at the cost of that value alone.
    /// It fails if there is none.
    ///
    /// ```
    /// # async fn agent(run: agui_server::Run) -> Result<(), agui_server::AgentError> {
    /// run.update_state_at("/rows/7/views", |views: &mut u64| *views += 1).await
    /// # }
    /// ```
    pub async fn update_state_at<T>(
        &self,
        pointer: &str,
        change: impl FnOnce(&mut T),
    ) -> Result<(), AgentError>
    where
        T: Serialize + DeserializeOwned,
    {
        let _lock = self.lock_state().await;
        let patch = {
            let state = self.patchable_state()?;
            typed::patch(pointer, state.pointer(pointer).ok_or_else(|| no_place(pointer))?, change)?
        };
        self.send_change(Document::State, patch, || None).await
    }

    /// Sets the value at a JSON pointer, at the cost of that value alone. It may be a new member of
    /// an object, or with `-` as the index a new last element of a list.
    ///
    /// ```
    /// # async fn agent(run: agui_server::Run) -> Result<(), agui_server::AgentError> {
    /// run.set_state_at("/steps", ["plan"]).await?;
    /// run.set_state_at("/steps/-", "search").await
    /// # }
    /// ```
    pub async fn set_state_at(
        &self,
        pointer: &str,
        value: impl Serialize,
    ) -> Result<(), AgentError> {
        let value = serde_json::to_value(value)?;
        let _lock = self.lock_state().await;
        let patch = setting_patch(&self.patchable_state()?, pointer, value)?;
        self.send_change(Document::State, patch, || None).await
    }

    /// For any change but that of `update_state`, whose spare copy it makes stale.
    pub(super) async fn lock_state(&self) -> impl Sized {
        let mut spare = self.shared.state_lock.lock().await;
        *spare = None;
        spare
    }

    fn held_state(&self) -> Json {
        self.session.lock().producer.state().clone()
    }

    fn is_heavy(&self, state: &Json) -> bool {
        state.tree_size() > self.session.limits.state_size
    }

    fn patchable_state(&self) -> Result<Json, Violation> {
        let held = self.held_state();
        if self.is_heavy(&held) {
            let message =
                format_args!("the state takes more than {} bytes", self.session.limits.state_size);
            return Err(Violation::new(Rule::StateTooLarge, "", message));
        }
        Ok(held)
    }
}

fn setting_patch(state: &Json, pointer: &str, value: Value) -> Result<Vec<Operation>, Violation> {
    if let Some(held) = state.pointer(pointer) {
        return Ok(diff(pointer, held, &value));
    }
    let (parent, last) = pointer.rsplit_once('/').ok_or_else(|| no_place(pointer))?;
    match state.pointer(parent) {
        Some(Value::Object(_)) => {}
        Some(Value::Array(list)) if last == "-" || last == list.len().to_string() => {}
        _ => return Err(no_place(pointer)),
    }
    Ok(vec![Operation::add(pointer, value)])
}

fn no_place(pointer: &str) -> Violation {
    Violation::new(Rule::PatchFailed, "", format_args!("the state has no place {pointer:?}"))
}
