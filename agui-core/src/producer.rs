//! The writing side: events in, a valid run out.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hasher};

use foldhash::HashSet;
use serde_json::Value;

use crate::conversation::ABORTED_KEY;
use crate::event::{
    RunError, RunFinished, RunStarted, SubagentError, SubagentFinished, TextMessageStart,
    ToolCallStart,
};
use crate::message::Role;
use crate::outcome::{Interrupt, Outcome, Suspended, TokenUsage};
use crate::run::{Calls, Chunks, Item, Kind, RunState};
use crate::wire::Wire;
use crate::{
    Delta, Event, Limits, MessageId, PROTOCOL_VERSION, Rule, RunId, SubagentRunId, ThreadId,
    ToolCallId, Violation,
};

/// Writes one run that breaks no rule of the protocol.
///
/// It does no I/O: call its methods, then take the events from [`drain`](Self::drain). An event
/// that is out of order or malformed is refused, and at most ends the message or chunk before it.
/// A reader's limits on an event's size and depth are not checked. However many of
/// [`finish`](Self::finish), [`interrupt`](Self::interrupt), [`cancel`](Self::cancel) and
/// [`fail`](Self::fail) are called, only the first ends the run.
///
/// ```
/// use agui_core::Producer;
///
/// let mut run = Producer::new("thread", "run");
/// run.text("Let me look.")?;
/// run.tool_call("call-1", "search", r#"{"q":"rust"}"#)?;
/// run.finish();
///
/// let kinds: Vec<_> = run.drain().map(|event| event.kind()).collect();
/// assert_eq!(kinds[..4], ["RUN_STARTED", "TEXT_MESSAGE_START", "TEXT_MESSAGE_CONTENT", "TEXT_MESSAGE_END"]);
/// assert_eq!(kinds[4..], ["TOOL_CALL_START", "TOOL_CALL_ARGS", "TOOL_CALL_END", "RUN_FINISHED"]);
/// # Ok::<(), agui_core::Violation>(())
/// ```
#[derive(Debug)]
pub struct Producer {
    thread_id: ThreadId,
    run_id: RunId,
    chunks: Chunks,
    output: Output,
    usage: Vec<TokenUsage>,
    minted: u64,
    /// The message that `text` or `reasoning` is writing.
    current: Option<(Kind, MessageId)>,
    /// The message of the assistant's turn, and a digest of its text.
    turn: Option<MessageId>,
    spoken: Digest,
}

#[derive(Debug, Default)]
struct Output {
    run: RunState,
    calls: Calls,
    events: VecDeque<Event>,
    count: u64,
}

impl Output {
    #[inline]
    fn emit(&mut self, event: Event) -> Result<(), Violation> {
        self.run.advance(&event)?;
        match &event {
            Event::ToolCallStart(start) => _ = self.calls.start(&start.tool_call_id),
            Event::ToolCallResult(result) => self.calls.answer(&result.tool_call_id),
            _ if event.is_empty_delta() => return Ok(()),
            _ => {}
        }
        self.events.push_back(event);
        self.count += 1;
        Ok(())
    }
}

impl Producer {
    /// Starts a run.
    pub fn new(thread_id: impl Into<ThreadId>, run_id: impl Into<RunId>) -> Self {
        Self::start(RunStarted::new(thread_id, run_id))
    }

    /// Starts a run with a `RUN_STARTED` of your own, to which it adds the protocol version.
    /// A timestamp or an echoed input that the schema forbids is left out.
    pub fn start(mut started: RunStarted) -> Self {
        started.timestamp.take_if(|timestamp| timestamp.check().is_err());
        started.input.take_if(|input| input.check().is_err());
        let (thread_id, run_id) = (started.thread_id.clone(), started.run_id.clone());
        let mut output = Output::default();
        output.emit(started.protocol_version(PROTOCOL_VERSION).into()).expect("a run may start");
        let (chunks, usage) = (Chunks::default(), Vec::new());
        Self {
            thread_id,
            run_id,
            chunks,
            output,
            usage,
            minted: 0,
            current: None,
            turn: None,
            spoken: Digest::default(),
        }
    }

    /// Sets the limit on open items.
    #[must_use]
    pub fn with_limits(mut self, limits: Limits) -> Self {
        self.set_limits(limits);
        self
    }

