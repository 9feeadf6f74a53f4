//! How an answer ends, from all that was said about its stop.

use agui_core::{ErrorCode, StopReason};

use crate::error::Error;

#[derive(Debug, Default)]
pub(super) struct Verdict {
    /// The gravest reason, and how the provider spelled it.
    reason: Option<(StopReason, String)>,
    refusal: String,
}

impl Verdict {
    /// Gateways add a last chunk that says `stop`, whatever the model said, so the graver one counts.
    pub fn stop(&mut self, reason: StopReason, spelled: String) {
        if gravity(&reason) >= gravity(&self.reason()) {
            self.reason = Some((reason, spelled));
        }
    }

    pub fn refuse(&mut self, words: &str) {
        const MAX_LEN: usize = 16 << 10;
        self.refusal += &words[..words.floor_char_boundary(MAX_LEN - self.refusal.len())];
    }

    pub fn add(&mut self, other: Self) {
        self.refuse(&other.refusal);
        if let Some((reason, spelled)) = other.reason {
            self.stop(reason, spelled);
        }
    }

    pub fn reason(&self) -> StopReason {
        match &self.reason {
            _ if !self.refusal.is_empty() => StopReason::Filtered,
            Some((reason, _)) => reason.clone(),
            None => StopReason::Complete,
        }
    }

    /// Fails if the model refused, was filtered or broke off.
    pub fn check(&self) -> Result<(), Error> {
        match &self.reason {
            _ if !self.refusal.is_empty() => Err(Error::refusal(&self.refusal)),
            Some((StopReason::Filtered, spelled)) => {
                Err(Error::stopped(ErrorCode::ContentFilter, spelled))
            }
            Some((StopReason::Failed, spelled)) => {
                Err(Error::stopped(ErrorCode::ModelError, spelled))
            }
            _ => Ok(()),
        }
    }
}

fn gravity(reason: &StopReason) -> u8 {
    match reason {
        StopReason::Complete => 0,
        StopReason::Length => 2,
        StopReason::Failed => 3,
        StopReason::Filtered => 4,
        _ => 1,
    }
}
