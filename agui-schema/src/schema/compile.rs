//! A schema's JSON as a graph of nodes.

use std::collections::HashMap;
use std::sync::Arc;

use jsonschema::{Draft, Validator};
use serde_json::{Map, Value, json};

use super::judge::Judge;
use super::node::{ALL_TYPES, ALWAYS, Contains, NEVER, Node, NodeId, ROOT, Schema, TYPE_NAMES};
use super::references::References;
use crate::json::push_key;

/// The keywords that `jsonschema` judges. None of them has a subschema.
const PLAIN_KEYWORDS: [&str; 14] = [
    "const",
    "enum",
    "format",
    "pattern",
    "minLength",
    "maxLength",
    "contentEncoding",
    "contentMediaType",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "uniqueItems",
];

impl Schema {
    /// The error says what is wrong with `root`.
    pub fn compile(root: &Value) -> Result<Arc<Self>, String> {
        jsonschema::options().offline().build(root).map_err(|error| error.to_string())?;
        let mut compiler = Compiler {
            root,
            draft: Draft::default().detect(root),
            references: References::of(root),
            nodes: vec![Node::default(), Node { types: ALL_TYPES, ..Node::default() }],
            ids: HashMap::new(),
            pending: Vec::new(),
        };
        compiler.id_of(String::new());
        while let Some((id, pointer)) = compiler.pending.pop() {
            compiler.nodes[id] = compiler.node(&pointer)?;
        }

        let mut nodes = compiler.nodes;
        for id in 0..nodes.len() {
            let mut closure = Vec::new();
            add_closure(&nodes, id, &mut Vec::new(), &mut closure)?;
            nodes[id].closure = closure;
        }
        let tracks_contained = nodes.iter().any(|node| node.unevaluated_items.is_some());
        let mut schema = Arc::new(Self { nodes, tracks_contained, blanks: Vec::new() });
        let blanks = blanks(&schema);
        Arc::get_mut(&mut schema).expect("no judge has it any more").blanks = blanks;
        Ok(schema)
    }
}

struct Compiler<'a> {
    root: &'a Value,
    draft: Draft,
    references: References,
    nodes: Vec<Node>,
    ids: HashMap<String, NodeId>,
    /// The nodes that have an id and are still empty, with their pointers.
    pending: Vec<(NodeId, String)>,
}

