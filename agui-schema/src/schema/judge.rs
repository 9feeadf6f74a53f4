//! Judges a value from the inside out, while it is being read.
//!
//! Each open value has a *level*, with a *slot* for every subschema that may apply to it, through
//! whichever branches of whichever unions. When a part closes, it is judged once for each of its
//! slots, and the results are counted in the slots of its container. A container is judged from those
//! counts and never reads its parts again, so the time is linear in the size of the value.
//!
//! Invariants:
//! - A level's slots are in an order in which each comes after those that it depends on.
//! - A slot's counts cover exactly the parts that its value has kept.
//! - `passes` is the result of the last [`Judge::judge`] of its level, in whichever mode that was.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;

use super::node::{ALWAYS, NEVER, Node, NodeId, ROOT, Schema};

#[derive(Debug)]
pub(crate) struct Judge {
    pub(super) schema: Arc<Schema>,
    pub(super) slots: Vec<Slot>,
    pub(super) edges: Vec<Edge>,
    /// For each level, where its slots and its edges start.
    levels: Vec<(usize, usize)>,
    /// By its node, the position of a slot in the level that was opened or judged last.
    pub(super) positions: Vec<usize>,
    /// Whether the level that was judged last was too costly to judge. Its slots then say that they
    /// fail, which a `not` around it must not take for the truth.
    is_unknown: bool,
}

#[derive(Debug, Default)]
pub(super) struct Slot {
    pub node: NodeId,
    pub passes: bool,
    /// How many parts fail the subschemas that this one has for them.
    faults: usize,
    /// How many items pass `contains`.
    contained: usize,
    pub places: Option<Box<Places>>,
}

/// What `unevaluatedProperties` and `unevaluatedItems` need to know. An index is kept as its digits.
#[derive(Debug, Default)]
pub(super) struct Places {
    /// The parts that fail that keyword, and so must be evaluated by some other.
    pub unevaluated: HashSet<String>,
    contained: HashSet<String>,
}

/// Joins a slot of a container to the slot of the subschema that it has for the open part.
#[derive(Clone, Copy, Debug)]
pub(super) struct Edge {
    pub outer: usize,
    pub inner: usize,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    Rules,
    Contains,
    Unevaluated,
}

/// Where a part is in its container.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Place<'a> {
    Key(&'a str),
    Index(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Mode {
    /// Whether the value passes, now that it has ended.
    Closed,
    /// Whether it would pass if it ended here. If that cannot be told, it does not.
    Shown,
    /// Whether it may yet pass. If that cannot be told, it may.
    Viable,
}

/// A value that may not have ended.
#[derive(Clone, Copy)]
pub(crate) struct Open<'a> {
    /// It has the parts that have closed.
    pub value: &'a Value,
    /// Where the part of the next level is, if that counts too.
    pub inner: Option<Place<'a>>,
    /// The members that count as there, although they are not.
    pub blanks: &'a [(String, Value)],
}

impl<'a> Open<'a> {
    pub fn alone(value: &'a Value) -> Self {
        Self { value, inner: None, blanks: &[] }
    }

    fn has(&self, key: &str) -> bool {
        matches!(self.inner, Some(Place::Key(inner)) if inner == key)
            || self.blanks.iter().any(|(blank, _)| blank == key)
            || self.value.get(key).is_some()
    }
}

impl Place<'_> {
    fn name(self) -> String {
        match self {
            Self::Key(key) => key.into(),
            Self::Index(index) => index.to_string(),
        }
    }
}

/// Levels.
impl Judge {
    /// A judge with the root's level open.
    pub fn new(schema: Arc<Schema>) -> Self {
        let positions = vec![0; schema.nodes.len()];
        let (slots, edges, levels) = (Vec::new(), Vec::new(), vec![(0, 0)]);
        let mut judge = Self { schema, slots, edges, levels, positions, is_unknown: false };
        add_slots(&judge.schema, ROOT, 0, &mut judge.slots, &mut judge.positions);
        judge
    }

    /// The innermost level.
    pub fn top(&self) -> usize {
        self.levels.len() - 1
    }