    pub(crate) fn set_limits(&mut self, limits: Limits) {
        self.output.run.limits = limits;
    }

    /// Whether the run has ended.
    pub fn has_ended(&self) -> bool {
        !self.output.run.is_active()
    }

    /// Takes the events that are ready, in order. Those that are not reached stay for the next call.
    #[inline]
    pub fn drain(&mut self) -> impl Iterator<Item = Event> {
        std::iter::from_fn(|| self.output.events.pop_front())
    }

    /// A new id for a message or a tool call. It is unique in the thread if the run's id is.
    pub fn new_id<T: From<String>>(&mut self) -> T {
        self.minted += 1;
        format!("{}-{}", self.run_id, self.minted).into()
    }

    /// Sends any event that may come next. Chunks are expanded, and empty deltas are omitted.
    #[inline]
    pub fn send(&mut self, event: impl Into<Event>) -> Result<(), Violation> {
        let event = event.into();
        if self.current.is_some()
            && matches!(
                event,
                Event::ToolCallStart(_) | Event::ToolCallChunk(_) | Event::ToolCallResult(_)
            )
        {
            self.end_message()?;
        }
        let result = self.check(&event).and_then(|()| {
            if self.chunks.passes(&event) {
                return self.output.emit(event);
            }
            self.chunks.expand(event, &mut |event| self.output.emit(event))
        });
        result.map_err(|error| error.at_event(self.output.count))
    }

    /// Appends to the assistant's current message. After reasoning or a tool call it starts a new one.
    pub fn text(&mut self, delta: impl Into<Delta>) -> Result<(), Violation> {
        let delta = delta.into();
        if delta.is_empty() {
            return Ok(());
        }
        let id = self.continue_message(Kind::Text)?;
        self.spoken.add(&delta);
        self.send(Event::text_message_content(id, delta))
    }

    /// Ends the assistant's current message, given all of its text, as providers repeat it at the end.
    /// Only what [`text`](Self::text) has not sent yet is sent. If `whole` does not start with what
    /// was sent, it is another message, and is sent as one.
    pub fn final_text(&mut self, whole: &str) -> Result<(), Violation> {
        match self.spoken.strip_from(whole) {
            Some(rest) => self.text(rest)?,
            None => self.end_message().and_then(|()| self.text(whole))?,
        }
        self.spoken = Digest::default();
        self.end_message()
    }

    /// Appends to the current reasoning message, which it opens inside a span of its own.
    pub fn reasoning(&mut self, delta: impl Into<Delta>) -> Result<(), Violation> {
        let delta = delta.into();
        if delta.is_empty() {
            return Ok(());
        }
        let id = self.continue_message(Kind::Reasoning)?;
        self.send(Event::reasoning_message_content(id, delta))
    }

    /// Ends the message that [`text`](Self::text) or [`reasoning`](Self::reasoning) is writing, if any.
    pub fn end_message(&mut self) -> Result<(), Violation> {
        let Some((kind, id)) = self.current.take() else { return Ok(()) };
        let span = (kind == Kind::Reasoning).then_some(Kind::Span);
        let items = [kind].into_iter().chain(span).map(|kind| Item::new(kind, &id.0));
        items.into_iter().try_for_each(|item| {
            if self.output.run.is_open(&item) { self.send(item.end(None)) } else { Ok(()) }
        })
    }

    /// Ends the current message, and keeps later tool calls apart from it.
    pub(crate) fn end_turn(&mut self) -> Result<(), Violation> {
        (self.turn, self.spoken) = (None, Digest::default());
        self.end_message()
    }

    /// Ends the current message and opens a tool call, which shares a message with the text and calls before it.
    /// Continue with `TOOL_CALL_ARGS`; several calls may be open at once.
    pub fn start_tool_call(
        &mut self,
        id: impl Into<ToolCallId>,
        name: impl Into<String>,
    ) -> Result<(), Violation> {
        self.end_message()?;
        let parent = self.turn.take().unwrap_or_else(|| self.new_id());
        self.turn = Some(parent.clone());
        self.send(ToolCallStart::new(id, name).parent_message_id(parent))
    }

