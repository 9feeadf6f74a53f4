//! Judges a producer: every fault of a stream, and each only once.

mod documents;
mod findings;
mod identities;
mod order;
mod requirements;
mod text;

use self::documents::Documents;
use self::findings::Findings;
use self::identities::Identities;
use self::order::Order;
use self::requirements::Requirements;
use super::decode::{Queue, Severity};
use super::input::Input;
use crate::order::Chunks;
use crate::rules::{Limits, Rule, Violation, version};
use crate::types::{Event, RunInput};

/// Finds every fault in one stream, where a [`Consumer`](crate::Consumer) stops at the first fatal
/// one and overlooks what it can survive.
///
/// After a fault it assumes what the producer meant, so that one cause gives one finding. It keeps
/// ids, state and activities, and no message's text.
///
/// ```
/// let mut checker = agui_core::Checker::new();
/// checker.push_json(r#"{"type":"TEXT_MESSAGE_CONTENT","messageId":"m","delta":"a"}"#);
/// checker.push_json(r#"{"type":"TEXT_MESSAGE_END","messageId":"m"}"#);
/// checker.end("");
///
/// let rules: Vec<_> = checker.drain().map(|finding| finding.rule().id()).collect();
/// assert_eq!(rules, ["run.not-started", "item.not-open", "run.truncated"]);
/// ```
#[derive(Debug, Default)]
pub struct Checker {
    input: Input,
    chunks: Chunks,
    /// The last event was a chunk that was refused. Those that continue it would be refused for the
    /// same cause, and are not reported.
    is_in_bad_chunks: bool,
    /// The kind of the last event comes first, since the next is most likely the same.
    kinds: Vec<(&'static str, u64)>,
    judge: Judge,
}

#[derive(Debug, Default)]
struct Judge {
    /// The peer speaks a later version, so what we do not know in its events is no fault.
    is_newer_peer: bool,
    last_event: Option<Event>,
    order: Order,
    requirements: Requirements,
    identities: Identities,
    documents: Documents,
    findings: Findings,
}

impl Checker {
    /// A checker of AG-UI.
    pub fn new() -> Self {
        Self::default()
    }

    /// A checker of the [`compact`](crate::compact) dialect.
    pub fn compact() -> Self {
        Self { input: Input::compact("thread".into(), "run".into()), ..Self::default() }
    }

    /// Gives the request that the stream answers. Without it, the rules that depend on its ids,
    /// messages, state and tools are not applied.
    #[must_use]
    pub fn with_input(mut self, input: &RunInput) -> Self {
        if self.input.is_compact() {
            // The dialect carries no ids, so its run is given those that are expected.
            let limits = self.limits();
            self.input = Input::compact(input.thread_id.clone(), input.run_id.clone());
            self.input.set_limits(limits);
        }
        self.judge.requirements.expect(input);
        self.judge.learn(input);
        self
    }

    /// Sets the limits.
    #[must_use]
    pub fn with_limits(mut self, limits: Limits) -> Self {
        self.input.set_limits(limits);
        self.judge.order.run.limits = limits;
        self.judge.documents.conversation = self.judge.documents.conversation.with_limits(limits);

        self
    }

    /// The limits, for the transport to share.
    pub fn limits(&self) -> Limits {
        self.input.limits()
    }

    /// Takes one JSON payload.
    #[inline]
    pub fn push_json(&mut self, json: &str) {
        self.input.push_json(json);
        self.judge_queued(json);
    }

    /// Ends the stream. `rest` is a payload that the transport never saw the end of, or `""`.
    pub fn end(&mut self, rest: &str) {
        self.input.end(rest);
        self.judge_queued(rest);
        let is_cut = self.input.is_cut();
        let Judge { order, requirements, findings, .. } = &mut self.judge;
        if is_cut || !order.has_ended() {
            let place = if is_cut { "in the middle of an event" } else { "before a run has ended" };
            findings.add(Rule::Truncated, "", format_args!("the stream stops {place}"));
        } else {
            requirements.end(findings);
        }
    }

    /// Ends the stream in the middle of a payload that has no text to show, such as half a binary frame.
    pub fn cut(&mut self) {
        self.input.cut();
        self.end("");
    }

    /// Whether a rule of the transport binds this stream. The compact dialect allows any line end.
    pub fn applies(&self, rule: Rule) -> bool {
        !(self.input.is_compact() && rule == Rule::LineEnding)
    }

