//! What each id has named so far in the thread.

use super::findings::Findings;
use crate::hash::HashMap;
use crate::rules::{Rule, clip};
use crate::types::event::EntityKind;
use crate::types::{Event, Message, MessageId, ToolCallId};

#[derive(Debug, Default)]
pub(super) struct Identities {
    /// Each message's role, and its speaker's name.
    messages: HashMap<MessageId, (&'static str, Option<Box<str>>)>,
    /// Each unanswered call's tool and parent. An answered call's id may come again.
    calls: HashMap<ToolCallId, Option<(String, Option<MessageId>)>>,
    knows_history: bool,
}

impl Identities {
    pub fn learn(&mut self, messages: &[Message], is_history: bool) {
        self.knows_history |= is_history;
        for message in messages {
            self.messages.insert(message.id().clone(), (message.kind(), None));
            for call in message.tool_calls() {
                self.calls.insert(call.id.clone(), None);
            }
        }
    }

    pub fn check(&mut self, event: &Event, findings: &mut Findings) {
        let (id, role, name) = match event {
            Event::TextMessageStart(start) => {
                (&start.message_id, start.role.unwrap_or_default().as_str(), start.name.as_deref())
            }
            Event::ReasoningMessageStart(start) => (&start.message_id, "reasoning", None),
            Event::ActivitySnapshot(snapshot) => (&snapshot.message_id, "activity", None),
            Event::ToolCallResult(result) => {
                self.calls.insert(result.tool_call_id.clone(), None);
                (&result.message_id, "tool", None)
            }
            Event::ToolCallStart(start) => {
                let now = (start.tool_call_name.clone(), start.parent_message_id.clone());
                let before = self.calls.insert(start.tool_call_id.clone(), Some(now.clone()));
                if before.flatten().is_some_and(|before| before != now) {
                    findings.add(
                        Rule::IdConflict,
                        "/toolCallId",
                        "the call is reopened with another tool or parent",
                    );
                }
                let Some(parent) = &start.parent_message_id else { return };
                (parent, "assistant", None)
            }
            Event::MessagesSnapshot(snapshot) => {
                self.learn(&snapshot.messages, false);
                return;
            }
            Event::ReasoningEncryptedValue(value) => {
                let id = value.entity_id.as_str();
                let is_known = match value.subtype {
                    EntityKind::Message => self.messages.contains_key(id),
                    EntityKind::ToolCall => self.calls.contains_key(id),
                };
                if self.knows_history && !is_known {
                    findings.add(
                        Rule::UnknownTarget,
                        "/entityId",
                        format_args!("there is no {:?}", clip(id)),
                    );
                }
                return;
            }
            _ => return,
        };
        let (known_role, known_name) =
            self.messages.entry(id.clone()).or_insert_with(|| (role, name.map(Into::into)));
        let is_renamed = known_name.as_deref().zip(name).is_some_and(|(known, name)| known != name);
        if *known_role != role || is_renamed {
            let message = format_args!(
                "{:?} was a message of the role {known_role}, or of another name",
                clip(id)
            );
            findings.add(Rule::IdConflict, "", message);
            *known_role = role;
            *known_name = name.map(Into::into);
        }
    }
}
