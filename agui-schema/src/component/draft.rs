//! Builds a component from the parts that pass its schema, judging each as it finishes.
//!
//! A part is kept if the whole component may still pass with it. One that is not kept is left out,
//! and nothing ever takes its place: its list ends there, and its object gets no default.
//!
//! The judge has one level for each frame. Before the root opens, it already has the root's.

use std::fmt::Display;
use std::sync::Arc;

use agui_core::{Event, MessageId};
use serde_json::Value;

use super::drawing::Drawing;
use super::frame::{Fit, Frame, Scalar, is_empty, is_scalar, path, weight};
use super::reasons::Reasons;
use super::retype;
use crate::registry::Component;
use crate::schema::{Judge, Mode, Open, Place};

#[derive(Debug)]
pub(super) struct Draft {
    component: Arc<Component>,
    /// The open values, outermost first. Each joins the one before it when it closes and passes.
    frames: Vec<Frame>,
    judge: Judge,
    drawing: Option<Drawing>,
    result: Option<Value>,
    max_depth: usize,
    pub takes_defaults: bool,
    pub has_used_default: bool,
    /// The bytes of strings that turned out to be JSON's own punctuation, and so are no content.
    pub punctuation: usize,
}

/// Which earlier values a syntax error calls into question.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Suspect {
    Nothing,
    /// It may be only the start of something, as in `"The "Best" one"` or `"price": 1,000`.
    LastValue,
    /// They may be pieces of one, as in `[1,200, 1,000]`.
    Numbers,
}

/// Reading.
impl Draft {
    pub fn new(component: Arc<Component>, max_depth: usize, draws: bool) -> Self {
        Self {
            judge: Judge::new(component.schema.clone()),
            component,
            frames: Vec::new(),
            drawing: draws.then(Drawing::default),
            result: None,
            max_depth,
            takes_defaults: true,
            has_used_default: false,
            punctuation: 0,
        }
    }

    pub fn take_result(&mut self) -> Option<Value> {
        self.result.take()
    }

    /// Where the innermost open value is in the model's text.
    pub fn source_path(&self) -> String {
        path(&self.frames[..self.frames.len().saturating_sub(1)], |list| list.written)
    }

    #[inline]
    pub fn open(&mut self, value: Value) {
        let fit = match self.frames.last() {
            None => Fit::Possible,
            Some(parent) if parent.is_damaged && parent.value.is_array() => Fit::AfterEnd,
            Some(parent) if parent.fit != Fit::Possible => Fit::InsideMisfit,
            Some(parent) => {
                self.judge.open(parent.place());
                if self.judge.all_allow_type_of(&value) || self.has_place_for(&value) {
                    Fit::Possible
                } else {
                    self.judge.close();
                    Fit::Misfit
                }
            }
        };
        if fit != Fit::Possible {
            self.judge.open_free();
        }
        if let Some(drawing) = &mut self.drawing {
            drawing.is_due |= !value.is_string();
        }
        self.frames.push(Frame { value, fit, ..Frame::default() });
    }

    pub fn set_key(&mut self, key: &str) {
        let Some(frame) = self.frames.last_mut() else { return };
        key.clone_into(&mut frame.key);
        frame.last_scalar = None;
        // A repeated key replaces the earlier one, also when it is wrong.
        if let Some(earlier) = frame.value.as_object_mut().and_then(|members| members.remove(key)) {
            self.judge.retract(Place::Key(key), &earlier);
            self.freeze_drawing();
        }
    }

    #[inline]
    pub fn append(&mut self, text: &str) {
        if let Some(Frame { value: Value::String(string), .. }) = self.frames.last_mut() {
            string.push_str(text);
        }
    }

