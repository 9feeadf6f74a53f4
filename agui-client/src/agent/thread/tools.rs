//! The application's tools that a thread runs by itself.

use std::collections::HashSet;
use std::fmt::{self, Display};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use agui_core::ToolCallId;
use agui_core::content::Content;
use agui_core::input::Tool;
use agui_core::message::{FunctionCall, ToolCall};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use serde::de::DeserializeOwned;

use super::{Thread, failure};
use crate::platform::{self, MaybeSend};

/// A result, or what the model is told of a failure.
type Outcome = Result<Content, String>;
type Handler = Arc<dyn Fn(&FunctionCall) -> BoxFuture<'static, Outcome> + Send + Sync>;
/// Tools that are at work, all at once.
pub(crate) type Calls = FuturesUnordered<BoxFuture<'static, (ToolCallId, Outcome)>>;

#[derive(Clone)]
pub(crate) struct Handlers {
    all: Vec<(Tool, Handler)>,
    pub max_rounds: usize,
}

/// Tools that run by themselves.
impl Thread {
    /// Offers `tool`, and answers its calls with `handler`. A [`Run`](crate::Run) then goes on through
    /// each round of calls, in one stream. Arguments that are not an `A`, and the text of an error,
    /// go back to the model.
    ///
    /// ```
    /// # fn example(client: agui_client::Client) {
    /// use agui_core::input::Tool;
    ///
    /// #[derive(serde::Deserialize)]
    /// struct Sum {
    ///     terms: Vec<f64>,
    /// }
    ///
    /// let add = async |Sum { terms }| Ok::<_, String>(terms.iter().sum::<f64>().to_string());
    /// let thread = client.thread().with_handler(Tool::new("add", "Adds its `terms`."), add);
    /// # }
    /// ```
    #[must_use]
    pub fn with_handler<A, F, R, E>(
        mut self,
        tool: Tool,
        handler: impl Fn(A) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned,
        F: Future<Output = Result<R, E>> + MaybeSend + 'static,
        R: Into<Content>,
        E: Display,
    {
        self.set_handler(tool, handler);
        self
    }

    /// Adds or replaces a [handler](Self::with_handler), between runs.
    pub fn set_handler<A, F, R, E>(
        &mut self,
        tool: Tool,
        handler: impl Fn(A) -> F + Send + Sync + 'static,
    ) where
        A: DeserializeOwned,
        F: Future<Output = Result<R, E>> + MaybeSend + 'static,
        R: Into<Content>,
        E: Display,
    {
        let call = move |call: &FunctionCall| {
            let work = call.parse_arguments().map(&handler);
            platform::boxed(async move {
                let work = work.map_err(|error| format!("The arguments are not valid: {error}"))?;
                work.await.map(Into::into).map_err(|error| error.to_string())
            })
        };
        self.remove_handler(&tool.name);
        self.handlers.all.push((tool, Arc::new(call)));
    }

    /// No longer offers the tool that has a handler under this name.
    pub fn remove_handler(&mut self, name: &str) {
        self.handlers.all.retain(|(tool, _)| tool.name != name);
    }

    /// Ends a run with [`Error::TooManyRounds`](crate::Error) when its handlers have answered this
    /// often, and the agent still calls them. The default is 16.
    #[must_use]
    pub fn with_max_rounds(mut self, count: usize) -> Self {
        self.handlers.max_rounds = count;
        self
    }
}

impl Handlers {
    pub fn tools(&self) -> impl Iterator<Item = &Tool> {
        self.all.iter().map(|(tool, _)| tool)
    }

    pub fn runs(&self, name: &str) -> bool {
        self.tools().any(|tool| tool.name == name)
    }
}

/// The calls that are left for handlers.
impl Thread {
    /// Each handler is called when its future is first polled, so that a stop can come before it.
    pub(in crate::agent) fn start_handlers(&self) -> Calls {
        let start = |(call, handler): (&ToolCall, &Handler)| {
            let (handler, ToolCall { id, function, .. }) = (handler.clone(), call.clone());
            // A panic would otherwise take the task's thread, and so the conversation, with it.
            let work = AssertUnwindSafe(async move { handler(&function).await }).catch_unwind();
            work.map(|outcome| (id, outcome.unwrap_or_else(|_| Err("The tool failed.".into()))))
                .boxed()
        };
        self.handled_calls().into_iter().map(start).collect()
    }

    pub(in crate::agent) fn fail_handled_calls(&mut self, why: &str) {
        let ids = Vec::from_iter(self.handled_calls().into_iter().map(|(call, _)| call.id.clone()));
        for id in ids {
            self.conversation.push(failure(id, why));
        }
    }

    fn handled_calls(&self) -> Vec<(&ToolCall, &Handler)> {
        if self.handlers.all.is_empty() {
            return Vec::new();
        }
        let left: HashSet<_> =
            self.saved.runs.iter().flat_map(|run| &run.pending_tool_call_ids).collect();
        let with_handler = |call: &ToolCall| {
            let (_, handler) =
                self.handlers.all.iter().find(|(tool, _)| tool.name == call.function.name)?;
            left.contains(&call.id).then_some(handler)
        };
        self.unanswered_tool_calls().filter_map(|call| Some((call, with_handler(call)?))).collect()
    }
}

impl Default for Handlers {
    fn default() -> Self {
        Self { all: Vec::new(), max_rounds: 16 }
    }
}

impl fmt::Debug for Handlers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.tools().map(|tool| &tool.name)).finish()
    }
}
