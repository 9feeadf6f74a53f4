//! The public face of the writing side: one run, from its start to its one ending.

use serde_json::Value;

use super::arguments::Arguments;
use super::assembly::Fault;
use super::output::Output;
use super::piece::Piece;
use super::spoken::Spoken;
use super::stop::StopReason;
use super::turn::{Answer, Turn};
use crate::conversation::message_weight;
use crate::json::{Json, check_within};
use crate::order::{Changes, Item, Kind, check_ids, check_interrupts};
use crate::rules::{Limits, PROTOCOL_VERSION, Rule, Violation, clip};
use crate::types::content::Content;
use crate::types::event::{RunError, RunFinished, RunStarted, SubagentError, SubagentFinished};
use crate::types::outcome::{
    ABORTED_KEY, FINISH_REASON_KEY, Interrupt, Outcome, Suspended, TokenUsage,
};
use crate::types::{
    Delta, ErrorCode, Event, Message, MessageId, RunId, RunInput, SubagentRunId, ThreadId,
    ToolCallId,
};

/// Writes one run that a reader accepts.
///
/// It does no I/O: call its methods, then take the events from [`drain`](Self::drain).
///
/// Each call is all or nothing. One whose events are out of order, malformed or past a reader's
/// [`Limits`] is refused, and changes nothing. However many of [`finish`](Self::finish),
/// [`interrupt`](Self::interrupt), [`cancel`](Self::cancel) and [`fail`](Self::fail) are called,
/// only the first ends the run.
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
    output: Output,
    usage: Vec<TokenUsage>,
    /// Why the agent's latest answer stopped, which the run's last event reports.
    last_stop: StopReason,
    /// The turn that `text`, `reasoning` and `tool_call` write.
    own_turn: Turn,
    spoken: Spoken,
}

/// Setting up, and taking the events.
impl Producer {
    /// Starts a run.
    pub fn new(thread_id: impl Into<ThreadId>, run_id: impl Into<RunId>) -> Self {
        Self::start(RunStarted::new(thread_id, run_id))
    }

    /// Starts a run with a `RUN_STARTED` of your own, to which it adds the protocol version.
    /// If a reader would refuse that event, only its ids are sent.
    pub fn start(started: RunStarted) -> Self {
        let (thread_id, run_id) = (started.thread_id.clone(), started.run_id.clone());
        let mut plain = RunStarted::new(&thread_id, &run_id);
        plain.parent_run_id.clone_from(&started.parent_run_id);

        let mut output = Output::new();
        output.ledger.id_prefix = run_id.0.clone();
        if let Some(input) = &started.input {
            output.ledger.calls.learn(&input.messages);
        }
        let mut event = Event::from(started.protocol_version(PROTOCOL_VERSION));
        if check_within(&event, &Limits::default()).is_err() {
            event = plain.protocol_version(PROTOCOL_VERSION).into();
        }
        output.ledger.emit_of_any_size(event).expect("a run may start");
        output.settle(Changes::Keep);
        Self {
            thread_id,
            run_id,
            output,
            usage: Vec::new(),
            last_stop: StopReason::Complete,
            own_turn: Turn::without_transcript(),
            spoken: Spoken::default(),
        }
    }

    /// Gives the request that the run answers. The producer then knows which call ids the thread
    /// has, and the state that patches apply to. If there is none, a snapshot of `{}` goes before
    /// the first patch.
    #[must_use]
    pub fn with_input(mut self, input: &RunInput) -> Self {
        self.output.ledger.calls.learn(&input.messages);
        self.output.documents.learn_documents(input);
        let tally = &mut self.output.ledger.tally;
        tally.lacks_state = input.state.is_none();
        let others =
            input.messages.iter().filter(|message| !matches!(message, Message::Activity(_)));
        tally.kept_weight = others.map(message_weight).sum();
        self.output.settle(Changes::Keep);
        self
    }

    /// Sets the limits of the readers that must accept the run.
    #[must_use]
    pub fn with_limits(mut self, limits: Limits) -> Self {
        self.set_limits(limits);
        self
    }

    /// Starts the ids that it makes with `prefix` instead of the run's id. A server uses a random
    /// one, because a client chooses its run's id and may use it twice.
    #[must_use]
    pub fn with_id_prefix(mut self, prefix: &str) -> Self {
        self.output.ledger.id_prefix = prefix.into();
        self
    }

    /// The limits of the readers that must accept the run.
    pub fn limits(&self) -> Limits {
        self.output.ledger.run.limits
    }