impl Compiler<'_> {
    fn id_of(&mut self, pointer: String) -> Option<NodeId> {
        match self.root.pointer(&pointer)? {
            Value::Bool(true) => return Some(ALWAYS),
            Value::Bool(false) => return Some(NEVER),
            _ if let Some(&known) = self.ids.get(&pointer) => return Some(known),
            _ => {}
        }
        let id = self.nodes.len();
        self.nodes.push(Node::default());
        self.ids.insert(pointer.clone(), id);
        self.pending.push((id, pointer));
        Some(id)
    }

    fn child(&mut self, pointer: &str, keys: &[&str]) -> Option<NodeId> {
        let mut pointer = pointer.to_owned();
        for key in keys {
            push_key(&mut pointer, key);
        }
        self.id_of(pointer)
    }

    fn children(&mut self, pointer: &str, keyword: &str) -> Vec<NodeId> {
        let list = self.root.pointer(pointer).and_then(|schema| schema[keyword].as_array());
        let indexes = 0..list.map_or(0, Vec::len);
        indexes.filter_map(|index| self.child(pointer, &[keyword, &index.to_string()])).collect()
    }

    fn node(&mut self, pointer: &str) -> Result<Node, String> {
        let schema = self.root.pointer(pointer).expect("it was found before");
        let mut node =
            Node { types: ALL_TYPES, default: schema.get("default").cloned(), ..Node::default() };
        for keyword in ["$ref", "$dynamicRef", "$recursiveRef"] {
            let Some(reference) = schema[keyword].as_str() else { continue };
            let target = self.references.resolve(reference, pointer, keyword != "$ref");
            let target = target.and_then(|target| self.id_of(target));
            node.all_of.push(target.ok_or_else(|| format!("{reference:?} is not in the schema"))?);
        }
        // Up to draft 7, the keywords beside a reference are ignored.
        let is_old = matches!(self.draft, Draft::Draft4 | Draft::Draft6 | Draft::Draft7);
        if is_old && !node.all_of.is_empty() {
            return Ok(node);
        }
        self.describe_value(&mut node, schema)?;
        self.describe_members(&mut node, pointer, schema)?;
        self.describe_items(&mut node, pointer, schema);

        node.all_of.extend(self.children(pointer, "allOf"));
        node.any_of = self.children(pointer, "anyOf");
        node.one_of = self.children(pointer, "oneOf");
        node.not = self.child(pointer, &["not"]);
        if schema.get("if").is_some() {
            let branch = |keyword| self.child(pointer, &[keyword]).unwrap_or(ALWAYS);
            node.condition = Some(["if", "then", "else"].map(branch));
        }
        Ok(node)
    }

    fn describe_value(&self, node: &mut Node, schema: &Value) -> Result<(), String> {
        if let Some(given) = schema.get("type") {
            let names = given.as_array().map_or(std::slice::from_ref(given), Vec::as_slice);
            let positions =
                names.iter().filter_map(|name| TYPE_NAMES.iter().position(|known| name == known));
            node.types = positions.fold(0, |types, position| types | 1 << position);
        }
        let plain =
            PLAIN_KEYWORDS.iter().filter_map(|&key| Some((key.into(), schema.get(key)?.clone())));
        let plain = Map::from_iter(plain);
        node.is_exact =
            ["const", "enum", "format", "pattern"].iter().any(|key| plain.contains_key(*key));
        let mut allowed = schema["enum"].as_array().into_iter().flatten().chain([&schema["const"]]);
        node.looks_inside = schema["uniqueItems"] == true
            || allowed.any(|value| value.is_array() || value.is_object());
        if !plain.is_empty() {
            node.validator = Some(self.validator(&plain.into())?);
        }
        Ok(())
    }

    fn describe_members(
        &mut self,
        node: &mut Node,
        pointer: &str,
        schema: &Value,
    ) -> Result<(), String> {
        let members = |keyword: &str| schema[keyword].as_object().into_iter().flatten();
        node.required = strings(&schema["required"]);
        node.min_properties = count(&schema["minProperties"]).unwrap_or(0);
        node.max_properties = count(&schema["maxProperties"]);
        for (key, _) in members("properties") {
            node.properties
                .extend(self.child(pointer, &["properties", key]).map(|id| (key.clone(), id)));
        }
        for (pattern, _) in members("patternProperties") {
            let id = self.child(pointer, &["patternProperties", pattern]).unwrap_or(ALWAYS);
            node.pattern_properties.push((self.validator(&json!({ "pattern": pattern }))?, id));
        }
        node.additional_properties = self.child(pointer, &["additionalProperties"]);
        node.property_names = self.child(pointer, &["propertyNames"]);
        node.unevaluated_properties = self.child(pointer, &["unevaluatedProperties"]);
        for keyword in ["dependencies", "dependentRequired", "dependentSchemas"] {
            for (key, dependent) in members(keyword) {
                let id = if dependent.is_array() {
                    self.nodes.push(Node {
                        types: ALL_TYPES,
                        required: strings(dependent),
                        ..Node::default()
                    });
                    self.nodes.len() - 1
                } else {
                    self.child(pointer, &[keyword, key]).unwrap_or(ALWAYS)
                };
                node.dependents.push((key.clone(), id));
            }
        }
        Ok(())
    }

    fn describe_items(&mut self, node: &mut Node, pointer: &str, schema: &Value) {
        node.min_items = count(&schema["minItems"]).unwrap_or(0);
        node.max_items = count(&schema["maxItems"]);
        let (prefix, others) = if schema["items"].is_array() {
            ("items", "additionalItems")
        } else {
            ("prefixItems", "items")
        };
        node.prefix_items = self.children(pointer, prefix);
        node.items = self.child(pointer, &[others]);
        node.unevaluated_items = self.child(pointer, &["unevaluatedItems"]);
        node.contains = self.child(pointer, &["contains"]).map(|node| Contains {
            node,
            min: count(&schema["minContains"]).unwrap_or(1),
            max: count(&schema["maxContains"]).unwrap_or(usize::MAX),
        });
    }

    fn validator(&self, schema: &Value) -> Result<Validator, String> {
        let draft = if self.draft == Draft::Unknown { Draft::default() } else { self.draft };
        jsonschema::options()
            .offline()
            .with_draft(draft)
            .build(schema)
            .map_err(|error| error.to_string())
    }
}

fn strings(list: &Value) -> Vec<String> {
    list.as_array().into_iter().flatten().filter_map(|item| Some(item.as_str()?.into())).collect()
}

fn count(number: &Value) -> Option<usize> {
    number.as_f64().map(|number| number as usize)
}

/// `path` has the nodes whose closures are being added.
fn add_closure(
    nodes: &[Node],
    id: NodeId,
    path: &mut Vec<NodeId>,
    closure: &mut Vec<NodeId>,
) -> Result<(), String> {
    if path.contains(&id) {
        return Err("a subschema refers to itself without going into a member or an item".into());
    }
    if !closure.contains(&id) {
        path.push(id);
        for inner in nodes[id].in_place() {
            add_closure(nodes, inner, path, closure)?;
        }
        path.pop();
        closure.push(id);
    }
    Ok(())
}

/// There are none unless the root is a plain object, for which only its members' own schemas count.
fn blanks(schema: &Arc<Schema>) -> Vec<(String, Value)> {
    let roots = || schema.nodes[ROOT].closure.iter().map(|&id| &schema.nodes[id]);
    let is_plain = |node: &Node| {
        node.in_place().count() == node.all_of.len()
            && node.max_properties.is_none()
            && node.unevaluated_properties.is_none()
    };
    if !roots().all(is_plain) {
        return Vec::new();
    }
    let mut blanks = Vec::new();
    for key in roots().flat_map(|node| &node.required) {
        let mut judge = Judge::new(schema.clone());
        let mut passing = [json!([]), json!(""), json!({})]
            .into_iter()
            .filter(|blank| judge.takes_member(key, blank));
        // If two pass, the schema does not say which kind the key is.
        if let (Some(only), None) = (passing.next(), passing.next()) {
            blanks.push((key.clone(), only));
        }
    }
    blanks
}
