//! One request to the server, and its response as it arrives.

use std::io::{self, IsTerminal, Write};
use std::pin::pin;
use std::time::Duration;

use agui_core::{Checker, Conversation, Rule, RunInput};
use anyhow::{Context, Result, bail};
use flate2::write::MultiGzDecoder;
use reqwest::header::{
    ACCEPT, ACCEPT_ENCODING, AsHeaderName, CONTENT_ENCODING, CONTENT_TYPE, HeaderMap, HeaderName,
    HeaderValue,
};
use reqwest::{Response, redirect};
use tokio::time::{Instant, interval_at, sleep_until};

use super::options::Options;
use super::timing::Arrival;
use crate::check::StreamChecker;
use crate::command::source::BadInput;
use crate::container::Container;

/// How long a body may stay open after its run.
const CLOSING_GRACE: Duration = Duration::from_secs(6);

pub struct Server<'a> {
    http: reqwest::Client,
    pub options: &'a Options,
}

pub struct Exchange {
    pub response: Response,
    start: Instant,
    timeout: Duration,
}

/// What to do with the response's bytes and payloads.
pub struct Watch<'a> {
    pub save: &'a mut dyn Write,
    /// Returns whether to read on.
    pub payload: &'a mut dyn FnMut(&str) -> bool,
}

impl<'a> Server<'a> {
    pub fn new(options: &'a Options) -> Result<Self> {
        // Like a browser it offers compression, to see whether anything on the way takes it up.
        let defaults = [
            (CONTENT_TYPE, "application/json"),
            (ACCEPT, options.dialect.media_type()),
            (ACCEPT_ENCODING, "gzip"),
        ];
        let mut headers = HeaderMap::from_iter(
            defaults.map(|(name, value)| (name, HeaderValue::from_static(value))),
        );
        for header in &options.headers {
            let (name, value) =
                header.split_once(':').context("a header is written as `Name: value`")?;
            headers.insert(HeaderName::try_from(name.trim())?, value.trim().try_into()?);
        }
        // A redirect would take the user's headers to a server that they did not name.
        let http = reqwest::Client::builder()
            .default_headers(headers)
            .redirect(redirect::Policy::none())
            .no_gzip()
            .build()?;
        Ok(Self { http, options })
    }

    /// Reads a response in the wire that was asked for.
    pub fn checker(&self, checker: Checker) -> StreamChecker {
        StreamChecker::new(checker).with_container(self.options.dialect.container(Container::sse))
    }

    /// The response if it is a stream, or else what became of the request.
    pub async fn start(&self, body: String) -> Result<Exchange, String> {
        match self.post(body).await {
            Ok(exchange) if exchange.response.status() == 200 => Ok(exchange),
            Ok(exchange) => Err(format!("the server answered {}", exchange.refusal().await)),
            Err(error) => Err(format!("no answer came: {}", error.root_cause())),
        }
    }

    pub async fn post(&self, body: String) -> Result<Exchange> {
        let (start, timeout) = (Instant::now(), self.options.timeout);
        let request = self.http.post(&self.options.target).body(body).send();
        match with_progress(request, start, start + timeout, 0).await {
            Some(response) => Ok(Exchange {
                response: response
                    .map_err(reqwest::Error::without_url)
                    .context("cannot reach the server")?,
                start,
                timeout,
            }),
            None => bail!(BadInput(format!("the server sent no headers within {timeout:?}"))),
        }
    }
}

impl Exchange {
    pub fn header(&self, name: impl AsHeaderName) -> String {
        self.response
            .headers()
            .get(name)
            .map(|value| String::from_utf8_lossy(value.as_bytes()).to_lowercase())
            .unwrap_or_default()
    }

    /// The status, and the start of the body.
    pub async fn refusal(mut self) -> String {
        let is_plain = self.header(CONTENT_ENCODING).is_empty();
        let chunk = tokio::time::timeout(Duration::from_secs(2), self.response.chunk()).await;
        let chunk =
            chunk.ok().and_then(Result::ok).flatten().filter(|_| is_plain).unwrap_or_default();
        format!(
            "{} {}",
            self.response.status(),
            String::from_utf8_lossy(&chunk[..chunk.len().min(200)]).trim()
        )
    }

