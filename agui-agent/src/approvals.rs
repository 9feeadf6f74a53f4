//! The calls that wait for approval, for an endpoint that keeps no threads.
//!
//! The history then comes from the client, who could change a call's arguments, invent a call or send
//! an approval twice. So each call is kept here as it was shown, under a random id, until its answer.

use std::collections::{BTreeMap, HashMap};
use std::time::SystemTime;

use agui_core::input::{Resume, ResumeStatus};
use agui_core::message::ToolCall;
use agui_core::outcome::Interrupt;
use agui_core::{InterruptId, ThreadId};
use agui_server::Refusal;
use parking_lot::Mutex;
use reqwest::StatusCode;

/// Past this many bytes, the oldest can no longer be approved.
const MAX_SIZE: usize = 64 << 20;

#[derive(Default)]
pub(crate) struct Approvals(Mutex<Waiting>);

#[derive(Default)]
struct Waiting {
    /// By a number that grows with each one.
    by_age: BTreeMap<u64, Asked>,
    numbers: HashMap<InterruptId, u64>,
    size: usize,
}

struct Asked {
    thread_id: ThreadId,
    interrupt: Interrupt,
    call: ToolCall,
}

/// A person's decision on a call.
pub(crate) struct Decision {
    pub call: ToolCall,
    pub answer: Resume,
}

impl Asked {
    fn size(&self) -> usize {
        2048 + self.thread_id.len() + self.call.id.len() + self.call.function.arguments.len()
    }
}

impl Waiting {
    fn find(&self, thread_id: &ThreadId, answer: &Resume) -> Option<u64> {
        let number = *self.numbers.get(&answer.interrupt_id)?;
        let asked = &self.by_age[&number];
        let is_late = is_resolved(answer) && asked.interrupt.has_expired(SystemTime::now());
        (asked.thread_id == *thread_id && !is_late).then_some(number)
    }

    fn remove(&mut self, number: u64) -> Option<Asked> {
        let asked = self.by_age.remove(&number)?;
        self.numbers.remove(&asked.interrupt.id);
        self.size -= asked.size();
        Some(asked)
    }
}

impl Approvals {
    pub fn ask(&self, thread_id: &ThreadId, interrupt: &Interrupt, call: &ToolCall) {
        let asked = Asked {
            thread_id: thread_id.clone(),
            interrupt: interrupt.clone(),
            call: call.clone(),
        };
        let mut waiting = self.0.lock();
        waiting.size += asked.size();
        while waiting.size > MAX_SIZE
            && let Some(&oldest) = waiting.by_age.keys().next()
        {
            waiting.remove(oldest);
        }
        let number = waiting.by_age.keys().next_back().map_or(0, |newest| newest + 1);
        waiting.numbers.insert(interrupt.id.clone(), number);
        waiting.by_age.insert(number, asked);
    }

    /// Refuses an answer that nothing waits for. Cancelling such an interrupt does no harm, and lets
    /// a client move on after the server has restarted.
    pub fn check(&self, thread_id: &ThreadId, answers: &[Resume]) -> Result<(), Refusal> {
        let waiting = self.0.lock();
        if answers
            .iter()
            .any(|answer| is_resolved(answer) && waiting.find(thread_id, answer).is_none())
        {
            return Err(Refusal::new(StatusCode::CONFLICT, NOT_WAITING).code(NOT_WAITING_CODE));
        }
        Ok(())
    }

    /// Takes the calls that `answers` decide on, all or none. It is none if another run was first.
    pub fn take(&self, thread_id: &ThreadId, answers: &[Resume]) -> Option<Vec<Decision>> {
        let mut waiting = self.0.lock();
        let mut found = Vec::new();
        for answer in answers {
            match waiting.find(thread_id, answer) {
                Some(number) => found.push((number, answer)),
                None if is_resolved(answer) => return None,
                None => {}
            }
        }
        let decide = |(number, answer): (u64, &Resume)| {
            Some(Decision { call: waiting.remove(number)?.call, answer: answer.clone() })
        };
        Some(found.into_iter().filter_map(decide).collect())
    }
}

pub(crate) const NOT_WAITING: &str = "nothing waits for this answer";
pub(crate) const NOT_WAITING_CODE: &str = "NOT_WAITING";

fn is_resolved(answer: &Resume) -> bool {
    answer.status == ResumeStatus::Resolved
}
