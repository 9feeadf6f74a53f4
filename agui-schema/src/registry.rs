//! The components that a model may write.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use agui_core::input::Tool;
use schemars::JsonSchema;
use serde_json::{Value, json};

use crate::limits::Limits;
use crate::schema::{Judge, Schema};

/// Maps each component's `type` to its JSON Schema. Clones are cheap.
///
/// ```
/// #[derive(schemars::JsonSchema)]
/// /// A short notice.
/// struct Banner {
///     text: String,
/// }
///
/// let mut registry = agui_schema::Registry::new();
/// registry.register_type::<Banner>("banner")?;
/// assert_eq!(registry.tools()[0].description, "A short notice.");
/// # Ok::<(), agui_schema::SchemaError>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Registry {
    components: Arc<BTreeMap<String, Arc<Component>>>,
    pub(crate) limits: Limits,
}

#[derive(Debug)]
pub(crate) struct Component {
    pub name: String,
    pub schema: Arc<Schema>,
    /// The schema's JSON.
    source: Value,
}

/// A schema that is not valid, or that refers to another document.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the schema of {component:?} cannot be used: {problem}")]
pub struct SchemaError {
    component: String,
    problem: String,
}

impl Registry {
    /// No components, and the default limits.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the limits on a model's output.
    #[must_use]
    pub fn with_limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Adds or replaces a component. The schema need not mention `type`. References to other
    /// documents are never fetched, and are an error.
    pub fn register(
        &mut self,
        name: impl Into<String>,
        mut schema: Value,
    ) -> Result<&mut Self, SchemaError> {
        let name = name.into();
        let refuse = |problem| SchemaError { component: name.clone(), problem };
        if !schema.is_object() {
            return Err(refuse("it is not a JSON object".into()));
        }
        allow_type(&mut schema);
        let compiled = Schema::compile(&schema).map_err(refuse)?;
        if !Judge::new(compiled.clone()).may_have_member("type", &name.as_str().into()) {
            return Err(refuse(format!(
                "its own `type` cannot be {name:?}, so nothing could pass it"
            )));
        }
        Arc::make_mut(&mut self.components)
            .insert(name.clone(), Arc::new(Component { name, schema: compiled, source: schema }));
        Ok(self)
    }

    /// Adds or replaces a component whose schema is derived from `T`.
    pub fn register_type<T: JsonSchema>(
        &mut self,
        name: impl Into<String>,
    ) -> Result<&mut Self, SchemaError> {
        self.register(name, schemars::schema_for!(T).into())
    }

    /// Each component as a tool, whose arguments are the component with its `type`.
    pub fn tools(&self) -> Vec<Tool> {
        let tool = |component: &Arc<Component>| {
            let (name, mut parameters) = (&component.name, component.source.clone());
            let description = parameters["description"]
                .as_str()
                .map_or_else(|| format!("Shows a {name} to the user."), Into::into);
            let others = parameters["required"]
                .as_array()
                .into_iter()
                .flatten()
                .filter(|key| *key != "type");
            parameters["required"] = [&json!("type")].into_iter().chain(others).cloned().collect();
            parameters["type"] = "object".into();
            parameters["properties"]["type"] = json!({ "type": "string", "enum": [name] });
            Tool::new(name, description).parameters(parameters)
        };
        self.components.values().map(tool).collect()
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Arc<Component>> {
        self.components.get(name)
    }

    /// The registered types, in order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.components.keys().map(String::as_str)
    }
}

/// Makes room for `type` in each subschema that rules the whole component.
fn allow_type(schema: &mut Value) {
    let (mut pending, mut seen) = (vec![String::new()], HashSet::new());
    while let Some(pointer) = pending.pop() {
        let Some(Value::Object(whole)) = schema.pointer_mut(&pointer) else { continue };
        if !seen.insert(pointer.clone()) {
            continue;
        }
        let target = whole.get("$ref").and_then(|target| target.as_str()?.strip_prefix('#'));
        pending.extend(target.map(String::from));
        for keyword in ["allOf", "anyOf", "oneOf"] {
            let count = whole.get(keyword).and_then(Value::as_array).map_or(0, Vec::len);
            pending.extend((0..count).map(|index| format!("{pointer}/{keyword}/{index}")));
        }
        if let Value::Object(properties) = whole.entry("properties").or_insert(json!({})) {
            properties.entry("type").or_insert(true.into());
        }
    }
}
