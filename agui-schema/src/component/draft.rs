//! Builds a component from the parts that pass its schema, judging each as it finishes.

use std::sync::Arc;

use agui_core::{Event, MessageId};
use jsonschema::error::ValidationErrorKind;
use serde_json::Value;

use super::drawing::{Drawing, Open};
use super::frame::{Frame, path};
use super::reasons::Reasons;
use crate::registry::Component;
use crate::shape::{ANY, ROOT, Shape};

#[derive(Debug)]
pub(super) struct Draft {
    pub component: Arc<Component>,
    /// The open values, outermost first. Each joins the one before it when it closes and passes.
    pub frames: Vec<Frame>,
    pub drawing: Option<Drawing>,
    result: Option<Value>,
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

impl Draft {
    pub fn new(component: Arc<Component>, draws: bool) -> Self {
        Self { component, frames: Vec::new(), drawing: draws.then(Drawing::default), result: None }
    }

    pub fn take_result(&mut self) -> Option<Value> {
        self.result.take()
    }

    /// Where the innermost open value is in the model's text.
    pub fn source_path(&self) -> String {
        path(&self.frames[..self.frames.len().saturating_sub(1)], |list| list.written)
    }

    pub fn open(&mut self, value: Value) {
        let shape = self.frames.last().map_or(Some(ROOT), |parent| {
            let shape = &self.component.shapes[parent.shape];
            match &parent.value {
                Value::Array(items)
                    if parent.has_gap || shape.max_items.is_some_and(|max| items.len() >= max) =>
                {
                    None
                }
                Value::Array(items) => Some(shape.item(items.len())),
                _ => shape.property(&parent.key),
            }
        });
        self.frames.push(Frame {
            value,
            shape: shape.unwrap_or(ANY),
            is_unwanted: shape.is_none(),
            ..Frame::default()
        });
    }

    pub fn set_key(&mut self, key: &str) {
        // A second `type` may name another component than the one that is being drawn.
        if key == "type" && matches!(&self.frames[..], [root] if root.value.get(key).is_some()) {
            self.freeze_drawing();
        }
        if let Some(object) = self.frames.last_mut() {
            key.clone_into(&mut object.key);
        }
    }

    pub fn append(&mut self, text: &str) {
        if let Some(Frame { value: Value::String(string), .. }) = self.frames.last_mut() {
            string.push_str(text);
        }
    }

    /// Closes the innermost value. `spelling` is how a number or literal was written.
    pub fn close(&mut self, spelling: &str, reasons: &mut Reasons) {
        let Some(mut frame) = self.frames.pop() else { return };
        let component = self.component.clone();
        frame.is_broken |= frame.may_be_split && !self.has_headings_for(&frame.value);
        let was_number = frame.value.is_number();
        let mut note = |message: &dyn std::fmt::Display| {
            reasons.add(|| path(&self.frames, |list| list.written), message)
        };
        let passes = match self.frames.last() {
            Some(parent) if frame.is_unwanted => {
                match parent.value {
                    Value::Array(_) if parent.has_gap => {}
                    Value::Array(_) => note(&"more items than the schema allows; dropped it"),
                    _ => note(&"an unknown key; dropped it"),
                }
                false
            }
            _ => {
                let surroundings = self.frames.iter().rev().nth(1).map(|outer| &outer.value);
                frame.judge(&component, spelling, surroundings, &mut note)
            }
        };

        if self.frames.is_empty() {
            self.result = (passes && frame.value["type"] == *component.name).then_some(frame.value);
        } else if passes {
            self.note_digits(if was_number && frame.value.is_string() { spelling } else { "" });
            if let Some(drawing) = &mut self.drawing {
                drawing.draw_whole(&self.frames, &frame);
            }
            self.keep(frame.value);
        } else {
            self.erase();
            self.reject(&frame);
        }
        if let Some(parent) = self.frames.last_mut() {
            parent.written += 1;
        }
    }

    /// Closes what a truncated text left open. What had only just begun is left out.
    pub fn close_all(&mut self, reasons: &mut Reasons) {
        self.freeze_drawing();
        if let Some(Frame { value: Value::String(text), is_broken, .. }) = self.frames.last_mut() {
            // Drop a string that was cut after a digit: "12" may be the start of "120".
            *is_broken =
                text.trim_end_matches([',', '.']).ends_with(|last: char| last.is_ascii_digit());
        }
        while let Some(frame) = self.frames.last() {
            let is_bare =
                is_empty(&frame.value) && !frame.has_lost_content && self.frames.len() > 1;
            if is_bare {
                self.frames.pop();
            } else {
                self.close("", reasons);
            }
        }
    }

