//! The findings in a stream's bytes, each with its place.

use std::collections::HashMap;
use std::fmt;

use agui_core::{Checker, Level, Limits, Rule, Violation};

use crate::container::{Container, NO_BLANK_LINES, lacks_blank_lines};
use crate::lines::Ignored;
use crate::text::count_lines;

/// More findings of one kind are only counted.
const LISTED_ALIKE: usize = 5;
const LISTED_FOR_RULE: usize = 200;
const EXCERPT_SIZE: usize = 200;

/// One breach of a rule.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// The rule, the index of the event, and what is wrong in it.
    pub violation: Violation,
    /// The line on which the event starts, from 1.
    pub line: Option<u64>,
    /// The start of the event's JSON.
    pub excerpt: String,
    /// How many later findings like it are not listed.
    pub repeats: u64,
}

impl Finding {
    /// A finding about no event in particular.
    pub(crate) fn new(rule: Rule, message: impl fmt::Display) -> Self {
        Self {
            violation: Violation::new(rule, "", message),
            line: None,
            excerpt: String::new(),
            repeats: 0,
        }
    }

    /// Whether it breaks a MUST. The others are warnings.
    pub fn is_error(&self) -> bool {
        self.violation.rule().level() == Level::Must
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(f, "line {line}, ")?;
        }
        write!(f, "{}", self.violation)
    }
}

/// Checks a recording in SSE, JSON Lines or a JSON array, chunk by chunk.
///
/// ```
/// let mut check = agui_testkit::StreamChecker::new(agui_core::Checker::new());
/// check.push(b": hello\n\ndata: {\"type\":\"RUN_ERROR\",\"message\":7}\n\n");
/// assert_eq!(check.finish()[0].line, Some(3));
/// ```
#[derive(Debug)]
pub struct StreamChecker {
    checker: Checker,
    container: Container,
    findings: Findings,
    /// The first bytes of a character that the last chunk cut.
    half: Vec<u8>,
    /// It has given up.
    is_stuck: bool,
}

#[derive(Debug, Default)]
struct Findings {
    list: Vec<Finding>,
    /// By kind, or for the whole rule: how many are listed, and the last of them.
    counts: HashMap<(Rule, Option<String>), (usize, usize)>,
    events: u64,
}

impl StreamChecker {
    /// Applies the rules of `checker`, and those of SSE framing.
    pub fn new(checker: Checker) -> Self {
        let container = Container::new(checker.limits().event_size);
        Self {
            checker,
            container,
            findings: Findings::default(),
            half: Vec::new(),
            is_stuck: false,
        }
    }

    /// Reads the bytes through `container`, which may insist on one format.
    #[must_use]
    pub(crate) fn with_container(mut self, container: Container) -> Self {
        self.container = container;
        self
    }

    /// Stops checking, with a finding that says why.
    pub(crate) fn give_up(&mut self, why: impl fmt::Display) {
        self.report(Rule::Unchecked, why);
        self.is_stuck = true;
    }

    /// Whether the rest cannot be checked, as after an event that is too large, and need not be read.
    pub fn has_given_up(&self) -> bool {
        self.is_stuck
    }

    /// Takes the next bytes.
    pub fn push(&mut self, chunk: &[u8]) {
        self.push_with(chunk, |_| {});
    }

    /// Takes the next bytes, and shows `each` their payloads.
    pub(crate) fn push_with(&mut self, chunk: &[u8], mut each: impl FnMut(&str)) {
        if self.is_stuck {
            return;
        }
        let first_line = self.container.line();
        let line_of = |offset: usize| Some(first_line + count_lines(&chunk[..offset]));
        if let Some(offset) = self.find_invalid_utf8(chunk)
            && self.container.is_text()
            && !self.findings.has(Rule::InvalidUtf8)
        {
            self.findings.add(
                Violation::new(Rule::InvalidUtf8, "", "a byte is no part of a character"),
                line_of(offset),
                "",
            );
        }
        let Self { checker, container, findings, .. } = self;
        let pushed = container.push(chunk, &mut |json, last_line| {
            each(json);
            checker.push_json(json);
            for violation in checker.drain() {
                findings.add_for(violation, json, last_line);
            }
            findings.events += u64::from(!json.trim_ascii().is_empty());
        });
        findings.add_lost(container);
        if let Err(violation) = pushed {
            findings.add(violation, Some(container.line()), "");
            self.give_up("the rest of the stream cannot be read");
        } else if let Some(line) = container.first_carriage_return()
            && checker.applies(Rule::LineEnding)
            && !findings.has(Rule::LineEnding)
        {
            findings.add(
                Violation::new(Rule::LineEnding, "", "a line ends with a carriage return"),
                Some(line),
                "",
            );
        }
    }

    /// Adds a finding of the transport.
    pub(crate) fn report(&mut self, rule: Rule, message: impl fmt::Display) {
        self.findings.add(Violation::new(rule, "", message), None, "");
    }

    /// How many payloads have come.
    pub(crate) fn events(&self) -> u64 {
        self.findings.events
    }

    /// Whether a run has ended and no other has started.
    pub(crate) fn is_between_runs(&self) -> bool {
        self.checker.is_between_runs()
    }

    /// Ends the stream, and returns the findings.
    pub fn finish(mut self) -> Vec<Finding> {
        self.end()
    }

    pub(crate) fn checker(&self) -> &Checker {
        &self.checker
    }

