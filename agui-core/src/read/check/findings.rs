//! The faults found so far, each with the index of its event.

use crate::rules::{Rule, Violation};

#[derive(Debug, Default)]
pub(super) struct Findings {
    pub list: Vec<Violation>,
    /// The index of the event that is being judged.
    pub index: u64,
}

impl Findings {
    pub fn push(&mut self, violation: Violation) {
        let index = violation.event().unwrap_or(self.index);
        self.list.push(violation.at_event(index));
    }

    pub fn add(&mut self, rule: Rule, pointer: &str, message: impl std::fmt::Display) {
        self.push(Violation::new(rule, pointer, message));
    }

    pub fn note(&mut self, result: Result<(), Violation>) {
        if let Err(violation) = result {
            self.push(violation);
        }
    }
}