    /// Sends a whole tool call. Empty arguments are sent as `{}`.
    pub fn tool_call(
        &mut self,
        id: impl Into<ToolCallId>,
        name: impl Into<String>,
        arguments: &str,
    ) -> Result<(), Violation> {
        let id = id.into();
        self.start_tool_call(&id, name)?;
        self.send(Event::tool_call_args(&id, if arguments.is_empty() { "{}" } else { arguments }))?;
        self.send(Event::tool_call_end(id))
    }

    /// Answers a tool call that the agent ran itself. What follows is a new turn of the assistant.
    pub fn tool_result(
        &mut self,
        id: impl Into<ToolCallId>,
        content: impl Into<crate::content::Content>,
    ) -> Result<(), Violation> {
        self.end_turn()?;
        let message_id: MessageId = self.new_id();
        self.send(Event::tool_call_result(message_id, id, content))
    }

    /// Adds to the usage that the run reports when it ends, summed by provider and model.
    pub fn add_usage(&mut self, usage: TokenUsage) {
        match self
            .usage
            .iter_mut()
            .find(|known| (&known.provider, &known.model) == (&usage.provider, &usage.model))
        {
            Some(known) => known.add(&usage),
            None => self.usage.push(usage),
        }
    }

    /// The usage so far, until the run ends and reports it.
    pub fn usage(&self) -> &[TokenUsage] {
        &self.usage
    }

    /// Closes what is open and ends the run as a success that names its unanswered tool calls.
    pub fn finish(&mut self) {
        self.end_by(Outcome::success());
    }

    /// Closes what is open and ends the run to wait for answers. There must be at least one interrupt.
    pub fn interrupt(
        &mut self,
        interrupts: impl IntoIterator<Item = Interrupt>,
    ) -> Result<(), Violation> {
        self.finish_with(self.finished().outcome(Outcome::interrupt(Vec::from_iter(interrupts))))
    }

    /// Closes what is open and ends the run as cancelled.
    pub fn cancel(&mut self) {
        self.end_by(Outcome::cancelled());
    }

    /// Ends the run with `RUN_ERROR`. Open items stay unclosed, so that none looks complete.
    pub fn fail(&mut self, mut error: RunError) {
        if self.has_ended() {
            return;
        }
        error.usage.drain(..).for_each(|usage| self.add_usage(usage));
        error.usage = self.take_usage();
        error.timestamp.take_if(|timestamp| timestamp.check().is_err());
        self.output.emit(error.into()).expect("an active run may fail");
    }

    /// This run's `RUN_FINISHED`, to fill in and hand to [`finish_with`](Self::finish_with).
    pub fn finished(&self) -> RunFinished {
        RunFinished::new(&self.thread_id, &self.run_id)
    }

    /// Closes what is open and ends the run with a `RUN_FINISHED` of your own, which may carry a
    /// result or metadata. The usage and the unanswered tool calls are added to it.
    pub fn finish_with(&mut self, mut finished: RunFinished) -> Result<(), Violation> {
        if self.has_ended() {
            return Ok(());
        }
        finished
            .check()
            .and_then(|()| self.check_ending(&finished))
            .map_err(|error| error.at_event(self.output.count))?;
        let outcome = finished.outcome.get_or_insert_with(Outcome::success);
        let open = self.output.run.open_items();
        self.chunks = Chunks::default();
        for (item, owner) in &open {
            self.output.emit(closing(item, owner.clone(), outcome))?;
        }
        match outcome {
            Outcome::Success(success) => {
                success.pending_tool_call_ids = self.output.calls.unanswered().cloned().collect()
            }
            Outcome::Cancelled(_) => {
                let aborted = open.iter().filter(|(item, _)| {
                    matches!(item.kind, Kind::Text | Kind::Reasoning | Kind::ToolCall)
                });
                let ids = Value::from_iter(aborted.map(|(item, _)| item.id.as_str()));
                std::sync::Arc::make_mut(finished.metadata.get_or_insert_default())
                    .entry(ABORTED_KEY)
                    .or_insert(ids);
            }
            Outcome::Interrupt(_) => {}
        }
        finished.usage.drain(..).for_each(|usage| self.add_usage(usage));
        finished.usage = self.take_usage();
        self.output.emit(finished.into())
    }