    pub(crate) fn is_sse(&self) -> bool {
        self.container.is_sse()
    }

    /// Like [`finish`](Self::finish), for a caller that then asks what was seen.
    pub(crate) fn end(&mut self) -> Vec<Finding> {
        if !self.is_stuck {
            self.container.end();
            self.findings.add_lost(&mut self.container);
            let rest = self.container.rest();
            let is_cut = self.container.is_in_binary_frame();
            if is_cut {
                self.checker.cut();
            } else {
                self.checker.end(&rest);
            }
            let line = if self.container.is_text() { self.container.line() } else { 0 };
            for mut violation in self.checker.drain() {
                if violation.rule() == Rule::Truncated
                    && self.findings.events == 0
                    && rest.is_empty()
                    && !is_cut
                {
                    let why = self.container.why_empty();
                    violation = Violation::new(
                        Rule::Truncated,
                        "",
                        format_args!("no event was found; {why}"),
                    );
                }
                self.findings.add_for(violation, &rest, line);
            }
        }
        std::mem::take(&mut self.findings.list)
    }

    /// The offset of the first byte in `chunk` that is no part of a character.
    fn find_invalid_utf8(&mut self, chunk: &[u8]) -> Option<usize> {
        let rest_of_half = chunk
            .iter()
            .take(3)
            .take_while(|&&byte| !self.half.is_empty() && byte & 0xc0 == 0x80)
            .count();
        self.half.extend(&chunk[..rest_of_half]);
        match std::str::from_utf8(&self.half) {
            Err(error) if error.error_len().is_none() && rest_of_half == chunk.len() => {
                return None;
            }
            Err(_) => return Some(0),
            Ok(_) => self.half.clear(),
        }
        let error = simdutf8::compat::from_utf8(&chunk[rest_of_half..]).err()?;
        let offset = rest_of_half + error.valid_up_to();
        if error.error_len().is_some() {
            return Some(offset);
        }
        // The chunk ends inside a character.
        self.half.extend(&chunk[offset..]);
        None
    }
}

impl Findings {
    fn has(&self, rule: Rule) -> bool {
        self.counts.contains_key(&(rule, None))
    }

    fn add_lost(&mut self, container: &mut Container) {
        for Ignored { line, excerpt } in container.take_lost() {
            self.add(Ignored::violation(), Some(line), &excerpt);
        }
    }

    #[cold]
    fn add_for(&mut self, violation: Violation, json: &str, last_line: u64) {
        let violation = match violation.rule() {
            Rule::InvalidJson | Rule::Truncated if lacks_blank_lines(json) => {
                Violation::new(Rule::UnterminatedFrame, "", NO_BLANK_LINES).at_event(self.events)
            }
            _ => violation,
        };
        // Invalid bytes read as U+FFFD, and have had their finding.
        if violation.rule() == Rule::BrokenCharacters && self.has(Rule::InvalidUtf8) {
            return;
        }
        let is_about_this_payload =
            violation.event() == Some(self.events) || violation.rule() == Rule::Truncated;
        if !is_about_this_payload {
            self.add(violation, None, "");
            return;
        }
        // Protobuf has no lines, and gives 0.
        let first_line = last_line.saturating_sub(count_lines(json.as_bytes())).max(1);
        self.add(violation, (last_line > 0).then_some(first_line), json);
    }

    fn add(&mut self, violation: Violation, line: Option<u64>, json: &str) {
        let rule = violation.rule();
        let kind = format!("{} {}", violation.pointer(), violation.message());
        let keys = [(rule, None), (rule, Some(kind))];
        for (key, limit) in keys.iter().zip([LISTED_FOR_RULE, LISTED_ALIKE]) {
            let (count, last) = self.counts.entry(key.clone()).or_default();
            if *count == limit {
                self.list[*last].repeats += 1;
                return;
            }
        }
        for key in keys {
            self.counts.entry(key).and_modify(|entry| *entry = (entry.0 + 1, self.list.len()));
        }
        let excerpt = json[..json.floor_char_boundary(EXCERPT_SIZE)].into();
        self.list.push(Finding { violation, line, excerpt, repeats: 0 });
    }
}

fn findings_in(body: &[u8]) -> (Vec<Finding>, String) {
    let mut check = StreamChecker::new(Checker::new())
        .with_container(Container::sse(Limits::default().event_size));
    check.push(body);
    let findings = check.finish();
    let listing = findings.iter().map(|finding| format!("\n  {finding}")).collect();
    (findings, listing)
}

/// Panics, with every finding, if an AG-UI body breaks a MUST.
///
/// ```
/// agui_testkit::assert_conforms("data: {\"type\":\"RUN_ERROR\",\"message\":\"No.\"}\n\n");
/// ```
#[track_caller]
pub fn assert_conforms(body: impl AsRef<[u8]>) {
    let (findings, listing) = findings_in(body.as_ref());
    assert!(!findings.iter().any(Finding::is_error), "the stream does not conform:{listing}");
}

/// Panics unless an AG-UI body breaks `rule`.
///
/// ```
/// agui_testkit::assert_breaks("data: [DONE]\n\n", agui_core::Rule::InvalidJson);
/// ```
#[track_caller]
pub fn assert_breaks(body: impl AsRef<[u8]>, rule: Rule) {
    let (findings, listing) = findings_in(body.as_ref());
    assert!(
        findings.iter().any(|finding| finding.violation.rule() == rule),
        "the stream does not break {rule}:{listing}"
    );
}
