//! What a schema can say about a value that has failed it: why, and which defaults it lacks.

use serde_json::{Map, Value};

use super::judge::{Judge, Open, Role};
use super::node::{NEVER, Node, ROOT, TYPE_NAMES};

/// The slots of the innermost level that its value must pass: those that no union leads to, or only
/// one that has a single branch left.
pub(crate) struct Certain(Vec<usize>);

impl Judge {
    /// Every level must have been judged last in the mode `Viable`.
    pub fn certain(&mut self) -> Certain {
        let mut is_certain = vec![false; self.slots.len()];
        for level in 0..=self.top() {
            let slots = self.slots_of(level);
            for slot in slots.clone() {
                self.positions[self.slots[slot].node] = slot;
            }
            if level == 0 {
                is_certain[self.positions[ROOT]] = true;
            }
            for edge in self.edges_of(level).iter().filter(|edge| edge.role == Role::Rules) {
                is_certain[edge.inner] |= is_certain[edge.outer];
            }
            for slot in slots.rev() {
                if !is_certain[slot] {
                    continue;
                }
                let node = self.node_of(slot);
                let only_branch = |branches: &[usize]| {
                    let mut viable = branches.iter().copied().filter(|&id| self.passes(id));
                    viable.next().filter(|_| viable.next().is_none())
                };
                let branches = [only_branch(&node.any_of), only_branch(&node.one_of)];
                for id in node.all_of.iter().copied().chain(branches.into_iter().flatten()) {
                    is_certain[self.positions[id]] = true;
                }
            }
        }
        Certain(self.slots_of(self.top()).filter(|&slot| is_certain[slot]).collect())
    }

    /// The required keys that an object lacks and that have a default. There are none if it has a key
    /// that the schema does not name, since that may be one of them, misspelled.
    pub fn defaults(
        &self,
        certain: &Certain,
        members: &Map<String, Value>,
    ) -> Vec<(String, Value)> {
        let nodes = || certain.0.iter().map(|&slot| self.node_of(slot));
        let is_named = |key: &String| nodes().any(|node| node.properties.contains_key(key));
        if !members.keys().all(is_named) {
            return Vec::new();
        }
        let mut defaults = Map::new();
        for key in nodes().flat_map(|node| &node.required).filter(|key| !members.contains_key(*key))
        {
            let mut declared = nodes().filter_map(|node| node.properties.get(key));
            if let Some(default) = declared.find_map(|&id| self.default_of(&self.schema.nodes[id]))
            {
                defaults.insert(key.clone(), default.clone());
            }
        }
        defaults.into_iter().collect()
    }

    fn default_of<'a>(&'a self, node: &'a Node) -> Option<&'a Value> {
        let referred =
            || node.all_of.iter().find_map(|&id| self.default_of(&self.schema.nodes[id]));
        node.default.as_ref().or_else(referred)
    }

    /// The keys that `unevaluatedProperties` rules out. The object must have been judged last as `Closed`.
    pub fn unevaluated_keys(&self, certain: &Certain, object: &Value) -> Vec<String> {
        let of_slot = |&slot: &usize| self.unevaluated(slot, Open::alone(object)).cloned();
        let mut keys = Vec::from_iter(certain.0.iter().flat_map(of_slot));
        keys.sort_unstable();
        keys
    }

    /// Whether the schema has no place at all for the innermost value.
    pub fn is_ruled_out(&self) -> bool {
        let mut ruling = self.edges_of(self.top()).iter().filter(|edge| edge.role == Role::Rules);
        ruling.all(|edge| self.slots[edge.inner].node == NEVER)
    }

    /// Why the innermost value fails.
    pub fn complaint(&self, certain: &Certain, value: &Value) -> String {
        let mut nodes = certain.0.iter().map(|&slot| self.node_of(slot));
        let complaint = nodes.find_map(|node| own_complaint(node, value));
        complaint.unwrap_or_else(|| {
            format!("{} is not one of the things that its schema allows", shown(value))
        })
    }
}

fn own_complaint(node: &Node, value: &Value) -> Option<String> {
    if !node.allows_type_of(value) {
        let allowed =
            TYPE_NAMES.iter().enumerate().filter(|(position, _)| node.types & 1 << position != 0);
        let allowed = Vec::from_iter(allowed.map(|(_, name)| format!("{name:?}"))).join(" or ");
        return (!allowed.is_empty()).then(|| format!("{} is not of type {allowed}", shown(value)));
    }
    if let Some(Err(error)) = node.validator.as_ref().map(|validator| validator.validate(value)) {
        return Some(error.masked_with(shown(value)).to_string());
    }
    match value {
        Value::Array(items) if items.len() < node.min_items => {
            Some(format!("it has fewer than {} items", node.min_items))
        }
        Value::Object(members) => {
            let missing = node.required.iter().find(|key| !members.contains_key(*key))?;
            Some(format!("{missing:?} is a required property"))
        }
        _ => None,
    }
}

/// A large value would drown the message.
fn shown(value: &Value) -> String {
    match value {
        Value::Array(_) => "the list".into(),
        Value::Object(_) => "the object".into(),
        Value::String(text) if text.len() >= 100 => "the text".into(),
        scalar => scalar.to_string(),
    }
}
