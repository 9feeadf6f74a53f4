//! One subschema, with its references resolved.

use std::collections::HashMap;

use jsonschema::Validator;
use serde_json::Value;

pub(super) type NodeId = usize;

/// The schema `false`.
pub(super) const NEVER: NodeId = 0;
/// The schema `true`.
pub(super) const ALWAYS: NodeId = 1;
pub(super) const ROOT: NodeId = 2;

/// A bit for each of JSON Schema's types, in the order of their names.
pub(super) type Types = u8;

pub(super) const TYPE_NAMES: [&str; 7] =
    ["null", "boolean", "integer", "number", "string", "array", "object"];
pub(super) const ALL_TYPES: Types = 0b111_1111;

/// A compiled schema.
#[derive(Debug)]
pub(crate) struct Schema {
    pub(super) nodes: Vec<Node>,
    /// It has `unevaluatedItems`, which must know the items that `contains` has matched.
    pub(super) tracks_contained: bool,
    /// An empty string, list or object for each key that the root requires, where that passes. It
    /// stands in on screen until the key comes.
    pub blanks: Vec<(String, Value)>,
}

#[derive(Debug, Default)]
pub(super) struct Node {
    pub types: Types,
    /// For the keywords that look at no subschema, if it has any beside those below.
    pub validator: Option<Validator>,
    /// The validator looks inside a list or an object, and so cannot judge one that is still open.
    pub looks_inside: bool,
    /// The start of a string that passes may pass too, and mean something else.
    pub is_exact: bool,
    pub default: Option<Value>,

    pub required: Vec<String>,
    pub min_properties: usize,
    pub max_properties: Option<usize>,
    pub properties: HashMap<String, NodeId, foldhash::fast::RandomState>,
    pub pattern_properties: Vec<(Validator, NodeId)>,
    pub additional_properties: Option<NodeId>,
    pub property_names: Option<NodeId>,
    pub unevaluated_properties: Option<NodeId>,

    pub min_items: usize,
    pub max_items: Option<usize>,
    pub prefix_items: Vec<NodeId>,
    pub items: Option<NodeId>,
    pub contains: Option<Contains>,
    pub unevaluated_items: Option<NodeId>,

    /// These judge the same value as this node does. `all_of` also has the target of a reference.
    pub all_of: Vec<NodeId>,
    pub any_of: Vec<NodeId>,
    pub one_of: Vec<NodeId>,
    pub not: Option<NodeId>,
    /// `if`, `then` and `else`.
    pub condition: Option<[NodeId; 3]>,
    /// Each applies if the object has its key.
    pub dependents: Vec<(String, NodeId)>,
    /// All nodes that those lead to, and last this one. Each comes after those that it depends on.
    pub closure: Vec<NodeId>,
}

#[derive(Debug)]
pub(super) struct Contains {
    pub node: NodeId,
    pub min: usize,
    pub max: usize,
}

impl Schema {
    /// Whether any subschema of the root object has `key` among its `properties`.
    pub fn declares(&self, key: &str) -> bool {
        self.nodes[ROOT].closure.iter().any(|&id| self.nodes[id].properties.contains_key(key))
    }
}

impl Node {
    /// The nodes that judge the same value as this one.
    pub fn in_place(&self) -> impl Iterator<Item = NodeId> {
        let listed = self.all_of.iter().chain(&self.any_of).chain(&self.one_of).copied();
        let dependents = self.dependents.iter().map(|(_, node)| *node);
        listed.chain(self.not).chain(self.condition.into_iter().flatten()).chain(dependents)
    }

    /// Calls `each` with the nodes that it has for a member, and returns whether there are any.
    #[inline]
    pub fn for_key(&self, key: &str, mut each: impl FnMut(NodeId)) -> bool {
        let declared = self.properties.get(key).copied();
        let patterns = self.pattern_properties.iter();
        let matching = patterns.filter(|(pattern, _)| pattern.is_valid(&key.into()));
        let mut has_any = false;
        for node in declared.into_iter().chain(matching.map(|(_, node)| *node)) {
            has_any = true;
            each(node);
        }
        if !has_any && let Some(additional) = self.additional_properties {
            has_any = true;
            each(additional);
        }
        has_any
    }

    #[inline]
    pub fn for_index(&self, index: usize) -> Option<NodeId> {
        if self.max_items.is_some_and(|max| index >= max) {
            return Some(NEVER);
        }
        self.prefix_items.get(index).copied().or(self.items)
    }

    #[inline]
    pub fn allows_type_of(&self, value: &Value) -> bool {
        let types: Types = match value {
            Value::Null => 1,
            Value::Bool(_) => 1 << 1,
            Value::Number(number) if number.as_f64().is_some_and(|float| float.fract() == 0.0) => {
                1 << 2 | 1 << 3
            }
            Value::Number(_) => 1 << 3,
            Value::String(_) => 1 << 4,
            Value::Array(_) => 1 << 5,
            Value::Object(_) => 1 << 6,
        };
        self.types & types != 0
    }
}
