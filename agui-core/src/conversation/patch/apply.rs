//! Applies a patch in place: whole or not at all, and within bounds.
//!
//! Each step that changes the document adds its inverse to an undo log. If a later step fails, the
//! log is played backwards, so no copy of the document is needed.

use std::borrow::Cow;
use std::mem;

use serde_json::Value;

use super::depths::Depths;
use super::gap::Gap;
use super::pointer::{descend, element, index, levels, unescape};
use crate::json::Json;
use crate::json::weight::{self, Size};
use crate::rules::{Rule, Violation, clip};
use crate::types::patch::Operation;

/// What a patch may do to a document.
pub(crate) struct Bounds {
    /// The weight of all the documents that share them. Success brings it up to date.
    pub weight: usize,
    pub max_weight: usize,
    /// The weight that `copy` operations may still take. It goes down even if the patch fails.
    pub copy_allowance: usize,
    pub depths: Depths,
    pub max_depth: usize,
    pub must_stay_object: bool,
}

/// Costs the values that the patch touches, whatever the size of the document.
/// The pointer of an error starts at the index of the operation.
pub(crate) fn apply(
    document: &mut Value,
    patch: &[Operation],
    bounds: &mut Bounds,
) -> Result<(), Violation> {
    let mut edit = Edit {
        document,
        bounds,
        undo: Vec::new(),
        gap: Gap::default(),
        spent: 0,
        added: 0,
        removed: 0,
    };
    let result = edit.perform_all(patch);
    if result.is_err() {
        edit.roll_back();
    }
    edit.gap.move_to(edit.document, None);
    result
}

struct Edit<'a> {
    document: &'a mut Value,
    bounds: &'a mut Bounds,
    undo: Vec<Undo<'a>>,
    gap: Gap<'a>,
    /// The weight of all that the patch has copied. Removals earn nothing back, because the
    /// undo log still holds them.
    spent: usize,
    added: usize,
    removed: usize,
}

/// The root, or a place in the container at a pointer.
enum Place<'a> {
    Root,
    Member(&'a str, Cow<'a, str>),
    Element(&'a str, usize),
}