    /// Closes the innermost value. `spelling` is how a number or literal was written.
    pub fn close(&mut self, spelling: &str, reasons: &mut Reasons) {
        let Some(mut frame) = self.frames.pop() else { return };
        frame.is_broken |= frame.may_be_split && !self.has_headings_for(&frame.value);
        frame.is_broken |=
            frame.value.is_array() && is_empty(&frame.value) && frame.has_lost_content;
        let was_number = frame.value.is_number();
        let is_kept = match frame.fit {
            Fit::AfterEnd => false,
            _ if frame.is_broken => {
                self.note(reasons, "too little of it is left; dropped it");
                false
            }
            Fit::InsideMisfit => true,
            Fit::Possible if self.accept_as_written(&frame.value) => true,
            Fit::Possible | Fit::Misfit => self.repair(&mut frame, spelling, reasons),
        };

        if self.frames.is_empty() {
            self.result =
                (is_kept && frame.value["type"] == *self.component.name).then_some(frame.value);
            if self.result.is_none() {
                self.freeze_drawing();
            }
            return;
        }
        self.judge.close();
        if is_kept {
            self.note_digits(if was_number && frame.value.is_string() { spelling } else { "" });
            self.keep(frame.value);
        } else {
            self.reject(&frame);
        }
    }

    /// Closes what is open when the text stops, or can be read no further. What had only just begun
    /// is left out.
    pub fn close_all(&mut self, reasons: &mut Reasons) {
        self.freeze_drawing();
        if let Some(Frame { value: Value::String(text), is_broken, .. }) = self.frames.last_mut() {
            // Drop a string that was cut after a digit: "12" may be the start of "120".
            let ends_in_digit =
                text.trim_end_matches([',', '.']).ends_with(|last: char| last.is_ascii_digit());
            *is_broken = ends_in_digit || self.judge.is_exact();
        }
        while let [.., frame] = &mut self.frames[..] {
            frame.is_damaged = true;
            if is_empty(&frame.value) && !frame.has_lost_content && self.frames.len() > 1 {
                self.frames.pop();
                self.judge.close();
            } else {
                self.close("", reasons);
            }
        }
    }

    /// Prepares the innermost container to be closed without the rest of its text.
    pub fn damage(&mut self, suspect: Suspect, has_lost_content: bool) {
        if self.frames.pop_if(|frame| frame.value.is_string()).is_some() {
            self.judge.close();
            self.freeze_drawing();
        }
        let Some(frame) = self.frames.last_mut() else { return };
        let mut has_dropped_suspect = false;
        match &mut frame.value {
            _ if suspect == Suspect::Nothing => {}
            Value::Array(items) => {
                let are_all_suspect = items.iter().any(Value::is_number);
                let is_last_suspect = suspect == Suspect::LastValue && frame.last_scalar.is_some();
                let kept =
                    if are_all_suspect { 0 } else { items.len() - usize::from(is_last_suspect) };
                for (index, item) in (kept..).zip(items.drain(kept..)) {
                    self.judge.retract(Place::Index(index), &item);
                    has_dropped_suspect = true;
                }
            }
            Value::Object(members) if let Some(scalar) = frame.last_scalar => {
                if (suspect == Suspect::LastValue || scalar == Scalar::Number)
                    && let Some(last) = members.remove(&frame.key)
                {
                    self.judge.retract(Place::Key(&frame.key), &last);
                    has_dropped_suspect = true;
                }
            }
            _ => {}
        }
        frame.is_damaged = true;
        frame.last_scalar = None;
        frame.has_lost_content |= has_lost_content || has_dropped_suspect;
        if has_dropped_suspect {
            self.freeze_drawing();
        }
    }

    fn keep(&mut self, value: Value) {
        if let Some(drawing) = &mut self.drawing {
            drawing.draw_whole(&self.frames, &value);
        }
        let Some(parent) = self.frames.last_mut() else { return };
        parent.written += 1;
        let kind = if value.is_number() { Scalar::Number } else { Scalar::Other };
        parent.last_scalar = is_scalar(&value).then_some(kind);
        match &mut parent.value {
            Value::Object(members) => _ = members.insert(parent.key.clone(), value),
            Value::Array(items) => items.push(value),
            _ => {}
        }
    }