    /// Opens a level for the part at `place` in the innermost value.
    #[inline]
    pub fn open(&mut self, place: Place<'_>) {
        let outer_slots = self.slots_of(self.top());
        let refusing = match place {
            Place::Key(key) => self.slots_that_refuse(key, outer_slots.clone()),
            Place::Index(_) => Vec::new(),
        };
        let Self { schema, slots, edges, levels, positions, .. } = self;
        levels.push((slots.len(), edges.len()));
        for outer in outer_slots.clone() {
            let node = &schema.nodes[slots[outer].node];
            let mut join = |role, id| {
                if id != ALWAYS || role == Role::Contains {
                    let inner = add_slots(schema, id, outer_slots.end, slots, positions);
                    edges.push(Edge { outer, inner, role });
                }
            };
            let unevaluated = match place {
                Place::Key(key) => {
                    if refusing.contains(&outer) {
                        join(Role::Rules, NEVER);
                    }
                    let is_ruled = node.for_key(key, |id| join(Role::Rules, id));
                    node.unevaluated_properties.filter(|_| !is_ruled)
                }
                Place::Index(index) => {
                    if let Some(contains) = &node.contains {
                        join(Role::Contains, contains.node);
                    }
                    let ruling = node.for_index(index).inspect(|&id| join(Role::Rules, id));
                    node.unevaluated_items.filter(|_| ruling.is_none())
                }
            };
            if let Some(id) = unevaluated {
                join(Role::Unevaluated, id);
            }
        }
    }

    /// Opens a level to which no subschema applies.
    pub fn open_free(&mut self) {
        self.levels.push((self.slots.len(), self.edges.len()));
    }

    #[inline]
    pub fn close(&mut self) {
        if let Some((first_slot, first_edge)) = self.levels.pop() {
            self.slots.truncate(first_slot);
            self.edges.truncate(first_edge);
        }
    }

    /// Opens a level for a whole value, and judges it.
    pub fn open_whole(&mut self, place: Place<'_>, value: &Value) {
        self.open(place);
        if !self.slots_of(self.top()).is_empty() {
            let members = value.as_object().into_iter().flatten();
            let items = value.as_array().into_iter().flatten().enumerate();
            let members = members.map(|(key, member)| (Place::Key(key), member));
            for (place, part) in
                members.chain(items.map(|(index, item)| (Place::Index(index), item)))
            {
                self.open_whole(place, part);
                self.count(self.top(), place, true);
                self.close();
            }
        }
        self.judge(self.top(), Open::alone(value), Mode::Closed);
    }

    /// Takes a part that the innermost value had kept out of its counts.
    pub fn retract(&mut self, place: Place<'_>, value: &Value) {
        self.open_whole(place, value);
        self.count(self.top(), place, false);
        self.close();
    }

    /// Whether `value` passes all that the innermost value's subschemas have for `key`.
    pub fn takes_member(&mut self, key: &str, value: &Value) -> bool {
        self.open_whole(Place::Key(key), value);
        let passes = self.edges_of(self.top()).iter().all(|edge| self.slots[edge.inner].passes);
        self.close();
        passes
    }

    /// Whether the root could pass with this member, by any of its branches.
    pub fn may_have_member(mut self, key: &str, value: &Value) -> bool {
        self.open_whole(Place::Key(key), value);
        let root = Value::Object(serde_json::Map::new());
        self.judge(0, Open { inner: Some(Place::Key(key)), ..Open::alone(&root) }, Mode::Viable);
        self.has_passed(0)
    }

    /// Those of `outer_slots` whose `propertyNames` does not allow `key`.
    #[inline]
    fn slots_that_refuse(&mut self, key: &str, outer_slots: Range<usize>) -> Vec<usize> {
        let mut refusing = Vec::new();
        for outer in outer_slots {
            let Some(names) = self.node_of(outer).property_names else { continue };
            self.open_free();
            let start = self.slots.len();
            let slot = add_slots(&self.schema, names, start, &mut self.slots, &mut self.positions);
            self.judge(self.top(), Open::alone(&key.into()), Mode::Closed);
            if !self.slots[slot].passes {
                refusing.push(outer);
            }
            self.close();
        }
        refusing
    }

    #[inline]
    pub(super) fn slots_of(&self, level: usize) -> Range<usize> {
        self.levels[level].0..self.levels.get(level + 1).map_or(self.slots.len(), |next| next.0)
    }

