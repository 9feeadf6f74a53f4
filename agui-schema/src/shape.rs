//! A schema's structure: which subschema rules each part of a value, so that parts can be judged
//! as they finish. The judging itself is the `jsonschema` crate's.

use std::collections::HashMap;
use std::ops::Index;

use jsonschema::{Validator, ValidatorMap};
use serde_json::{Value, json};

use crate::json::push_key;

/// Keywords under which a container that passes may stop passing as valid parts are added.
const UNSTEADY: &[&str] = &[
    "allOf",
    "anyOf",
    "oneOf",
    "not",
    "if",
    "const",
    "enum",
    "contains",
    "uniqueItems",
    "maxProperties",
    "patternProperties",
    "propertyNames",
    "dependencies",
    "dependentRequired",
    "dependentSchemas",
    "unevaluatedItems",
    "unevaluatedProperties",
    "$dynamicRef",
    "$recursiveRef",
];
/// Keywords that a shape takes from the target of a reference, and so would miss beside one.
const STRUCTURAL: &[&str] =
    &["properties", "additionalProperties", "items", "prefixItems", "maxItems"];

pub(crate) type ShapeId = usize;

/// The shape of a value that no subschema is known to rule.
pub(crate) const ANY: ShapeId = 0;
pub(crate) const ROOT: ShapeId = 1;

#[derive(Debug)]
pub(crate) struct Shapes(Vec<Shape>);

#[derive(Debug, Default)]
pub(crate) struct Shape {
    pub validator: Option<Validator>,
    /// A value that passes keeps passing as valid parts are added, so it can be drawn early.
    pub is_steady: bool,
    pub default: Option<Value>,
    /// Something blank that passes, to stand in for a value that has not come yet.
    pub placeholder: Option<Value>,
    pub required: Vec<String>,
    pub min_items: usize,
    pub max_items: Option<usize>,
    pub is_list: bool,
    pub is_scalar: bool,
    pub is_numeric: bool,
    /// It has several lists, whose items may belong together by position.
    pub has_parallel_lists: bool,
    pub leading_items: Vec<ShapeId>,
    properties: HashMap<String, ShapeId>,
    is_closed: bool,
    /// The shape of other properties, and of other items.
    other_properties: ShapeId,
    other_items: ShapeId,
}

impl Shape {
    pub fn accepts(&self, value: &Value) -> bool {
        self.validator.as_ref().is_none_or(|validator| validator.is_valid(value))
    }

    /// `None` for a key that the schema forbids.
    pub fn property(&self, key: &str) -> Option<ShapeId> {
        self.properties.get(key).copied().or((!self.is_closed).then_some(self.other_properties))
    }

    pub fn item(&self, index: usize) -> ShapeId {
        self.leading_items.get(index).copied().unwrap_or(self.other_items)
    }
}

impl Index<ShapeId> for Shapes {
    type Output = Shape;

    fn index(&self, id: ShapeId) -> &Shape {
        &self.0[id]
    }
}

impl Shapes {
    pub fn compile(schema: &Value) -> Result<Self, String> {
        let validators =
            jsonschema::options().offline().build_map(schema).map_err(|error| error.to_string())?;
        let any = Shape { is_steady: true, ..Shape::default() };
        let mut compiler =
            Compiler { root: schema, validators, shapes: vec![any], known: HashMap::new() };
        compiler.shape("");
        let mut shapes = compiler.shapes;
        for id in 0..shapes.len() {
            shapes[id].has_parallel_lists = shapes[id]
                .properties
                .values()
                .filter(|&&property| shapes[property].is_list)
                .count()
                > 1;
        }
        Ok(Self(shapes))
    }
}

struct Compiler<'a> {
    root: &'a Value,
    validators: ValidatorMap,
    shapes: Vec<Shape>,
    known: HashMap<String, ShapeId>,
}

