//! From AG-UI events to the chunks of a UI message stream.
//!
//! The SDK's reader throws on a chunk for a part that it does not have, so the writer keeps track of
//! which parts that is.

use serde_json::{Value, json};

use super::{CALL_KEY, SEALED_PART};
use crate::compact;
use crate::hash::{HashMap, HashSet};
use crate::json::{Json, ToJson};
use crate::types::event::{MessagesSnapshot, RunFinished, ToolCallStart};
use crate::types::message::Role;
use crate::types::outcome::{FINISH_REASON_KEY, Outcome};
use crate::types::{Event, Message, MessageId, Metadata, RunInput, ToolCallId};

type Emit<'a> = &'a mut dyn FnMut(&dyn ToJson);

#[derive(Debug, Default)]
pub(crate) struct Writer {
    /// The tools that the front end runs as soon as it sees a call's input.
    front_end_tools: HashSet<String>,
    /// The calls that the user has just declined.
    declined: HashSet<ToolCallId>,
    /// The calls that the client has a part for.
    calls: HashMap<ToolCallId, Call>,
    /// Those of this stream, in order.
    started: Vec<ToolCallId>,
    unanswered: usize,
    /// The texts and the reasoning that are open, each with its metadata so far.
    open: HashMap<(&'static str, MessageId), Option<Metadata>>,
    has_text: bool,
    has_step_results: bool,
    /// It follows activities, and paces those that grow.
    components: compact::Writer,
}

#[derive(Debug, Default)]
struct Call {
    name: String,
    parent: Option<MessageId>,
    metadata: Option<Metadata>,
    arguments: String,
    stage: Stage,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Stage {
    /// The client has not been given the whole input.
    Writing,
    #[default]
    Available,
    Answered,
}

/// A chunk as its type, its members that are strings, and its members that are JSON.
struct Chunk<'a>(&'a str, &'a [(&'a str, &'a str)], &'a [(&'a str, &'a Json)]);

impl ToJson for Chunk<'_> {
    fn write_json(&self, out: &mut Vec<u8>) {
        let key = |name: &str, out: &mut Vec<u8>| {
            out.extend_from_slice(b",\"");
            out.extend_from_slice(name.as_bytes());
            out.extend_from_slice(b"\":");
        };
        out.extend_from_slice(b"{\"type\":\"");
        out.extend_from_slice(self.0.as_bytes());
        out.push(b'"');
        for (name, text) in self.1 {
            key(name, out);
            text.write_json(out);
        }
        for (name, json) in self.2 {
            key(name, out);
            crate::json::Wire::write(*json, out);
        }
        out.push(b'}');
    }
}

impl Writer {
    /// A client that answers a call goes on with its last message, and so has that message's calls.
    pub fn answering(input: &RunInput) -> Self {
        let mut writer = Self::default();
        writer.front_end_tools.extend(input.tools.iter().map(|tool| tool.name.clone()));
        let since_user =
            input.messages.iter().rev().take_while(|message| !matches!(message, Message::User(_)));
        writer.calls.extend(
            since_user.flat_map(Message::tool_calls).map(|call| (call.id.clone(), Call::default())),
        );
        let declined = input.resume.iter().flatten().filter(|answer| !answer.is_approved());
        let calls = declined.filter_map(|answer| answer.metadata.as_ref()?.get(CALL_KEY)?.as_str());
        writer.declined.extend(calls.map(ToolCallId::from));
        writer
    }

    pub fn write(&mut self, event: &Event, emit: Emit<'_>) {
        match event {
            Event::TextMessageContent(text) => {
                self.append("text", "text-delta", &text.message_id, &text.delta, emit)
            }
            Event::ReasoningMessageContent(text) => {
                self.append("reasoning", "reasoning-delta", &text.message_id, &text.delta, emit);
            }
            Event::TextMessageStart(start) if start.role.unwrap_or_default() == Role::Assistant => {
                self.start("text", &start.message_id, &start.metadata, emit);
            }
            Event::ReasoningMessageStart(start) => {
                self.start("reasoning", &start.message_id, &start.metadata, emit)
            }
            Event::TextMessageEnd(end) => self.end("text", &end.message_id, &end.metadata, emit),
            Event::ReasoningMessageEnd(end) => {
                self.end("reasoning", &end.message_id, &end.metadata, emit)
            }
            Event::ToolCallStart(start) => self.start_call(start, emit),
            Event::ToolCallArgs(args) => {
                self.append_arguments(&args.tool_call_id, &args.delta, emit)
            }
            Event::ToolCallEnd(end) => self.end_call(&end.tool_call_id, &end.metadata, emit),
            Event::ToolCallResult(result) => {
                self.answer(&result.tool_call_id, &result.content.text(), emit)
            }
            Event::ReasoningEncryptedValue(sealed) => {
                let data = json!([sealed.entity_id, sealed.encrypted_value]).into();
                emit(&Chunk(SEALED_PART, &[], &[("data", &data)]));
            }
            Event::MessagesSnapshot(snapshot) => self.catch_up(snapshot, emit),
            Event::ActivitySnapshot(_) | Event::ActivityDelta(_) => self.draw(event, emit),
            Event::RunStarted(_) => {
                emit(&Chunk("start", &[], &[]));
                emit(&Chunk("start-step", &[], &[]));
            }
            Event::RunFinished(finished) => {
                self.draw(event, emit);
                self.finish(finished, emit);
            }
            Event::RunError(error) => {
                self.draw(event, emit);
                self.open.clear();
                emit(&Chunk("error", &[("errorText", &error.message)], &[]));
                emit(&Chunk("finish", &[("finishReason", "error")], &[]));
            }
            _ => {}
        }
    }

