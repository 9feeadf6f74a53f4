//! The requirements on a run as a whole: its ids and version, its subagents, and its last event.

use super::findings::Findings;
use crate::hash::HashSet;
use crate::order::{Calls, check_ids, check_interrupts};
use crate::rules::{Rule, clip, version};
use crate::types::event::{RunFinished, RunStarted};
use crate::types::outcome::{Outcome, TokenUsage};
use crate::types::{Event, Message, RunId, RunInput, SubagentRunId, ThreadId, ToolCallId};

#[derive(Debug, Default)]
pub(super) struct Requirements {
    requested: Option<(ThreadId, RunId)>,
    frontend_tools: HashSet<String>,
    run_ids: HashSet<(ThreadId, RunId)>,
    run: Run,
}

#[derive(Debug, Default)]
struct Run {
    ids: Option<(ThreadId, RunId)>,
    start_index: u64,
    declares_version: bool,
    /// An event was lost or refused, so the counts below cannot be trusted.
    has_gaps: bool,
    calls: Calls,
    frontend_calls: HashSet<ToolCallId>,
    /// The request is known, and so are all its tools.
    knows_tools: bool,
    /// The calls that a snapshot has a result for.
    answered_in_snapshots: HashSet<ToolCallId>,
    announced: HashSet<SubagentRunId>,
    unannounced: HashSet<SubagentRunId>,
    has_raw: bool,
    has_standard: bool,
}

impl Requirements {
    pub fn expect(&mut self, input: &RunInput) {
        self.requested = Some((input.thread_id.clone(), input.run_id.clone()));
        self.frontend_tools.extend(input.tools.iter().map(|tool| tool.name.clone()));
    }

    pub fn lose(&mut self) {
        self.run.has_gaps = true;
    }

    pub fn check(&mut self, event: &Event, findings: &mut Findings) {
        let run = &mut self.run;
        match event {
            Event::RunStarted(started) => return self.start(started, findings),
            Event::RunFinished(finished) => return run.finish(finished, findings),
            Event::RunError(error) => return check_usage(&error.usage, findings),
            Event::ToolCallStart(start) => {
                run.calls.start(&start.tool_call_id);
                if self.frontend_tools.contains(&start.tool_call_name) {
                    run.frontend_calls.insert(start.tool_call_id.clone());
                }
            }
            Event::ToolCallResult(result) => {
                run.calls.answer(&result.tool_call_id);
                if run.frontend_calls.remove(&result.tool_call_id) {
                    findings.add(
                        Rule::FrontendCallAnswered,
                        "/toolCallId",
                        "the tool is one of the request's",
                    );
                }
            }
            Event::MessagesSnapshot(snapshot) => {
                for message in &snapshot.messages {
                    if let Message::Tool(result) = message
                        && run.calls.is_unanswered(&result.tool_call_id)
                    {
                        run.answered_in_snapshots.insert(result.tool_call_id.clone());
                    }
                }
            }
            Event::SubagentStarted(started) => {
                run.announced.insert(started.subagent_run_id.clone());
                if run.unannounced.remove(&started.subagent_run_id) {
                    findings.add(
                        Rule::AnnouncedLate,
                        "/subagentRunId",
                        "the subagent has had events before this",
                    );
                }
            }
            Event::Custom(custom) if !custom.name.contains(['.', ':', '/']) => {
                findings.add(
                    Rule::UnprefixedName,
                    "/name",
                    format_args!("{:?} has no prefix", clip(&custom.name)),
                );
            }
            _ => {}
        }
        match event {
            Event::Raw(_) => run.has_raw = true,
            _ => run.has_standard = true,
        }
        if let Some(id) = event.subagent_run_id()
            && !run.announced.contains(id)
        {
            run.unannounced.insert(id.clone());
        }
    }

    /// Only the last run must have the request's ids, since those before it may replay the thread.
    pub fn end(&mut self, findings: &mut Findings) {
        if let (Some(last), Some(requested)) = (&self.run.ids, &self.requested) {
            let result = check_ids((&last.0, &last.1), (&requested.0, &requested.1));
            findings.note(result.map_err(|violation| violation.at_event(self.run.start_index)));
        }
    }

    fn start(&mut self, started: &RunStarted, findings: &mut Findings) {
        let ids = (started.thread_id.clone(), started.run_id.clone());
        if !self.run_ids.insert(ids.clone()) {
            findings.add(
                Rule::RunIdReused,
                "/runId",
                format_args!("{:?} was an earlier run", clip(&ids.1)),
            );
        }
        let declared = started.protocol_version.as_deref();
        if let Some(warning) = version::warning(declared) {
            findings.push(warning);
        }
        if declared.is_none() {
            findings.add(Rule::MissingVersion, "/protocolVersion", "the run declares no version");
        }
        if let Some(input) = &started.input {
            self.frontend_tools.extend(input.tools.iter().map(|tool| tool.name.clone()));
        }
        self.run = Run {
            ids: Some(ids),
            start_index: findings.index,
            declares_version: declared.is_some(),
            knows_tools: self.requested.is_some() || started.input.is_some(),
            ..Run::default()
        };
    }
}

