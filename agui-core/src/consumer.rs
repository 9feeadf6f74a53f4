//! The whole reading pipeline: decode, expand, verify, apply.

use std::collections::VecDeque;
use std::sync::Arc;

use serde_json::Value;

use crate::decode::{Found, Payloads};
use crate::event::{RunError, RunFinished};
use crate::message::ToolCall;
use crate::outcome::{Interrupt, Outcome};
use crate::run::{Chunks, RunState};
use crate::violation::Warnings;
use crate::{
    Change, Conversation, Event, Limits, RunId, Status, ThreadId, Violation, compact, version,
};

/// Reads one stream by all the rules of the specification, and builds its [`Conversation`].
///
/// It does no I/O. Feed it with [`push_json`](Self::push_json) or [`push`](Self::push), and call
/// [`next_update`](Self::next_update) until that gives `None`; the conversation is always as the
/// last update left it. [`finish`](Self::finish) says how the stream ended.
///
/// ```
/// use agui_core::{Consumer, Ending};
///
/// let mut consumer = Consumer::new();
/// consumer.push_json(r#"{"type":"RUN_STARTED","threadId":"t","runId":"r"}"#);
/// consumer.push_json(r#"{"type":"TEXT_MESSAGE_CHUNK","messageId":"m","delta":"Half a"}"#);
/// while let Some(update) = consumer.next_update()? {
///     println!("{}: {:?}", update.event.kind(), update.change);
/// }
///
/// let report = consumer.finish();
/// assert_eq!(report.ending, Ending::Truncated);
/// assert_eq!(report.conversation.messages()[0].text(), "Half a");
/// # Ok::<(), agui_core::Violation>(())
/// ```
#[derive(Debug, Default)]
pub struct Consumer {
    input: Input,
    chunks: Chunks,
    run: RunState,
    /// What the last event expanded to, and why it stopped short if it did.
    expanded: VecDeque<Result<Event, Violation>>,
    /// The expanded ends were forced by a failure, so their items are not whole.
    ends_are_forced: bool,
    index: u64,
    conversation: Conversation,
    warnings: Warnings,
    ending: Option<Ending>,
    has_ended: bool,
}

/// An event that has passed every rule, and what it did to the conversation.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Update {
    /// The event. It is never a chunk.
    pub event: Event,
    /// What it changed.
    pub change: Change,
}

/// How a stream ended, or its last run if it had several.
#[derive(Clone, Debug, PartialEq)]
#[must_use = "a stream can end without success, and without an error"]
pub enum Ending {
    /// The run completed.
    #[non_exhaustive]
    Success {
        /// Its return value.
        result: Option<Arc<Value>>,
        /// Calls that it left for the application, which must answer them before the next run.
        pending_tool_calls: Vec<ToolCall>,
    },
    /// The run waits for answers to these.
    Interrupted(Vec<Interrupt>),
    /// The producer stopped the run on purpose.
    Cancelled,
    /// The producer reported that the run failed.
    Failed(RunError),
    /// The stream broke a rule, and cannot be trusted past that point.
    Rejected(Violation),
    /// The stream stopped before the run ended.
    Truncated,
}

/// All that a stream delivered, however it ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use = "a stream can end without success, and without an error"]
pub struct Report {
    /// How it ended.
    pub ending: Ending,
    /// The messages and the state.
    pub conversation: Conversation,
    /// The warnings that had not been taken.
    pub warnings: Vec<Violation>,
}

impl Ending {
    /// Whether the run completed.
    pub fn is_success(&self) -> bool {
        matches!(self, Self::Success { .. })
    }
}

#[derive(Debug, Default)]
struct Input {
    events: Payloads<Event>,
    compact: Option<Box<compact::Input>>,
}

impl Consumer {
    /// A consumer of AG-UI, with an empty conversation and the default limits.
    pub fn new() -> Self {
        Self::default()
    }

    /// A consumer whose JSON is in the [`compact`] dialect, which does not name its thread and run.
    ///
    /// New message ids start with the run's, so it must differ from the thread's earlier ones.
    pub fn compact(thread_id: impl Into<ThreadId>, run_id: impl Into<RunId>) -> Self {
        let compact = Some(Box::new(compact::Input::new(thread_id.into(), run_id.into())));
        Self { input: Input { compact, ..Input::default() }, ..Self::default() }
    }

    /// Starts from the messages and state of earlier runs, or of a [`RunInput`](crate::RunInput).
    #[must_use]
    pub fn with_conversation(mut self, conversation: impl Into<Conversation>) -> Self {
        self.conversation = conversation.into().with_limits(self.limits());
        self
    }

    /// Sets the limits.
    #[must_use]
    pub fn with_limits(mut self, limits: Limits) -> Self {
        self.input.events.limits = limits;
        self.input.compact.iter_mut().for_each(|compact| compact.set_limits(limits));
        self.run.max_open = limits.open_items;
        self.conversation = self.conversation.with_limits(limits);
        self
    }

    /// The limits, for the transport to share.
    pub fn limits(&self) -> Limits {
        self.input.events.limits
    }

    /// Takes one JSON payload. A blank one is no event and no error.
    #[inline]
    pub fn push_json(&mut self, json: &str) {
        match &mut self.input.compact {
            _ if self.has_ended => {}
            None => self.input.events.push(json),
            Some(compact) => compact.payloads.push(json),
        }
    }

