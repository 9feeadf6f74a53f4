//! The JSON documents that patches amend: the state, and each activity's content.

use super::{Change, Conversation, merge, unknown_target};
use crate::rules::Violation;
use crate::types::event::{ActivityDelta, ActivitySnapshot, MessagesSnapshot, StateDelta};
use crate::types::{Event, Message, Metadata, RunInput};

/// For those who follow the documents and have no use for the other messages.
impl Conversation {
    /// Takes the state and the activities of a request.
    pub(crate) fn learn_documents(&mut self, input: &RunInput) {
        self.set_state(input.state.clone().unwrap_or_else(|| Metadata::new().as_json().clone()));
        for message in &input.messages {
            if let Message::Activity(activity) = message {
                let content = activity.content.clone();
                self.set_activity(&ActivitySnapshot::new(
                    &activity.id,
                    &activity.activity_type,
                    content,
                ));
            }
        }
    }

    /// Applies what `event` does to the documents, and returns why it could not.
    pub(crate) fn apply_to_documents(&mut self, event: &Event) -> Option<Violation> {
        match event {
            Event::MessagesSnapshot(snapshot) => {
                let is_activity = |message: &&Message| matches!(message, Message::Activity(_));
                let activities =
                    Vec::from_iter(snapshot.messages.iter().filter(is_activity).cloned());
                let metadata = snapshot.metadata.clone();
                self.restate(&MessagesSnapshot { metadata, ..MessagesSnapshot::new(activities) });
                None
            }
            _ if Self::changes_documents(event) => self.apply(event).warning,
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn changes_documents(event: &Event) -> bool {
        matches!(
            event,
            Event::StateSnapshot(_)
                | Event::StateDelta(_)
                | Event::ActivitySnapshot(_)
                | Event::ActivityDelta(_)
                | Event::MessagesSnapshot(_)
        )
    }
}

impl Conversation {
    pub(super) fn patch_state(&mut self, event: &StateDelta) -> Result<Change, Violation> {
        let patched = self.patched.patch(None, &mut self.state, &event.delta, &self.limits);
        self.budget.take_growth(patched.map_err(|error| error.under("delta"))?);
        Ok(Change::State)
    }

    pub(super) fn set_activity(&mut self, event: &ActivitySnapshot) -> Change {
        let id = &event.message_id;
        let mut activity = Message::activity(id, &event.activity_type, event.content.clone());
        activity.set_owner(event.subagent_run_id.as_ref());
        let Some((message, known)) = self.history.message_mut(id) else {
            merge(activity.metadata_mut(), event.metadata.as_ref());
            return Change::MessageAdded { message: self.history.add(activity) };
        };
        let was_activity = matches!(known, Message::Activity(_));
        if was_activity {
            merge(known.metadata_mut(), event.metadata.as_ref());
        }
        if event.replace == Some(false) {
            return if was_activity && event.metadata.is_some() {
                Change::MessageUpdated { message }
            } else {
                Change::None
            };
        }
        *activity.metadata_mut() = if was_activity {
            known.metadata_mut().take()
        } else {
            event.metadata.as_ref().cloned()
        };
        self.patched.forget(Some(id));
        self.history.replace(message, activity);
        Change::MessageUpdated { message }
    }

    pub(super) fn patch_activity(
        &mut self,
        event: &ActivityDelta,
        warning: &mut Option<Violation>,
    ) -> Result<Change, Violation> {
        let id = &event.message_id;
        let Some((message, Message::Activity(activity))) = self.history.message_mut(id) else {
            return Err(unknown_target("/messageId", "activity", id));
        };
        let patched =
            self.patched.patch(Some(id), &mut activity.content, &event.patch, &self.limits);
        match patched.map_err(|error| error.under("patch")) {
            Ok(growth) => {
                self.budget.take_growth(growth);
                activity.activity_type.clone_from(&event.activity_type);
            }
            Err(error) if event.metadata.is_none() => return Err(error),
            // The metadata is merged even so.
            Err(error) => *warning = Some(error),
        }
        merge(&mut activity.metadata, event.metadata.as_ref());
        Ok(Change::MessageUpdated { message })
    }
}
