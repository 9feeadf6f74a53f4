//! What the session's lock guards: the run that is being written, and the bytes that it has made.

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use agui_core::event::{RunFinished, RunStarted};
use agui_core::outcome::{ABORTED_KEY, Interrupt, Outcome, TokenUsage};
use agui_core::{
    Conversation, Event, Json, MessageId, Metadata, Piece, Producer, RunInput, StopReason, Turn,
    Violation,
};
use tokio::sync::Notify;
use tokio::time::Instant;

use super::encoder::Encoder;
use super::key::RunKey;
use super::outbox::{Link, Outbox};
use super::outcome::RunOutcome;
use super::settings::Settings;
use super::trace::RunTrace;
use crate::error::AgentError;

/// A writer that has held its thread this long lets the connection send what it wrote.
const TIME_SLICE: Duration = Duration::from_millis(1);

pub(crate) struct State {
    pub producer: Producer,
    pub interrupts: Vec<Interrupt>,
    /// What must be finished before the run ends, if the agent does not do so.
    pub unfinished: Vec<(MessageId, Arc<dyn Unfinished>)>,
    /// When to send what those hold back.
    pub(super) catch_up_at: Option<Instant>,
    /// The current write is an update of a document, which may be [paced](super::pace).
    pub is_paced: bool,
    /// The turns of forwarded streams that failed. Their calls get errors as results only if the run
    /// goes on, so that a run which fails with its upstream arrives as the upstream sent it.
    pub cut_off: Vec<Turn>,
    pub trace: RunTrace,
    /// It is notified of each tool's result.
    pub on_result: Option<Arc<Notify>>,
    /// It may change each interrupt before that is sent.
    pub on_interrupt: Option<InterruptEditor>,
    pub(super) outbox: Outbox,
    pub(super) stop: Option<Stop>,
    pub(super) driver: Option<Waker>,
    /// When the agent last got its thread.
    pub(super) resumed_at: Instant,
    /// The result and the metadata that the run will end with.
    last_event: RunFinished,
    /// The messages, if anyone will want them. The state is the producer's.
    pub transcript: Option<Conversation>,
    started_at: Instant,
    first_token_at: Option<Instant>,
}

type InterruptEditor = Box<dyn Fn(&mut Interrupt) + Send>;

/// Why no more may be written. The first reason stays.
#[derive(Clone, Debug)]
pub(super) enum Stop {
    Cancelled,
    /// The server cannot go on with the run, which makes it a failure.
    Fault(Box<str>),
    /// The agent is done, and the last events are being made.
    Ending,
}

/// Something whose last events must be sent however the run ends, such as a component.
pub(crate) trait Unfinished: Send + Sync {
    /// It may take long, so it is called without the session's lock.
    fn last_events(&self) -> Vec<Event>;

    /// Makes events of what it holds back. This too is called without the session's lock.
    fn catch_up(&self);

    /// Sends the events that it has made.
    fn send(&self, producer: &mut Producer) -> Result<(), Violation>;
}

/// What a run came to.
pub(crate) struct Ended {
    pub outcome: RunOutcome,
    /// It is empty unless the session keeps a transcript.
    pub conversation: Conversation,
    /// The event that ended it, if the session keeps a transcript.
    #[cfg_attr(not(feature = "threads"), expect(dead_code))]
    pub last_event: Option<Event>,
    pub usage: Vec<TokenUsage>,
    pub time_to_first_token: Option<Duration>,
    pub duration: Duration,
}

impl State {
    pub(super) fn new(
        key: RunKey,
        input: &RunInput,
        settings: Settings,
        encoder: Box<dyn Encoder>,
        transcript: Option<Conversation>,
    ) -> Self {
        let now = Instant::now();
        let mut started = RunStarted::new(&input.thread_id, &input.run_id);
        started.parent_run_id.clone_from(&input.parent_run_id);
        let mut buffer = uuid::Uuid::encode_buffer();
        let producer = Producer::start(started)
            .with_limits(settings.limits)
            .with_input(input)
            .with_id_prefix(uuid::Uuid::new_v4().simple().encode_lower(&mut buffer));
        let transcript =
            transcript.map(|kept| kept.with_limits(settings.limits.without_memory_limits()));
        let mut state = Self {
            last_event: producer.finished_event(),
            producer,
            interrupts: Vec::new(),
            unfinished: Vec::new(),
            catch_up_at: None,
            is_paced: false,
            cut_off: Vec::new(),
            trace: RunTrace::start(key, input),
            on_result: None,
            on_interrupt: None,
            outbox: Outbox::new(settings, encoder, now),
            stop: None,
            driver: None,
            resumed_at: now,
            transcript,
            started_at: now,
            first_token_at: None,
        };
        state.flush(now);
        state
    }

