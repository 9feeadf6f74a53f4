//! From the compact dialect to AG-UI.

use serde_json::Map;

use super::types::{ComponentRender, Event, FinishReason, STATUS_KEY, ToolEnd};
use crate::hash::HashSet;
use crate::json::{Gauge, Json, Wire};
use crate::rules::{Limits, Rule, Violation};
use crate::types::event::RunError;
use crate::types::outcome::{FINISH_REASON_KEY, Interrupt};
use crate::types::{Event as AgUi, MessageId, RunId, ThreadId, ToolCallId};
use crate::write::Producer;

/// Translates compact events into one valid AG-UI run.
///
/// Text after a tool call or a component starts a new message. A component becomes an activity.
///
/// ```
/// use agui_core::compact::{Event, FinishReason, Reader};
///
/// let mut reader = Reader::new("thread", "run");
/// reader.push(Event::text_delta("Hi"))?;
/// reader.push(Event::finish(FinishReason::Stop))?;
/// assert_eq!(reader.drain().count(), 5);
/// # Ok::<(), agui_core::Violation>(())
/// ```
#[derive(Debug)]
pub struct Reader {
    producer: Producer,
    /// Oldest first.
    open_calls: Vec<OpenCall>,
    /// Components that have their place, so that drawing them again does not split the text.
    drawn: HashSet<MessageId>,
    interrupts: Vec<Interrupt>,
}

#[derive(Debug)]
struct OpenCall {
    id: ToolCallId,
    name: String,
    came_with_id: bool,
}

impl Reader {
    /// A reader for the run with these ids, which the dialect does not carry.
    pub fn new(thread_id: impl Into<ThreadId>, run_id: impl Into<RunId>) -> Self {
        let producer = Producer::new(thread_id, run_id);
        Self { producer, open_calls: Vec::new(), drawn: HashSet::default(), interrupts: Vec::new() }
    }

    /// Translates one event. A `finish` after the run has ended is ignored, since many servers send
    /// one after `error`.
    pub fn push(&mut self, event: Event) -> Result<(), Violation> {
        // The limits apply to the translation, and here only the schema counts.
        event.check(&mut Gauge::new(usize::MAX))?;
        let run = &mut self.producer;
        match event {
            Event::Error(error) => {
                run.send(RunError { code: error.code, ..RunError::new(error.message) })
            }
            Event::Finish(finish) => self.finish(&finish.reason),
            _ if run.has_ended() => Err(Violation::new(
                Rule::RunAlreadyEnded,
                "",
                format_args!("{} after the run has ended", event.kind()),
            )),
            Event::TextDelta(text) => {
                if let Some(id) = text.message_id {
                    run.switch_to_message(id)?;
                }
                run.text(text.delta)
            }
            Event::ToolStart(start) => self.start_call(start.id, start.name),
            Event::ToolEnd(end) => self.end_call(end),
            Event::ComponentRender(render) => self.render(render),
            Event::Interrupt(asked) => {
                self.interrupts.push(Interrupt {
                    message: asked.message,
                    ..Interrupt::new(asked.id, asked.reason)
                });
                Ok(())
            }
        }
    }

    /// Takes the AG-UI events that are ready.
    pub fn drain(&mut self) -> impl Iterator<Item = AgUi> {
        self.producer.drain()
    }

    pub(crate) fn set_limits(&mut self, limits: Limits) {
        self.producer.set_limits(limits);
    }

    fn start_call(&mut self, id: Option<ToolCallId>, name: String) -> Result<(), Violation> {
        let came_with_id = id.is_some();
        let id = id.unwrap_or_else(|| self.producer.new_id());
        self.producer.start_tool_call(&id, &name)?;
        self.open_calls.push(OpenCall { id, name, came_with_id });
        Ok(())
    }

    fn end_call(&mut self, end: ToolEnd) -> Result<(), Violation> {
        let is_meant =
            |call: &OpenCall| end.id.as_ref().map_or(call.name == end.name, |id| *id == call.id);
        // A server may learn a call's id only when the call ends, or report only its end.
        let unnamed = |call: &OpenCall| call.name == end.name && !call.came_with_id;
        let calls = self.open_calls.iter();
        let position =
            match calls.clone().position(is_meant).or_else(|| calls.clone().position(unnamed)) {
                Some(position) => position,
                None => {
                    self.start_call(end.id, end.name)?;
                    self.open_calls.len() - 1
                }
            };
        let id = self.open_calls.remove(position).id;
        let run = &mut self.producer;
        if let Some(arguments) = end.args {
            run.send(AgUi::tool_call_args(&id, into_text(arguments)))?;
        }
        // The server has run the tool, and a call without a result would invite a client to run it again.
        run.tool_result(id, end.result.map(into_text).unwrap_or_default())
    }

    fn render(&mut self, render: ComponentRender) -> Result<(), Violation> {
        let run = &mut self.producer;
        let id = render.id.unwrap_or_else(|| run.new_id());
        if self.drawn.insert(id.clone()) {
            run.leave_message()?;
        }
        let activity_type = render.component["type"].as_str().unwrap_or_default().to_owned();
        let mut snapshot = AgUi::activity_snapshot(id, activity_type, render.component);
        if let Some(status) = render.status {
            snapshot = snapshot.with_metadata(STATUS_KEY, status);
        }
        run.send(snapshot)
    }

    fn finish(&mut self, reason: &FinishReason) -> Result<(), Violation> {
        let run = &mut self.producer;
        if *reason == FinishReason::Interrupt && self.interrupts.is_empty() {
            // AG-UI needs something to answer, and a success would hide that the run waits.
            self.interrupts.push(Interrupt::new(run.new_id::<String>(), reason.as_str()));
        }
        match reason {
            FinishReason::Aborted => run.cancel(),
            _ if !self.interrupts.is_empty() => run.interrupt(self.interrupts.drain(..))?,
            FinishReason::Stop => run.finish(),
            other => {
                let metadata = Map::from_iter([(FINISH_REASON_KEY.into(), other.as_str().into())]);
                run.finish_with(run.finished_event().metadata(metadata))?;
            }
        }
        Ok(())
    }
}

fn into_text(value: Json) -> String {
    let json = value.text();
    if json.starts_with('"') { value.parse().unwrap_or_default() } else { json.into_owned() }
}
