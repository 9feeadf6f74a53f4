//! A model behind an HTTP API.

use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use agui_adapters::{Provider, Request};
use agui_core::{Answer, ErrorCode, RunInput};
use agui_schema::Registry;
use agui_server::{AgentError, Run};
use bytes::Bytes;
use futures_util::TryFutureExt;
use reqwest::header::{CONTENT_TYPE, HeaderValue};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const MAX_PAUSE: Duration = Duration::from_secs(8);
/// A person will not wait longer. Past it the run fails, and its error has the provider's delay.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(60);

/// A model, with its address, its key and its settings. Clones share their connections.
///
/// ```
/// use std::time::Duration;
///
/// let model = agui_agent::Model::groq("some-model", "key")
///     .request(|request| request.temperature(0.2).max_tokens(2000))
///     .timeout(Duration::from_secs(30));
/// ```
#[derive(Clone)]
#[must_use]
pub struct Model {
    provider: Arc<dyn Provider>,
    base_url: String,
    path: String,
    headers: Vec<(String, String)>,
    pub(crate) request: Request,
    timeout: Duration,
    retries: u32,
    http: Arc<OnceLock<reqwest::Client>>,
}

impl Model {
    /// The model `name`, which `provider`'s API serves at `base_url` followed by `path`.
    pub fn new(
        provider: impl Provider + 'static,
        base_url: impl Into<String>,
        path: impl Into<String>,
        name: impl Into<String>,
    ) -> Self {
        Self {
            provider: Arc::new(provider),
            base_url: base_url.into(),
            path: path.into(),
            headers: Vec::new(),
            request: Request::new(name),
            timeout: Duration::from_secs(300),
            retries: 2,
            http: Arc::default(),
        }
    }

    /// Uses another address for the same API, such as a gateway's or a region's. It includes the
    /// version, as in `https://api.anthropic.com/v1`.
    pub fn base_url(mut self, url: impl Into<String>) -> Self {
        self.base_url = url.into();
        self
    }

    /// Sends this header with each request, in place of any earlier one of its name.
    pub fn header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.retain(|(other, _)| !other.eq_ignore_ascii_case(name));
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Changes what is asked for, such as the temperature or a member that only this provider takes.
    pub fn request(mut self, change: impl FnOnce(Request) -> Request) -> Self {
        self.request = change(self.request);
        self
    }

    /// Gives up on a model that sends nothing for this long. The default is five minutes, since one
    /// that reasons may be silent for long.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Asks this many times more after a failure that may pass, unless part of the answer has gone
    /// out. It waits as long as `Retry-After` says. The default is 2.
    pub fn retries(mut self, count: u32) -> Self {
        self.retries = count;
        self
    }

    /// Uses your own client, with its TLS, proxy and connections.
    pub fn http(mut self, client: reqwest::Client) -> Self {
        self.http = Arc::new(client.into());
        self
    }

    /// Streams the model's answer to `input` into the run.
    pub async fn answer(&self, input: &RunInput, run: &Run) -> Result<Answer, AgentError> {
        self.answer_drawing(input, run, None).await
    }

    pub(crate) async fn answer_drawing(
        &self,
        input: &RunInput,
        run: &Run,
        components: Option<&Registry>,
    ) -> Result<Answer, AgentError> {
        let body = Bytes::from(self.request.write(&*self.provider, input).bytes);
        let (mut retries, mut pause) = (self.retries, FIRST_PAUSE);
        loop {
            // An address may hold a key, and errors are logged.
            let response = self.post(body.clone())?.map_err(reqwest::Error::without_url);
            let mut relay = run
                .relay_request(&*self.provider, response)
                .model(self.provider.needs().name, &self.request.model)
                .idle_timeout(self.timeout);
            if let Some(registry) = components {
                relay = relay.components(registry);
            }
            let error = match relay.await {
                Ok(answer) => return Ok(answer),
                Err(error) => error,
            };
            // Jitter keeps the runs that failed together from all coming back together.
            let asked_for = error.upstream().and_then(|upstream| upstream.retry_after());
            let wait = asked_for.unwrap_or_else(|| pause.mul_f32(1.0 - fastrand::f32() / 4.0));
            if retries == 0 || !error.can_retry() || wait > MAX_RETRY_AFTER || run.is_stopped() {
                return Err(error);
            }
            tracing::warn!(%error, ?wait, "the model failed, and is asked again");
            tokio::time::sleep(wait).await;
            retries -= 1;
            pause = MAX_PAUSE.min(pause * 2);
        }
    }

    fn post(
        &self,
        body: Bytes,
    ) -> Result<impl Future<Output = reqwest::Result<reqwest::Response>> + use<>, AgentError> {
        let http = self.client().map_err(misconfigured)?;
        let url = format!("{}{}", self.base_url.trim_end_matches('/'), self.path);
        let mut request = http.post(url).header(CONTENT_TYPE, "application/json");
        for (name, value) in &self.headers {
            // A key that was read from a file often ends with a line break.
            let mut value = HeaderValue::try_from(value.trim()).map_err(misconfigured)?;
            value.set_sensitive(true);
            request = request.header(name, value);
        }
        let request =
            request.body(body).build().map_err(|error| misconfigured(error.without_url()))?;
        Ok(http.execute(request))
    }

    fn client(&self) -> reqwest::Result<&reqwest::Client> {
        if let Some(client) = self.http.get() {
            return Ok(client);
        }
        // A redirect would take a key in a header such as `x-api-key` to another host.
        let builder = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        let client = builder.connect_timeout(CONNECT_TIMEOUT).build()?;
        Ok(self.http.get_or_init(|| client))
    }
}

fn misconfigured(error: impl std::error::Error + Send + Sync + 'static) -> AgentError {
    AgentError::new(ErrorCode::RequestRefused).with_detail(error)
}

/// Leaves out the address and the headers, which hold the key.
impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model").field("name", &self.request.model).finish_non_exhaustive()
    }
}
