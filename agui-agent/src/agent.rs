//! An agent's settings.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use agui_core::capabilities::{Capabilities, HumanInTheLoop, State, Tools};
use agui_schema::Registry;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::approvals::Approvals;
use crate::model::Model;
use crate::tool::{Tool, ToolFn};

/// A model with instructions, tools and components. Serve it with [`endpoint`](Self::endpoint).
///
/// ```
/// use agui_agent::{Agent, Model};
/// use agui_server::{AgentError, Run};
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Booking {
///     /// The hotel's name.
///     hotel: String,
/// }
///
/// async fn book(booking: Booking, run: Run) -> Result<String, AgentError> {
///     run.set_state_at("/hotel", &booking.hotel).await?;
///     Ok(format!("{} is booked.", booking.hotel))
/// }
///
/// let agent = Agent::new(Model::ollama("some-model")).tool_with_approval("book", "Books a room.", book);
/// ```
#[derive(Clone)]
#[must_use]
pub struct Agent {
    pub(crate) model: Model,
    pub(crate) tools: Vec<Tool>,
    pub(crate) components: Registry,
    pub(crate) max_rounds: usize,
    pub(crate) tool_timeout: Duration,
    pub(crate) approval_timeout: Option<Duration>,
    pub(crate) trusts_client_instructions: bool,
    pub(crate) approvals: Arc<Approvals>,
}

impl Agent {
    /// An agent that only asks `model`, and leaves the client's tools to the client.
    pub fn new(model: Model) -> Self {
        Self {
            model,
            tools: Vec::new(),
            components: Registry::new(),
            max_rounds: 16,
            tool_timeout: Duration::from_secs(300),
            approval_timeout: None,
            trusts_client_instructions: false,
            approvals: Arc::default(),
        }
    }

    /// Sets the system prompt.
    pub fn instructions(mut self, text: impl Into<String>) -> Self {
        self.model = self.model.request(|request| request.instructions(text));
        self
    }

    /// Adds a [tool](Tool::new) that runs as soon as the model calls it.
    #[track_caller]
    pub fn tool<A, Shape>(
        self,
        name: &str,
        description: &str,
        function: impl ToolFn<A, Shape>,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema + Send + 'static,
    {
        self.with_tool(Tool::new(name, description, function))
    }

    /// Adds a [tool](Tool::new) that runs once a person has approved its arguments.
    #[track_caller]
    pub fn tool_with_approval<A, Shape>(
        self,
        name: &str,
        description: &str,
        function: impl ToolFn<A, Shape>,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema + Send + 'static,
    {
        self.with_tool(Tool::new(name, description, function).needs_approval())
    }

    /// Adds a tool.
    ///
    /// # Panics
    ///
    /// If another tool or a component has its name.
    #[track_caller]
    pub fn with_tool(mut self, tool: Tool) -> Self {
        let name = &tool.definition.name;
        assert!(!self.owns(name), "the agent has a tool or a component named {name:?} already");
        self.tools.push(tool);
        self
    }

    /// Lets the model show these components. Each is offered as a tool, and drawn as it is written.
    ///
    /// # Panics
    ///
    /// If a tool has the name of one.
    #[track_caller]
    pub fn components(mut self, registry: Registry) -> Self {
        for name in registry.names() {
            assert!(self.find_tool(name).is_none(), "the agent has a tool named {name:?} already");
        }
        self.components = registry;
        self
    }

    /// Fails a run with `TOO_MANY_ROUNDS` when the model has been asked this often, and still calls
    /// tools. The default is 16.
    pub fn max_rounds(mut self, count: usize) -> Self {
        self.max_rounds = count;
        self
    }

    /// Drops a tool that takes longer, and tells the model so. The default is five minutes.
    pub fn tool_timeout(mut self, timeout: Duration) -> Self {
        self.tool_timeout = timeout;
        self
    }

    /// Lets a request for approval expire after this long. By default it does not.
    pub fn approval_timeout(mut self, timeout: Duration) -> Self {
        self.approval_timeout = Some(timeout);
        self
    }

    /// Passes the client's system and developer messages to the model. By default they are dropped,
    /// since any user can write them.
    pub fn trust_client_instructions(mut self) -> Self {
        self.trusts_client_instructions = true;
        self
    }

    /// What its endpoint [declares](agui_server::Endpoint::capabilities).
    pub fn capabilities(&self) -> Capabilities {
        let tools = Tools::new().supported(true).parallel_calls(true).client_provided(true);
        let has_approvals = self.tools.iter().any(|tool| tool.needs_approval);
        let approvals = HumanInTheLoop::new().approvals(has_approvals).interrupts(has_approvals);
        Capabilities::new()
            .tools(tools.items(self.definitions()))
            .state(State::new().snapshots(true).deltas(true))
            .human_in_the_loop(approvals.supported(true).approve_with_edits(false))
    }

    /// Its tools and its components, as the model is told of them.
    pub(crate) fn definitions(&self) -> Vec<agui_core::input::Tool> {
        self.tools
            .iter()
            .map(|tool| tool.definition.clone())
            .chain(self.components.tools())
            .collect()
    }

    pub(crate) fn find_tool(&self, name: &str) -> Option<&Tool> {
        self.tools.iter().find(|tool| tool.definition.name == name)
    }

    pub(crate) fn is_component(&self, name: &str) -> bool {
        self.components.names().any(|known| known == name)
    }

    pub(crate) fn owns(&self, name: &str) -> bool {
        self.find_tool(name).is_some() || self.is_component(name)
    }
}

impl fmt::Debug for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Agent")
            .field("model", &self.model)
            .field("tools", &self.tools)
            .finish_non_exhaustive()
    }
}