    /// Prepares the innermost container to be closed without the rest of its text.
    pub fn damage(&mut self, suspect: Suspect, has_lost_content: bool) {
        if self.frames.pop_if(|frame| frame.value.is_string()).is_some() {
            self.erase();
        }
        let is_item = matches!(&self.frames[..], [.., parent, _] if parent.value.is_array());
        let Some(frame) = self.frames.last_mut() else { return };
        let mut has_dropped_suspect = false;
        match (&mut frame.value, suspect) {
            (Value::Array(items), Suspect::Numbers | Suspect::LastValue)
                if items.iter().any(Value::is_number) =>
            {
                items.clear();
                has_dropped_suspect = true;
            }
            (Value::Array(items), Suspect::LastValue) => {
                has_dropped_suspect = items.pop_if(|last| is_scalar(last)).is_some()
            }
            (Value::Object(members), Suspect::LastValue) => {
                let key =
                    frame.last_key.take().filter(|key| members.get(key).is_some_and(is_scalar));
                has_dropped_suspect = key.as_ref().and_then(|key| members.remove(key)).is_some();
            }
            _ => {}
        }
        frame.is_cut_short = true;
        frame.has_lost_content |= has_lost_content || has_dropped_suspect;
        frame.is_broken |= is_item && (frame.has_lost_content || is_empty(&frame.value));
        frame.is_revised |= has_dropped_suspect;
    }

    /// What the client has, if it has anything.
    pub fn into_drawing(self) -> Option<Drawing> {
        self.drawing.filter(Drawing::has_begun)
    }

    pub fn held_back(&self) -> Option<usize> {
        self.drawing.as_ref()?.held_back(&self.frames)
    }

    pub fn draw(&mut self, id: &MessageId, is_catching_up: bool) -> Option<Event> {
        self.drawing.as_mut()?.draw(
            Open { component: &self.component, frames: &self.frames },
            id,
            is_catching_up,
        )
    }

    fn erase(&mut self) {
        if let Some(drawing) = &mut self.drawing {
            drawing.erase(Open { component: &self.component, frames: &self.frames });
        }
    }

    fn freeze_drawing(&mut self) {
        if let Some(drawing) = &mut self.drawing {
            drawing.freeze();
        }
    }

    /// Watches for `[1,500]` in a list of strings, which may be one number or two. `spelling` is the
    /// number that has just been read as a string, or empty.
    fn note_digits(&mut self, spelling: &str) {
        let Some(list) = self.frames.last_mut().filter(|frame| frame.value.is_array()) else {
            return;
        };
        let is_group = matches!(spelling.len(), 1..=3);
        list.may_be_split |=
            list.ends_in_digits && spelling.split('.').next().is_some_and(|whole| whole.len() == 3);
        list.ends_in_digits = is_group;
    }

    /// Whether a list beside `list`, or beside its container, is as long as it is.
    fn has_headings_for(&self, list: &Value) -> bool {
        let objects = self.frames.iter().rev().take(2).filter_map(|frame| frame.value.as_object());
        let mut beside =
            objects.flat_map(|object| object.values().take(16)).filter_map(Value::as_array);
        beside.any(|headings| Some(headings.len()) == list.as_array().map(Vec::len))
    }

    fn keep(&mut self, value: Value) {
        let Some(parent) = self.frames.last_mut() else { return };
        match &mut parent.value {
            Value::Object(members) => {
                members.insert(parent.key.clone(), value);
                parent.last_key.get_or_insert_default().clone_from(&parent.key);
            }
            Value::Array(items) => items.push(value),
            _ => {}
        }
    }

