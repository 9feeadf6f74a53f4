//! The service, and its settings.

use std::any::TypeId;
use std::convert::Infallible;
use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use agui_core::capabilities::Capabilities;
use agui_core::dialect::{AgUi, Compact, Dialect};
use agui_core::{Limits, RunInput};
use futures_util::future::BoxFuture;
use http::request::Parts;
use http::{HeaderValue, Request, Uri};
use http_body::Body;
use tower_service::Service;

use crate::agent::{Admission, Finished, Launcher, Run};
use crate::error::{AgentError, BoxError};
use crate::refusal::Refusal;
use crate::session::{Runs, Settings, schedulable};
#[cfg(feature = "threads")]
use crate::threads::{self, Threads};
#[cfg(feature = "resume")]
use crate::transport::resume::{self, Resumable};
#[cfg(feature = "websocket")]
use crate::transport::websocket::{self, Sockets};
use crate::transport::{Binding, Host, Response, ResponseBody, admit_post, refuse};

/// Answers each POST with a run of an agent. It is a tower service, and any other stack can call
/// [`respond`](Self::respond).
///
/// ```
/// use std::time::Duration;
///
/// use agui_server::{Endpoint, Finished};
///
/// let endpoint = Endpoint::new(|_input, run| async move { run.say("Hello").await })
///     .merge_window(Duration::from_millis(16))
///     .on_finish(|finished: Finished| async move {
///         for (message, status) in finished.new_messages() {
///             println!("save {} as {status}", message.id());
///         }
///     });
/// let app: axum::Router = axum::Router::new().route_service("/agent", endpoint);
/// ```
#[derive(Clone)]
#[must_use]
pub struct Endpoint {
    host: Arc<Host>,
    speaks_ag_ui: bool,
    offers_protobuf: bool,
    pub(crate) capabilities: Arc<Capabilities>,
    #[cfg(feature = "resume")]
    resumable: Option<Resumable>,
    #[cfg(feature = "threads")]
    threads: Option<Threads>,
    /// The other origins that may open a WebSocket, if any may be opened.
    #[cfg(feature = "websocket")]
    websocket_origins: Option<Arc<[String]>>,
}

/// Settings.
impl Endpoint {
    /// Serves `agent` with the default settings.
    pub fn new<A, F>(agent: A) -> Self
    where
        A: Fn(RunInput, Run) -> F + Send + Sync + 'static,
        F: Future<Output = Result<(), AgentError>> + Send + 'static,
    {
        let launcher = Launcher {
            agent: Arc::new(move |input, run| Box::pin(agent(input, run))),
            start_hooks: Vec::new(),
            thread_hook: None,
            finish_hook: None,
            runs: Runs::new(),
            settings: Settings::default(),
        };
        let host = Host {
            launcher,
            dialect: Arc::new(AgUi),
            max_request_size: 16 << 20,
            max_total_request_size: 1 << 30,
        };
        Self {
            host: Arc::new(host),
            speaks_ag_ui: true,
            offers_protobuf: false,
            capabilities: Arc::new(Capabilities::new()),
            #[cfg(feature = "resume")]
            resumable: None,
            #[cfg(feature = "threads")]
            threads: None,
            #[cfg(feature = "websocket")]
            websocket_origins: None,
        }
    }

    /// Speaks the compact dialect. The agent's input then has new ids, the request's `message` as
    /// its only message, and any other members of the body as its `forwarded_props`.
    ///
    /// # Panics
    ///
    /// If the endpoint offers protobuf, which carries only AG-UI.
    #[track_caller]
    pub fn compact(self) -> Self {
        self.dialect(Compact)
    }