    pub(crate) fn set_limits(&mut self, limits: Limits) {
        self.output.set_limits(limits);
    }

    /// Takes the events that are ready, in order. Those that are not reached stay for the next call.
    #[inline]
    pub fn drain(&mut self) -> impl Iterator<Item = Event> {
        let ledger = &mut self.output.ledger;
        std::iter::from_fn(|| {
            ledger.drained += u64::from(!ledger.events.is_empty());
            ledger.events.pop_front()
        })
    }

    /// The events that [`drain`](Self::drain) would give.
    pub fn ready(&self) -> impl ExactSizeIterator<Item = &Event> {
        self.output.ledger.events.iter()
    }

    /// Why readers will skip events that were sent, such as a patch that does not apply to the
    /// state. They are those since the last call, and at most 1,024.
    pub fn take_warnings(&mut self) -> Vec<Violation> {
        self.output.warnings.take()
    }

    /// A new id for a message or a tool call. It is unique in the thread if the run's id is.
    pub fn new_id<T: From<String>>(&mut self) -> T {
        self.output.ledger.new_id()
    }

    /// The shared state, as the events so far leave it for a reader.
    pub fn state(&self) -> &Json {
        self.output.documents.state_json()
    }

    /// An activity's content, as the events so far leave it for a reader.
    pub fn activity(&self, id: &str) -> Option<&Json> {
        match self.output.documents.message(id)? {
            Message::Activity(activity) => Some(&activity.content),
            _ => None,
        }
    }

    /// Whether the run has ended.
    pub fn has_ended(&self) -> bool {
        !self.output.ledger.run.is_active()
    }
}

/// Whole events.
impl Producer {
    /// Sends any event that may come next. Chunks are expanded, and empty deltas are omitted.
    ///
    /// A step that is started while it is open is shared, and finishes with its last end. A call
    /// whose id the thread already has is sent under a new one, and so are its later events.
    #[inline]
    pub fn send(&mut self, event: impl Into<Event>) -> Result<(), Violation> {
        let event = event.into();
        if event.delta().is_some() && !event.is_chunk() {
            return self.output.atomically(|out| out.send(event));
        }
        self.send_all([event])
    }

    /// [Sends](Self::send) all of the events, or none.
    #[inline]
    pub fn send_all(&mut self, events: impl IntoIterator<Item = Event>) -> Result<(), Violation> {
        self.output.atomically(|out| {
            for event in events {
                check_boundary(&event, &self.thread_id, &self.run_id)?;
                if is_about_call(&event) {
                    self.own_turn.end_message(out)?;
                }
                out.send(event)?;
            }
            Ok(())
        })
    }
}

/// Answers of models, of which many may be under way.
impl Producer {
    /// Adds a piece to a turn, and sends the events for it.
    #[inline(always)]
    pub fn write(&mut self, turn: &mut Turn, piece: impl Into<Piece>) -> Result<(), Violation> {
        let rest = match piece.into() {
            Piece::Text(delta) => turn.stream(&mut self.output, Kind::Text, delta).map(Piece::Text),
            Piece::Reasoning(delta) => {
                turn.stream(&mut self.output, Kind::Reasoning, delta).map(Piece::Reasoning)
            }
            other => Some(other),
        };
        rest.map_or(Ok(()), |piece| self.write_piece(turn, piece))
    }

    fn write_piece(&mut self, turn: &mut Turn, piece: Piece) -> Result<(), Violation> {
        let (out, no_event) = (&mut self.output, |_: &MessageId| None);
        match piece {
            Piece::Text(delta) => record(out, turn, |turn, out| turn.say(out, Kind::Text, delta)),
            Piece::Reasoning(delta) => {
                record(out, turn, |turn, out| turn.say(out, Kind::Reasoning, delta))
            }
            Piece::Sealed(value) => record(out, turn, |turn, out| turn.seal(out, value)),
            Piece::Metadata(metadata) => {
                turn.annotate(metadata);
                Ok(())
            }
            Piece::EndMessage => record(out, turn, |turn, out| turn.end_block(out)),
            Piece::Call(piece) => record(out, turn, |turn, out| turn.call(out, piece)),
            Piece::Result(id, content) => {
                record(out, turn, |turn, out| turn.answer(out, id, content))
            }
            Piece::StartText(id) => {
                record(out, turn, |turn, out| turn.start_message(out, Kind::Text, id, no_event))
            }
            Piece::StartReasoning(id) => record(out, turn, |turn, out| {
                turn.start_message(out, Kind::Reasoning, id, no_event)
            }),
            Piece::StartCall(id, name) => {
                record(out, turn, |turn, out| turn.start_call(out, id, name))
            }
            Piece::Usage(usage) => {
                self.add_usage(usage);
                Ok(())
            }
            Piece::Stop(reason) => {
                turn.stop = Some(reason);
                Ok(())
            }
        }
    }

