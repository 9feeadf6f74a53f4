//! From AG-UI to the compact dialect.

use std::collections::{BTreeMap, VecDeque};

use super::types::{
    ComponentRender, Error, Event, FinishReason, Interrupt, STATUS_KEY, STREAMING, TextDelta,
    ToolEnd, ToolStart,
};
use crate::conversation::{Change, Conversation};
use crate::hash::{HashMap, HashSet};
use crate::json::{Json, written_len};
use crate::rules::Limits;
use crate::types::content::Content;
use crate::types::event::RunFinished;
use crate::types::message::{FunctionCall, Role};
use crate::types::outcome::{FINISH_REASON_KEY, Outcome};
use crate::types::patch::Operation;
use crate::types::{Event as AgUi, Message, MessageId, ToolCallId};

/// Translates the events of a [`Producer`](crate::Producer) or a [`Consumer`](crate::Consumer) into
/// the compact dialect.
///
/// A `tool_end` is sent with the call's result, or at the end of a successful run that left the call
/// unanswered. The dialect has no place for reasoning, steps, subagents, state, snapshots of
/// messages, raw and custom events, or text of other roles than the assistant; those are left out.
///
/// ```
/// use agui_core::{Event, compact};
///
/// let mut writer = compact::Writer::new();
/// writer.push(&Event::step_started("plan"));
/// writer.push(&Event::tool_call_start("call-1", "search"));
/// assert!(writer.drain().map(|event| event.kind()).eq(["tool_start"]));
/// ```
#[derive(Debug, Default)]
pub struct Writer {
    ready: VecDeque<Event>,
    /// Each call without a result, and its place in the order of calls.
    calls: HashMap<ToolCallId, (u64, FunctionCall)>,
    started: u64,
    other_roles: HashSet<MessageId>,
    activities: Conversation,
    /// The components that are streaming, by their index in `activities`.
    pacing: BTreeMap<usize, Pacing>,
}

/// The dialect has no patches, so a growing component is sent whole, each time a quarter larger.
#[derive(Debug)]
struct Pacing {
    /// The bytes that patches may still add before it is sent again.
    slack: usize,
    /// It has changed since it was last sent.
    is_behind: bool,
}

impl Writer {
    /// A writer for one stream.
    pub fn new() -> Self {
        Self::default()
    }

    /// Translates one event.
    pub fn push(&mut self, event: &AgUi) {
        match event {
            AgUi::TextMessageContent(text)
                if !text.delta.is_empty() && !self.other_roles.contains(&text.message_id) =>
            {
                self.ready
                    .push_back(TextDelta::new(&text.delta).message_id(&text.message_id).into());
            }
            AgUi::TextMessageStart(start) if start.role.unwrap_or_default() != Role::Assistant => {
                self.other_roles.insert(start.message_id.clone());
            }
            AgUi::ToolCallStart(start) if !self.calls.contains_key(&start.tool_call_id) => {
                self.started += 1;
                self.calls.insert(
                    start.tool_call_id.clone(),
                    (self.started, FunctionCall::new(&start.tool_call_name, "")),
                );
                self.ready.push_back(
                    ToolStart::new(&start.tool_call_name).id(&start.tool_call_id).into(),
                );
            }
            AgUi::ToolCallArgs(args) => {
                if let Some((_, call)) = self.calls.get_mut(&args.tool_call_id) {
                    call.arguments.push_str(&args.delta);
                }
            }
            AgUi::ToolCallResult(result) => {
                // The call of a result may be from an earlier run, and then its name is unknown.
                let call = self.calls.remove(&result.tool_call_id);
                let end = call
                    .map_or_else(|| ToolEnd::new(""), |(_, call)| tool_end(call))
                    .id(&result.tool_call_id);
                self.ready
                    .push_back(ToolEnd { result: result_value(&result.content), ..end }.into());
            }
            AgUi::ActivitySnapshot(_) | AgUi::ActivityDelta(_) => self.render(event),
            AgUi::RunFinished(finished) => self.finish(finished),
            AgUi::RunError(error) => {
                self.catch_up();
                self.calls.clear();
                self.ready.push_back(
                    Error { code: error.code.clone(), ..Error::new(&error.message) }.into(),
                );
            }
            _ => {}
        }
    }