    /// Whether a run has ended and no other has started, so that the stream may end here.
    pub fn is_between_runs(&self) -> bool {
        self.judge.order.has_ended()
    }

    /// Each kind of event that has been read, with how often.
    pub fn kinds(&self) -> impl Iterator<Item = (&'static str, u64)> {
        self.kinds.iter().copied()
    }

    /// The `RUN_FINISHED` or `RUN_ERROR` of the last run, if that has ended.
    pub fn last_event(&self) -> Option<&Event> {
        self.judge.last_event.as_ref()
    }

    /// Takes the findings so far.
    #[inline]
    pub fn drain(&mut self) -> impl Iterator<Item = Violation> {
        let list = &mut self.judge.findings.list;
        // Nearly every call finds none, and a `Drain` is slow to make and to drop.
        (!list.is_empty()).then(|| list.drain(..)).into_iter().flatten()
    }

    #[inline]
    fn judge_queued(&mut self, json: &str) {
        let queue = self.input.queue();
        if let Some((_, Event::RunStarted(started))) = queue.peek() {
            self.judge.is_newer_peer = version::is_newer(started.protocol_version.as_deref());
        }
        if queue.has_violations() && self.judge.take_violations(queue, json).ends_with("_CHUNK") {
            self.is_in_bad_chunks = true;
        }
        while let Some((index, event)) = queue.peek() {
            self.judge.findings.index = index;
            count(&mut self.kinds, event.kind());
            if self.chunks.passes(event) {
                self.is_in_bad_chunks = false;
                self.judge.event(event);
                queue.pop();
            } else if let Some(event) = queue.pop() {
                let result = self.chunks.expand(event, &mut |event| {
                    self.judge.event(&event);
                    Ok(())
                });
                let was_in_bad_chunks = self.is_in_bad_chunks;
                self.is_in_bad_chunks = result.is_err();
                if result.is_err() {
                    self.judge.requirements.lose();
                }
                if !was_in_bad_chunks {
                    self.judge.findings.note(result);
                }
            }
        }
    }
}

impl Judge {
    fn learn(&mut self, input: &RunInput) {
        self.identities.learn(&input.messages, true);
        self.documents.learn(input);
    }

    /// Returns the type of the event that could not be read, or `""`.
    fn take_violations<'a>(&mut self, queue: &mut Queue<Event>, json: &'a str) -> &'a str {
        let mut kind = "";
        for (severity, violation) in queue.take_violations() {
            if matches!(severity, Severity::Error) {
                kind = type_of(json);
                self.order.lose(kind);
                self.requirements.lose();
                self.documents.lose(kind);
            }
            let is_addition = matches!(
                violation.rule(),
                Rule::UnknownEvent | Rule::UnknownField | Rule::UnknownMember
            );
            if !(is_addition && self.is_newer_peer) {
                self.order.report(violation, &mut self.findings);
            }
        }
        kind
    }

    #[inline]
    fn event(&mut self, event: &Event) {
        let findings = &mut self.findings;
        let is_in_order = self.order.advance(event, findings);
        text::check(event, findings);
        if event.delta().is_some() {
            return;
        }
        match event {
            Event::RunStarted(_) => self.last_event = None,
            Event::RunFinished(_) if self.last_event.is_some() => {}
            Event::RunFinished(_) | Event::RunError(_) => self.last_event = Some(event.clone()),
            _ => {}
        }
        if !is_in_order {
            self.requirements.lose();
            return;
        }
        self.requirements.check(event, findings);
        self.identities.check(event, findings);
        self.documents.check(event, &self.order.run, findings);
        if let Event::RunStarted(started) = event
            && let Some(input) = &started.input
        {
            self.learn(input);
        }
    }
}

#[inline]
fn count(kinds: &mut Vec<(&'static str, u64)>, kind: &'static str) {
    let place = kinds.iter().position(|(known, _)| *known == kind).unwrap_or_else(|| {
        kinds.push((kind, 0));
        kinds.len() - 1
    });
    kinds.swap(0, place);
    kinds[0].1 += 1;
}

/// Guesses the event's type in a payload that may not be JSON: the first word in capitals that
/// follows the word `type`.
fn type_of(json: &str) -> &str {
    let values =
        json.split("type").skip(1).map(|after| after.trim_start_matches(['"', '\'', ':', ' ']));
    let mut names = values.filter_map(|value| {
        value.split(|next: char| !next.is_ascii_uppercase() && next != '_').next()
    });
    names.find(|name| name.len() > 2).unwrap_or_default()
}
