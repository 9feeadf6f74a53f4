//! Small patches between two JSON values.

use std::fmt::Write;
use std::ops::Range;

use agui_core::patch::Operation;
use imara_diff::{Algorithm, Diff, InternedInput, Interner};
use serde_json::{Map, Value};

use crate::session::json_len;

/// The operations that turn `held`, which is at `pointer`, into `wanted`.
pub(super) fn diff(pointer: &str, held: &Value, wanted: &Value) -> Vec<Operation> {
    let mut patch = Patch::at(pointer);
    patch.value(held, wanted);
    patch.operations
}

/// The same, where `wanted` may leave out members of objects. Such a member is removed only if
/// `seen` has it.
pub(super) fn partial_diff(
    pointer: &str,
    held: &Value,
    seen: &Value,
    wanted: &Value,
) -> Vec<Operation> {
    let mut patch = Patch::at(pointer);
    patch.partial_value(held, seen, wanted);
    patch.operations
}

struct Patch {
    operations: Vec<Operation>,
    /// Roughly the bytes of their JSON.
    len: usize,
    /// The pointer of the value that is being compared.
    path: String,
}

impl Patch {
    fn at(pointer: &str) -> Self {
        Self { operations: Vec::new(), len: 0, path: pointer.into() }
    }

    fn value(&mut self, held: &Value, wanted: &Value) {
        let (count, len) = (self.operations.len(), self.len);
        match (held, wanted) {
            (Value::Object(held), Value::Object(wanted)) => {
                self.members(held, held, wanted, |patch, _, held, wanted| {
                    patch.value(held, wanted)
                });
            }
            (Value::Array(held), Value::Array(wanted)) => self.list(held, wanted),
            _ if held == wanted => {}
            _ => self.replace(wanted),
        }
        if self.operations.len() > count + 1 {
            let patch_len = self.len - len;
            if json_len::of_empty_operation(&self.path) + json_len::of_value(wanted, patch_len)
                < patch_len
            {
                self.operations.truncate(count);
                self.len = len;
                self.replace(wanted);
            }
        }
    }

    fn partial_value(&mut self, held: &Value, seen: &Value, wanted: &Value) {
        match (held, seen, wanted) {
            (Value::Object(held), Value::Object(seen_members), Value::Object(wanted)) => {
                self.members(held, seen_members, wanted, |patch, key, held, wanted| {
                    patch.partial_value(held, &seen[key], wanted);
                });
            }
            _ => self.value(held, wanted),
        }
    }

    fn members(
        &mut self,
        held: &Map<String, Value>,
        seen: &Map<String, Value>,
        wanted: &Map<String, Value>,
        compare: impl Fn(&mut Self, &str, &Value, &Value),
    ) {
        for (key, new) in wanted {
            match held.get(key) {
                // Lists and objects are compared as they are entered, so that none is walked twice.
                Some(old) if !old.is_array() && !old.is_object() && old == new => {}
                Some(old) => self.at_key(key, |patch| compare(patch, key, old, new)),
                None => self.at_key(key, |patch| patch.add(new)),
            }
        }
        for key in seen.keys() {
            if !wanted.contains_key(key) && held.contains_key(key) {
                self.at_key(key, Self::remove);
            }
        }
    }

    fn list(&mut self, held: &[Value], wanted: &[Value]) {
        let start = held.iter().zip(wanted).take_while(|(old, new)| old == new).count();
        let from_end = held[start..].iter().rev().zip(wanted[start..].iter().rev());
        let end = from_end.take_while(|(old, new)| old == new).count();
        let (olds, news) = (&held[start..held.len() - end], &wanted[start..wanted.len() - end]);
        if olds.len() <= 1 && news.len() <= 1 {
            return self.elements(olds, news, start);
        }

        let mut input = InternedInput {
            before: Vec::new(),
            after: Vec::new(),
            interner: Interner::new(olds.len()),
        };
        input.update_before(olds.iter().map(identity));
        input.update_after(news.iter().map(identity));
        let widen = |range: Range<u32>| range.start as usize..range.end as usize;
        let (mut old, mut new) = (0, 0);
        for hunk in Diff::compute(Algorithm::Myers, &input).hunks() {
            let (removed, added) = (widen(hunk.before), widen(hunk.after));
            self.elements(&olds[old..removed.start], &news[new..added.start], start + new);
            (old, new) = (removed.end, added.end);
            self.elements(&olds[removed], &news[added.clone()], start + added.start);
        }
        self.elements(&olds[old..], &news[new..], start + new);
    }

    /// Turns `olds` into `news` one by one. They are at `start` in their list.
    fn elements(&mut self, olds: &[Value], news: &[Value], start: usize) {
        for (offset, new) in news.iter().enumerate() {
            match olds.get(offset) {
                Some(old) if old == new => {}
                Some(old) => self.at_index(start + offset, |patch| patch.value(old, new)),
                None => self.at_index(start + offset, |patch| patch.add(new)),
            }
        }
        // From the back, so that a client moves as few elements as it can.
        for surplus in (news.len()..olds.len()).rev() {
            self.at_index(start + surplus, Self::remove);
        }
    }

    fn replace(&mut self, value: &Value) {
        self.push(Operation::replace(&*self.path, value.clone()));
    }

    fn at_key(&mut self, key: &str, compare: impl FnOnce(&mut Self)) {
        let parent_len = self.path.len();
        self.path.push('/');
        if key.contains(['~', '/']) {
            self.path.push_str(&key.replace('~', "~0").replace('/', "~1"));
        } else {
            self.path.push_str(key);
        }
        compare(self);
        self.path.truncate(parent_len);
    }

    fn at_index(&mut self, index: usize, compare: impl FnOnce(&mut Self)) {
        let parent_len = self.path.len();
        write!(self.path, "/{index}").expect("a `String` takes any text");
        compare(self);
        self.path.truncate(parent_len);
    }

    fn add(&mut self, value: &Value) {
        self.push(Operation::add(&*self.path, value.clone()));
    }

    fn remove(&mut self) {
        self.push(Operation::remove(&*self.path));
    }

    fn push(&mut self, operation: Operation) {
        self.len += json_len::of_operation(&operation);
        self.operations.push(operation);
    }
}

/// What makes an element of one list the same as an element of another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Identity<'a> {
    Id(&'a Value),
    Whole(&'a Value),
}

pub(super) fn identity(element: &Value) -> Identity<'_> {
    id_of(element).map_or(Identity::Whole(element), Identity::Id)
}

pub(super) fn id_of(element: &Value) -> Option<&Value> {
    element.get("id").filter(|id| !id.is_null())
}