    /// [Sends](Self::send) an event of another stream as part of a turn. With a turn for each
    /// stream, their calls stay apart even if they have the same ids at the same time. The ids of
    /// their messages must differ.
    #[inline]
    pub fn forward(&mut self, turn: &mut Turn, event: Event) -> Result<(), Violation> {
        check_boundary(&event, &self.thread_id, &self.run_id)?;
        turn.atomically(|turn| record(&mut self.output, turn, |turn, out| turn.forward(out, event)))
    }

    /// Makes all that `write` sends part of the turn's [`Answer`], whichever turn it is written to.
    /// It is for an upstream that runs several models, and so needs a turn for each.
    #[inline]
    pub fn within<T>(&mut self, turn: &mut Turn, write: impl FnOnce(&mut Self) -> T) -> T {
        let first_event = self.output.ledger.events.len();
        let written = write(self);
        transcribe(&self.output, turn, first_event);
        written
    }

    /// Closes what the turn's pieces opened, and returns what it came to. The turn is then as new.
    ///
    /// A call without arguments gets `{}`. One whose arguments are not one JSON value, or that its
    /// [`StopReason`] cuts off, gets an error as its result, so that nobody runs it. So does one that
    /// a later piece corrected, and the right one is sent as a new call.
    pub fn end_turn(&mut self, turn: &mut Turn) -> Result<Answer, Violation> {
        let mut answer = record(&mut self.output, turn, |turn, out| turn.close(out))?;
        let is_models_answer = turn.stop.is_some() || turn.transcript.is_some();
        if is_models_answer && turn.subagent.is_none() {
            self.last_stop = answer.stop.clone();
        }
        turn.complete(&mut answer);
        Ok(answer)
    }
}

/// The assistant's words, for a run that has one thing to say at a time.
impl Producer {
    /// Appends to the assistant's current message. After reasoning or a tool call it starts a new one.
    pub fn text(&mut self, delta: impl Into<Delta>) -> Result<(), Violation> {
        let delta = delta.into();
        self.output.atomically(|out| self.own_turn.say(out, Kind::Text, delta.clone()))?;
        self.spoken.add(self.own_turn.message_id(), &delta);
        Ok(())
    }

    /// Ends the assistant's current message, given all of its text, as providers repeat it at the end.
    /// Only what [`text`](Self::text) has not sent yet is sent. If `whole` does not start with what
    /// was sent, it is another message, and is sent as one.
    pub fn final_text(&mut self, whole: &str) -> Result<(), Violation> {
        self.output.atomically(|out| {
            if let Some(rest) = self.spoken.strip_from(whole) {
                self.own_turn.say(out, Kind::Text, rest.into())?;
            } else {
                self.own_turn.end_message(out)?;
                self.own_turn.say(out, Kind::Text, whole.into())?;
            }
            self.own_turn.end_message(out)
        })?;
        self.spoken = Spoken::default();
        Ok(())
    }

    /// Appends to the current reasoning message, which it opens inside a span of its own.
    pub fn reasoning(&mut self, delta: impl Into<Delta>) -> Result<(), Violation> {
        self.output.atomically(|out| self.own_turn.say(out, Kind::Reasoning, delta.into()))
    }

    /// Ends the message that [`text`](Self::text) or [`reasoning`](Self::reasoning) is writing, if any.
    pub fn end_message(&mut self) -> Result<(), Violation> {
        self.output.atomically(|out| self.own_turn.end_message(out))
    }

    /// Ends the current message and opens a tool call, which shares a message with the text and
    /// calls before it. Continue with `TOOL_CALL_ARGS`; several calls may be open at once.
    pub fn start_tool_call(
        &mut self,
        id: impl Into<ToolCallId>,
        name: impl Into<String>,
    ) -> Result<(), Violation> {
        self.output.atomically(|out| {
            self.own_turn.open_call_in_last_message(out, id.into(), name.into())?;
            Ok(())
        })
    }

