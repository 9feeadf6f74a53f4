//! A function that a model may call.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use agui_core::content::Content;
use agui_core::input;
use agui_core::message::FunctionCall;
use agui_server::{AgentError, Run};
use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::SetupError;

/// An async function that can be a [`Tool`]. It takes its arguments, and may take the [`Run`] after
/// them. It returns `Result<T, AgentError>`, so `?` works on any error.
///
/// The model reads a `String`, `&str` or [`Content`] as it is, and any other `T` as JSON.
pub trait ToolFn<Arguments, Shape>: Send + Sync + 'static {
    #[doc(hidden)]
    fn call(&self, arguments: Arguments, run: Run) -> Work;
}

pub(crate) type Work = BoxFuture<'static, Result<Content, AgentError>>;

impl<A, T, F, W> ToolFn<A, (T,)> for F
where
    F: Fn(A) -> W + Send + Sync + 'static,
    W: Future<Output = Result<T, AgentError>> + Send + 'static,
    T: Serialize + 'static,
{
    fn call(&self, arguments: A, _: Run) -> Work {
        let work = self(arguments);
        Box::pin(async { to_content(&work.await?) })
    }
}

impl<A, T, F, W> ToolFn<A, (T, Run)> for F
where
    F: Fn(A, Run) -> W + Send + Sync + 'static,
    W: Future<Output = Result<T, AgentError>> + Send + 'static,
    T: Serialize + 'static,
{
    fn call(&self, arguments: A, run: Run) -> Work {
        let work = self(arguments, run);
        Box::pin(async { to_content(&work.await?) })
    }
}

fn to_content(result: &(impl Serialize + 'static)) -> Result<Content, AgentError> {
    if let Some(content) = (result as &dyn Any).downcast_ref::<Content>() {
        return Ok(content.clone());
    }
    let json = serde_json::to_string(result)?;
    Ok(match json.as_str() {
        "null" => "Done.".into(),
        _ if json.starts_with('"') => serde_json::from_str::<String>(&json)?.into(),
        _ => json.into(),
    })
}

/// A tool, for [`Agent::with_tool`](crate::Agent::with_tool).
///
/// ```
/// use serde_json::{Value, json};
///
/// let schema = json!({ "type": "object", "properties": { "path": { "type": "string" } } });
/// let remove = async |arguments: Value| Ok(format!("{} is gone.", arguments["path"]));
/// let tool = agui_agent::Tool::from_schema("remove", "Removes a file.", schema, remove)?.needs_approval();
/// # Ok::<(), agui_agent::SetupError>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Tool {
    pub(crate) definition: input::Tool,
    pub(crate) needs_approval: bool,
    prepare: Arc<Prepare>,
}

/// Reads the arguments, or says what is wrong with them. Nothing runs until the work is polled.
type Prepare = dyn Fn(&FunctionCall, Run) -> Result<Work, String> + Send + Sync;

impl Tool {
    /// A tool whose arguments are a struct. Its schema is derived, with its fields' doc comments.
    ///
    /// # Panics
    ///
    /// If `A` is not written as a JSON object, which is all that providers take.
    #[track_caller]
    pub fn new<A, Shape>(name: &str, description: &str, function: impl ToolFn<A, Shape>) -> Self
    where
        A: DeserializeOwned + JsonSchema + Send + 'static,
    {
        // Many providers and chat templates cannot follow a reference.
        let settings = SchemaSettings::default().with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        });
        let mut schema = settings.into_generator().into_root_schema_for::<A>();
        schema.remove("title");
        assert!(
            schema.get("type").is_some_and(|kind| kind == "object"),
            "the arguments of the tool {name:?} must be a struct with braces, even if it has no fields"
        );
        // OpenAI refuses an object without this.
        schema.ensure_object().entry("properties").or_insert(json!({}));
        Self::reading(name, description, schema.into(), function, |json| {
            serde_path_to_error::deserialize(json).map_err(|error| error.to_string())
        })
    }

    /// A tool whose schema is known only at run time, as an MCP server's is. The function gets
    /// arguments that pass it.
    pub fn from_schema<Shape>(
        name: &str,
        description: &str,
        schema: Value,
        function: impl ToolFn<Value, Shape>,
    ) -> Result<Self, SetupError> {
        let validator = jsonschema::validator_for(&schema).map_err(|error| {
            SetupError(format!("the schema of {name:?} cannot be used: {error}"))
        })?;
        Ok(Self::reading(name, description, schema, function, move |json| {
            if let Err(error) = validator.validate(&json) {
                return Err(format!("{}: {}", error.instance_path(), error.masked()));
            }
            Ok(json)
        }))
    }

    /// Has a person approve each call, after they have seen its arguments.
    pub fn needs_approval(mut self) -> Self {
        self.needs_approval = true;
        self
    }

    fn reading<A: Send + 'static, Shape>(
        name: &str,
        description: &str,
        schema: Value,
        function: impl ToolFn<A, Shape>,
        read: impl Fn(Value) -> Result<A, String> + Send + Sync + 'static,
    ) -> Self {
        let function = Arc::new(function);
        let prepare = move |call: &FunctionCall, run| {
            let json: Value = call.parse_arguments().map_err(|error| error.to_string())?;
            if !json.is_object() {
                return Err("they must be a JSON object".into());
            }
            let (arguments, function) = (read(json)?, function.clone());
            Ok(Box::pin(async move { function.call(arguments, run).await }) as Work)
        };
        let definition = input::Tool::new(name, description).parameters(schema);
        Self { definition, needs_approval: false, prepare: Arc::new(prepare) }
    }

    pub(crate) fn prepare(&self, call: &FunctionCall, run: &Run) -> Result<Work, String> {
        (self.prepare)(call, run.clone())
    }
}

impl fmt::Debug for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tool").field("name", &self.definition.name).finish_non_exhaustive()
    }
}
