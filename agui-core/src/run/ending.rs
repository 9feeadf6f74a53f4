//! What a run's last event owes, which readers do not insist on.

use foldhash::HashSet;

use crate::event::RunFinished;
use crate::outcome::Outcome;
use crate::violation::clip;
use crate::{Rule, RunId, ThreadId, Violation};

pub(crate) fn check_ids(
    named: (&ThreadId, &RunId),
    own: (&ThreadId, &RunId),
) -> Result<(), Violation> {
    let (pointer, named, own) = match named {
        _ if named == own => return Ok(()),
        (_, run) if run != own.1 => ("/runId", run.as_str(), own.1.as_str()),
        (thread, _) => ("/threadId", thread.as_str(), own.0.as_str()),
    };
    Err(Violation::new(
        Rule::RunIdMismatch,
        pointer,
        format_args!("{:?} is not {:?}", clip(named), clip(own)),
    ))
}

pub(crate) fn check_interrupts(finished: &RunFinished) -> Result<(), Violation> {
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