    /// Sends a whole tool call. Empty arguments are sent as `{}`.
    pub fn tool_call(
        &mut self,
        id: impl Into<ToolCallId>,
        name: impl Into<String>,
        arguments: &str,
    ) -> Result<(), Violation> {
        self.output.atomically(|out| {
            let (id, _) = self.own_turn.open_call_in_last_message(out, id.into(), name.into())?;
            out.send(Event::tool_call_args(&id, arguments))?;
            out.ledger.end_call(&id, None, None)
        })
    }

    /// Answers a tool call that the agent ran itself, and ends its arguments if they are open. What
    /// follows is a new message.
    pub fn tool_result(
        &mut self,
        id: impl Into<ToolCallId>,
        content: impl Into<Content>,
    ) -> Result<(), Violation> {
        self.output.atomically(|out| self.own_turn.answer(out, id.into(), content.into()))?;
        self.spoken = Spoken::default();
        Ok(())
    }

    /// Makes the message with this id the current one.
    #[inline]
    pub(crate) fn switch_to_message(&mut self, id: MessageId) -> Result<(), Violation> {
        if self.own_turn.open_message(&self.output) == Some((Kind::Text, &id)) {
            return Ok(());
        }
        self.output.atomically(|out| self.own_turn.start_message(out, Kind::Text, id, |_| None))
    }

    /// Ends the current message, and keeps later tool calls out of it.
    pub(crate) fn leave_message(&mut self) -> Result<(), Violation> {
        self.output.atomically(|out| {
            self.own_turn.end_message(out)?;
            out.ledger.forget_last_message(&None);
            Ok(())
        })
    }
}

/// Ending the run.
impl Producer {
    /// Adds to the usage that the run reports when it ends, summed by provider and model.
    pub fn add_usage(&mut self, usage: TokenUsage) {
        add_to(&mut self.usage, usage);
    }

    /// The usage so far.
    pub fn usage(&self) -> &[TokenUsage] {
        &self.usage
    }

    /// Closes what is open and ends the run as a success that names its unanswered tool calls. A call
    /// whose arguments are half written gets an error as its result.
    pub fn finish(&mut self) {
        self.end_by(Outcome::success());
    }

    /// Closes what is open and ends the run to wait for answers. There must be at least one interrupt.
    pub fn interrupt(
        &mut self,
        interrupts: impl IntoIterator<Item = Interrupt>,
    ) -> Result<(), Violation> {
        let outcome = Outcome::interrupt(Vec::from_iter(interrupts));
        self.finish_with(self.finished_event().outcome(outcome))
    }

    /// Closes what is open and ends the run as cancelled.
    pub fn cancel(&mut self) {
        self.end_by(Outcome::cancelled());
    }

    /// Ends the run with `RUN_ERROR`. Open items stay unclosed, so that none looks complete. If a
    /// reader would refuse the event, only its code and the start of its message are sent.
    pub fn fail(&mut self, mut error: RunError) {
        if self.has_ended() {
            return;
        }
        error.usage = self.total_usage(std::mem::take(&mut error.usage));
        let mut plain = RunError::new(clip(&error.message));
        plain.code = error.code.as_ref().map(|code| clip(code.as_str()).into());

        let ledger = &mut self.output.ledger;
        if ledger.emit(error.into()).is_err() {
            ledger.emit_of_any_size(plain.into()).expect("an active run may fail");
        }
        self.output.settle(Changes::Keep);
    }

    /// This run's `RUN_FINISHED`, to fill in and hand to [`finish_with`](Self::finish_with).
    pub fn finished_event(&self) -> RunFinished {
        RunFinished::new(&self.thread_id, &self.run_id)
    }

    /// Closes what is open and ends the run with a `RUN_FINISHED` of your own, which may carry a
    /// result or metadata. The usage and the unanswered tool calls are added to it.
    pub fn finish_with(&mut self, mut finished: RunFinished) -> Result<(), Violation> {
        if self.has_ended() {
            return Ok(());
        }
        finished.usage = self.total_usage(std::mem::take(&mut finished.usage));
        if self.last_stop != StopReason::Complete {
            let metadata = finished.metadata.get_or_insert_default();
            metadata.entry(FINISH_REASON_KEY).or_insert(clip(self.last_stop.as_str()).into());
        }
        self.output.atomically(|out| {
            check_ending(&finished, &self.thread_id, &self.run_id)?;
            close_all(out, &mut finished)?;
            out.ledger.emit(finished.into())
        })
    }