    /// Records that a part of the innermost container is gone. Where items mean something by their
    /// position, later ones must not move up: a row goes whole, and another list ends there.
    fn reject(&mut self, part: &Frame) {
        let shapes = &self.component.shapes;
        let Some((frame, outer)) = self.frames.split_last_mut() else { return };
        frame.has_lost_content |= !is_empty(&part.value) || part.has_lost_content;
        if let Value::Object(members) = &mut frame.value {
            // A repeated key replaces the earlier one, also when it is wrong.
            frame.is_revised |= members.remove(&frame.key).is_some();
            frame.last_key = None;
            if shapes[frame.shape].required.contains(&frame.key)
                && !frame.dropped_keys.contains(&frame.key)
            {
                frame.dropped_keys.push(frame.key.clone());
            }
        } else if !part.is_unwanted {
            let is_row = outer.last().is_some_and(|parent| parent.value.is_array());
            let shape = &shapes[part.shape];
            let is_labelled = outer.iter().any(|outer| shapes[outer.shape].has_parallel_lists);
            let is_numeric_row = shape.is_list && shapes[shape.item(0)].is_numeric;
            let is_series = shape.is_numeric || is_labelled && (shape.is_scalar || is_numeric_row);
            frame.has_gap |= is_row || is_series || !shapes[frame.shape].leading_items.is_empty();
            frame.is_broken |= is_row;
        }
    }
}

impl Frame {
    /// Repairs the finished value if it must and can, and returns whether it passes.
    fn judge(
        &mut self,
        component: &Component,
        spelling: &str,
        surroundings: Option<&Value>,
        note: &mut impl FnMut(&dyn std::fmt::Display),
    ) -> bool {
        if self.is_broken
            || (self.value.is_array() && is_empty(&self.value) && self.has_lost_content)
        {
            note(&"too little of it is left; dropped it");
            return false;
        }
        let shape = &component.shapes[self.shape];
        let Some(validator) =
            shape.validator.as_ref().filter(|validator| !validator.is_valid(&self.value))
        else {
            return true;
        };
        self.is_revised = true;
        if let Some(respelled) = respell(&self.value, spelling).filter(|value| shape.accepts(value))
        {
            note(&format_args!("the wrong type; read {} as {respelled}", self.value));
            self.value = respelled;
            return true;
        }
        if let Some(row) = surroundings
            .and_then(|outer| record_as_row(&self.value, outer))
            .filter(|row| shape.accepts(row))
        {
            note(&"an object instead of a list; read its values in the order of their headings");
            self.value = row;
            return true;
        }
        self.repair_members(component, shape, note);
        let mut errors = validator.iter_errors(&self.value).take(3).peekable();
        let passes = errors.peek().is_none();
        for error in errors {
            let place = if error.instance_path().as_str().is_empty() {
                String::new()
            } else {
                format!("at {}, ", error.instance_path())
            };
            // A large value would drown the message.
            let is_short = is_scalar(error.instance())
                && error.instance().as_str().is_none_or(|text| text.len() < 100);
            if is_short {
                note(&format_args!("{place}{error}"));
            } else {
                note(&format_args!("{place}{}", error.masked()));
            }
        }
        passes
    }

    fn repair_members(
        &mut self,
        component: &Component,
        shape: &Shape,
        note: &mut impl FnMut(&dyn std::fmt::Display),
    ) {
        // Keys that only a combinator or a pattern rules out.
        let errors =
            shape.validator.iter().flat_map(|validator| validator.iter_errors(&self.value));
        let unknown =
            errors.filter(|error| error.instance_path().as_str().is_empty()).flat_map(|error| {
                match error.kind() {
                    ValidationErrorKind::AdditionalProperties { unexpected }
                    | ValidationErrorKind::UnevaluatedProperties { unexpected } => {
                        unexpected.clone()
                    }
                    _ => Vec::new(),
                }
            });
        let unknown: Vec<_> = unknown.collect();
        let Value::Object(members) = &mut self.value else { return };
        for key in &unknown {
            if members.remove(key).is_some() {
                note(&format_args!("the unknown key {key:?}; dropped it"));
            }
        }
        // A default stands for a value that was not given, and never for one that was wrong.
        for key in shape
            .required
            .iter()
            .filter(|key| !self.is_cut_short && !self.dropped_keys.contains(key))
        {
            let default = shape
                .property(key)
                .and_then(|property| component.shapes[property].default.as_ref());
            if let Some(default) = default.filter(|_| !members.contains_key(key)) {
                note(&format_args!("{key:?} is missing; used its default"));
                members.insert(key.clone(), default.clone());
            }
        }
    }
}

/// The same characters as another type: a number or a boolean as its text, or a text that is exactly a number.
fn respell(value: &Value, spelling: &str) -> Option<Value> {
    match value {
        Value::Number(_) | Value::Bool(_) => Some(spelling.into()),
        Value::String(text) => text
            .parse()
            .ok()
            .map(Value::Number)
            .filter(|number| number.to_string().as_str() == text),
        _ => None,
    }
}

/// A record as a list, if a list beside its own names exactly its keys, and so gives their order.
fn record_as_row(record: &Value, surroundings: &Value) -> Option<Value> {
    let record = record.as_object().filter(|record| !record.is_empty())?;
    let lists = surroundings.as_object()?.values().take(16).filter_map(Value::as_array);
    lists.filter(|headings| headings.len() == record.len()).find_map(|headings| {
        let mut left = record.clone();
        headings.iter().map(|heading| left.remove(heading.as_str()?)).collect()
    })
}

fn is_scalar(value: &Value) -> bool {
    !(value.is_array() || value.is_object())
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
        other => other.is_null(),
    }
}