    #[inline]
    pub fn is_stopped(&self) -> bool {
        self.stop.is_some() || self.outbox.link() != Link::Open
    }

    pub fn set_result(&mut self, result: Json) {
        self.last_event.result = Some(result);
    }

    /// Has the driver call [`Unfinished::catch_up`] within `wait`.
    #[cfg(feature = "schema")]
    pub fn catch_up_within(&mut self, wait: Duration) {
        let due = Instant::now() + wait;
        if self.catch_up_at.is_none_or(|earlier| due < earlier) {
            self.catch_up_at = Some(due);
            self.wake_driver();
        }
    }

    /// Keeps what the last event of a forwarded run reports. The server ends the run itself.
    pub fn take_ending(
        &mut self,
        finished: RunFinished,
        is_subagents: bool,
    ) -> Result<(), AgentError> {
        for usage in finished.usage {
            self.producer.add_usage(usage);
        }
        if !is_subagents {
            self.last_event.result = finished.result.or(self.last_event.result.take());
            self.last_event.metadata = finished.metadata;
        }
        match finished.outcome {
            Some(Outcome::Interrupt(interrupted)) => self.interrupts.extend(interrupted.interrupts),
            Some(Outcome::Cancelled(_)) if is_subagents => {
                return Err("the forwarded run was cancelled".into());
            }
            Some(Outcome::Cancelled(_)) => self.stop_for(Stop::Cancelled),
            _ => {}
        }
        Ok(())
    }

    pub(super) fn stop_for(&mut self, reason: Stop) {
        self.stop.get_or_insert(reason);
        self.wake_driver();
    }

    /// The outcome of a run that has been stopped from outside its agent.
    pub(super) fn stop_outcome(&self) -> Option<RunOutcome> {
        match (&self.stop, self.outbox.link()) {
            (Some(Stop::Fault(fault)), _) => Some(RunOutcome::Failed(AgentError::from(&**fault))),
            (Some(Stop::Cancelled), _) => Some(RunOutcome::Cancelled),
            (_, Link::Disconnected) => Some(RunOutcome::Disconnected),
            (_, Link::Stalled) => Some(RunOutcome::Stalled),
            _ => None,
        }
    }

    pub(super) fn wake_driver(&mut self) {
        if let Some(driver) = self.driver.take() {
            driver.wake();
        }
    }

    /// Runs `write` and queues its events. It also returns whether the writer should yield.
    #[inline]
    pub(super) fn write<T>(
        &mut self,
        write: impl FnOnce(&mut Self) -> Result<T, AgentError>,
    ) -> (Result<T, AgentError>, bool) {
        let now = Instant::now();
        let had_token = self.first_token_at.is_some();
        let deadline = self.outbox.deadline();
        let settled = if self.cut_off.is_empty() { Ok(()) } else { self.end_cut_off_turns() };
        let mut result = settled.and_then(|()| write(self));
        self.flush(now);
        if let Some(overflow) = self.outbox.overflow().cloned() {
            self.stop_for(Stop::Fault(overflow.to_string().into()));
            result = Err(overflow.into());
        }
        if self.outbox.deadline().is_some_and(|due| Some(due) != deadline) {
            self.wake_driver();
        }
        let is_first_token = !had_token && self.first_token_at.is_some();
        let should_yield = is_first_token || now >= self.resumed_at + TIME_SLICE;
        if should_yield {
            self.resumed_at = now;
        }
        (result, should_yield)
    }

    #[cold]
    fn end_cut_off_turns(&mut self) -> Result<(), AgentError> {
        for mut turn in std::mem::take(&mut self.cut_off) {
            self.producer.write(&mut turn, Piece::Stop(StopReason::Failed))?;
            self.producer.end_turn(&mut turn)?;
        }
        Ok(())
    }

