//! How a run ends, from what the model said about its stop.

use agui_core::StopReason;
use agui_core::outcome::{Interrupt, Outcome};

use crate::error::Error;
use crate::output::Output;

#[derive(Debug, Default)]
pub(crate) struct Verdict {
    pub reason: Option<String>,
    pub refusal: String,
    pub interrupts: Vec<Interrupt>,
}

impl Verdict {
    /// Fails if the model refused or broke off. Nothing is closed before this, so that no half
    /// message looks complete.
    pub fn check(&self) -> Result<(), Error> {
        match self.reason.as_deref().unwrap_or_default() {
            _ if !self.refusal.is_empty() => Err(Error::refusal(&self.refusal)),
            "content_filter"
            | "content-filter"
            | "content_filtered"
            | "guardrail_intervened"
            | "refusal"
            | "SAFETY"
            | "PROHIBITED_CONTENT"
            | "BLOCKLIST" => Err(Error::refusal("")),
            reason @ ("error"
            | "abort"
            | "aborted"
            | "repetition"
            | "insufficient_system_resource") => {
                Err(Error::reported(&format!("the model stopped with `{reason}`").into()))
            }
            _ => Ok(()),
        }
    }

    /// Why an answer that passes [`check`](Self::check) stopped.
    pub fn stop_reason(&self) -> StopReason {
        match self.reason.as_deref() {
            Some("length" | "model_length" | "max_tokens" | "MAX_TOKENS") => StopReason::Length,
            _ => StopReason::Complete,
        }
    }

    pub fn finish(&mut self, out: &mut Output) -> Result<(), Error> {
        // The run reports the stop of its last turn, and a framework may give one only for the whole.
        let last_turn = out.start_turn(None);
        out.end_turn(last_turn, self.stop_reason())?;
        let mut finished = out.run().finished_event();
        if !self.interrupts.is_empty() {
            finished = finished.outcome(Outcome::interrupt(std::mem::take(&mut self.interrupts)));
        }
        Ok(out.run().finish_with(finished)?)
    }
}