impl Compiler<'_> {
    fn shape(&mut self, pointer: &str) -> ShapeId {
        if let Some(&id) = self.known.get(pointer) {
            return id;
        }
        let (Some(own), Some(validator)) =
            (self.root.pointer(pointer), self.validators.get(&format!("#{pointer}")))
        else {
            return ANY;
        };
        let mut shape = Shape {
            validator: Some(validator.clone()),
            default: own.get("default").cloned(),
            ..Shape::default()
        };
        let id = self.shapes.len();
        self.known.insert(pointer.into(), id);
        self.shapes.push(Shape::default());
        if let Some((pointer, schema)) = self.resolve(pointer, own) {
            let has_any = |schema: &Value, keys: &[&str]| {
                keys.iter().any(|&key| {
                    schema.get(key).is_some()
                        && !(key == "anyOf" && non_null_branch(schema).is_some())
                })
            };
            shape.is_steady = !has_any(own, UNSTEADY)
                && !has_any(schema, UNSTEADY)
                && (std::ptr::eq(own, schema) || !has_any(own, STRUCTURAL));
            self.describe(&mut shape, &pointer, schema);
        }
        let mut blanks = [json!([]), json!(""), json!({})].into_iter().chain(shape.default.clone());
        shape.placeholder = blanks.find(|blank| shape.accepts(blank));
        self.shapes[id] = shape;
        id
    }

    /// Follows local references and "this or null". Under an `$id` of its own, a subschema's references mean something else.
    fn resolve<'s>(&self, pointer: &str, schema: &'s Value) -> Option<(String, &'s Value)>
    where
        Self: 's,
    {
        let (mut pointer, mut schema) = (pointer.to_owned(), schema);
        for _ in 0..16 {
            if !pointer.is_empty() && schema.get("$id").is_some() {
                return None;
            }
            pointer = match (schema.get("$ref"), non_null_branch(schema)) {
                (Some(reference), _) => reference.as_str()?.strip_prefix('#')?.into(),
                (None, Some(branch)) => format!("{pointer}/anyOf/{branch}"),
                (None, None) => return Some((pointer, schema)),
            };
            schema = self.root.pointer(&pointer)?;
        }
        None
    }

    fn describe(&mut self, shape: &mut Shape, pointer: &str, schema: &Value) {
        let mut child = |keys: &[&str]| {
            let mut pointer = pointer.to_owned();
            for key in keys {
                push_key(&mut pointer, key);
            }
            self.shape(&pointer)
        };
        for (key, _) in schema["properties"].as_object().into_iter().flatten() {
            shape.properties.insert(key.clone(), child(&["properties", key]));
        }
        if schema.get("patternProperties").is_none() {
            shape.is_closed = schema["additionalProperties"] == false;
            shape.other_properties = child(&["additionalProperties"]);
        }
        let (leading, other) = if schema["items"].is_array() {
            ("items", "additionalItems")
        } else {
            ("prefixItems", "items")
        };
        let leading_count = schema[leading].as_array().map_or(0, Vec::len);
        shape.leading_items =
            (0..leading_count).map(|index| child(&[leading, &index.to_string()])).collect();
        shape.other_items = child(&[other]);

        let allows = |name: &str| {
            schema["type"] == name
                || schema["type"].as_array().is_some_and(|types| types.contains(&name.into()))
        };
        shape.is_numeric = (allows("number") || allows("integer")) && !allows("string");
        shape.is_list = allows("array") || schema.get("items").is_some();
        shape.is_scalar = ["type", "enum"].iter().any(|key| schema.get(key).is_some())
            && !shape.is_list
            && !allows("object");
        shape.default = shape.default.take().or_else(|| schema.get("default").cloned());
        shape.required = schema["required"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|key| Some(key.as_str()?.into()))
            .collect();
        shape.min_items = schema["minItems"].as_u64().unwrap_or(0) as usize;
        shape.max_items = schema["maxItems"].as_u64().map(|count| count as usize);
    }
}

/// Of the `anyOf` that an optional value has, the index of the branch that is not `null`.
fn non_null_branch(schema: &Value) -> Option<usize> {
    let branches = schema["anyOf"].as_array().filter(|branches| branches.len() == 2)?;
    branches.iter().position(|branch| branch["type"] == "null").map(|null| 1 - null)
}
