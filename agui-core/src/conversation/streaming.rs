//! Text, reasoning and tool calls as they stream into a conversation.

use std::borrow::Cow;

use super::progress::Key;
use super::{Change, Conversation, merge, stand_in, unknown_target};
use crate::order::{Kind, Triad};
use crate::rules::{Rule, Violation, clip};
use crate::types::event::{ToolCallArgs, ToolCallEnd, ToolCallResult, ToolCallStart};
use crate::types::message::{
    AssistantMessage, DeveloperMessage, FunctionCall, Role, SystemMessage, ToolCall, UserMessage,
};
use crate::types::{Event, Message, MessageId, Metadata, ToolCallId};

/// The message that the start of a text or of a reasoning message makes.
fn empty_message(id: &MessageId, start: &Event) -> Message {
    let Event::TextMessageStart(start) = start else { return Message::reasoning(id, "") };
    let name = start.name.clone();
    match start.role.unwrap_or_default() {
        Role::Assistant => {
            AssistantMessage { name, ..AssistantMessage::new(id).content("") }.into()
        }
        Role::User => UserMessage { name, ..UserMessage::new(id, "") }.into(),
        Role::System => SystemMessage { name, ..SystemMessage::new(id, "") }.into(),
        Role::Developer => DeveloperMessage { name, ..DeveloperMessage::new(id, "") }.into(),
    }
}

impl Conversation {
    pub(super) fn start_text(
        &mut self,
        kind: Kind,
        named: &MessageId,
        event: &Event,
        warning: &mut Option<Violation>,
    ) -> Result<Change, Violation> {
        let target = self.text_target(kind, named);
        let id = &*target;
        if id != named {
            let message = format_args!(
                "{:?} is a message of another role, so this one is kept as {:?}",
                clip(named),
                clip(id)
            );
            *warning = Some(Violation::new(Rule::IdConflict, "/messageId", message));
        }
        let change = match self.history.message_mut(id) {
            Some((_, Message::Activity(_))) => return Err(not_text(id)),
            Some((message, reopened)) => {
                merge(reopened.metadata_mut(), event.metadata());
                Change::MessageUpdated { message }
            }
            None => {
                let mut message = empty_message(id, event);
                message.set_owner(event.subagent_run_id());
                merge(message.metadata_mut(), event.metadata());
                Change::MessageAdded { message: self.history.add(message) }
            }
        };
        self.progress.open_message(id, event.subagent_run_id().cloned());
        Ok(change)
    }

    #[inline(always)]
    pub(super) fn append_text(
        &mut self,
        kind: Kind,
        id: &MessageId,
        delta: &str,
        metadata: &Option<Metadata>,
    ) -> Result<Change, Violation> {
        let (message, target) = self.history.message_mut(id).ok_or_else(|| no_message(id))?;
        if stand_in::is_needed(kind, target) {
            return self.append_to_stand_in(kind, id, delta, metadata);
        }
        target.text_mut().ok_or_else(|| not_text(id))?.push_str(delta);
        if metadata.is_some() {
            merge(target.metadata_mut(), metadata.as_ref());
        }
        Ok(Change::TextAppended { message })
    }

    #[cold]
    fn append_to_stand_in(
        &mut self,
        kind: Kind,
        named: &MessageId,
        delta: &str,
        metadata: &Option<Metadata>,
    ) -> Result<Change, Violation> {
        let id = stand_in::id(kind, named);
        match self.message(&id) {
            Some(message) if !stand_in::is_needed(kind, message) => {
                self.append_text(kind, &id, delta, metadata)
            }
            _ => Err(not_text(named)),
        }
    }

