//! Generated schemas, with documents for them.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Map, Value, json};

/// What a schema and its documents look like.
#[derive(Clone, Debug)]
pub enum Plan {
    Text,
    Number,
    /// One of two words, with the first as its default.
    Choice,
    List(Box<Plan>),
    /// Its members, each with whether it is required; and whether it allows no others.
    Record(Vec<(Plan, bool)>, bool),
    /// A `oneOf` of records, told apart by a `kind` that comes first or last.
    Tagged(Vec<Plan>, bool),
    OrNull(Box<Plan>),
}

pub const DEFAULT: &str = "usual";

pub fn plan() -> impl Strategy<Value = Plan> {
    let part = select(vec![Plan::Text, Plan::Text, Plan::Number, Plan::Choice]).prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            3 => inner.clone().prop_map(|item| Plan::List(item.into())),
            2 => (vec((inner.clone(), any::<bool>()), 1..4), any::<bool>()).prop_map(|(members, is_closed)| Plan::Record(members, is_closed)),
            1 => (vec(inner.clone(), 2..4), any::<bool>()).prop_map(|(branches, is_first)| Plan::Tagged(branches, is_first)),
            1 => inner.prop_map(|some| Plan::OrNull(some.into())),
        ]
    });
    (vec((part, any::<bool>()), 1..4), any::<bool>())
        .prop_map(|(members, is_closed)| Plan::Record(members, is_closed))
}

/// The keys are the same at every level, so that a value in the wrong object may pass.
fn key(position: usize) -> String {
    format!("k{position}")
}

impl Plan {
    pub fn schema(&self) -> Value {
        match self {
            Self::Text => json!({ "type": "string" }),
            Self::Number => json!({ "type": "integer" }),
            Self::Choice => json!({ "enum": [DEFAULT, "other"], "default": DEFAULT }),
            Self::List(item) => json!({ "type": "array", "items": item.schema() }),
            Self::Record(members, is_closed) => {
                let members = || members.iter().enumerate();
                let properties =
                    Map::from_iter(members().map(|(at, (plan, _))| (key(at), plan.schema())));
                let required =
                    Vec::from_iter(members().filter(|(_, member)| member.1).map(|(at, _)| key(at)));
                json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": !is_closed })
            }
            Self::Tagged(branches, _) => {
                let branch = |(at, plan): (usize, &Self)| {
                    let properties = json!({ "kind": { "const": key(at) }, "k0": plan.schema() });
                    json!({ "type": "object", "properties": properties, "required": ["kind", "k0"] })
                };
                json!({ "oneOf": Vec::from_iter(branches.iter().enumerate().map(branch)) })
            }
            Self::OrNull(some) => json!({ "anyOf": [some.schema(), { "type": "null" }] }),
        }
    }

    /// A document that passes. No two of its texts or numbers are alike, so each has one right place.
    pub fn write(&self, writer: &mut Writer) -> String {
        writer.count += 1;
        let (comma, colon) = if writer.is_spaced { (", ", ": ") } else { (",", ":") };
        match self {
            Self::Text => format!("\"w{}x and some more words{0}\"", writer.count),
            Self::Number => (1000 + writer.count).to_string(),
            Self::Choice => "\"other\"".into(),
            Self::List(item) => {
                let items = Vec::from_iter((0..writer.choose(4)).map(|_| item.write(writer)));
                format!("[{}]", items.join(comma))
            }
            Self::Record(members, _) => {
                let member = |(at, (plan, _)): (usize, &(Self, bool))| {
                    format!("\"{}\"{colon}{}", key(at), plan.write(writer))
                };
                format!(
                    "{{{}}}",
                    Vec::from_iter(members.iter().enumerate().map(member)).join(comma)
                )
            }
            Self::Tagged(branches, is_first) => {
                let at = writer.choose(branches.len());
                let tag = format!("\"kind\"{colon}\"{}\"", key(at));
                let body = format!("\"k0\"{colon}{}", branches[at].write(writer));
                if *is_first {
                    format!("{{{tag}{comma}{body}}}")
                } else {
                    format!("{{{body}{comma}{tag}}}")
                }
            }
            Self::OrNull(_) if writer.choose(4) == 0 => "null".into(),
            Self::OrNull(some) => some.write(writer),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Writer {
    choices: Vec<usize>,
    count: usize,
    is_spaced: bool,
}

pub fn writer() -> impl Strategy<Value = Writer> {
    (vec(0..12usize, 20), any::<bool>()).prop_map(|(choices, is_spaced)| Writer {
        choices,
        count: 0,
        is_spaced,
    })
}

impl Writer {
    fn choose(&mut self, count: usize) -> usize {
        self.choices.rotate_left(1);
        self.choices[0] % count
    }
}

/// Any schema over a few keys and small values, with every keyword that has subschemas.
pub fn any_schema() -> impl Strategy<Value = Value> {
    let leaves = json!([
        true, false, {}, { "type": "string" }, { "type": "integer" }, { "type": ["array", "null"] },
        { "type": "object" }, { "const": 1 }, { "enum": ["a", [1], {}] }, { "minimum": 1 }, { "pattern": "^a" },
        { "required": ["a"] }, { "minItems": 1 }, { "maxItems": 1 }, { "minProperties": 2 }, { "maxProperties": 1 },
        { "uniqueItems": true }, { "dependentRequired": { "a": ["b"] } },
        { "items": { "$ref": "#/properties/value" } }, { "properties": { "a": { "$ref": "#value" } } },
    ]);
    select(leaves.as_array().unwrap().clone()).prop_recursive(3, 12, 3, |inner| {
        vec((0..15, inner.clone(), inner), 1..3).prop_map(|keywords| {
            let mut schema = Map::new();
            for (keyword, first, second) in keywords {
                let members = match keyword {
                    0 => json!({ "allOf": [first, second] }),
                    1 => json!({ "anyOf": [first, second] }),
                    2 => json!({ "oneOf": [first, second] }),
                    3 => json!({ "not": first }),
                    4 => json!({ "if": first, "then": second }),
                    5 => json!({ "if": first, "else": second }),
                    6 => json!({ "properties": { "a": first, "b": second } }),
                    7 => json!({ "patternProperties": { "^b": first }, "additionalProperties": second }),
                    8 => json!({ "prefixItems": [first], "items": second }),
                    9 => json!({ "prefixItems": [first] }),
                    10 => json!({ "contains": first, "maxContains": 1 }),
                    11 => json!({ "propertyNames": first }),
                    12 => json!({ "dependentSchemas": { "a": first } }),
                    13 => json!({ "unevaluatedProperties": first }),
                    _ => json!({ "unevaluatedItems": first }),
                };
                schema.extend(members.as_object().unwrap().clone());
            }
            schema.into()
        })
    })
}

pub fn any_value() -> impl Strategy<Value = Value> {
    select(vec![json!(null), json!(0), json!(1), json!(1.5), json!("a"), json!("b")])
        .prop_recursive(3, 10, 3, |inner| {
            prop_oneof![
                vec(inner.clone(), 0..4).prop_map(Value::from),
                vec((select(&["a", "b", "c"][..]), inner), 0..4).prop_map(Value::from_iter),
            ]
        })
}
