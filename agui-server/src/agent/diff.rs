//! Small patches between two JSON values.
//!
//! An update through a type of the agent's sees only part of a value: `before` is the held value as
//! that type writes it, which may lack the client's own keys, and have defaults that the client
//! lacks. The patch then carries only what changed from `before` to `after`. In any other update
//! `before` is the held value itself.

use std::fmt::Write;
use std::ops::Range;
use std::ptr;

use agui_core::patch::Operation;
use foldhash::HashMap;
use imara_diff::{Algorithm, Diff, InternedInput, Interner};
use serde_json::{Map, Value};

use crate::session::json_len;

/// The operations that take the value `held`, which is at `pointer`, through the change from
/// `before` to `after`.
pub(super) fn diff(pointer: &str, held: &Value, before: &Value, after: &Value) -> Vec<Operation> {
    let mut patch = Patch { operations: Vec::new(), len: 0, path: pointer.into() };
    patch.value(held, before, after);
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
    fn value(&mut self, held: &Value, before: &Value, after: &Value) {
        let (count, len) = (self.operations.len(), self.len);
        match (held, before, after) {
            (Value::Object(held), Value::Object(before), Value::Object(after)) => {
                self.members(held, before, after);
            }
            (Value::Array(held), Value::Array(before), Value::Array(after)) => {
                self.list(held, before, after);
            }
            _ if before == after => {}
            _ => self.push(Operation::replace(&*self.path, after.clone())),
        }
        // Replacing the whole may be shorter. It would lose the keys that `before` does not show.
        if self.operations.len() > count + 1 && ptr::eq(held, before) {
            let patch_len = self.len - len;
            if json_len::of_empty_operation(&self.path) + json_len::of_value(after, patch_len)
                < patch_len
            {
                self.operations.truncate(count);
                self.len = len;
                self.push(Operation::replace(&*self.path, after.clone()));
            }
        }
    }

    fn members(
        &mut self,
        held: &Map<String, Value>,
        before: &Map<String, Value>,
        after: &Map<String, Value>,
    ) {
        let is_whole_view = ptr::eq(held, before);
        for (key, new) in after {
            let known = held.get(key);
            let old = if is_whole_view { known } else { before.get(key) };
            match (known, old) {
                // Lists and objects are compared as they are entered, so that none is walked twice.
                (Some(known), Some(old)) if old.is_array() || old.is_object() => {
                    self.at_key(key, |patch| patch.value(known, old, new));
                }
                (_, Some(old)) if old == new => {}
                (Some(known), _) => self.at_key(key, |patch| patch.value(known, known, new)),
                (None, _) => self.at_key(key, |patch| patch.add(new)),
            }
        }
        for key in before.keys() {
            if !after.contains_key(key) && held.contains_key(key) {
                self.at_key(key, Self::remove);
            }
        }
    }

    fn list<'a>(&mut self, held: &'a [Value], mut before: &'a [Value], after: &'a [Value]) {
        if !ptr::eq(held, before) {
            if before == after {
                return;
            }
            // A set, for one, is written in an order of its own, so that its indexes mean nothing here.
            if held == before || !is_list_view(held, before) {
                before = held;
            }
        }
        let start = before.iter().zip(after).take_while(|(old, new)| old == new).count();
        let from_end = before[start..].iter().rev().zip(after[start..].iter().rev());
        let end = from_end.take_while(|(old, new)| old == new).count();
        let (olds, news) = (start..before.len() - end, start..after.len() - end);
        if olds.is_empty() && news.is_empty() {
            return;
        }

        let mut input = InternedInput {
            before: Vec::new(),
            after: Vec::new(),
            interner: Interner::new(olds.len()),
        };
        input.update_before(before[olds.clone()].iter().map(identity));
        input.update_after(after[news.clone()].iter().map(identity));
        // Where an element came from, for one that has moved and has keys that `before` does not show.
        let mut origins = HashMap::default();
        if !ptr::eq(held, before) {
            origins.extend(olds.clone().map(|old| (identity(&before[old]), old)));
        }
        let lists = Lists { held, before, after, origins };
        let shift = |range: Range<u32>| start + range.start as usize..start + range.end as usize;
        let (mut old, mut new) = (start, start);
        for hunk in Diff::compute(Algorithm::Myers, &input).hunks() {
            let (removed, added) = (shift(hunk.before), shift(hunk.after));
            self.same_elements(&lists, old..removed.start, new);
            (old, new) = (removed.end, added.end);
            self.other_elements(&lists, removed, added);
        }
        self.same_elements(&lists, old..olds.end, new);
    }

    /// The elements `olds` are those from `first_new` on, though their members may have changed.
    fn same_elements(&mut self, lists: &Lists<'_>, olds: Range<usize>, first_new: usize) {
        for (old, new) in olds.zip(first_new..) {
            if lists.before[old] != lists.after[new] {
                self.at_index(new, |patch| {
                    patch.value(&lists.held[old], &lists.before[old], &lists.after[new])
                });
            }
        }
    }

    /// The elements `added` take the place of the elements `removed`.
    fn other_elements(&mut self, lists: &Lists<'_>, removed: Range<usize>, added: Range<usize>) {
        let Lists { held, before, after, origins } = lists;
        let is_one_for_one = removed.len() == added.len();
        for (offset, new) in added.clone().enumerate() {
            let replaced = removed.clone().nth(offset);
            let is_edit = |&old: &usize| {
                is_one_for_one && id_of(&before[old]).is_none() && id_of(&after[new]).is_none()
            };
            let origin = origins.get(&identity(&after[new])).copied().or(replaced.filter(is_edit));
            self.at_index(new, |patch| {
                // First the place gets the element that it is to hold, and then that is changed.
                let placed = origin.map_or(&after[new], |origin| &held[origin]);
                match replaced {
                    Some(old) => patch.value(&held[old], &held[old], placed),
                    None => patch.add(placed),
                }
                if let Some(origin) = origin {
                    patch.value(&held[origin], &before[origin], &after[new]);
                }
            });
        }
        // From the back, so that a client moves as few elements as it can.
        for surplus in (added.len()..removed.len()).rev() {
            self.at_index(added.start + surplus, Self::remove);
        }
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

struct Lists<'a> {
    held: &'a [Value],
    before: &'a [Value],
    after: &'a [Value],
    origins: HashMap<Identity<'a>, usize>,
}

/// What makes an element of one list the same as an element of another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Identity<'a> {
    Id(&'a Value),
    Whole(&'a Value),
}

fn identity(element: &Value) -> Identity<'_> {
    id_of(element).map_or(Identity::Whole(element), Identity::Id)
}

fn id_of(element: &Value) -> Option<&Value> {
    element.get("id").filter(|id| !id.is_null())
}

/// Whether each element of `view` is that of `held` at the same index, as far as both show it.
fn is_list_view(held: &[Value], view: &[Value]) -> bool {
    held.len() == view.len() && held.iter().zip(view).all(|(held, view)| is_view(held, view))
}

fn is_view(held: &Value, view: &Value) -> bool {
    match (held, view) {
        (Value::Object(held), Value::Object(view)) => {
            view.iter().all(|(key, view)| held.get(key).is_none_or(|held| is_view(held, view)))
        }
        (Value::Array(held), Value::Array(view)) => is_list_view(held, view),
        // A type may write `1` as `1.0`, or with the digits of an `f32`.
        (Value::Number(held), Value::Number(view)) if view.is_f64() => {
            held.as_f64().map(|number| number as f32) == view.as_f64().map(|number| number as f32)
        }
        // A type may write its default for `null`.
        _ => held.is_null() || held == view,
    }
}