    fn start(
        &mut self,
        kind: &'static str,
        id: &MessageId,
        metadata: &Option<Metadata>,
        emit: Emit<'_>,
    ) {
        self.next_step(emit);
        self.open.insert((kind, id.clone()), metadata.clone());
        emit(&Chunk(
            &format!("{kind}-start"),
            &[("id", id)],
            &[("providerMetadata", &own(Some(id), metadata))],
        ));
    }

    #[inline]
    fn append(
        &mut self,
        kind: &'static str,
        chunk: &str,
        id: &MessageId,
        delta: &str,
        emit: Emit<'_>,
    ) {
        if !delta.is_empty() && self.open.contains_key(&(kind, id.clone())) {
            self.has_text |= kind == "text";
            emit(&Chunk(chunk, &[("id", id), ("delta", delta)], &[]));
        }
    }

    fn end(
        &mut self,
        kind: &'static str,
        id: &MessageId,
        metadata: &Option<Metadata>,
        emit: Emit<'_>,
    ) {
        if let Some(mut known) = self.open.remove(&(kind, id.clone())) {
            merge(&mut known, metadata);
            emit(&Chunk(
                &format!("{kind}-end"),
                &[("id", id)],
                &[("providerMetadata", &own(Some(id), &known))],
            ));
        }
    }

    /// `sendAutomaticallyWhen` asks again for as long as the last step has calls with their results,
    /// so what follows those must be a step of its own.
    fn next_step(&mut self, emit: Emit<'_>) {
        if self.has_step_results && self.unanswered == 0 && self.open.is_empty() {
            self.has_step_results = false;
            emit(&Chunk("finish-step", &[], &[]));
            emit(&Chunk("start-step", &[], &[]));
        }
    }

    fn start_call(&mut self, start: &ToolCallStart, emit: Emit<'_>) {
        let id = &start.tool_call_id;
        self.next_step(emit);
        let call = self.calls.entry(id.clone()).or_default();
        // One of this stream that is opened again goes on with its arguments.
        if call.name.is_empty() || call.stage == Stage::Answered {
            *call = Call {
                name: start.tool_call_name.clone(),
                parent: start.parent_message_id.clone(),
                ..Call::default()
            };
            self.started.push(id.clone());
            self.unanswered += 1;
        }
        call.stage = Stage::Writing;
        merge(&mut call.metadata, &start.metadata);
        emit(&Chunk("tool-input-start", &[("toolCallId", id), ("toolName", &call.name)], &[]));
    }

    fn append_arguments(&mut self, id: &ToolCallId, delta: &str, emit: Emit<'_>) {
        if let Some(call) = self.calls.get_mut(id).filter(|_| !delta.is_empty()) {
            call.arguments.push_str(delta);
            emit(&Chunk("tool-input-delta", &[("toolCallId", id), ("inputTextDelta", delta)], &[]));
        }
    }

    fn end_call(&mut self, id: &ToolCallId, metadata: &Option<Metadata>, emit: Emit<'_>) {
        let Some(call) = self.calls.get_mut(id) else { return };
        merge(&mut call.metadata, metadata);
        // The front end would run it at once, and only the run's end shows that it is left to run.
        if !self.front_end_tools.contains(&call.name) {
            call.give_input(id, None, emit);
        }
    }

    fn answer(&mut self, id: &ToolCallId, result: &str, emit: Emit<'_>) {
        let Some(call) = self.calls.get_mut(id) else { return };
        let is_error = result.starts_with("Error: ");
        call.give_input(id, is_error.then_some(result), emit);
        if call.stage != Stage::Answered && !call.name.is_empty() {
            self.unanswered -= 1;
            self.has_step_results = true;
        }
        call.stage = Stage::Answered;
        call.arguments = String::new();
        if self.declined.remove(id) {
            return emit(&Chunk("tool-output-denied", &[("toolCallId", id)], &[]));
        }
        if is_error {
            return emit(&Chunk(
                "tool-output-error",
                &[("toolCallId", id), ("errorText", result)],
                &[],
            ));
        }
        let structure =
            result.starts_with(['{', '[']).then(|| result.parse::<Json>().ok()).flatten();
        let output = structure.unwrap_or_else(|| result.into());
        emit(&Chunk("tool-output-available", &[("toolCallId", id)], &[("output", &output)]));
    }