    fn end_by(&mut self, outcome: Outcome) {
        self.finish_with(self.finished().outcome(outcome))
            .expect("a run may end once all is closed");
    }

    fn take_usage(&mut self) -> Vec<TokenUsage> {
        self.usage.drain(..).filter(|usage| usage.check().is_ok()).collect()
    }

    #[inline]
    fn continue_message(&mut self, kind: Kind) -> Result<MessageId, Violation> {
        match &self.current {
            Some((current, id)) if *current == kind => Ok(id.clone()),
            _ => {
                let id = self.new_id();
                self.start_message(kind, id)
            }
        }
    }

    pub(crate) fn start_message(
        &mut self,
        kind: Kind,
        id: MessageId,
    ) -> Result<MessageId, Violation> {
        self.end_message()?;
        if kind == Kind::Text {
            self.send(TextMessageStart::new(&id).role(Role::Assistant))?;
            (self.turn, self.spoken) = (Some(id.clone()), Digest::default());
        } else {
            self.send(Event::reasoning_start(&id))?;
            self.send(Event::reasoning_message_start(&id))?;
        }
        self.current = Some((kind, id.clone()));
        Ok(id)
    }

    pub(crate) fn current_message(&self) -> Option<&MessageId> {
        self.current.as_ref().map(|(_, id)| id)
    }

    /// The duties of a writer that readers do not insist on.
    #[inline]
    fn check(&self, event: &Event) -> Result<(), Violation> {
        event.check()?;
        match event {
            Event::RunFinished(finished) => self.check_ending(finished),
            Event::RunStarted(_) => {
                Err(Violation::new(Rule::RunAlreadyStarted, "", "a producer writes one run"))
            }
            _ => Ok(()),
        }
    }

    fn check_ending(&self, finished: &RunFinished) -> Result<(), Violation> {
        if (&finished.thread_id, &finished.run_id) != (&self.thread_id, &self.run_id) {
            let pointer = if finished.run_id == self.run_id { "/threadId" } else { "/runId" };
            return Err(Violation::new(
                Rule::RunIdMismatch,
                pointer,
                "RUN_FINISHED names another run",
            ));
        }
        let mut ids = HashSet::default();
        if let Some(Outcome::Interrupt(interrupted)) = &finished.outcome
            && let Some(index) =
                interrupted.interrupts.iter().position(|interrupt| !ids.insert(&interrupt.id))
        {
            let pointer = format!("/outcome/interrupts/{index}/id");
            return Err(Violation::new(
                Rule::InvalidInterrupts,
                pointer,
                "two interrupts have the same id",
            ));
        }
        Ok(())
    }
}

/// Recognises a text without keeping it.
#[derive(Debug, Default)]
struct Digest {
    length: usize,
    hasher: DefaultHasher,
}

impl Digest {
    fn add(&mut self, text: &str) {
        self.length += text.len();
        self.hasher.write(text.as_bytes());
    }

    /// What follows the digested text in `whole`, if it starts with that.
    fn strip_from<'a>(&self, whole: &'a str) -> Option<&'a str> {
        let (start, rest) = whole.split_at_checked(self.length)?;
        let mut theirs = Self::default();
        theirs.add(start);
        (theirs.hasher.finish() == self.hasher.finish()).then_some(rest)
    }
}

/// The event that closes an item when the run ends first. A subagent shares the run's fate.
fn closing(item: &Item, owner: Option<SubagentRunId>, outcome: &Outcome) -> Event {
    let subagent = SubagentRunId(item.id.clone());
    match (item.kind, outcome) {
        (Kind::Subagent, Outcome::Cancelled(_)) => {
            SubagentError::new(subagent, "The run was cancelled.").code("CANCELLED").into()
        }
        (Kind::Subagent, Outcome::Interrupt(interrupted)) => {
            let own = interrupted
                .interrupts
                .iter()
                .filter(|interrupt| interrupt.subagent_run_id.as_ref() == Some(&subagent));
            let suspended = Suspended::new().interrupt_ids(own.map(|interrupt| &interrupt.id));
            SubagentFinished::new(subagent).outcome(suspended).into()
        }
        _ => item.end(owner),
    }
}
