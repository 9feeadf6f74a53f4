//! Carries a change that an agent made through a type of its own over to the JSON that is held.
//!
//! The type sees only part of that JSON. `before` is the held value as the type writes it: it may
//! lack the client's own keys, have defaults that the client lacks, and have its sets in another
//! order. Only what differs between `before` and `after` may change.

use std::collections::VecDeque;

use agui_core::Json;
use agui_core::patch::Operation;
use foldhash::HashMap;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::diff::{diff, id_of, identity, partial_diff};
use crate::session::json_len;

/// A member that the type does not write is copied only up to this length, so that an update does
/// not cost the rest of the state. That is enough to find a clash with an alias.
const MAX_COPIED_LEN: usize = 256;
/// A heavier result is not read back, which would take one more tree.
const MAX_CHECKED_WEIGHT: usize = 32 << 20;
/// How many of the elements that are still without a partner are tried for one.
const CANDIDATES: usize = 8;

/// The patch for `change` to the value `held`, which is at `pointer`.
pub(super) fn patch<T: Serialize + DeserializeOwned>(
    pointer: &str,
    held: &Value,
    change: impl FnOnce(&mut T),
) -> serde_json::Result<Vec<Operation>> {
    let mut typed = T::deserialize(held)?;
    let before = Json::from_serialize(&typed)?;
    change(&mut typed);
    let after = Json::from_serialize(&typed)?;
    drop(typed);
    if before.text() == after.text() {
        return Ok(Vec::new());
    }
    // A state that its own type cannot read, such as one with a NaN, would fail every later update.
    let check = |wanted: &Value| {
        if after.tree_size() <= MAX_CHECKED_WEIGHT {
            T::deserialize(wanted).map(drop)
        } else {
            Ok(())
        }
    };
    if before == *held {
        drop(before);
        check(&after)?;
        return Ok(diff(pointer, held, &after));
    }
    let mut wanted = Merge { adds_defaults: false, is_in_list: false }.value(held, &before, &after);
    if check(&wanted).is_err() {
        // Another variant of an enum may require a member for which the last one had a default.
        wanted = Merge { adds_defaults: true, is_in_list: false }.value(held, &before, &after);
        check(&wanted)?;
    }
    Ok(partial_diff(pointer, held, &before, &wanted))
}

#[derive(Clone, Copy)]
struct Merge {
    /// Whether an object that changes also gets the members that it has only by default.
    adds_defaults: bool,
    /// An element may move, so it must be whole.
    is_in_list: bool,
}

impl Merge {
    fn value(self, held: &Value, before: &Value, after: &Value) -> Value {
        match (held, before, after) {
            (Value::Object(held), Value::Object(before), Value::Object(after)) => {
                self.members(held, before, after).into()
            }
            _ if before == after => held.clone(),
            (Value::Array(held), Value::Array(before), Value::Array(after)) => {
                Self { is_in_list: true, ..self }.list(held, before, after).into()
            }
            _ => after.clone(),
        }
    }

    fn members(
        self,
        held: &Map<String, Value>,
        before: &Map<String, Value>,
        after: &Map<String, Value>,
    ) -> Map<String, Value> {
        let mut merged = Map::new();
        for (key, unseen) in held {
            if !before.contains_key(key)
                && (self.is_in_list || json_len::of_value(unseen, MAX_COPIED_LEN) <= MAX_COPIED_LEN)
            {
                merged.insert(key.clone(), unseen.clone());
            }
        }
        let adds_defaults = self.adds_defaults && before != after;
        for (key, new) in after {
            let member = match (held.get(key), before.get(key)) {
                (Some(known), Some(old)) => self.value(known, old, new),
                (None, Some(old)) if old == new && !adds_defaults => continue,
                _ => new.clone(),
            };
            merged.insert(key.clone(), member);
        }
        merged
    }

    fn list(self, held: &[Value], before: &[Value], after: &[Value]) -> Vec<Value> {
        let held_of_before = partners(before, held, |view, held, _| is_view(view, held).into());
        let has_same_len = before.len() == after.len();
        let before_of_after = partners(after, before, |new, old, has_same_index| {
            likeness(new, old, has_same_len && has_same_index)
        });
        let merge = |(new, old): (&Value, Option<usize>)| match old
            .and_then(|old| Some((held_of_before[old]?, old)))
        {
            Some((known, old)) => self.value(&held[known], &before[old], new),
            None => new.clone(),
        };
        after.iter().zip(before_of_after).map(merge).collect()
    }
}

/// For each of `elements`, the index of the one among `others` that it stands for. None is taken twice.
///
/// Those with one id or one value are partners. Each of the rest takes the nearby one with the highest
/// `score` above 0. That is given the two, and whether they have the same index.
fn partners(
    elements: &[Value],
    others: &[Value],
    score: impl Fn(&Value, &Value, bool) -> usize,
) -> Vec<Option<usize>> {
    let mut by_identity = HashMap::<_, VecDeque<usize>>::default();
    for (index, other) in others.iter().enumerate() {
        by_identity.entry(identity(other)).or_default().push_back(index);
    }
    let mut found = Vec::from_iter(
        elements.iter().map(|element| by_identity.get_mut(&identity(element))?.pop_front()),
    );

    let mut free = Vec::from_iter(by_identity.into_values().flatten());
    free.sort_unstable();
    let mut free = VecDeque::from(free);
    for (index, element) in elements.iter().enumerate() {
        if found[index].is_some() {
            continue;
        }
        let scores = free
            .iter()
            .take(CANDIDATES)
            .map(|&other| score(element, &others[other], other == index));
        // Of equal scores the first wins.
        let best = scores.enumerate().rev().max_by_key(|&(_, score)| score);
        if let Some((position, 1..)) = best {
            found[index] = free.remove(position);
        } else if free.len() > CANDIDATES && free[0] <= index {
            // It fits nothing here, and would keep later ones out of reach.
            free.pop_front();
        }
    }
    found
}

/// Whether `view` could be `held` as a type writes it. Members that are lists or objects are judged
/// when they are merged.
fn is_view(view: &Value, held: &Value) -> bool {
    match (view, held) {
        (Value::Object(view), Value::Object(held)) => view.iter().all(|(key, view)| {
            view.is_array()
                || view.is_object()
                || held.get(key).is_none_or(|held| is_view(view, held))
        }),
        (Value::Array(view), Value::Array(held)) => {
            view.len() == held.len()
                && view.iter().zip(held).all(|(view, held)| is_view(view, held))
        }
        // A type may write `1` as `1.0`, or with the digits of an `f32`.
        (Value::Number(view), Value::Number(held)) if view.is_f64() => {
            view.as_f64().map(|number| number as f32) == held.as_f64().map(|number| number as f32)
        }
        // A type may write its default for `null`.
        _ => held.is_null() || view == held,
    }
}

/// How sure it is that `new` is `old` after an edit: 0 unless it kept its place, or half its members.
fn likeness(new: &Value, old: &Value, is_in_place: bool) -> usize {
    if id_of(new).is_some() && id_of(old).is_some() {
        return 0;
    }
    let (Value::Object(new), Value::Object(old)) = (new, old) else { return is_in_place.into() };
    let kept = old.iter().filter(|&(key, member)| new.get(key) == Some(member)).count();
    if is_in_place || 2 * kept >= old.len() { 2 * kept + usize::from(is_in_place) } else { 0 }
}
