//! The routes that CopilotKit's `runtimeUrl` expects, so that its pages need no Node runtime.

use std::collections::BTreeMap;
use std::sync::Arc;

use agui_core::capabilities::Transport;
use http::request::Parts;
use http::{Method, Request, StatusCode};
use http_body::Body;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::endpoint::Endpoint;
use crate::error::BoxError;
use crate::refusal::Refusal;
use crate::threads::{Owned, Threads};
use crate::transport::{Binding, Response, ResponseBody, json_response, read_post, set_header};

/// Serves agents to CopilotKit, with their conversations in [`Threads`].
///
/// ```
/// use agui_server::threads::MemoryStore;
/// use agui_server::{CopilotKit, Endpoint, Resumable, Threads};
///
/// let threads = Threads::new(MemoryStore::default(), |_request| Some("me"));
/// let endpoint = Endpoint::new(|_, run| async move { run.say("Hello").await });
/// let copilotkit = CopilotKit::new(&threads).agent("default", endpoint.resumable(Resumable::in_memory()));
/// let app: axum::Router = axum::Router::new().nest("/copilotkit", copilotkit.routes());
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct CopilotKit {
    threads: Threads,
    agents: Arc<BTreeMap<String, Endpoint>>,
}

impl CopilotKit {
    /// No agents yet. Every request needs an owner, as those to the routes of `threads` do.
    pub fn new(threads: &Threads) -> Self {
        Self { threads: threads.clone(), agents: Arc::default() }
    }

    /// Adds an agent, and has it keep threads. A page that names none uses the id `default`.
    pub fn agent(mut self, id: impl Into<String>, endpoint: Endpoint) -> Self {
        Arc::make_mut(&mut self.agents).insert(id.into(), endpoint.threads(&self.threads));
        self
    }

    /// Answers a request without axum. Its path must be what comes after `runtimeUrl`.
    pub async fn respond<B>(&self, request: Request<B>) -> http::Response<ResponseBody>
    where
        B: Body<Error: Into<BoxError>>,
    {
        let (head, body) = request.into_parts();
        self.route(head, body).await.unwrap_or_else(|mut refusal| {
            refusal.body["message"] = refusal.body["error"].clone();
            refusal.into()
        })
    }

    async fn route(
        &self,
        head: Parts,
        body: impl Body<Error: Into<BoxError>>,
    ) -> Result<Response, Refusal> {
        let owned = self.threads.owned(&head)?;
        let segments = head.uri.path().split('/').filter(|segment| !segment.is_empty());
        let segments = Vec::from_iter(
            segments.map(|segment| percent_decode_str(segment).decode_utf8_lossy().into_owned()),
        );
        let segments = Vec::from_iter(segments.iter().map(String::as_str));
        let answer = match (&head.method, &segments[..]) {
            (&Method::GET, ["info"]) => self.info(),
            (&Method::GET, ["threads"]) => {
                list(&owned, head.uri.query().unwrap_or_default()).await?
            }
            (&Method::POST, ["agent", id, "run"]) => {
                return self.find(id)?.answer(head, body).await;
            }
            (&Method::POST, ["agent", id, "connect"]) => {
                return connect(&owned, self.find(id)?, &head, body).await;
            }
            (&Method::POST, ["agent", id, "stop", thread]) => {
                stop(&owned, self.find(id)?, thread, &head, body).await?
            }
            _ => return Err(Refusal::new(StatusCode::NOT_FOUND, "there is no such route")),
        };
        let mut response = json_response(StatusCode::OK, answer.to_string());
        set_header(&mut response, "cache-control", "no-store");
        Ok(response)
    }

    fn find(&self, id: &str) -> Result<&Endpoint, Refusal> {
        self.agents
            .get(id)
            .ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, "there is no such agent"))
    }

    fn info(&self) -> Value {
        let describe = |(id, endpoint): (&String, &Endpoint)| {
            let mut capabilities = (*endpoint.capabilities).clone();
            let is_resumable = endpoint.source().resumable.is_some();
            capabilities
                .transport
                .get_or_insert(Transport::new().streaming(true).resumable(is_resumable));
            let description =
                capabilities.identity.as_ref().and_then(|identity| identity.description.as_deref());
            let agent = json!({ "name": id, "description": description.unwrap_or_default(), "capabilities": capabilities });
            (id.clone(), agent)
        };
        json!({
            "version": env!("CARGO_PKG_VERSION"),
            "mode": "sse",
            "agents": Map::from_iter(self.agents.iter().map(describe)),
            "threadEndpoints": { "list": true, "inspect": false, "mutations": false, "realtimeMetadata": false },
            "audioFileTranscriptionEnabled": false,
            "suggestions": false,
            "telemetryDisabled": true,
        })
    }
}

/// Threads do not know their agent, so each is listed as that of the agent that is asked for.
async fn list(owned: &Owned<'_>, query: &str) -> Result<Value, Refusal> {
    let agent = form_urlencoded::parse(query.as_bytes()).find(|(name, _)| name == "agentId");
    let agent = agent.map_or("default".into(), |(_, id)| id);
    let page = owned.page(query).await?;
    let threads = page.threads.iter().map(|thread| {
        let time = jiff::Timestamp::from_microsecond(thread.updated).unwrap_or_default();
        let time = format!("{time:.3}");
        json!({
            "id": thread.id,
            "name": thread.title,
            "agentId": agent,
            "archived": false,
            "createdAt": time,
            "updatedAt": time,
        })
    });
    Ok(json!({ "threads": Value::from_iter(threads), "nextCursor": page.next }))
}

async fn connect(
    owned: &Owned<'_>,
    endpoint: &Endpoint,
    head: &Parts,
    body: impl Body<Error: Into<BoxError>>,
) -> Result<Response, Refusal> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Connect {
        thread_id: String,
    }
    let source = endpoint.source();
    let (json, _charge) = read_post(&source.host, head, body).await?;
    let Connect { thread_id } = serde_json::from_slice(&json).map_err(bad_request)?;
    match owned.events(&thread_id, &source).await {
        // A page connects to each thread that it makes, before the first run.
        Err(refusal) if refusal.status == StatusCode::NOT_FOUND => {
            Ok(Binding::Sse.response(ResponseBody::empty()))
        }
        answer => answer,
    }
}

async fn stop(
    owned: &Owned<'_>,
    endpoint: &Endpoint,
    thread: &str,
    head: &Parts,
    body: impl Body<Error: Into<BoxError>>,
) -> Result<Value, Refusal> {
    #[derive(Default, Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Stop {
        run_id: Option<String>,
    }
    let (json, _charge) = read_post(&endpoint.source().host, head, body).await?;
    let stop: Stop = if json.is_empty() {
        Stop::default()
    } else {
        serde_json::from_slice(&json).map_err(bad_request)?
    };
    Ok(json!({ "stopped": owned.stop_if_running(thread, stop.run_id.as_deref()).await? }))
}

fn bad_request(error: serde_json::Error) -> Refusal {
    Refusal::new(StatusCode::BAD_REQUEST, error)
}