    /// Takes the compact events that are ready.
    pub fn drain(&mut self) -> impl Iterator<Item = Event> {
        std::iter::from_fn(|| self.ready.pop_front())
    }

    fn render(&mut self, event: &AgUi) {
        let (Change::MessageAdded { message } | Change::MessageUpdated { message }) =
            self.activities.apply(event).change
        else {
            return;
        };
        if let AgUi::ActivityDelta(delta) = event
            && delta.metadata.is_none()
            && let Some(pacing) = self.pacing.get_mut(&message)
            && let Some(slack) = pacing.slack.checked_sub(delta.patch.iter().map(added_len).sum())
        {
            *pacing = Pacing { slack, is_behind: true };
            return;
        }
        self.send_component(message);
    }

    fn catch_up(&mut self) {
        for (message, pacing) in std::mem::take(&mut self.pacing) {
            if pacing.is_behind {
                self.send_component(message);
            }
        }
    }

    fn send_component(&mut self, message: usize) {
        let Message::Activity(activity) = &self.activities.messages()[message] else { return };
        let mut component = activity.content.clone();
        if component.is_object() && !component["type"].is_string() {
            component["type"] = activity.activity_type.as_str().into();
        }
        let status: Option<String> = activity
            .metadata
            .as_ref()
            .and_then(|metadata| metadata.get(STATUS_KEY)?.as_str())
            .map(Into::into);
        if status.as_deref() == Some(STREAMING) {
            let slack = written_len(&component) / 4;
            self.pacing.insert(message, Pacing { slack, is_behind: false });
        } else {
            self.pacing.remove(&message);
        }
        self.ready.push_back(
            ComponentRender { status, ..ComponentRender::new(component).id(&activity.id) }.into(),
        );
    }

    fn finish(&mut self, finished: &RunFinished) {
        self.catch_up();
        let mut unanswered: Vec<_> = self.calls.drain().collect();
        unanswered.sort_unstable_by_key(|(_, (order, _))| *order);
        // The calls of a cancelled run may be cut short, and those of an interrupted one have not run.
        if matches!(finished.outcome, None | Some(Outcome::Success(_))) {
            for (id, (_, call)) in unanswered {
                self.ready.push_back(tool_end(call).id(id).into());
            }
        }
        let reason = match &finished.outcome {
            Some(Outcome::Cancelled(_)) => FinishReason::Aborted,
            Some(Outcome::Interrupt(interrupted)) => {
                for asked in &interrupted.interrupts {
                    let mut interrupt = Interrupt::new(&asked.id, &asked.reason);
                    interrupt.message.clone_from(&asked.message);
                    self.ready.push_back(interrupt.into());
                }
                FinishReason::Interrupt
            }
            Some(Outcome::Success(_)) | None => {
                let kept = finished
                    .metadata
                    .as_ref()
                    .and_then(|metadata| metadata.get(FINISH_REASON_KEY)?.as_str());
                // Metadata must not turn a success into one of the dialect's other endings.
                match kept.map(FinishReason::from) {
                    Some(other @ FinishReason::Other(_)) => other,
                    _ => FinishReason::Stop,
                }
            }
        };
        self.ready.push_back(Event::finish(reason));
    }
}

fn added_len(operation: &Operation) -> usize {
    match operation {
        Operation::Add(add) => written_len(&add.value),
        Operation::Replace(replace) => written_len(&replace.value),
        _ => 1,
    }
}

fn tool_end(call: FunctionCall) -> ToolEnd {
    let is_blank = call.arguments.trim_ascii().is_empty();
    let args = match if is_blank { "{}" } else { &call.arguments }.parse() {
        Ok(args) => within_limits(args),
        Err(_) => call.arguments.into(),
    };
    ToolEnd::new(call.name).args(args)
}

/// The value, or its text if it is deeper or heavier than a default reader allows.
fn within_limits(value: Json) -> Json {
    let (size, limits) = (value.size(), Limits::default());
    if size.depth > limits.depth || size.weight > limits.state_size {
        return value.to_string().into();
    }
    value
}

fn result_value(content: &Content) -> Option<Json> {
    match content {
        Content::Text(text) => (!text.is_empty()).then(|| text.as_str().into()),
        Content::Parts(parts) => Some(within_limits(Json::from_serialize(parts).ok()?)),
    }
}