impl Run {
    fn finish(&self, finished: &RunFinished, findings: &mut Findings) {
        findings.note(check_interrupts(finished));
        check_usage(&finished.usage, findings);
        if matches!(finished.outcome, Some(Outcome::Cancelled(_))) && finished.result.is_some() {
            findings.add(Rule::CancelledResult, "/result", "the run was cancelled");
        }
        if self.has_gaps {
            return;
        }
        if let Some((thread_id, run_id)) = &self.ids {
            findings.note(check_ids((&finished.thread_id, &finished.run_id), (thread_id, run_id)));
        }
        if let Some(id) = self.unannounced.iter().min() {
            findings.add(
                Rule::Unannounced,
                "",
                format_args!("subagent {:?} was never announced", clip(id)),
            );
        }
        if self.has_raw && !self.has_standard {
            findings.add(Rule::OnlyRaw, "", "the run has nothing but RAW events");
        }
        match &finished.outcome {
            Some(Outcome::Success(success)) => {
                self.check_left_calls(&success.pending_tool_call_ids, findings)
            }
            None => self.check_left_calls(&[], findings),
            Some(Outcome::Interrupt(interrupted)) => {
                let mut calls =
                    interrupted.interrupts.iter().filter_map(|asked| asked.tool_call_id.as_ref());
                if let Some(id) = calls.find(|&id| self.frontend_calls.contains(id)) {
                    let message =
                        format_args!("{:?} is a call of one of the request's tools", clip(id));
                    findings.add(Rule::FrontendCallInterrupted, "/outcome", message);
                }
            }
            Some(_) => {}
        }
    }

    /// Each call that a success leaves without a result event gets the one finding that names why.
    fn check_left_calls(&self, listed: &[ToolCallId], findings: &mut Findings) {
        let (mut unsent, mut unadvertised, mut unlisted) = (Vec::new(), Vec::new(), Vec::new());
        for id in self.calls.unanswered() {
            if self.answered_in_snapshots.contains(id) {
                unsent.push(id);
            } else if self.knows_tools && !self.frontend_calls.contains(id) {
                unadvertised.push(id);
            } else if listed.is_empty() && self.declares_version {
                unlisted.push(id);
            }
        }
        let mut report = |rule, pointer, what: &str, ids: &[&ToolCallId]| {
            let first = Vec::from_iter(ids.iter().take(8).map(|id| clip(id)));
            findings.add(rule, pointer, format_args!("{what} {first:?}"));
        };
        if !listed.is_empty() && !listed.iter().eq(self.calls.unanswered()) {
            let all = Vec::from_iter(self.calls.unanswered());
            report(
                Rule::WrongPendingCalls,
                "/outcome/pendingToolCallIds",
                "the unanswered calls are",
                &all,
            );
        }
        for (rule, what, ids) in [
            (Rule::ResultNotSent, "only a snapshot has the results of", unsent),
            (
                Rule::UnadvertisedCall,
                "the request has no tool for the unanswered calls",
                unadvertised,
            ),
            (Rule::UnlistedPendingCalls, "the unanswered calls are", unlisted),
        ] {
            if !ids.is_empty() {
                report(rule, "/outcome", what, &ids);
            }
        }
    }
}

fn check_usage(entries: &[TokenUsage], findings: &mut Findings) {
    let mut models = HashSet::default();
    for (index, usage) in entries.iter().enumerate() {
        let is_repeat = usage.model.is_some() && !models.insert((&usage.provider, &usage.model));
        let exceeds = |part: u64, whole: Option<u64>| whole.is_some_and(|whole| part > whole);
        let cached = usage
            .cached_input_tokens
            .unwrap_or(0)
            .saturating_add(usage.cache_write_input_tokens.unwrap_or(0));
        let sum = usage
            .input_tokens
            .zip(usage.output_tokens)
            .map(|(input, output)| input.saturating_add(output));
        let fault = if sum.zip(usage.total_tokens).is_some_and(|(sum, total)| sum != total) {
            "totalTokens is not inputTokens plus outputTokens"
        } else if exceeds(cached, usage.input_tokens) {
            "the cached tokens are more than inputTokens"
        } else if exceeds(usage.reasoning_tokens.unwrap_or(0), usage.output_tokens) {
            "reasoningTokens is more than outputTokens"
        } else if is_repeat {
            "an earlier entry has the same provider and model"
        } else {
            continue;
        };
        findings.add(Rule::Usage, &format!("/usage/{index}"), fault);
    }
}