    /// Takes an event that is already decoded.
    #[inline]
    pub fn push(&mut self, event: impl Into<Event>) {
        if !self.has_ended {
            self.input.events.push_event(event.into());
        }
    }

    /// Rejects the stream after the events so far, for something that the transport found wrong.
    pub fn push_error(&mut self, error: Violation) {
        match &mut self.input.compact {
            _ if self.has_ended => {}
            None => self.input.events.report(Found::Error, error),
            Some(compact) => compact.payloads.report(Found::Error, error),
        }
    }

    /// Ends the input, which may release last updates. `rest` is a payload that the transport never
    /// saw the end of, or `""`; it is accepted, with a warning, if it is one whole object.
    pub fn end(&mut self, rest: &str) {
        match &mut self.input.compact {
            _ if std::mem::replace(&mut self.has_ended, true) => {}
            None => self.input.events.end(rest),
            Some(compact) => compact.payloads.end(rest),
        }
    }

    /// Applies the next event. An error rejects the stream: what was delivered stays, and nothing
    /// more is read.
    #[inline]
    pub fn next_update(&mut self) -> Result<Option<Update>, Violation> {
        let event = match self.next_verified() {
            Ok(Some(event)) => event,
            Ok(None) => return Ok(None),
            Err(error) => return Err(self.reject(error)),
        };
        let applied = self.conversation.apply(&event);
        if let Some(warning) = applied.warning {
            self.warn(warning)?;
        }
        if matches!(event, Event::RunStarted(_) | Event::RunFinished(_) | Event::RunError(_)) {
            self.note_boundary(&event);
        }
        Ok(Some(Update { event, change: applied.change }))
    }

    /// The conversation as the last update left it.
    pub fn conversation(&self) -> &Conversation {
        &self.conversation
    }

    /// The warnings since the last call, for the events read so far. At most 1,024 are kept.
    pub fn take_warnings(&mut self) -> Vec<Violation> {
        self.warnings.take()
    }

    /// Ends the input, applies what is left, and reports. Unfinished messages are kept and marked.
    pub fn finish(mut self) -> Report {
        self.end("");
        while let Ok(Some(_)) = self.next_update() {}
        self.conversation.abort();
        let is_cut =
            self.input.compact.map_or(self.input.events.is_cut, |compact| compact.payloads.is_cut);
        let ending = self
            .ending
            .filter(|ending| !is_cut || matches!(ending, Ending::Rejected(_) | Ending::Failed(_)));
        Report {
            ending: ending.unwrap_or(Ending::Truncated),
            conversation: self.conversation,
            warnings: self.warnings.take(),
        }
    }

    #[inline]
    fn next_verified(&mut self) -> Result<Option<Event>, Violation> {
        loop {
            if !self.expanded.is_empty() {
                return self.next_expanded();
            }
            let mut next = self.input.events.next(&mut self.warnings)?;
            if next.is_none()
                && let Some(compact) = &mut self.input.compact
            {
                next = compact.next(&mut self.warnings)?;
            }
            let Some((index, event)) = next else { return Ok(None) };
            self.index = index;
            if self.chunks.passes(&event) {
                return self.run.advance(&event).map(|()| Some(event));
            }
            self.expand(event);
        }
    }

    fn expand(&mut self, event: Event) {
        self.ends_are_forced = matches!(event, Event::RunError(_) | Event::SubagentError(_));
        let result = self.chunks.expand(event, &mut |event| {
            self.run.advance(&event)?;
            self.expanded.push_back(Ok(event));
            Ok(())
        });
        self.expanded.extend(result.err().map(Err));
    }

    fn next_expanded(&mut self) -> Result<Option<Event>, Violation> {
        let event = self.expanded.pop_front().transpose()?;
        if let Some(end) = event.as_ref().filter(|_| self.ends_are_forced) {
            self.conversation.progress_mut().fail(end);
        }
        Ok(event)
    }

    #[cold]
    fn warn(&mut self, warning: Violation) -> Result<(), Violation> {
        if warning.rule().is_limit() {
            return Err(self.reject(warning));
        }
        self.warnings.push(warning.at_event(self.index));
        Ok(())
    }

    #[cold]
    fn reject(&mut self, error: Violation) -> Violation {
        let index = error.event().unwrap_or(self.index);
        let error = error.at_event(index);
        self.conversation.progress_mut().cut_all(Status::Error);
        self.ending = Some(Ending::Rejected(error.clone()));
        self.has_ended = true;
        self.input.events.clear();
        self.input.compact = None;
        self.expanded.clear();
        error
    }

    fn note_boundary(&mut self, event: &Event) {
        self.ending = match event {
            Event::RunFinished(finished) => Some(self.ending_of(finished)),
            Event::RunError(error) => Some(Ending::Failed(error.clone())),
            _ => None,
        };
        if let Event::RunStarted(started) = event
            && let Some(warning) = version::warning(started.protocol_version.as_deref())
        {
            self.warnings.push(warning.at_event(self.index));
        }
    }

    fn ending_of(&self, finished: &RunFinished) -> Ending {
        let named = match &finished.outcome {
            Some(Outcome::Interrupt(interrupted)) => {
                return Ending::Interrupted(interrupted.interrupts.clone());
            }
            Some(Outcome::Cancelled(_)) => return Ending::Cancelled,
            Some(Outcome::Success(success)) => &success.pending_tool_call_ids[..],
            None => &[],
        };
        Ending::Success {
            result: finished.result.clone(),
            pending_tool_calls: self.conversation.pending_tool_calls(named),
        }
    }
}