    fn end_by(&mut self, outcome: Outcome) {
        // Only its list of ids can be too large for a reader, and the run must end even so.
        if self.finish_with(self.finished_event().outcome(outcome)).is_err() {
            let code = ErrorCode::ModelError;
            self.fail(RunError::new(code.friendly_message()).code(code));
        }
    }

    /// The usage so far with `more`, without entries whose counts no reader would take.
    fn total_usage(&self, more: Vec<TokenUsage>) -> Vec<TokenUsage> {
        let mut total = self.usage.clone();
        for usage in more {
            add_to(&mut total, usage);
        }
        total.retain(|usage| check_within(usage, &Limits::default()).is_ok());
        total
    }
}

/// Makes one write to a turn, and adds its events to the turn's transcript.
#[inline]
fn record<T>(
    out: &mut Output,
    turn: &mut Turn,
    write: impl FnOnce(&mut Turn, &mut Output) -> Result<T, Violation>,
) -> Result<T, Violation> {
    let first_event = out.ledger.events.len();
    let written = out.atomically(|out| write(turn, out))?;
    transcribe(out, turn, first_event);
    Ok(written)
}

#[inline]
fn transcribe(out: &Output, turn: &mut Turn, first_event: usize) {
    if let Some(transcript) = &mut turn.transcript {
        for event in out.ledger.events.iter().skip(first_event) {
            transcript.apply(event);
        }
    }
}

#[inline]
fn is_about_call(event: &Event) -> bool {
    matches!(event, Event::ToolCallStart(_) | Event::ToolCallChunk(_) | Event::ToolCallResult(_))
}

/// What a writer owes for a run's first and last event, and readers do not insist on.
#[inline]
fn check_boundary(event: &Event, thread_id: &ThreadId, run_id: &RunId) -> Result<(), Violation> {
    match event {
        Event::RunStarted(_) => {
            Err(Violation::new(Rule::RunAlreadyStarted, "", "a producer writes one run"))
        }
        Event::RunFinished(finished) => check_ending(finished, thread_id, run_id),
        _ => Ok(()),
    }
}

fn check_ending(
    finished: &RunFinished,
    thread_id: &ThreadId,
    run_id: &RunId,
) -> Result<(), Violation> {
    check_ids((&finished.thread_id, &finished.run_id), (thread_id, run_id))?;
    check_interrupts(finished)
}

fn add_to(total: &mut Vec<TokenUsage>, usage: TokenUsage) {
    let is_same =
        |known: &&mut TokenUsage| known.provider == usage.provider && known.model == usage.model;
    match total.iter_mut().find(is_same) {
        Some(known) => known.add(&usage),
        None => total.push(usage),
    }
}

/// Closes what is open, newest first, and notes in `finished` what that leaves for the reader.
fn close_all(out: &mut Output, finished: &mut RunFinished) -> Result<(), Violation> {
    out.chunks.forget();
    let ledger = &mut out.ledger;
    ledger.forget_step_sharers();
    let outcome = finished.outcome.get_or_insert_with(Outcome::success);
    let is_cancelled = matches!(outcome, Outcome::Cancelled(_));
    let mut aborted = Vec::new();
    for (item, owner) in ledger.run.open_items() {
        // A subagent's error has ended its calls.
        if !ledger.run.is_open(&item) {
            continue;
        }
        if is_cancelled && matches!(item.kind, Kind::Text | Kind::Reasoning | Kind::ToolCall) {
            aborted.push(Value::from(item.id.as_str()));
        }
        if item.kind != Kind::ToolCall || is_cancelled {
            ledger.emit(closing(&item, owner, outcome))?;
            continue;
        }
        let id = ToolCallId(item.id);
        let arguments = ledger.calls.arguments(&id);
        if arguments.are_half_written() || arguments == Arguments::Awaited {
            ledger.refuse_call(&id, &owner, Fault::CutOff)?;
        } else {
            ledger.end_call(&id, owner, None)?;
        }
    }

    if let Outcome::Success(success) = outcome {
        success.pending_tool_call_ids = ledger.calls.of_run().unanswered().cloned().collect();
    } else if is_cancelled {
        let metadata = finished.metadata.get_or_insert_default();
        match metadata.get_mut(ABORTED_KEY) {
            // A forwarded ending has a list of its own.
            Some(Value::Array(listed)) => listed.append(&mut aborted),
            _ => _ = metadata.insert(ABORTED_KEY.into(), aborted.into()),
        }
    }
    Ok(())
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
