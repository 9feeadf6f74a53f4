//! One answer of a model, or one forwarded stream, as part of a run.

use std::convert::Infallible;
use std::pin::pin;

use agui_core::{Answer, Event, Piece, StopReason};
use futures_util::{Stream, StreamExt};

use super::run::Run;
use crate::error::AgentError;
use crate::session::ModelTrace;

/// One answer of a model. Give it the model's pieces, and it opens and closes messages and calls.
/// Any number may be under way at once.
///
/// ```
/// use agui_core::{CallPiece, Piece};
///
/// # async fn agent(run: agui_server::Run) -> Result<(), agui_server::AgentError> {
/// let mut turn = run.turn();
/// turn.push(Piece::Text("Let me look.".into())).await?;
/// turn.push(CallPiece::new(r#"{"city":"Rome"}"#).id("call_0").name("weather")).await?;
/// for call in turn.end().await?.calls {
///     run.tool_result(call.id, "Sunny.").await?;
/// }
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
pub struct Turn {
    run: Run,
    turn: agui_core::Turn,
    /// A stream that it forwards has not come to a good end.
    is_cut_off: bool,
    trace: ModelTrace,
}

/// Answers of models, and streams of events.
impl Run {
    /// Begins one answer of a model. Nothing is sent until it gets a piece.
    pub fn turn(&self) -> Turn {
        let turn = agui_core::Turn::new().with_subagent(self.subagent.clone());
        Turn { run: self.clone(), turn, is_cut_off: false, trace: ModelTrace::start() }
    }

    /// [Sends](Self::send) each event of a stream, which may be a whole run. One that starts a run
    /// and stops before its end is an error.
    pub async fn forward(&self, events: impl Stream<Item = Event>) -> Result<(), AgentError> {
        self.try_forward(events.map(Ok::<_, Infallible>)).await
    }

    /// [Forwards](Self::forward) a stream that can fail. If it does, or is dropped midway, you may try
    /// again: each of its calls that has no result then gets an error as one.
    pub async fn try_forward<E: Into<AgentError>>(
        &self,
        events: impl Stream<Item = Result<Event, E>>,
    ) -> Result<(), AgentError> {
        // Forwarded events need not come from a model.
        let trace = ModelTrace::none();
        let mut turn = Turn { run: self.clone(), turn: self.new_turn(), is_cut_off: false, trace };
        turn.try_forward(events).await?;
        // A forwarded run that was cancelled has stopped this one, which is not an error.
        if !self.is_stopped() {
            turn.end().await?;
        }
        Ok(())
    }
}

impl Turn {
    /// Sends the events for one piece of the answer.
    pub async fn push(&mut self, piece: impl Into<Piece>) -> Result<(), AgentError> {
        let piece = piece.into();
        self.trace.note_chunk();
        if let Piece::Usage(usage) = &piece {
            self.trace.add_usage(usage);
        }
        self.run.write(|producer| producer.write(&mut self.turn, piece)).await
    }

    /// [Sends](Run::send) an event as part of the answer, for a source that gives events.
    pub async fn send(&mut self, event: impl Into<Event>) -> Result<(), AgentError> {
        let event = event.into();
        self.trace.note_event(&event);
        self.run.send_in(Some(&mut self.turn), event).await
    }

    /// [Forwards](Run::try_forward) a stream as part of the answer. If that fails, the turn has
    /// stopped for [`StopReason::Failed`].
    pub async fn try_forward<E: Into<AgentError>>(
        &mut self,
        events: impl Stream<Item = Result<Event, E>>,
    ) -> Result<(), AgentError> {
        let was_cut_off = std::mem::replace(&mut self.is_cut_off, true);
        let mut events = pin!(events);
        let mut is_in_run = false;
        while let Some(event) = events.next().await.transpose().map_err(Into::into)? {
            match event {
                Event::RunStarted(_) => is_in_run = true,
                Event::RunFinished(_) => is_in_run = false,
                _ => {}
            }
            self.send(event).await?;
        }
        if is_in_run {
            return Err("the forwarded stream stopped before its run ended".into());
        }
        self.is_cut_off = was_cut_off;
        Ok(())
    }

    /// Closes what its pieces opened, and returns its messages, its whole calls and why it stopped.
    pub async fn end(mut self) -> Result<Answer, AgentError> {
        if std::mem::take(&mut self.is_cut_off) {
            self.push(Piece::Stop(StopReason::Failed)).await?;
        }
        let answer = self.run.write(|producer| producer.end_turn(&mut self.turn)).await;
        self.trace.end(answer.as_ref().map(|answer| &answer.stop));
        answer
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        if self.is_cut_off {
            let turn = std::mem::take(&mut self.turn);
            self.run.session.lock().cut_off.push(turn);
        }
    }
}
