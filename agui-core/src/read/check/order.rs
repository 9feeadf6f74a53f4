//! Runs the state machine on past a fault, and suppresses the findings that follow from it.

use super::findings::Findings;
use crate::hash::{HashMap, HashSet};
use crate::order::{Item, Kind, Phase, RunState};
use crate::rules::{Rule, Violation};
use crate::types::Event;

#[derive(Debug, Default)]
pub(super) struct Order {
    pub run: RunState,
    has_begun: bool,
    /// The run's start was missing or unreadable, and may yet come.
    is_start_assumed: bool,
    /// How many starts came inside the run, each of which may bring an end.
    nested_runs: usize,
    has_reported_late: bool,
    /// Items with a fault, about which nothing more is said.
    suppressed: HashSet<Item>,
    /// Starts and ends that could not be read.
    lost: HashMap<(Kind, Phase), usize>,
}

impl Order {
    pub fn has_ended(&self) -> bool {
        self.has_begun && !self.run.is_active()
    }

    /// Returns whether the event is part of a run.
    #[inline]
    pub fn advance(&mut self, event: &Event, findings: &mut Findings) -> bool {
        match self.run.advance(event) {
            Ok(()) if matches!(event, Event::RunStarted(_)) => self.reset(),
            Ok(()) => {
                self.has_begun = true;
                if !self.suppressed.is_empty()
                    && let Some((item, Phase::Start)) = Item::of(event)
                {
                    self.suppressed.remove(&item);
                }
            }
            Err(violation) => return self.recover(event, violation, findings),
        }
        true
    }

    /// Assumes the effect of an event of the type `kind` that could not be read.
    pub fn lose(&mut self, kind: &str) {
        let (family, phase) = kind.rsplit_once('_').unwrap_or_default();
        let phase = match phase {
            "START" | "STARTED" => Phase::Start,
            "END" | "FINISHED" | "ERROR" => Phase::End,
            _ => return,
        };
        let kind = match family {
            "RUN" if phase == Phase::Start => {
                self.assume_start();
                return;
            }
            "RUN" => {
                self.has_begun = true;
                _ = self.run.advance(&Event::run_error(""));
                return;
            }
            "TEXT_MESSAGE" => Kind::Text,
            "TOOL_CALL" => Kind::ToolCall,
            "REASONING_MESSAGE" => Kind::Reasoning,
            "REASONING" => Kind::Span,
            "STEP" => Kind::Step,
            "SUBAGENT" => Kind::Subagent,
            _ => return,
        };
        *self.lost.entry((kind, phase)).or_default() += 1;
    }

    /// Adds a finding. Of the events after a run's end, only the first gets one.
    pub fn report(&mut self, violation: Violation, findings: &mut Findings) {
        if violation.rule() == Rule::RunAlreadyEnded {
            if self.has_reported_late {
                return;
            }
            self.has_reported_late = true;
        }
        findings.push(violation);
    }

    fn reset(&mut self) {
        *self = Self { run: std::mem::take(&mut self.run), has_begun: true, ..Self::default() };
    }

    fn assume_start(&mut self) {
        if self.run.advance(&Event::run_started("", "")).is_ok() {
            self.reset();
            self.is_start_assumed = true;
        }
    }

    /// Uses up a start or an end that could not be read, if there is one, to explain a fault.
    fn take_lost(&mut self, kind: Kind, phase: Phase) -> bool {
        match self.lost.get_mut(&(kind, phase)) {
            Some(count) if *count > 0 => {
                *count -= 1;
                true
            }
            _ => false,
        }
    }

    /// Reports a refused event unless an earlier fault explains it, and returns whether it still counts.
    #[cold]
    fn recover(&mut self, event: &Event, violation: Violation, findings: &mut Findings) -> bool {
        let item = Item::of(event);
        if item.as_ref().is_some_and(|(item, _)| self.suppressed.contains(item)) {
            return false;
        }
        match (violation.rule(), item) {
            (Rule::RunNotStarted, _) => {
                findings.push(violation);
                self.assume_start();
                return self.advance(event, findings);
            }
            (Rule::RunAlreadyStarted, _) if self.is_start_assumed => {
                self.is_start_assumed = false;
                return true;
            }
            (Rule::RunAlreadyStarted, _) => {
                self.nested_runs += 1;
                findings.push(violation);
            }
            (Rule::RunAlreadyEnded, _) if self.nested_runs > 0 => {}
            (Rule::LeftOpen, _) => {
                for (item, owner) in self.run.open_items().into_iter().rev() {
                    _ = self.run.advance(&item.end(owner));
                    if !self.take_lost(item.kind, Phase::End)
                        && self.suppressed.insert(item.clone())
                    {
                        findings.push(item.left_open());
                    }
                }
                return self.run.advance(event).is_ok();
            }
            (Rule::RunAlreadyEnded, _) | (_, None) => self.report(violation, findings),
            (rule, Some((item, phase))) => {
                let missing = if phase == Phase::Start { Phase::End } else { Phase::Start };
                let is_explained = matches!(rule, Rule::NotOpen | Rule::AlreadyOpen)
                    && self.take_lost(item.kind, missing);
                if !is_explained {
                    findings.push(violation);
                }
                if !is_explained
                    && (rule, phase) == (Rule::NotOpen, Phase::End)
                    && self.run.has_open(item.kind)
                {
                    // An end with the wrong id also leaves the right one open.
                    *self.lost.entry((item.kind, Phase::End)).or_default() += 1;
                }
                // A stream of endless faults must not take endless memory.
                if self.suppressed.len() >= self.run.limits.open_items {
                    self.suppressed.clear();
                }
                self.suppressed.insert(item);
            }
        }
        false
    }
}