    #[inline]
    fn edge_range(&self, level: usize) -> Range<usize> {
        self.levels[level].1..self.levels.get(level + 1).map_or(self.edges.len(), |next| next.1)
    }

    #[inline]
    pub(super) fn edges_of(&self, level: usize) -> &[Edge] {
        &self.edges[self.edge_range(level)]
    }

    #[inline]
    pub(super) fn node_of(&self, slot: usize) -> &Node {
        &self.schema.nodes[self.slots[slot].node]
    }
}

/// Gives the level that begins at `start` a slot for `id` and for all that it depends on, and returns
/// the position of the first.
#[inline]
fn add_slots(
    schema: &Schema,
    id: NodeId,
    start: usize,
    slots: &mut Vec<Slot>,
    positions: &mut [usize],
) -> usize {
    for &node in &schema.nodes[id].closure {
        let known = positions[node];
        if known < start || slots.get(known).is_none_or(|slot| slot.node != node) {
            positions[node] = slots.len();
            slots.push(Slot { node, ..Slot::default() });
        }
    }
    positions[id]
}

/// Judging.
impl Judge {
    /// Adds the results of a level to the counts of the one around it, or takes them out again.
    /// Returns whether that gave a slot its first fault.
    #[inline]
    pub fn count(&mut self, level: usize, place: Place<'_>, is_added: bool) -> bool {
        let change = |count: &mut usize| *count = if is_added { *count + 1 } else { *count - 1 };
        let note = |places: &mut HashSet<String>| {
            _ = if is_added { places.insert(place.name()) } else { places.remove(&place.name()) };
        };
        let mut has_new_fault = false;
        for edge in &self.edges[self.edge_range(level)] {
            let passes = self.slots[edge.inner].passes;
            let outer = &mut self.slots[edge.outer];
            match (edge.role, passes) {
                (Role::Rules, false) => {
                    has_new_fault |= outer.faults == 0;
                    change(&mut outer.faults);
                }
                (Role::Contains, true) => {
                    change(&mut outer.contained);
                    if self.schema.tracks_contained {
                        note(&mut outer.places.get_or_insert_default().contained);
                    }
                }
                (Role::Unevaluated, false) => {
                    note(&mut outer.places.get_or_insert_default().unevaluated)
                }
                _ => {}
            }
        }
        has_new_fault
    }

    /// Judges a value for each slot of its level. If it has an inner part, that was judged last.
    #[inline]
    pub fn judge(&mut self, level: usize, open: Open<'_>, mode: Mode) {
        if let Some(place) = open.inner {
            self.count(level + 1, place, true);
        }
        let slots = self.slots_of(level);
        self.is_unknown = mode == Mode::Shown
            && (open.value.is_array() || open.value.is_object())
            && slots.clone().any(|slot| self.is_too_costly_to_show(slot));
        for slot in slots {
            self.positions[self.slots[slot].node] = slot;
            let node = self.node_of(slot);
            self.slots[slot].passes = !self.is_unknown
                && self.slots[slot].faults == 0
                && node.allows_type_of(open.value)
                && node.all_of.iter().all(|&id| self.passes(id))
                && (node.any_of.is_empty() || node.any_of.iter().any(|&id| self.passes(id)))
                && match mode {
                    Mode::Viable => node.one_of.is_empty() || self.passing(&node.one_of) > 0,
                    _ => self.passes_exactly(slot, open),
                };
        }
        if let Some(place) = open.inner {
            self.count(level + 1, place, false);
        }
    }

    /// Whether the level that was judged last passes for one of the subschemas that lead to it.
    /// The root's level passes only for the root.
    #[inline]
    pub fn has_passed(&self, level: usize) -> bool {
        if self.is_unknown {
            return false;
        }
        if level == 0 {
            return self.passes(ROOT);
        }
        let mut ruling =
            self.edges_of(level).iter().filter(|edge| edge.role == Role::Rules).peekable();
        ruling.peek().is_none() || ruling.any(|edge| self.slots[edge.inner].passes)
    }

    /// One bit for each slot of a level, which says whether it passed, unless there are too many.
    #[inline]
    pub fn results(&self, level: usize) -> Option<u64> {
        let slots = &self.slots[self.slots_of(level)];
        (slots.len() <= 64)
            .then(|| slots.iter().fold(0, |bits, slot| bits << 1 | u64::from(slot.passes)))
    }