enum Undo<'a> {
    /// Take out what was put here, and put back what it displaced.
    Put(Place<'a>, Option<Value>),
    /// Put back what was taken from here: this value, or the one that a move carried on.
    Took(Place<'a>, Option<Value>),
}

impl<'a> Edit<'a> {
    fn perform_all(&mut self, patch: &'a [Operation]) -> Result<(), Violation> {
        for (index, operation) in patch.iter().enumerate() {
            self.perform(operation).map_err(|error| error.under(index))?;
        }
        self.commit()
    }

    fn perform(&mut self, operation: &'a Operation) -> Result<(), Violation> {
        let path = operation.path();
        let shifted = match operation {
            Operation::Add(_) | Operation::Remove(_) => element(path),
            _ => None,
        };
        self.gap.move_to(self.document, shifted);
        match operation {
            Operation::Add(add) => self.put_copy(path, &add.value, false),
            Operation::Replace(replace) => self.put_copy(path, &replace.value, true),
            Operation::Copy(copy) => {
                let size = Size::of(find(self.document, &copy.from)?);
                let left = self.bounds.copy_allowance.checked_sub(size.weight);
                self.bounds.copy_allowance = left.ok_or_else(copies_too_much)?;
                self.admit(path, size)?;
                let value = find(self.document, &copy.from)?.clone();
                self.put(path, value, false).map_err(|_| missing(path))
            }
            Operation::Remove(_) => {
                let (place, value) = self.take(path)?;
                self.bounds.depths.change(0);
                self.undo.push(Undo::Took(place, Some(value)));
                Ok(())
            }
            Operation::Move(step) => self.relocate(&step.from, path),
            Operation::Test(test) if equal(find(self.document, path)?, &test.value) => Ok(()),
            Operation::Test(_) => {
                Err(failure(format_args!("the value at {:?} differs", clip(path))))
            }
        }
    }

    fn put_copy(&mut self, path: &'a str, value: &Json, replaces: bool) -> Result<(), Violation> {
        let value = value.to_value();
        self.admit(path, Size::of(&value))?;
        self.put(path, value, replaces).map_err(|_| missing(path))
    }

    /// Checks and counts a new value that is about to go to `path`.
    fn admit(&mut self, path: &str, size: Size) -> Result<(), Violation> {
        let reach = levels(path) + size.depth;
        if reach > self.bounds.max_depth {
            return Err(too_deep(self.bounds));
        }
        self.bounds.depths.change(reach);
        self.added += size.weight;
        self.spent += size.weight;
        if self.spent > self.bounds.max_weight { Err(too_large(self.bounds)) } else { Ok(()) }
    }

    fn relocate(&mut self, from: &'a str, path: &'a str) -> Result<(), Violation> {
        let value = find(self.document, from)?;
        match path.strip_prefix(from) {
            Some("") => return Ok(()),
            Some(rest) if rest.starts_with('/') => {
                return Err(failure("a value cannot move into itself"));
            }
            _ => {}
        }
        // A value that moves down may end up too deep. It is measured only if its bound says so.
        let mut depth = self.bounds.depths.lift(from);
        if levels(path) > levels(from) && levels(path) + depth > self.bounds.max_depth {
            depth = Size::of(value).depth;
            if levels(path) + depth > self.bounds.max_depth {
                return Err(too_deep(self.bounds));
            }
        }
        self.bounds.depths.land(path, depth);
        let (place, value) = self.take(from)?;
        let position = self.undo.len();
        // If the target does not exist the value comes back, and only the undo log can hold it.
        let stranded = self.put(path, value, false).err();
        let result = if stranded.is_some() { Err(missing(path)) } else { Ok(()) };
        self.undo.insert(position, Undo::Took(place, stranded));
        result
    }

    /// Hands the value back when there is no such place.
    fn put(&mut self, path: &'a str, value: Value, replaces: bool) -> Result<(), Value> {
        let Some((place, parent)) = locate(self.document, path, replaces) else {
            return Err(value);
        };
        let displaced = store(parent, &place, value, replaces);
        if displaced.is_none() {
            self.added += slot_weight(parent, &place);
        }
        self.undo.push(Undo::Put(place, displaced));
        Ok(())
    }

    fn take(&mut self, path: &'a str) -> Result<(Place<'a>, Value), Violation> {
        let (place, parent) = locate(self.document, path, true).ok_or_else(|| missing(path))?;
        self.removed += slot_weight(parent, &place);
        let value = extract(parent, &place);
        Ok((place, value))
    }

    fn commit(&mut self) -> Result<(), Violation> {
        if self.bounds.must_stay_object && !self.document.is_object() {
            return Err(failure("the content is no longer an object"));
        }
        // What was taken out is weighed only now. A patch that fails puts it back, and could
        // otherwise make each of its repeats cost the same walk.
        for step in &self.undo {
            if let Undo::Put(_, Some(gone)) | Undo::Took(_, Some(gone)) = step {
                self.removed += Size::of(gone).weight;
            }
        }
        let weight = (self.bounds.weight + self.added).saturating_sub(self.removed);
        if weight > self.bounds.max_weight.max(self.bounds.weight) {
            return Err(too_large(self.bounds));
        }
        self.bounds.weight = weight;
        Ok(())
    }

    fn roll_back(&mut self) {
        // What the last undone step took out, which the first half of a move puts back.
        let mut carried = None;
        while let Some(step) = self.undo.pop() {
            let shifted = match step {
                Undo::Put(Place::Element(list, at), None)
                | Undo::Took(Place::Element(list, at), _) => Some((list, at)),
                _ => None,
            };
            self.gap.move_to(self.document, shifted);
            let (Undo::Put(place, _) | Undo::Took(place, _)) = &step;
            let parent = match place {
                Place::Root => "",
                Place::Member(parent, _) | Place::Element(parent, _) => parent,
            };
            let parent = find(self.document, parent).expect("later steps are already undone");
            carried = match step {
                Undo::Put(place, Some(displaced)) => store(parent, &place, displaced, true),
                Undo::Put(place, None) => Some(extract(parent, &place)),
                Undo::Took(place, value) => {
                    store(parent, &place, value.or(carried).unwrap_or_default(), false)
                }
            };
        }
    }
}

/// What a place adds to the weight of its container, which has it.
fn slot_weight(parent: &Value, place: &Place<'_>) -> usize {
    match (parent, place) {
        (Value::Object(object), Place::Member(_, key)) => {
            let len = object.len();
            weight::of_object(len) - weight::of_object(len - 1) + weight::of_string(key.len())
        }
        (_, Place::Element(..)) => weight::ELEMENT,
        _ => 0,
    }
}

fn find<'v>(document: &'v mut Value, pointer: &str) -> Result<&'v mut Value, Violation> {
    descend(document, pointer).ok_or_else(|| missing(pointer))
}

