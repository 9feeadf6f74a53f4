//! Sends a change to the state or to an activity, in the shortest form that a client accepts.

use agui_core::patch::Operation;
use agui_core::{Event, Json, MessageId, Producer, Rule, Violation};

use super::run::Run;
use crate::error::AgentError;

#[derive(Clone, Copy)]
pub(super) enum Document<'a> {
    State,
    /// With its id and its type.
    Activity(&'a MessageId, &'a str),
}

impl Document<'_> {
    fn patch(self, patch: Vec<Operation>) -> Event {
        match self {
            Self::State => Event::state_delta(patch),
            Self::Activity(id, activity_type) => Event::activity_delta(id, activity_type, patch),
        }
    }

    fn weight(self, producer: &Producer) -> usize {
        match self {
            Self::State => producer.state().tree_size(),
            Self::Activity(id, _) => producer.activity(id).map_or(0, Json::tree_size),
        }
    }

    fn snapshot(self, value: Json) -> Event {
        match self {
            Self::State => Event::state_snapshot(value),
            Self::Activity(id, activity_type) => Event::activity_snapshot(id, activity_type, value),
        }
    }
}

impl Run {
    /// Sends `patch`, or a snapshot where it only replaces the whole.
    ///
    /// A patch can be larger than its result, and clients bound what patches build more tightly
    /// than a snapshot. If they would refuse it for that, what `whole` gives is sent instead.
    pub(super) async fn send_change(
        &self,
        document: Document<'_>,
        patch: Vec<Operation>,
        whole: impl FnOnce() -> Option<Json>,
    ) -> Result<(), AgentError> {
        let event = match &patch[..] {
            [] => return self.write(|_| Ok(())).await,
            [Operation::Replace(only)] if only.path.is_empty() => {
                document.snapshot(only.value.clone())
            }
            _ => document.patch(patch),
        };
        // A new snapshot of an activity sets its place among the messages, so it cannot wait.
        let is_paced = !matches!(event, Event::ActivitySnapshot(_));
        let Err(refusal) = self.try_send(document, event, is_paced).await? else { return Ok(()) };
        let is_too_large = matches!(refusal.rule(), Rule::EventTooLarge | Rule::StateTooLarge);
        match is_too_large.then(whole).flatten() {
            Some(whole) => self.send_snapshot(document, whole).await,
            None => Err(refusal.into()),
        }
    }

    pub(super) async fn send_snapshot(
        &self,
        document: Document<'_>,
        value: Json,
    ) -> Result<(), AgentError> {
        Ok(self.try_send(document, document.snapshot(value), false).await??)
    }

    /// The outer error says that the run has stopped, and the inner one that the event is refused.
    async fn try_send(
        &self,
        document: Document<'_>,
        event: Event,
        is_paced: bool,
    ) -> Result<Result<(), Violation>, AgentError> {
        let event = self.attribute(event);
        let send = self.session.write(|state| {
            let weight_before = document.weight(&state.producer);
            let sent = state.producer.send(event);
            // If a change that makes room were skipped, a later one could take a client past its limit.
            state.is_paced = is_paced && document.weight(&state.producer) >= weight_before;
            Ok(sent)
        });
        send.await
    }
}
