//! Text, reasoning and tool calls as they stream into a conversation.

use std::sync::Arc;

use super::{Change, Conversation, merge, unknown_target};
use crate::event::{TextMessageStart, ToolCallArgs, ToolCallEnd, ToolCallResult, ToolCallStart};
use crate::message::{
    AssistantMessage, DeveloperMessage, FunctionCall, Role, SystemMessage, ToolCall, UserMessage,
};
use crate::violation::clip;
use crate::{Event, Message, MessageId, Metadata, Rule, ToolCallId, Violation};

pub(super) fn text_message(start: &TextMessageStart) -> Message {
    let (id, name) = (&start.message_id, start.name.clone());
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
        event: &Event,
        id: &MessageId,
        create: impl FnOnce() -> Message,
    ) -> Result<Change, Violation> {
        let change = match self.history.message_mut(id) {
            Some((_, Message::Activity(_))) => return Err(not_text(id)),
            Some((message, reopened)) => {
                merge(reopened.metadata_mut(), event.metadata());
                Change::MessageUpdated { message }
            }
            None => {
                let mut message = create();
                message.set_owner(event.subagent_run_id());
                merge(message.metadata_mut(), event.metadata());
                Change::MessageAdded { message: self.history.add(message) }
            }
        };
        self.progress.open_message(id, event.subagent_run_id().cloned());
        Ok(change)
    }

    #[inline]
    pub(super) fn append_text(
        &mut self,
        id: &MessageId,
        delta: &str,
        metadata: &Option<Arc<Metadata>>,
    ) -> Result<Change, Violation> {
        let (message, target) = self.history.message_mut(id).ok_or_else(|| no_message(id))?;
        target.text_mut().ok_or_else(|| not_text(id))?.push_str(delta);
        if metadata.is_some() {
            merge(target.metadata_mut(), metadata.as_deref());
        }
        Ok(Change::TextAppended { message })
    }

    pub(super) fn end_text(&mut self, event: &Event, id: &MessageId) -> Result<Change, Violation> {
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
            && self.history.find_call(id).is_some_and(|(message, call)| {
                let holder = &self.messages()[message];
                holder.tool_calls()[call].function.name != *name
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
            merge(&mut known.metadata, start.metadata.as_deref());
            return Change::ToolCallUpdated { message };
        }

        let mut call = ToolCall::new(id, FunctionCall::new(name, ""));
        merge(&mut call.metadata, start.metadata.as_deref());
        let parent = start.parent_message_id.as_ref().filter(|id| !id.is_empty());
        let message_id = match parent.map(|id| (id, self.history.message_mut(id))) {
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
        merge(&mut target.metadata, args.metadata.as_deref());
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
        merge(&mut target.metadata, end.metadata.as_deref());
        Ok(Change::ToolCallUpdated { message })
    }

    pub(super) fn answer_call(&mut self, result: &ToolCallResult) -> Change {
        if let Some((message, Message::Tool(known))) = self.history.message_mut(&result.message_id)
            && known.tool_call_id == result.tool_call_id
        {
            known.content = result.content.clone();
            known.subagent_run_id = result.subagent_run_id.clone();
            merge(&mut known.metadata, result.metadata.as_deref());
            return Change::MessageUpdated { message };
        }
        let mut message =
            Message::tool(&result.message_id, &result.tool_call_id, result.content.clone());
        message.set_owner(result.subagent_run_id.as_ref());
        merge(message.metadata_mut(), result.metadata.as_deref());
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