    fn reject(&mut self, part: &Frame) {
        if let Some(drawing) = &mut self.drawing {
            drawing.erase(&self.frames);
        }
        let Some(parent) = self.frames.last_mut() else { return };
        parent.written += 1;
        parent.last_scalar = None;
        parent.is_damaged = true;
        parent.has_lost_content |= !is_empty(&part.value) || part.has_lost_content;
    }

    /// Watches for `[1,500]` in a list of strings, which may be one number or two. `spelling` is the
    /// number that has just been read as a string, or empty.
    fn note_digits(&mut self, spelling: &str) {
        let Some(list) = self.frames.last_mut().filter(|frame| frame.value.is_array()) else {
            return;
        };
        list.may_be_split |=
            list.ends_in_digits && spelling.split('.').next().is_some_and(|whole| whole.len() == 3);
        list.ends_in_digits = matches!(spelling.len(), 1..=3);
    }

    /// Whether a list beside `list`, or beside its container, is as long as it is.
    fn has_headings_for(&self, list: &Value) -> bool {
        let around = self.frames.iter().rev().take(2);
        let mut beside = around.flat_map(|frame| retype::lists_in(&frame.value));
        beside.any(|headings| Some(headings.len()) == list.as_array().map(Vec::len))
    }

    /// Gives a reason about the value that the innermost frame is reading.
    fn note(&self, reasons: &mut Reasons, message: impl Display) {
        reasons.add(|| path(&self.frames, |list| list.written), message);
    }
}

/// Judging and repairing. The value at hand is in no frame, and has the judge's innermost level.
impl Draft {
    fn has_place_for(&mut self, value: &Value) -> bool {
        self.judge.judge(self.frames.len(), Open::alone(value), Mode::Viable);
        self.is_viable(true)
    }

    #[inline]
    fn accept_as_written(&mut self, value: &Value) -> bool {
        self.judge.judge(self.frames.len(), Open::alone(value), Mode::Closed);
        self.accept()
    }

    /// Counts the value that has just been judged in its container, if the component may still pass.
    #[inline]
    fn accept(&mut self) -> bool {
        let level = self.frames.len();
        let Some(parent) = self.frames.last() else { return self.judge.has_passed(0) };
        if !self.judge.count(level, parent.place(), true) || self.is_viable(false) {
            return true;
        }
        self.judge.count(level, self.frames[level - 1].place(), false);
        false
    }

    /// Whether the component may still pass. With `adds_value`, the value at hand is not counted yet.
    fn is_viable(&mut self, mut adds_value: bool) -> bool {
        for (level, frame) in self.frames.iter().enumerate().rev() {
            let open =
                Open { inner: adds_value.then(|| frame.place()), ..Open::alone(&frame.value) };
            self.judge.judge(level, open, Mode::Viable);
            adds_value = true;
        }
        self.judge.has_passed(0)
    }

