//! Applies steps to a run.

use agui_core::event::RunFinished;
use agui_core::outcome::{FINISH_REASON_KEY, Interrupt, Outcome, TokenUsage};
use agui_core::{Event, MessageId, Piece, Producer, StopReason, SubagentRunId, ToolCallId, Turn};
use foldhash::HashMap;

use super::lane::Lane;
use super::step::{LaneId, MAIN_LANE, Step};
use super::verdict::Verdict;
use crate::error::Error;

const NO_RESULT: &str = "Error: the answer failed before this call had a result.";

#[derive(Debug, Default)]
pub(super) struct Writer {
    pub subagent: Option<SubagentRunId>,
    /// The response's running total, which is added to the run at its end.
    pub usage: Option<TokenUsage>,
    /// By their ids. A lane is made when its first step comes.
    lanes: Vec<Option<Box<Lane>>>,
    /// That of the lanes which have been closed.
    verdict: Verdict,
    /// The assistant's message that was written last.
    last_message: Option<MessageId>,
    /// The calls of closed lanes that have no result: by the upstream's id, the client's.
    unanswered: HashMap<ToolCallId, ToolCallId>,
    activities: HashMap<String, MessageId>,
}

impl Writer {
    /// Returns the run's last event, if `step` ends the response. The step is used up.
    #[inline]
    pub fn write(
        &mut self,
        run: &mut Producer,
        lane: LaneId,
        step: &mut Step,
    ) -> Result<Option<Box<RunFinished>>, Error> {
        match step {
            Step::Text(kind, text) => self.lane(lane).say(run, *kind, text)?,
            other => return self.write_other(run, lane, std::mem::replace(other, Step::Close)),
        }
        Ok(None)
    }

    #[inline(never)]
    fn write_other(
        &mut self,
        run: &mut Producer,
        lane: LaneId,
        step: Step,
    ) -> Result<Option<Box<RunFinished>>, Error> {
        match step {
            Step::Text(kind, text) => self.lane(lane).say(run, kind, &text)?,
            Step::Call(piece) => self.lane(lane).write(run, piece.into())?,
            Step::Piece(piece) => self.lane(lane).write(run, *piece)?,
            Step::Seal(value, details) => self.lane(lane).seal(run, value, details)?,
            Step::Stop(reason, spelled) => self.lane(lane).verdict.stop(reason, spelled),
            Step::Refusal(words) => self.lane(lane).verdict.refuse(&words),
            Step::Usage(usage) => self.usage = Some(*usage),
            Step::Activity { key, kind, content } => {
                let id = match key {
                    Some(key) => self.activities.entry(key).or_insert_with(|| run.new_id()).clone(),
                    None => run.new_id(),
                };
                self.send(run, Event::activity_snapshot(id, kind, content))?;
            }
            Step::Event(event) => self.send(run, *event)?,
            Step::Result(given_id, text) => {
                let id = self.unanswered.remove(&given_id).unwrap_or(given_id);
                run.write(&mut self.new_turn(), Piece::Result(id, text.into()))?;
            }
            Step::JoinLastMessage => {
                let open =
                    self.lanes.iter().flatten().rev().find_map(|lane| lane.turn.message_id());
                let message = open.or(self.last_message.as_ref()).cloned();
                self.lane(lane).turn = self.new_turn().with_message_id(message);
            }
            Step::LeaveLastMessage => self.last_message = None,
            Step::ForgetStops => self.verdict = Verdict::default(),
            Step::Close => self.close(run, lane)?,
            Step::Abandon => self.abandon_lane(run, lane)?,
            Step::Finish(interrupts) => return self.finish(run, interrupts).map(Some),
            Step::Cancel => {
                self.release(run)?;
                return Ok(Some(Box::new(run.finished_event().outcome(Outcome::cancelled()))));
            }
            Step::Fail(error) => {
                self.release(run)?;
                return Err(error);
            }
        }
        Ok(None)
    }

    #[inline(always)]
    fn lane(&mut self, id: LaneId) -> &mut Lane {
        if self.lanes.len() <= id {
            self.lanes.resize_with(id + 1, || None);
        }
        let subagent = &self.subagent;
        self.lanes[id].get_or_insert_with(|| Lane::new(subagent))
    }

    fn new_turn(&self) -> Turn {
        Turn::without_transcript().with_subagent(self.subagent.clone())
    }

    fn send(&mut self, run: &mut Producer, event: Event) -> Result<(), Error> {
        Ok(run.forward(&mut self.lane(MAIN_LANE).turn, event)?)
    }

    fn release(&mut self, run: &mut Producer) -> Result<(), Error> {
        for lane in self.lanes.iter_mut().flatten() {
            lane.release(run)?;
        }
        Ok(())
    }

    fn close(&mut self, run: &mut Producer, id: LaneId) -> Result<(), Error> {
        let Some(mut lane) = self.lanes.get_mut(id).and_then(Option::take) else { return Ok(()) };
        lane.write(run, Piece::Stop(lane.verdict.reason()))?;
        self.last_message = lane.turn.message_id().cloned();
        let answer = run.end_turn(&mut lane.turn)?;
        self.unanswered.extend(answer.call_ids);
        // A turn changes its stop for one cause alone: it has arguments for which no name came.
        if answer.stop != lane.verdict.reason() {
            lane.verdict.stop(answer.stop, "tool_call_without_name".into());
        }
        self.verdict.add(lane.verdict);
        Ok(())
    }

    fn abandon_lane(&mut self, run: &mut Producer, id: LaneId) -> Result<(), Error> {
        let Some(mut lane) = self.lanes.get_mut(id).and_then(Option::take) else { return Ok(()) };
        lane.write(run, Piece::Stop(StopReason::Failed))?;
        run.end_turn(&mut lane.turn)?;
        Ok(())
    }

    pub fn abandon(&mut self, run: &mut Producer) -> Result<(), Error> {
        for id in 0..self.lanes.len() {
            self.abandon_lane(run, id)?;
        }
        let mut unanswered = Vec::from_iter(self.unanswered.drain().map(|(_, id)| id));
        unanswered.sort_unstable();
        for id in unanswered {
            run.write(&mut self.new_turn(), Piece::Result(id, NO_RESULT.into()))?;
        }
        Ok(())
    }

    fn finish(
        &mut self,
        run: &mut Producer,
        mut interrupts: Vec<Interrupt>,
    ) -> Result<Box<RunFinished>, Error> {
        // Nothing is closed before a failure, so that no half message looks complete.
        self.release(run)?;
        let closed = std::mem::take(&mut self.verdict);
        let main = &mut self.lane(MAIN_LANE).verdict;
        main.add(closed);
        main.check()?;
        for id in MAIN_LANE + 1..self.lanes.len() {
            self.abandon_lane(run, id)?;
        }
        self.close(run, MAIN_LANE)?;
        self.verdict.check()?;

        let mut finished = run.finished_event();
        let reason = self.verdict.reason();
        if reason != StopReason::Complete {
            let metadata = finished.metadata.get_or_insert_default();
            metadata.insert(FINISH_REASON_KEY.into(), reason.as_str().into());
        }
        for interrupt in &mut interrupts {
            if interrupt.id.is_empty() {
                interrupt.id = run.new_id();
            }
            let given_id = interrupt.tool_call_id.as_ref();
            if let Some(sent_id) = given_id.and_then(|id| self.unanswered.get(id)) {
                interrupt.tool_call_id = Some(sent_id.clone());
            }
        }
        if !interrupts.is_empty() {
            finished = finished.outcome(Outcome::interrupt(interrupts));
        }
        Ok(Box::new(finished))
    }
}