/// The place that `path` names and its container, or the whole document for the root.
fn locate<'a, 'v>(
    document: &'v mut Value,
    path: &'a str,
    must_exist: bool,
) -> Option<(Place<'a>, &'v mut Value)> {
    if path.is_empty() {
        return Some((Place::Root, document));
    }
    let (pointer, token) = path.rsplit_once('/')?;
    let parent = descend(document, pointer)?;
    let place = match parent {
        Value::Object(object) => {
            let key = unescape(token);
            if must_exist && !object.contains_key(&*key) {
                return None;
            }
            Place::Member(pointer, key)
        }
        Value::Array(array) => {
            let at = if token == "-" { array.len() } else { index(token)? };
            if at > array.len() || (must_exist && at == array.len()) {
                return None;
            }
            Place::Element(pointer, at)
        }
        _ => return None,
    };
    Some((place, parent))
}

/// Returns the value that was displaced.
fn store(parent: &mut Value, place: &Place<'_>, value: Value, replaces: bool) -> Option<Value> {
    match (parent, place) {
        (Value::Object(object), Place::Member(_, key)) => match object.get_mut(&**key) {
            Some(old) => Some(mem::replace(old, value)),
            None => object.insert(key.to_string(), value),
        },
        (Value::Array(array), Place::Element(_, at)) if replaces => {
            Some(mem::replace(&mut array[*at], value))
        }
        (Value::Array(array), Place::Element(_, at)) => {
            array.insert(*at, value);
            None
        }
        (root, _) => Some(mem::replace(root, value)),
    }
}

fn extract(parent: &mut Value, place: &Place<'_>) -> Value {
    match (parent, place) {
        (Value::Object(object), Place::Member(_, key)) => object.remove(&**key).unwrap_or_default(),
        (Value::Array(array), Place::Element(_, at)) => array.remove(*at),
        (root, _) => root.take(),
    }
}

/// Equality as RFC 6902 has it, where `1` equals `1.0`.
fn equal(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            a.as_f64() == b.as_f64()
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| equal(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| equal(a, b)))
        }
        _ => a == b,
    }
}

fn failure(reason: impl std::fmt::Display) -> Violation {
    Violation::new(Rule::PatchFailed, "", format_args!("the patch was not applied: {reason}"))
}

fn missing(pointer: &str) -> Violation {
    failure(format_args!("there is no {:?}", clip(pointer)))
}

fn too_deep(bounds: &Bounds) -> Violation {
    let message = format_args!("the patch nests JSON more than {} levels deep", bounds.max_depth);
    Violation::new(Rule::TooDeep, "", message)
}

fn copies_too_much() -> Violation {
    Violation::new(Rule::StateTooLarge, "", "patches copy large values too often")
}

fn too_large(bounds: &Bounds) -> Violation {
    Violation::new(
        Rule::StateTooLarge,
        "",
        format_args!("patches grow the state past {} bytes", bounds.max_weight),
    )
}