    pub async fn read(
        mut self,
        check: &mut StreamChecker,
        watch: Watch<'_>,
    ) -> Result<Vec<Arrival>> {
        let mut gzip = match self.header(CONTENT_ENCODING).as_str() {
            "" | "identity" => None,
            "gzip" => Some(MultiGzDecoder::new(Vec::new())),
            other => bail!(BadInput(format!(
                "the response is compressed with {other}, which was not offered"
            ))),
        };
        let (mut arrivals, mut reads_on, mut closing) = (Vec::new(), true, None);
        while reads_on && !check.has_given_up() {
            let end = self.start + self.timeout;
            closing =
                check.is_between_runs().then(|| closing.unwrap_or(Instant::now() + CLOSING_GRACE));
            let deadline = closing.map_or(end, |closing| end.min(closing));
            let chunk =
                with_progress(self.response.chunk(), self.start, deadline, check.events()).await;
            arrivals.push(Arrival { at: self.start.elapsed(), events: 0, deltas: 0 });
            let mut chunk = match chunk {
                Some(Ok(Some(chunk))) => chunk,
                None if check.is_between_runs() => {
                    check.report(Rule::BodyLeftOpen, "the run has ended, and the response goes on");
                    arrivals.pop();
                    break;
                }
                None => {
                    check.give_up(format_args!(
                        "the run did not end within {:?}, which --timeout sets",
                        self.timeout
                    ));
                    break;
                }
                Some(Err(_)) if check.is_between_runs() => {
                    check.report(
                        Rule::BodyAborted,
                        "the connection broke after the run's last event",
                    );
                    break;
                }
                // The checker knows whether the run was over.
                Some(Ok(None) | Err(_)) => break,
            };
            if let Some(gzip) = &mut gzip {
                gzip.write_all(&chunk)
                    .and_then(|()| gzip.flush())
                    .map_err(|error| BadInput(format!("the response is not gzip: {error}")))?;
                chunk = std::mem::take(gzip.get_mut()).into();
            }
            watch.save.write_all(&chunk).context("cannot save the stream")?;
            let arrival = arrivals.last_mut().expect("one was just added");
            check.push_with(&chunk, |json| {
                arrival.events += 1;
                arrival.deltas +=
                    usize::from(json.contains(r#""delta""#) && !json.contains("STATE_DELTA"));
                reads_on &= (watch.payload)(json);
            });
        }
        Ok(arrivals)
    }
}

pub fn new_id() -> String {
    uuid::Uuid::new_v4().to_string()
}

/// The request that goes on with `conversation`, in the thread and with the settings of `first`.
pub fn next_input(first: &RunInput, conversation: &Conversation) -> RunInput {
    let mut input = conversation.to_input(&first.thread_id, new_id());
    input.tools.clone_from(&first.tools);
    input.context.clone_from(&first.context);
    input.forwarded_props.clone_from(&first.forwarded_props);
    input
}

/// Gives `None` at the deadline. A terminal shows that something is going on meanwhile.
async fn with_progress<T>(
    work: impl Future<Output = T>,
    start: Instant,
    deadline: Instant,
    events: u64,
) -> Option<T> {
    let period = Duration::from_millis(200);
    let next_tick = start + period * (start.elapsed().div_duration_f32(period) as u32 + 1);
    let (mut work, mut ticks) = (pin!(work), interval_at(next_tick, period));
    loop {
        tokio::select! {
            biased;
            () = sleep_until(deadline) => return None,
            result = &mut work => return Some(result),
            _ = ticks.tick(), if io::stderr().is_terminal() => eprint!("{:.1?}, {events} events\x1b[K\r", start.elapsed()),
        }
    }
}

pub fn clear_progress() {
    if io::stderr().is_terminal() {
        eprint!("\x1b[K");
    }
}
