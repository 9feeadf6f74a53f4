//! What is particular to axum: mounting an agent as a route, and a listener for `axum::serve`.

mod listener;
mod phase;
mod socket;

use agui_core::RunInput;
use axum::routing::{MethodRouter, any_service};

pub use self::listener::{Listener, listen};
use crate::agent::Run;
use crate::endpoint::Endpoint;
use crate::error::AgentError;

/// An agent with the default settings, for `Router::route`. For others, see [`Endpoint`].
///
/// ```
/// let agent = agui_server::endpoint(|_input, run| async move { run.say("Hello").await });
/// let app: axum::Router = axum::Router::new().route("/agent", agent);
/// ```
pub fn endpoint<A, F, S>(agent: A) -> MethodRouter<S>
where
    A: Fn(RunInput, Run) -> F + Send + Sync + 'static,
    F: Future<Output = Result<(), AgentError>> + Send + 'static,
    S: Clone,
{
    any_service(Endpoint::new(agent))
}

#[cfg(feature = "copilotkit")]
impl crate::copilotkit::CopilotKit {
    /// Its routes, for `Router::nest`. The page's `runtimeUrl` is the path that you nest them at.
    pub fn routes<S: Clone + Send + Sync + 'static>(self) -> axum::Router<S> {
        let answer = async move |request: axum::extract::Request| self.respond(request).await;
        axum::Router::new().route("/{*rest}", axum::routing::any(answer))
    }
}

#[cfg(feature = "threads")]
impl crate::threads::Threads {
    /// The routes that list, read, follow, stop and delete threads, for `Router::nest`. Runs that are
    /// under way are followed through `endpoint`'s log, if it is resumable.
    pub fn routes<S: Clone + Send + Sync + 'static>(&self, endpoint: &Endpoint) -> axum::Router<S> {
        let (threads, endpoint) = (self.clone(), endpoint.clone());
        let answer = axum::routing::any(async move |request: http::request::Parts| {
            threads.respond(&endpoint, &request).await
        });
        axum::Router::new().route("/", answer.clone()).route("/{*rest}", answer)
    }
}