    /// The message that text or reasoning with the id `named` goes to.
    #[inline]
    fn text_target<'a>(&mut self, kind: Kind, named: &'a MessageId) -> Cow<'a, MessageId> {
        match self.history.message_mut(named) {
            Some((_, message)) if stand_in::is_needed(kind, message) => {
                Cow::Owned(stand_in::id(kind, named))
            }
            _ => Cow::Borrowed(named),
        }
    }

    /// Marks the item that `end` is about to close as failed, which the end then leaves alone.
    pub(crate) fn fail_item(&mut self, end: &Event) {
        let Some(Triad { kind, id, .. }) = Triad::of(end) else { return };
        let key = match kind {
            Kind::ToolCall => Key::Call(ToolCallId(id.clone())),
            _ => Key::Message(self.text_target(kind, &MessageId(id.clone())).into_owned()),
        };
        self.progress.fail(key);
    }

    pub(super) fn end_text(
        &mut self,
        kind: Kind,
        named: &MessageId,
        event: &Event,
    ) -> Result<Change, Violation> {
        let target = self.text_target(kind, named);
        let id = &*target;
        self.progress.close_message(id);
        match self.history.message_mut(id).ok_or_else(|| no_message(id))? {
            (_, Message::Activity(_)) => Err(not_text(id)),
            (message, target) => {
                merge(target.metadata_mut(), event.metadata());
                Ok(Change::MessageUpdated { message })
            }
        }
    }

    pub(super) fn start_call(
        &mut self,
        start: &ToolCallStart,
        warning: &mut Option<Violation>,
    ) -> Change {
        let (id, name) = (&start.tool_call_id, &start.tool_call_name);
        // Some providers use the same id in every turn. That is a new call, and not the old one again.
        let is_reused = self.history.is_answered(id)
            && self.history.find_call(id).is_some_and(|place| {
                let holder = &self.messages()[place.message];
                holder.tool_calls()[place.call].function.name != *name
                    || start.parent_message_id.as_ref().is_some_and(|parent| parent != holder.id())
            });
        let parent = start.parent_message_id.as_ref().and_then(|id| self.message(id));
        let owner =
            start.subagent_run_id.as_ref().or(parent.and_then(Message::subagent_run_id)).cloned();
        let known = self.history.call_mut(id).filter(|_| !is_reused);
        self.progress.open_call(id, known.is_some(), owner);
        if let Some((message, known)) = known {
            if known.function.name != *name {
                let message =
                    format!("tool call {:?} was to {:?}", clip(id), clip(&known.function.name));
                *warning = Some(Violation::new(Rule::IdConflict, "/toolCallName", message));
                // One tool's arguments must never reach another.
                known.function = FunctionCall::new(name, "");
            }
            merge(&mut known.metadata, start.metadata.as_ref());
            return Change::ToolCallUpdated { message };
        }

        let mut call = ToolCall::new(id, FunctionCall::new(name, ""));
        merge(&mut call.metadata, start.metadata.as_ref());
        let mut parent = start.parent_message_id.clone().filter(|id| !id.is_empty());
        if let Some(named) = &parent
            && let Cow::Owned(stand_in) = self.text_target(Kind::Text, named)
            && self.message(&stand_in).is_some()
        {
            parent = Some(stand_in);
        }
        let message_id = match parent.as_ref().map(|id| (id, self.history.message_mut(id))) {
            Some((_, Some((message, Message::Assistant(_))))) => {
                self.history.add_call(message, call);
                return Change::ToolCallAdded { message };
            }
            Some((parent, None)) => parent.clone(),
            Some((parent, Some(_))) => {
                let message = format_args!(
                    "{:?} is not an assistant message, so the call gets its own",
                    clip(parent)
                );
                *warning = Some(Violation::new(Rule::IdConflict, "/parentMessageId", message));
                MessageId(id.0.clone())
            }
            None => MessageId(id.0.clone()),
        };
        let mut message = Message::from(AssistantMessage::new(message_id).tool_calls([call]));
        message.set_owner(start.subagent_run_id.as_ref());
        Change::MessageAdded { message: self.history.add(message) }
    }

    pub(super) fn append_arguments(&mut self, args: &ToolCallArgs) -> Result<Change, Violation> {
        let id = &args.tool_call_id;
        let (message, target) = self.history.call_mut(id).ok_or_else(|| no_call(id))?;
        merge(&mut target.metadata, args.metadata.as_ref());
        if self.progress.take_restated(id) {
            target.function.arguments = args.delta.to_string();
            return Ok(Change::ToolCallUpdated { message });
        }
        target.function.arguments.push_str(&args.delta);
        Ok(Change::ArgumentsAppended { message })
    }

    pub(super) fn end_call(&mut self, end: &ToolCallEnd) -> Result<Change, Violation> {
        let id = &end.tool_call_id;
        self.progress.close_call(id);
        let (message, target) = self.history.call_mut(id).ok_or_else(|| no_call(id))?;
        merge(&mut target.metadata, end.metadata.as_ref());
        Ok(Change::ToolCallUpdated { message })
    }

    pub(super) fn answer_call(&mut self, result: &ToolCallResult) -> Change {
        if let Some((message, Message::Tool(known))) = self.history.message_mut(&result.message_id)
            && known.tool_call_id == result.tool_call_id
        {
            known.content = result.content.clone();
            known.subagent_run_id = result.subagent_run_id.clone();
            merge(&mut known.metadata, result.metadata.as_ref());
            return Change::MessageUpdated { message };
        }
        let mut message =
            Message::tool(&result.message_id, &result.tool_call_id, result.content.clone());
        message.set_owner(result.subagent_run_id.as_ref());
        merge(message.metadata_mut(), result.metadata.as_ref());
        Change::MessageAdded { message: self.history.add(message) }
    }
}

fn no_message(id: &MessageId) -> Violation {
    unknown_target("/messageId", "message", id)
}

fn no_call(id: &ToolCallId) -> Violation {
    unknown_target("/toolCallId", "tool call", id)
}

fn not_text(id: &MessageId) -> Violation {
    Violation::new(
        Rule::IdConflict,
        "/messageId",
        format_args!("skipped: message {:?} is not plain text", clip(id)),
    )
}
