//! Requirements on a run's last event, which writers keep and readers do not insist on.

use crate::hash::HashSet;
use crate::rules::{Rule, Violation, clip};
use crate::types::event::RunFinished;
use crate::types::outcome::Outcome;
use crate::types::{RunId, ThreadId};

pub(crate) fn check_ids(
    (named_thread, named_run): (&ThreadId, &RunId),
    (own_thread, own_run): (&ThreadId, &RunId),
) -> Result<(), Violation> {
    let (pointer, named, own) = if named_run != own_run {
        ("/runId", named_run.as_str(), own_run.as_str())
    } else if named_thread != own_thread {
        ("/threadId", named_thread.as_str(), own_thread.as_str())
    } else {
        return Ok(());
    };
    Err(Violation::new(
        Rule::RunIdMismatch,
        pointer,
        format_args!("{:?} is not {:?}", clip(named), clip(own)),
    ))
}

pub(crate) fn check_interrupts(finished: &RunFinished) -> Result<(), Violation> {
    let Some(Outcome::Interrupt(interrupted)) = &finished.outcome else { return Ok(()) };
    let mut ids = HashSet::default();
    for (index, interrupt) in interrupted.interrupts.iter().enumerate() {
        if !ids.insert(&interrupt.id) {
            let pointer = format!("/outcome/interrupts/{index}/id");
            let message = "two interrupts have the same id";
            return Err(Violation::new(Rule::InvalidInterrupts, pointer, message));
        }
    }
    Ok(())
}