    /// Whether each subschema of the innermost level allows a value of this type.
    #[inline]
    pub fn all_allow_type_of(&self, value: &Value) -> bool {
        self.slots_of(self.top()).all(|slot| self.node_of(slot).allows_type_of(value))
    }

    /// Whether the start of the innermost value, a string, could be taken for a whole one.
    pub fn is_exact(&self) -> bool {
        self.slots_of(self.top()).any(|slot| self.node_of(slot).is_exact)
    }

    /// For a node of the level that is being judged, or was judged last.
    #[inline]
    pub(super) fn passes(&self, id: NodeId) -> bool {
        self.slots[self.positions[id]].passes
    }

    #[inline]
    fn passing(&self, ids: &[NodeId]) -> usize {
        ids.iter().filter(|&&id| self.passes(id)).count()
    }

    /// Judging these at each delta would take time in proportion to the whole value.
    #[inline]
    fn is_too_costly_to_show(&self, slot: usize) -> bool {
        const MAX_UNEVALUATED: usize = 64;
        let places = self.slots[slot].places.as_ref();
        self.node_of(slot).looks_inside
            || places.is_some_and(|places| places.unevaluated.len() > MAX_UNEVALUATED)
    }

    /// The keywords that an open value may fail and later pass.
    #[inline]
    fn passes_exactly(&self, slot: usize, open: Open<'_>) -> bool {
        let node = self.node_of(slot);
        let inner_count = usize::from(open.inner.is_some());
        let fits = match open.value {
            Value::Array(items) => {
                let contained = self.slots[slot].contained;
                items.len() + inner_count >= node.min_items
                    && node
                        .contains
                        .as_ref()
                        .is_none_or(|range| (range.min..=range.max).contains(&contained))
            }
            Value::Object(members) => {
                let allowed = node.min_properties..=node.max_properties.unwrap_or(usize::MAX);
                allowed.contains(&(members.len() + inner_count))
                    && node.required.iter().all(|key| open.has(key))
                    && node.dependents.iter().all(|(key, id)| !open.has(key) || self.passes(*id))
            }
            _ => true,
        };
        fits && node.validator.as_ref().is_none_or(|validator| validator.is_valid(open.value))
            && (node.one_of.is_empty() || self.passing(&node.one_of) == 1)
            && node.not.is_none_or(|id| !self.passes(id))
            && node.condition.is_none_or(|[test, then, otherwise]| {
                self.passes(if self.passes(test) { then } else { otherwise })
            })
            && self.unevaluated(slot, open).next().is_none()
    }

    /// The parts that fail `unevaluatedProperties` or `unevaluatedItems`, and that nothing evaluates.
    #[inline]
    pub(super) fn unevaluated(&self, slot: usize, open: Open<'_>) -> impl Iterator<Item = &String> {
        let names = self.slots[slot].places.iter().flat_map(|places| &places.unevaluated);
        names.filter(move |name| !self.evaluates(slot, name, open))
    }

    /// Whether a slot, or one that it has passed by, has a keyword for the part with this name.
    fn evaluates(&self, slot: usize, name: &str, open: Open<'_>) -> bool {
        let node = self.node_of(slot);
        let is_own = match name.parse() {
            Ok(index) if open.value.is_array() => {
                let places = self.slots[slot].places.as_ref();
                node.for_index(index).is_some()
                    || places.is_some_and(|places| places.contained.contains(name))
            }
            _ => node.for_key(name, drop),
        };
        let branch = node.condition.map(|[test, then, otherwise]| {
            if self.passes(test) { [test, then] } else { [otherwise, otherwise] }
        });
        let dependents = node.dependents.iter().filter(|(key, _)| open.has(key)).map(|(_, id)| *id);
        let listed = node.all_of.iter().chain(&node.any_of).chain(&node.one_of).copied();
        let mut applied = listed.chain(branch.into_iter().flatten()).chain(dependents);
        is_own
            || applied.any(|id| {
                let inner = &self.schema.nodes[id];
                let rest = if open.value.is_array() {
                    inner.unevaluated_items
                } else {
                    inner.unevaluated_properties
                };
                self.passes(id)
                    && (rest.is_some() || self.evaluates(self.positions[id], name, open))
            })
    }
}