    /// Reads requests and writes events in `dialect`.
    ///
    /// # Panics
    ///
    /// If that is not AG-UI and the endpoint offers protobuf, which carries only AG-UI.
    #[track_caller]
    pub fn dialect<D: Dialect + 'static>(mut self, dialect: D) -> Self {
        self.host_mut().dialect = Arc::new(dialect);
        self.speaks_ag_ui = TypeId::of::<D>() == TypeId::of::<AgUi>();
        self.checked()
    }

    /// Answers in protobuf when `Accept` names its media type; a wildcard gets SSE.
    ///
    /// # Panics
    ///
    /// If the endpoint speaks another dialect than AG-UI.
    #[cfg(feature = "protobuf")]
    #[track_caller]
    pub fn protobuf(mut self) -> Self {
        self.offers_protobuf = true;
        self.checked()
    }

    /// Lets runs outlive their connection, on every transport, and clients attach to them again.
    #[cfg(feature = "resume")]
    pub fn resumable(mut self, resumable: Resumable) -> Self {
        self.resumable = Some(resumable);
        self.checked()
    }

    /// Saves each run in its thread. The agent then gets the stored history, and not the client's.
    #[cfg(feature = "threads")]
    pub fn threads(mut self, threads: &Threads) -> Self {
        self.threads = Some(threads.clone());
        self.checked()
    }

    /// Also accepts WebSockets: from programs, from pages of this host, and from pages of
    /// `other_origins`, such as `https://app.example`.
    #[cfg(feature = "websocket")]
    pub fn websocket<'a>(mut self, other_origins: impl IntoIterator<Item = &'a str>) -> Self {
        self.websocket_origins = Some(other_origins.into_iter().map(String::from).collect());
        self
    }

    /// Calls `hook` before each run, and before the response's status is sent. It may change the
    /// input, refuse the run, or have it [hold](Admission::hold) a guard. Several hooks are called in
    /// the order in which they were added, until one refuses.
    pub fn on_start<H, F>(mut self, hook: H) -> Self
    where
        H: Fn(Admission) -> F + Send + Sync + 'static,
        F: Future<Output = Result<Admission, Refusal>> + Send + 'static,
    {
        self.host_mut().launcher.start_hooks.push(Arc::new(move |run| Box::pin(hook(run))));
        self
    }

    /// Calls `hook` exactly once for each run, however it ends. A transcript is kept only for this.
    pub fn on_finish<H, F>(mut self, hook: H) -> Self
    where
        H: Fn(Finished) -> F + Send + Sync + 'static,
        F: Future<Output = ()> + Send + 'static,
    {
        self.host_mut().launcher.finish_hook =
            Some(Arc::new(move |finished| Box::pin(hook(finished))));
        self
    }

    /// Declares what the agent can do, for a front end that asks, as CopilotKit does.
    pub fn capabilities(mut self, capabilities: Capabilities) -> Self {
        self.capabilities = Arc::new(capabilities);
        self
    }

    /// Lets `runs` cancel this endpoint's runs and shut it down.
    pub fn runs(mut self, runs: &Runs) -> Self {
        self.host_mut().launcher.runs = runs.clone();
        self
    }

    /// Answers 503 with `Retry-After` while this many runs are under way, on any transport. As many
    /// WebSockets may be open. The default is 16,384.
    pub fn max_runs(mut self, count: usize) -> Self {
        self.host_mut().launcher.settings.max_runs = count;
        self
    }

    /// Sends a heartbeat after this much silence. The default is 15 s; `Duration::MAX` sends none.
    pub fn heartbeat(mut self, silence: Duration) -> Self {
        self.host_mut().launcher.settings.heartbeat = schedulable(silence);
        self
    }

    /// Gives up on a client that reads nothing for this long, and on a request whose body pauses
    /// that long. The default is 60 s.
    pub fn stall_timeout(mut self, timeout: Duration) -> Self {
        self.host_mut().launcher.settings.stall_timeout = schedulable(timeout);
        self
    }

    /// Merges adjacent deltas of one item, and sends at most one for each window. An item's first
    /// delta never waits. The default is not to merge.
    pub fn merge_window(mut self, window: Duration) -> Self {
        self.host_mut().launcher.settings.merge_window = Some(schedulable(window));
        self
    }

    /// Makes writes wait while this many bytes are queued for the client. The default is 64 KiB.
    pub fn queue_size(mut self, bytes: usize) -> Self {
        self.host_mut().launcher.settings.queue_size = bytes.max(1);
        self
    }

    /// Refuses a larger request with 413. The default is 16 MiB.
    pub fn max_request_size(mut self, bytes: usize) -> Self {
        self.host_mut().max_request_size = bytes;
        self
    }

    /// Answers 503 with `Retry-After` while the requests that are arriving or running add up to this
    /// many bytes. The default is 1 GiB. One request always fits.
    pub fn max_total_request_size(mut self, bytes: usize) -> Self {
        self.host_mut().max_total_request_size = bytes;
        self
    }

    /// Sets the limits that clients have. A write past them is refused, and so is a request that
    /// nests too deep or has too long an id.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.host_mut().launcher.settings.limits = limits;
        self.checked()
    }

    fn host_mut(&mut self) -> &mut Host {
        Arc::make_mut(&mut self.host)
    }

    /// Checks the settings that depend on each other, and brings up to date what follows from them.
    #[track_caller]
    #[cfg_attr(not(feature = "threads"), expect(unused_mut))]
    fn checked(mut self) -> Self {
        assert!(
            self.speaks_ag_ui || !self.offers_protobuf,
            "protobuf carries only AG-UI; serve it and the other dialect from two endpoints"
        );
        #[cfg(feature = "threads")]
        if let Some(threads) = self.threads.clone() {
            let terms = threads::Terms {
                is_followable: self.speaks_ag_ui && self.resumable.is_some(),
                // A client gets a thread as one event.
                max_size: self.host.limits().event_size,
            };
            let admit = move |run| Box::pin(threads.clone().admit(run, terms)) as BoxFuture<'_, _>;
            self.host_mut().launcher.thread_hook = Some(Arc::new(admit));
        }
        self
    }
}

