//! The whole reading pipeline: decode, expand, verify, apply.

use std::collections::VecDeque;

use super::input::Input;
use crate::conversation::{Applied, Change, Conversation, Ending, Report};
use crate::order::{Chunks, RunState};
use crate::rules::{Limits, Violation, Warnings, version};
use crate::types::{Event, RunId, ThreadId};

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
    /// The index of the payload whose events are being applied.
    index: u64,
    conversation: Conversation,
    warnings: Warnings,
    ending: Option<Ending>,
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

impl Consumer {
    /// A consumer of AG-UI, with an empty conversation and the default limits.
    pub fn new() -> Self {
        Self::default()
    }

    /// A consumer whose JSON is in the [`compact`](crate::compact) dialect, which does not name its thread and run.
    ///
    /// New message ids start with the run's, so it must differ from the thread's earlier ones.
    pub fn compact(thread_id: impl Into<ThreadId>, run_id: impl Into<RunId>) -> Self {
        Self { input: Input::compact(thread_id.into(), run_id.into()), ..Self::default() }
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
        self.input.set_limits(limits);
        self.run.limits = limits;
        self.conversation = self.conversation.with_limits(limits);
        self
    }

    /// The limits, for the transport to share.
    pub fn limits(&self) -> Limits {
        self.input.limits()
    }

    /// Takes one JSON payload. A blank one is no event and no error.
    #[inline]
    pub fn push_json(&mut self, json: &str) {
        self.input.push_json(json);
    }

    /// Takes an event that is already decoded.
    #[inline]
    pub fn push(&mut self, event: impl Into<Event>) {
        self.input.push(event.into());
    }

    /// Rejects the stream after the events so far, for something that the transport found wrong.
    pub fn push_error(&mut self, error: Violation) {
        self.input.push_error(error);
    }

    /// Ends the input, which may release last updates. `rest` is a payload that the transport never
    /// saw the end of, or `""`; it is accepted, with a warning, if it is one whole object.
    pub fn end(&mut self, rest: &str) {
        self.input.end(rest);
    }

    /// Ends the input in the middle of a payload that has no text to show, such as half a binary
    /// frame. The run is then truncated, even if its last event has come.
    pub fn cut(&mut self) {
        self.input.cut();
    }

    /// Applies the next event. An error rejects the stream: what was delivered stays, and nothing
    /// more is read.
    #[inline]
    pub fn next_update(&mut self) -> Result<Option<Update>, Violation> {
        if self.input.queue().is_empty() && self.expanded.is_empty() {
            return Ok(None);
        }
        self.take_update()
    }

    /// Apart from `next_update`, so that the check for an empty queue is small enough to be inlined.
    fn take_update(&mut self) -> Result<Option<Update>, Violation> {
        // An event is large, so it is judged and applied in its queue, and moved only here.
        match self.apply_next() {
            Ok(Some(change)) if self.expanded.is_empty() => {
                Ok(self.input.queue().pop().map(|event| Update { event, change }))
            }
            Ok(Some(change)) => {
                let event = self.expanded.pop_front().and_then(Result::ok);
                Ok(event.map(|event| Update { event, change }))
            }
            Ok(None) => Ok(None),
            Err(error) => Err(self.reject(error)),
        }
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
        let ending = match self.ending {
            Some(ending @ (Ending::Rejected(_) | Ending::Failed(_))) => ending,
            // The payload that was cut may have been a late error.
            Some(ending) if !self.input.is_cut() => ending,
            _ => Ending::Truncated,
        };
        Report { ending, conversation: self.conversation, warnings: self.warnings.take() }
    }

    /// Applies the first event of `expanded`, or if that is empty of the input.
    fn apply_next(&mut self) -> Result<Option<Change>, Violation> {
        let may_leave_calls = !self.input.is_compact();
        let event = loop {
            if let Some(expanded) = self.expanded.front() {
                let event = expanded.as_ref().map_err(Violation::clone)?;
                if self.ends_are_forced {
                    self.conversation.fail_item(event);
                }
                break event;
            }
            self.input.queue().catch_up(&mut self.warnings)?;
            let Some((index, event)) = self.input.queue().peek() else { return Ok(None) };
            self.index = index;
            if self.chunks.passes(event) {
                self.run.advance(event)?;
                break event;
            }
            self.expand_next();
        };

        self.conversation.set_outside_weight(self.run.weight);
        let Applied { change, mut warning } = self.conversation.apply(event);
        if warning.is_none()
            && matches!(change, Change::TextAppended { .. } | Change::ArgumentsAppended { .. })
        {
            return Ok(Some(change));
        }
        if let Some(limit) = warning.take_if(|warning| warning.rule().is_limit()) {
            return Err(limit);
        }
        match event {
            Event::RunStarted(started) => {
                warning = version::warning(started.protocol_version.as_deref());
                self.ending = None;
            }
            Event::RunFinished(finished) => {
                self.ending = Some(Ending::of(finished, &self.conversation, may_leave_calls));
            }
            Event::RunError(error) => self.ending = Some(Ending::Failed(error.clone())),
            _ => {}
        }
        if let Some(warning) = warning {
            self.warnings.push(warning.at_event(self.index));
        }
        Ok(Some(change))
    }

    fn expand_next(&mut self) {
        let Some(event) = self.input.queue().pop() else { return };
        self.ends_are_forced = matches!(event, Event::RunError(_) | Event::SubagentError(_));
        let result = self.chunks.expand(event, &mut |event| {
            self.run.advance(&event)?;
            self.expanded.push_back(Ok(event));
            Ok(())
        });
        if let Err(error) = result {
            self.expanded.push_back(Err(error));
        }
    }

    #[cold]
    fn reject(&mut self, error: Violation) -> Violation {
        let index = error.event().unwrap_or(self.index);
        let error = error.at_event(index);
        self.conversation.fail_all();
        self.ending = Some(Ending::Rejected(error.clone()));
        self.input.discard();
        self.expanded.clear();
        error
    }
}
