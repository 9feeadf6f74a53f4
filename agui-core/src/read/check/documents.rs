//! Follows the state and the activities, for as long as their values are known.

use super::findings::Findings;
use crate::conversation::Conversation;
use crate::hash::HashSet;
use crate::order::{RunState, agree};
use crate::types::{Event, MessageId, RunInput};

#[derive(Debug, Default)]
pub(super) struct Documents {
    pub conversation: Conversation,
    knows_state: bool,
    /// Activities whose patch has failed. Later ones would fail for the same reason.
    stale: HashSet<MessageId>,
    has_lost_activity: bool,
}

impl Documents {
    pub fn learn(&mut self, input: &RunInput) {
        self.conversation.learn_documents(input);
        self.knows_state = true;
    }

    /// Notes that an event of the type `kind` could not be read.
    pub fn lose(&mut self, kind: &str) {
        if kind.starts_with("STATE") {
            self.knows_state = false;
        }
        if kind.starts_with("ACTIVITY") || kind == "MESSAGES_SNAPSHOT" {
            self.has_lost_activity = true;
        }
    }

    pub fn check(&mut self, event: &Event, run: &RunState, findings: &mut Findings) {
        match event {
            Event::StateSnapshot(_) => self.knows_state = true,
            Event::StateDelta(_) if self.knows_state => {}
            Event::ActivitySnapshot(snapshot) => {
                self.stale.remove(&snapshot.message_id);
                findings.note(agree(
                    event.subagent_run_id(),
                    run.activity_owner(&snapshot.message_id.0),
                ));
            }
            Event::ActivityDelta(delta)
                if !self.has_lost_activity && !self.stale.contains(&delta.message_id) => {}
            Event::MessagesSnapshot(_) => {}
            _ => return,
        }
        let Some(violation) = self.conversation.apply_to_documents(event) else { return };
        findings.push(violation);
        match event {
            Event::ActivityDelta(delta) => _ = self.stale.insert(delta.message_id.clone()),
            _ => self.knows_state = false,
        }
    }
}