    /// Returns whether the value has been made to pass. If not, it says why.
    #[cold]
    fn repair(&mut self, frame: &mut Frame, spelling: &str, reasons: &mut Reasons) -> bool {
        if self.read_another_way(frame, spelling, reasons) {
            return true;
        }
        if frame.fit == Fit::Misfit {
            self.reopen(|judge, place| judge.open(place));
        }
        let level = self.frames.len();
        let then = match self.frames.last().map(|parent| &parent.value) {
            Some(Value::Array(_)) => "; ended the list there",
            Some(_) => "; dropped it",
            None => "",
        };
        if level > 0 && self.judge.is_ruled_out() {
            let what = if self.frames[level - 1].value.is_array() {
                "one item too many"
            } else {
                "an unknown key"
            };
            self.note(reasons, format_args!("{what}{then}"));
            return false;
        }

        self.judge.judge(level, Open::alone(&frame.value), Mode::Viable);
        self.is_viable(false);
        let certain = self.judge.certain();
        if frame.fit == Fit::Possible && frame.value.is_object() {
            self.judge.judge(level, Open::alone(&frame.value), Mode::Closed);
            let unknown = self.judge.unevaluated_keys(&certain, &frame.value);
            let Value::Object(members) = &mut frame.value else { return false };
            let is_whole = self.takes_defaults && !frame.is_damaged && unknown.is_empty();
            let defaults =
                if is_whole { self.judge.defaults(&certain, members) } else { Vec::new() };
            let has_changes = !(unknown.is_empty() && defaults.is_empty());
            for (key, member) in unknown.iter().filter_map(|key| Some((key, members.remove(key)?)))
            {
                self.judge.retract(Place::Key(key), &member);
                self.note(reasons, format_args!("the unknown key {key:?}; dropped it"));
            }
            for (key, default) in defaults {
                self.judge.open_whole(Place::Key(&key), &default);
                self.judge.count(level + 1, Place::Key(&key), true);
                self.judge.close();
                self.has_used_default = true;
                self.note(reasons, format_args!("{key:?} is missing; used its default"));
                members.insert(key, default);
            }
            // Later text may show that the object was not whole, so a default waits for the end.
            if has_changes {
                self.freeze_drawing();
                if self.accept_as_written(&frame.value) {
                    return true;
                }
            }
        }
        if !reasons.is_full() {
            self.note(
                reasons,
                format_args!("{}{then}", self.judge.complaint(&certain, &frame.value)),
            );
        }
        false
    }

    fn read_another_way(
        &mut self,
        frame: &mut Frame,
        spelling: &str,
        reasons: &mut Reasons,
    ) -> bool {
        let (value, level) = (&frame.value, self.frames.len());
        let table = self
            .frames
            .iter()
            .rev()
            .nth(1)
            .filter(|_| frame.fit == Fit::Misfit && !frame.is_damaged);
        let (reading, how) = if let Some(other) = retype::respelled(value, spelling) {
            let how = format!("the wrong type; read {value} as {other}");
            (other, how)
        } else if let Some(inner) = retype::unquoted(value, self.max_depth.saturating_sub(level)) {
            (inner, "JSON inside a string; read it".into())
        } else if let Some(row) = table.and_then(|table| retype::as_row(value, &table.value)) {
            self.reopen(|judge, place| judge.open_whole(place, &row));
            let row =
                if self.judge.has_passed(level) { row } else { retype::with_text_cells(&row) };
            (
                row,
                "an object instead of a list; read its values in the order of their headings"
                    .into(),
            )
        } else {
            return false;
        };
        self.reopen(|judge, place| judge.open_whole(place, &reading));
        if !self.accept() {
            self.reopen(|judge, place| judge.open(place));
            return false;
        }
        if value.is_string() {
            self.punctuation += weight(value).saturating_sub(weight(&reading));
        }
        self.note(reasons, how);
        frame.value = reading;
        true
    }

    /// Replaces the innermost level, which is not the root's.
    fn reopen(&mut self, open: impl FnOnce(&mut Judge, Place<'_>)) {
        if let Some(parent) = self.frames.last() {
            self.judge.close();
            open(&mut self.judge, parent.place());
        }
    }
}

/// Drawing.
impl Draft {
    /// What the client has, if it has anything.
    pub fn take_drawing(&mut self) -> Option<Drawing> {
        self.drawing.take().filter(Drawing::has_begun)
    }

    pub fn held_back(&self) -> Option<usize> {
        self.drawing.as_ref()?.held_back(&self.frames)
    }

    /// Whether the last thing read is a number in an object, which may yet go on, as in `1,000`.
    pub fn ends_in_member_number(&self) -> bool {
        self.frames.last().is_some_and(|frame| {
            frame.last_scalar == Some(Scalar::Number) && frame.value.is_object()
        })
    }

    #[inline]
    pub fn draw(&mut self, id: &MessageId, is_catching_up: bool) -> Option<Event> {
        let drawing = self.drawing.as_mut()?;
        drawing.draw(&self.component, &self.frames, &mut self.judge, id, is_catching_up)
    }

    pub fn freeze_drawing(&mut self) {
        if let Some(drawing) = &mut self.drawing {
            drawing.freeze();
        }
    }
}