/// Requests.
impl Endpoint {
    /// Answers one request. It needs a tokio runtime, and nothing of axum or tower.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// use http_body_util::BodyExt;
    ///
    /// let endpoint = agui_server::Endpoint::new(|_, run| async move { run.say("Hello").await });
    /// let request = http::Request::post("/agent")
    ///     .header("content-type", "application/json")
    ///     .body(String::from(r#"{"threadId":"t","runId":"r","messages":[]}"#))?;
    /// let body = endpoint.respond(request).await.into_body().collect().await?.to_bytes();
    /// assert!(str::from_utf8(&body)?.contains("Hello"));
    /// # Ok(()) }
    /// ```
    pub async fn respond<B>(&self, request: Request<B>) -> http::Response<ResponseBody>
    where
        B: Body<Error: Into<BoxError>>,
    {
        let (head, body) = request.into_parts();
        let in_text = self.host.dialect.conventions().refuses_in_text;
        self.answer(head, body).await.unwrap_or_else(|refusal| refuse(&refusal, in_text))
    }

    /// Chooses the transport.
    pub(crate) async fn answer(
        &self,
        head: Parts,
        body: impl Body<Error: Into<BoxError>>,
    ) -> Result<Response, Refusal> {
        #[cfg(feature = "axum")]
        crate::transport::stall::announce(self.host.launcher.settings.stall_timeout);
        let head = detach(head);
        #[cfg(feature = "websocket")]
        if let Some(other_origins) = &self.websocket_origins
            && websocket::is_requested(&head)
        {
            websocket::check_origin(&head, other_origins)?;
            let sockets = Sockets {
                host: self.host.clone(),
                #[cfg(feature = "resume")]
                resumable: self.resumable.clone(),
            };
            return sockets.accept(head);
        }
        let binding = self.binding(&head);
        #[cfg(feature = "resume")]
        if let Some(resumable) = &self.resumable {
            // Boxed, or every request's future would have room for these, whatever its endpoint.
            if let Some(token) = resume::token_in(&head) {
                return Box::pin(resumable.answer(&self.host, token, &head)).await;
            }
            let admission = admit_post(&self.host, head, body).await?;
            return Box::pin(resumable.start(&self.host, admission, binding)).await;
        }
        Ok(self.host.stream(admit_post(&self.host, head, body).await?, binding))
    }

    #[cfg_attr(not(feature = "protobuf"), expect(unused_variables))]
    fn binding(&self, head: &Parts) -> Binding {
        #[cfg(feature = "protobuf")]
        if self.offers_protobuf
            && crate::media_type::is_accepted(&head.headers, agui_proto::MEDIA_TYPE)
        {
            return Binding::Protobuf;
        }
        Binding::Sse
    }
}

/// The routes.
#[cfg(feature = "threads")]
impl Threads {
    /// Answers a request to the routes of threads, without axum. Its path must be what comes after
    /// the place where you mount them. Runs that are under way are followed through `endpoint`.
    pub async fn respond(
        &self,
        endpoint: &Endpoint,
        request: &Parts,
    ) -> http::Response<ResponseBody> {
        self.answer(request, &endpoint.source()).await.unwrap_or_else(Response::from)
    }
}

#[cfg(feature = "threads")]
impl Endpoint {
    pub(crate) fn source(&self) -> threads::Source {
        // Threads are read as AG-UI, whatever this endpoint speaks.
        let host = Host { dialect: Arc::new(AgUi), ..Host::clone(&self.host) };
        threads::Source { host: Arc::new(host), resumable: self.resumable.clone() }
    }
}

/// Copies what points into the connection's read buffer, which a long run would otherwise keep alive.
fn detach(mut head: Parts) -> Parts {
    let detach_uri = |uri: &mut Uri| {
        if let Ok(copy) = uri.to_string().parse() {
            *uri = copy;
        }
    };
    for value in head.headers.values_mut() {
        if let Ok(mut copy) = HeaderValue::from_bytes(value.as_bytes()) {
            copy.set_sensitive(value.is_sensitive());
            *value = copy;
        }
    }
    detach_uri(&mut head.uri);
    #[cfg(feature = "axum")]
    if let Some(original) = head.extensions.get_mut::<axum::extract::OriginalUri>() {
        detach_uri(&mut original.0);
    }
    head
}

impl<B> Service<Request<B>> for Endpoint
where
    B: Body<Data: Send, Error: Into<BoxError>> + Send + 'static,
{
    type Response = http::Response<ResponseBody>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let endpoint = self.clone();
        Box::pin(async move { Ok(endpoint.respond(request).await) })
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint")
            .field("settings", &self.host.launcher.settings)
            .finish_non_exhaustive()
    }
}
