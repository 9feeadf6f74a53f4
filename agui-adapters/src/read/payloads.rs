//! Gives a reader the payloads that are for it, and deals with those that any stream may have.

use agui_core::{JsonIndex, JsonView};

use super::guess::{Guess, guess};
use super::non_finite;
use super::pattern::Pattern;
use super::pieces::Pieces;
use super::reader::Reader;
use super::step::Step;
use crate::error::{Error, ErrorKind};

pub(super) const DONE: &str = "[DONE]";

pub(super) struct Payloads {
    reader: Box<dyn Reader>,
    pub out: Pieces,
    index: JsonIndex,
    pattern: Pattern,
    count: u64,
    /// The reader has taken a payload without skipping any of it.
    has_understood: bool,
    /// What the payloads before that look like.
    guess: Option<Guess>,
}

impl Payloads {
    pub fn new(reader: Box<dyn Reader>, out: Pieces) -> Self {
        Self {
            reader,
            out,
            index: JsonIndex::default(),
            pattern: Pattern::default(),
            count: 0,
            has_understood: false,
            guess: None,
        }
    }

    #[inline]
    pub fn push(&mut self, event: &str, payload: &str) {
        if self.out.has_ended {
            return;
        }
        self.count += 1;
        if self.pattern.apply(event, payload, &mut self.out).is_none() {
            self.read(event, payload.trim_ascii());
        }
    }

    #[inline(never)]
    fn read(&mut self, event: &str, payload: &str) {
        self.pattern.clear();
        let result = match payload {
            DONE => return self.end(true),
            _ if event == "error" => Err(Error::reported_text(payload)),
            _ if payload.starts_with('{') => self.read_object(event, payload),
            _ if is_keep_alive(event) || is_keep_alive(payload) => Ok(()),
            _ => Err(Error::malformed("it is no JSON object")),
        };
        match result {
            Ok(()) => {}
            Err(error) if error.kind() == ErrorKind::Malformed => {
                let (number, name) = (self.count - 1, name_of(payload));
                let detail = format_args!("upstream event {number} ({name}) is malformed: {error}");
                self.fail(Error::malformed(detail));
            }
            Err(error) => self.fail(error),
        }
    }

    fn read_object(&mut self, event: &str, payload: &str) -> Result<(), Error> {
        let json = match self.index.read(payload) {
            Ok(json) => json,
            Err(error) => {
                return self.read_object(event, &non_finite::replace(payload).ok_or(error)?);
            }
        };
        let out = &mut self.out;
        let (step_count, skip_count) = (out.steps.len(), out.skip_count);
        out.delta = None;
        out.ignored.clear();
        self.reader.read(event, json, out)?;

        if out.skip_count > skip_count {
            if !self.has_understood && self.guess.is_none() {
                self.guess = guess(json);
            }
            return Ok(());
        }
        self.has_understood = self.has_understood || json.get("type").text() != r#""ping""#;
        if out.steps.len() == step_count + 1 && self.reader.allows_shortcut() {
            self.pattern.learn(event, payload, out);
        }
        Ok(())
    }

    pub fn end(&mut self, is_done: bool) {
        if self.out.has_ended {
            return;
        }
        let result = match self.guess {
            _ if self.has_understood => self.reader.end(is_done, &mut self.out),
            Some(guess) => Err(guess.into_error()),
            None if is_done => {
                Err(Error::malformed("no payload before `[DONE]` is in this format"))
            }
            None => Err(Error::cut()),
        };
        match result {
            Ok(()) => self.out.finish(),
            Err(error) => self.fail(error),
        }
    }

    pub fn fail(&mut self, error: Error) {
        self.out.add(Step::Fail(error));
    }
}

/// Gateways send these as data, or as the name of an event, while the model is silent.
fn is_keep_alive(text: &str) -> bool {
    let word = text.trim_matches(['"', '[', ']']).replace(['-', '_'], "").to_ascii_lowercase();
    text.starts_with(':') || ["", "null", "ping", "keepalive", "heartbeat"].contains(&word.as_str())
}

/// The name of an event, or else its first characters.
fn name_of(payload: &str) -> String {
    let mut index = JsonIndex::default();
    let json = index.read(payload).unwrap_or_default();
    let name = ["event", "type", "object"].map(|key| json.get(key));
    name.into_iter().find_map(JsonView::as_str).unwrap_or(payload.into()).chars().take(60).collect()
}