    /// Sends the run's last events. The outcome becomes a failure if they cannot be sent.
    /// `unfinished` are the components that the agent has left open.
    pub(super) fn end(&mut self, outcome: RunOutcome, unfinished: &[MessageId]) -> Ended {
        let now = Instant::now();
        let mut outcome = self.send_ending(outcome, unfinished).unwrap_or_else(RunOutcome::Failed);
        if let RunOutcome::Failed(error) = &outcome {
            let mut event = error.event().clone();
            list_as_aborted(unfinished, &mut event.metadata);
            self.producer.fail(event);
        }
        let mut last_event =
            self.transcript.as_ref().and_then(|_| self.producer.ready().last().cloned());
        self.flush(now);
        if let RunOutcome::Interrupted(interrupts) = &mut outcome {
            *interrupts = std::mem::take(&mut self.interrupts);
        }
        if let Some(overflow) = self.outbox.overflow()
            && !matches!(outcome, RunOutcome::Failed(_))
        {
            // The producer has finished, but the client has not seen that.
            let error = AgentError::from(overflow.clone());
            last_event = Some(error.event().clone().into());
            self.outbox.push(error.event().clone().into(), now);
            outcome = RunOutcome::Failed(error);
        }
        self.outbox.set_link(Link::Saving);

        let mut conversation = self.transcript.take().unwrap_or_default();
        conversation.set_state(self.producer.state().clone());
        Ended {
            outcome,
            conversation,
            last_event,
            usage: self.producer.usage().to_vec(),
            time_to_first_token: self.first_token_at.map(|at| at - self.started_at),
            duration: now - self.started_at,
        }
    }

    fn send_ending(
        &mut self,
        outcome: RunOutcome,
        unfinished: &[MessageId],
    ) -> Result<RunOutcome, AgentError> {
        if !matches!(outcome, RunOutcome::Failed(_)) {
            self.end_cut_off_turns()?;
        }
        let mut last_event = self.last_event.clone();
        match outcome {
            RunOutcome::Failed(error) => return Err(error),
            RunOutcome::Success if !self.interrupts.is_empty() => {
                let mut interrupts = std::mem::take(&mut self.interrupts);
                if let Some(edit) = &self.on_interrupt {
                    for interrupt in &mut interrupts {
                        edit(interrupt);
                    }
                }
                self.producer.finish_with(last_event.outcome(Outcome::interrupt(interrupts)))?;
                // `end` fills these in as they are sent.
                return Ok(RunOutcome::Interrupted(Vec::new()));
            }
            RunOutcome::Success | RunOutcome::Interrupted(_) => {}
            RunOutcome::Cancelled | RunOutcome::Disconnected | RunOutcome::Stalled => {
                last_event.result = None;
                last_event.outcome = Some(Outcome::cancelled());
                list_as_aborted(unfinished, &mut last_event.metadata);
            }
        }
        self.producer.finish_with(last_event)?;
        Ok(outcome)
    }

    #[inline]
    fn flush(&mut self, now: Instant) {
        let is_paced = std::mem::take(&mut self.is_paced);
        for event in self.producer.drain() {
            // Nearly every event is a delta that needs none of the rest.
            if self.transcript.is_none() && self.first_token_at.is_some() && event.delta().is_some()
            {
                self.outbox.push(event, now);
                continue;
            }
            if self.first_token_at.is_none()
                && (event.delta().is_some() || matches!(event, Event::ActivitySnapshot(_)))
            {
                self.first_token_at = Some(now);
            }
            if let Event::RunFinished(RunFinished {
                outcome: Some(Outcome::Interrupt(sent)), ..
            }) = &event
            {
                // The producer may have renamed their calls.
                self.interrupts.clone_from(&sent.interrupts);
            }
            self.trace.note_event(&event);
            if let (Event::ToolCallResult(_), Some(listener)) = (&event, &self.on_result) {
                listener.notify_one();
            }
            let is_state = matches!(event, Event::StateSnapshot(_) | Event::StateDelta(_));
            let kept = (self.transcript.is_some() && !is_state).then(|| event.clone());
            if is_paced {
                self.outbox.push_paced(event, now);
            } else {
                self.outbox.push(event, now);
            }
            // The hook must not save what was too large to reach the client.
            if let (Some(transcript), Some(event), None) =
                (&mut self.transcript, kept, self.outbox.overflow())
            {
                transcript.apply(&event);
            }
        }
    }
}

/// A component that is finished for its agent looks whole, so the run's last event says that it is not.
fn list_as_aborted(ids: &[MessageId], metadata: &mut Option<Metadata>) {
    if !ids.is_empty() {
        let listed = ids.iter().map(MessageId::as_str).collect();
        metadata.get_or_insert_default().insert(ABORTED_KEY.into(), listed);
    }
}
