//! The events of another stream, as part of a turn.

use super::{ForwardedCall, Turn};
use crate::order::{Changes, Item, Kind};
use crate::rules::Violation;
use crate::types::Event;
use crate::types::event::RunFinished;
use crate::types::outcome::{FINISH_REASON_KEY, Outcome};
use crate::write::assembly::Fault;
use crate::write::calls::replace_call_ids;
use crate::write::output::Output;
use crate::write::stop::StopReason;

impl Turn {
    /// Learns from the last event of a forwarded run, which is not itself forwarded. The turn takes
    /// its reason for stopping, and its interrupts get the turn's subagent and call ids.
    pub fn learn_ending(&mut self, finished: &mut RunFinished) {
        let reason =
            finished.metadata.as_ref().and_then(|metadata| metadata.get(FINISH_REASON_KEY));
        let reason = reason.and_then(|reason| reason.as_str()).map(StopReason::from_provider);
        self.stop = reason.or(self.stop.take()).or(Some(StopReason::Complete));
        let Some(Outcome::Interrupt(interrupted)) = &mut finished.outcome else { return };
        for interrupt in &mut interrupted.interrupts {
            if interrupt.subagent_run_id.is_none() {
                interrupt.subagent_run_id.clone_from(&self.subagent);
            }
            if let Some(sent_id) =
                interrupt.tool_call_id.as_ref().and_then(|id| self.sent_ids.get(id))
            {
                interrupt.tool_call_id = Some(sent_id.clone());
            }
        }
    }

    /// For a write that changes the turn as it goes. If it fails, the changes are taken back.
    #[inline]
    pub(in crate::write) fn atomically<T>(
        &mut self,
        write: impl FnOnce(&mut Self) -> Result<T, Violation>,
    ) -> Result<T, Violation> {
        let call_count = self.forwarded.len();
        self.settle(Changes::Keep);
        let result = write(self);
        if result.is_err() {
            self.forwarded.truncate(call_count);
            self.settle(Changes::Undo);
        }
        result
    }

    #[inline]
    fn settle(&mut self, changes: Changes) {
        self.sent_ids.settle(changes);
        if let Some(chunks) = &mut self.chunks {
            chunks.settle(changes);
        }
    }

    #[inline]
    pub(in crate::write) fn forward(
        &mut self,
        out: &mut Output,
        event: Event,
    ) -> Result<(), Violation> {
        let passes = self.chunks.as_ref().map_or(!event.is_chunk(), |chunks| chunks.passes(&event));
        if passes {
            return self.forward_expanded(out, event);
        }
        let mut chunks = self.chunks.take().unwrap_or_default();
        // This starts the undo log of a new one.
        chunks.settle(Changes::Keep);
        let result = chunks.expand(event, &mut |event| self.forward_expanded(out, event));
        self.chunks = Some(chunks);
        result
    }

    #[inline]
    fn forward_expanded(&mut self, out: &mut Output, mut event: Event) -> Result<(), Violation> {
        let Event::ToolCallStart(mut start) = event else {
            if !self.sent_ids.is_empty() {
                replace_call_ids(&mut event, |given| self.sent_ids.get(given).cloned());
            }
            return self.send(out, event);
        };
        let given_id = start.tool_call_id.clone();
        let own = self.sent_ids.get(&given_id);
        if let Some(sent_id) = own {
            start.tool_call_id = sent_id.clone();
        }
        // Starting one's own open call again is a fault, which the run must get to refuse.
        let is_own_and_open = own.is_some_and(|sent_id| out.ledger.is_call_open(sent_id));
        if !is_own_and_open && !out.ledger.calls.may_keep_id(&start, own.is_some()) {
            start.tool_call_id = given_id.clone();
            out.ledger.rename(&mut start);
        }
        let sent_id = start.tool_call_id.clone();
        self.send(out, start.into())?;
        out.ledger.calls.await_arguments(&sent_id);
        self.sent_ids.insert(given_id.clone(), sent_id.clone());
        self.forwarded.push(ForwardedCall { given_id, sent_id });
        Ok(())
    }

    /// Closes what the stream has left open, as far as its `stop` makes that right.
    pub(super) fn settle_forwarded(
        &self,
        out: &mut Output,
        stop: &StopReason,
    ) -> Result<(), Violation> {
        for (position, ForwardedCall { given_id, sent_id }) in self.forwarded.iter().enumerate() {
            if !out.ledger.is_call_open(sent_id) {
                if stop.is_failure() && out.ledger.calls.of_run().is_unanswered(sent_id) {
                    out.ledger.answer_with_fault(sent_id, &self.subagent, Fault::CutOff)?;
                }
                continue;
            }
            let ran_out = *stop == StopReason::Length && position + 1 == self.forwarded.len();
            let item = Item::new(Kind::ToolCall, &given_id.0);
            let is_chunked = self.chunks.as_ref().is_some_and(|chunks| chunks.is_open(&item));
            let is_half_written = out.ledger.calls.arguments(sent_id).are_half_written();
            // A call that is not in chunks stays open: whoever forwarded its start may yet send its end.
            if stop.is_failure() || ran_out || (is_chunked && is_half_written) {
                out.ledger.refuse_call(sent_id, &self.subagent, Fault::CutOff)?;
            } else if is_chunked {
                out.ledger.end_call(sent_id, self.subagent.clone(), None)?;
            }
        }
        if let Some(chunks) = self.chunks.as_ref().filter(|_| !stop.is_failure()) {
            for end in chunks.message_ends() {
                self.send(out, end)?;
            }
        }
        Ok(())
    }
}