    /// Some frameworks send a result, a call or even their answer only in a snapshot.
    fn catch_up(&mut self, snapshot: &MessagesSnapshot, emit: Emit<'_>) {
        let since_user =
            snapshot.messages.rsplit(|message| matches!(message, Message::User(_))).next();
        // A snapshot may give streamed text another id, so any text at all counts as this one.
        let has_text = self.has_text;
        for message in since_user.unwrap_or_default() {
            if matches!(message, Message::Assistant(_)) && !has_text && !message.text().is_empty() {
                self.start("text", message.id(), &None, emit);
                self.append("text", "text-delta", message.id(), &message.text(), emit);
                self.end("text", message.id(), &None, emit);
            }
            for call in message.tool_calls() {
                if !self.calls.contains_key(&call.id) {
                    self.start_call(&ToolCallStart::new(&call.id, &call.function.name), emit);
                    self.append_arguments(&call.id, &call.function.arguments, emit);
                    self.end_call(&call.id, &None, emit);
                }
            }
            if let Message::Tool(result) = message
                && self
                    .calls
                    .get(&result.tool_call_id)
                    .is_some_and(|call| call.stage != Stage::Answered)
            {
                self.answer(&result.tool_call_id, &result.content.text(), emit);
            }
        }
    }

    fn draw(&mut self, event: &Event, emit: Emit<'_>) {
        self.components.push(event);
        for event in self.components.drain() {
            if let compact::Event::ComponentRender(render) = event {
                let data = json!({ "component": render.component, "status": render.status }).into();
                let id = render.id.unwrap_or_default();
                emit(&Chunk("data-component", &[("id", &id)], &[("data", &data)]));
            }
        }
    }

    fn finish(&mut self, finished: &RunFinished, emit: Emit<'_>) {
        if let Some(Outcome::Cancelled(_)) = finished.outcome {
            return emit(&Chunk("abort", &[], &[]));
        }
        for id in std::mem::take(&mut self.started) {
            if let Some(call) = self.calls.get_mut(&id) {
                call.give_input(&id, None, emit);
            }
        }
        if let Some(Outcome::Interrupt(interrupted)) = &finished.outcome {
            for asked in &interrupted.interrupts {
                match asked.tool_call_id.as_ref().filter(|id| self.calls.contains_key(*id)) {
                    Some(id) => emit(&Chunk(
                        "tool-approval-request",
                        &[("approvalId", &asked.id), ("toolCallId", id)],
                        &[],
                    )),
                    None => emit(&Chunk(
                        "data-interrupt",
                        &[("id", &asked.id)],
                        &[("data", &json!(asked).into())],
                    )),
                }
            }
        }
        self.next_step(emit);
        emit(&Chunk("finish-step", &[], &[]));
        let reason =
            finished.metadata.as_ref().and_then(|all| all.get(FINISH_REASON_KEY)?.as_str());
        let reason = match reason {
            None if self.unanswered > 0 => "tool-calls",
            None => "stop",
            Some("length") => "length",
            Some("content_filter") => "content-filter",
            Some(_) => "other",
        };
        emit(&Chunk("finish", &[("finishReason", reason)], &[]));
    }
}

impl Call {
    /// Ends its input, unless that has been done. With an `error`, the front end does not run it.
    fn give_input(&mut self, id: &ToolCallId, error: Option<&str>, emit: Emit<'_>) {
        if self.stage != Stage::Writing {
            return;
        }
        self.stage = Stage::Available;
        let arguments = if self.arguments.trim_ascii().is_empty() { "{}" } else { &self.arguments };
        let (input, error) = match arguments.parse::<Json>() {
            Ok(input) => (input, error),
            Err(_) => (arguments.into(), error.or(Some("The arguments are not JSON."))),
        };
        let json =
            [("input", &input), ("providerMetadata", &own(self.parent.as_ref(), &self.metadata))];
        let call = [("toolCallId", id.as_str()), ("toolName", &self.name)];
        match error {
            None => emit(&Chunk("tool-input-available", &call, &json)),
            Some(error) => {
                emit(&Chunk("tool-input-error", &[call[0], call[1], ("errorText", error)], &json))
            }
        }
    }
}

/// What the client keeps with a part and sends back: the id of its message, and its metadata.
fn own(id: Option<&MessageId>, metadata: &Option<Metadata>) -> Json {
    let mut own = json!({ "id": id });
    if let Some(metadata) = metadata {
        own["metadata"] = Value::from(metadata.clone());
    }
    json!({ "agui": own }).into()
}

fn merge(known: &mut Option<Metadata>, more: &Option<Metadata>) {
    crate::conversation::merge(known, more.as_ref());
}
