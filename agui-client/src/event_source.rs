//! A reader of any SSE API, which reconnects as a browser does.

use std::fmt;
use std::future::poll_fn;
use std::mem;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use agui_sse::{DecodeStream, FrameBuf, FrameDecoder, OwnedFrames};
use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::stream::{FusedStream, Stream};
use futures_util::{FutureExt, StreamExt};
use reqwest::header::{ACCEPT, CACHE_CONTROL, HeaderValue};
use reqwest::{Method, Request, RequestBuilder, StatusCode};

use crate::error::Error;
use crate::exchange::{self, Reply};
use crate::platform::{self, Chunks, Instant, Runtime, sleep};
use crate::waiting::{Backoff, DEFAULT_IDLE_TIMEOUT, IdleTimer, MAX_WAIT};

/// The frames of any SSE API, as a `Stream`. It connects when it is first polled.
///
/// A GET reconnects when its connection ends, breaks or falls silent, and sends `Last-Event-ID`. Any
/// other request is sent once, unless you allow [repeats](Self::repeat_request). The status 204 ends
/// the stream. An error is the last item.
///
/// ```no_run
/// # async fn example() -> Result<(), agui_client::Error> {
/// let mut source = agui_client::EventSource::get("https://example.com/news")?;
/// while let Some(frame) = source.next().await {
///     println!("{}", frame?.data());
/// }
/// # Ok(()) }
/// ```
#[must_use = "it connects when it is polled"]
pub struct EventSource {
    http: reqwest::Client,
    /// `None` once a request whose body cannot be copied has been sent.
    request: Option<Request>,
    may_repeat: bool,
    retries_when_busy: bool,
    max_frame_size: usize,
    /// As of the end of the last connection.
    last_event_id: String,
    backoff: Backoff,
    idle: IdleTimer,
    on_retry: Option<RetryHook>,
    /// That of the first poll.
    runtime: Option<Runtime>,
    stage: Stage,
}

type RetryHook = Box<dyn FnMut(&Error, Duration) + Send>;
type Frames = DecodeStream<Watched, OwnedFrames>;

/// A body that notes each arrival, since comments keep a connection alive and make no frame.
struct Watched {
    chunks: Chunks,
    has_arrived: bool,
}

impl Stream for Watched {
    type Item = reqwest::Result<Bytes>;

    #[inline]
    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let chunk = ready!(self.chunks.poll_next_unpin(cx));
        self.has_arrived |= matches!(chunk, Some(Ok(_)));
        Poll::Ready(chunk)
    }
}

enum Stage {
    Unsent,
    Connecting(BoxFuture<'static, Result<Reply, Error>>),
    Reading { frames: Box<Frames>, since: Instant },
    Ended,
}

/// Settings.
impl EventSource {
    /// Reads `url` with a plain GET. In a browser it may be relative to the page.
    pub fn get(url: impl AsRef<str>) -> Result<Self, Error> {
        let url = exchange::parse_url(url.as_ref(), None)?;
        Self::new(reqwest::Client::builder().build()?.get(url))
    }

    /// Sends `request`, with its method, headers and body.
    pub fn new(request: RequestBuilder) -> Result<Self, Error> {
        let (http, request) = request.build_split();
        let mut request = request?;
        let headers = request.headers_mut();
        headers.entry(ACCEPT).or_insert(HeaderValue::from_static("text/event-stream"));
        headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-cache"));
        let last_event_id = headers.remove(LAST_EVENT_ID).unwrap_or(HeaderValue::from_static(""));
        Ok(Self {
            http,
            may_repeat: request.method() == Method::GET,
            request: Some(request),
            retries_when_busy: false,
            max_frame_size: 16 << 20,
            last_event_id: String::from_utf8_lossy(last_event_id.as_bytes()).into(),
            backoff: Backoff::new(Duration::from_secs(1), Duration::from_secs(30), 8),
            idle: IdleTimer::new(DEFAULT_IDLE_TIMEOUT),
            on_retry: None,
            runtime: None,
            stage: Stage::Unsent,
        })
    }

    /// Goes on after the frame with this [id](FrameBuf::id), such as one that you have stored.
    pub fn last_event_id(mut self, id: impl Into<String>) -> Self {
        self.last_event_id = id.into();
        self
    }

    /// Lets a POST reconnect as a GET does. Its server must then go on from `Last-Event-ID`, and
    /// answer 204 when it has nothing more.
    pub fn repeat_request(mut self) -> Self {
        self.may_repeat = true;
        self
    }

    /// Also tries again after 429, 502, 503 and 504, as late as `Retry-After` says. A browser gives up
    /// at any refusal, and by default so does this.
    pub fn retry_when_busy(mut self) -> Self {
        self.retries_when_busy = true;
        self
    }

    /// Pauses for `first` before it reconnects, or for as long as the server's `retry` field says.
    /// While attempts bring nothing, that doubles up to `longest`. The defaults are 1 s and 30 s.
    pub fn pauses(mut self, first: Duration, longest: Duration) -> Self {
        (self.backoff.first, self.backoff.longest) = (first, longest);
        self
    }

    /// Gives up after this many reconnections in a row that bring no frame. The default is 8, which
    /// takes over two minutes. With 0 the stream ends with its first response.
    pub fn max_retries(mut self, count: u32) -> Self {
        self.backoff.max_attempts = count;
        self
    }

    /// Takes a connection as broken when nothing arrives for this long, not even a comment. The
    /// default is five minutes.
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.idle = IdleTimer::new(timeout.min(MAX_WAIT));
        self
    }

    /// Fails on a frame of more bytes than this. The default is 16 MiB.
    pub fn max_frame_size(mut self, bytes: usize) -> Self {
        self.max_frame_size = bytes;
        self
    }

    /// Calls `hook` before each pause, with why the connection was lost and how long the pause is.
    pub fn on_retry(mut self, hook: impl FnMut(&Error, Duration) + Send + 'static) -> Self {
        self.on_retry = Some(Box::new(hook));
        self
    }
}

const LAST_EVENT_ID: &str = "last-event-id";

/// Reading.
impl EventSource {
    /// The next frame, as `StreamExt::next` gives it.
    #[expect(clippy::should_implement_trait, reason = "it is the async counterpart")]
    pub fn next(&mut self) -> impl Future<Output = Option<Result<FrameBuf, Error>>> {
        poll_fn(|cx| self.poll_next_unpin(cx))
    }

    /// Goes on until a connection is open, or the stream is over.
    fn poll_connected(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        loop {
            match &mut self.stage {
                Stage::Unsent => self.connect(Duration::ZERO)?,
                Stage::Connecting(request) => match ready!(request.poll_unpin(cx)) {
                    Ok(reply) => self.open(reply)?,
                    Err(error) => self.retry(error)?,
                },
                Stage::Reading { .. } | Stage::Ended => return Poll::Ready(Ok(())),
            }
        }
    }

    fn connect(&mut self, pause: Duration) -> Result<(), Error> {
        let copy = self.request.as_ref().and_then(Request::try_clone);
        let mut request = copy.or_else(|| self.request.take()).ok_or(Error::Truncated)?;
        if !self.last_event_id.is_empty() {
            let id = HeaderValue::from_bytes(self.last_event_id.as_bytes())
                .map_err(|_| Error::Setting("event id: a header cannot hold it".into()))?;
            request.headers_mut().insert(LAST_EVENT_ID, id);
        }
        if !self.may_repeat
            && let Some(body) = request.body().map_or(Some(&[][..]), reqwest::Body::as_bytes)
        {
            *request.body_mut() = Some(platform::body_sent_once(Bytes::copy_from_slice(body)));
        }
        let request = RequestBuilder::from_parts(self.http.clone(), request);
        let reply = exchange::send(request, self.idle.timeout);
        self.stage = Stage::Connecting(platform::boxed(async move {
            if !pause.is_zero() {
                sleep(pause).await;
            }
            reply.await
        }));
        Ok(())
    }

    fn open(&mut self, reply: Reply) -> Result<(), Error> {
        if reply.status == StatusCode::NO_CONTENT {
            self.stage = Stage::Ended;
            return Ok(());
        }
        if !reply.has_media_type("text/event-stream") {
            return Err(reply.wrong_media_type());
        }
        let decoder = FrameDecoder::new()
            .with_max_size(self.max_frame_size)
            .with_last_event_id(&self.last_event_id);
        self.idle.note_arrival();
        let frames = decoder.stream(Watched { chunks: reply.body, has_arrived: false });
        self.stage = Stage::Reading { frames: Box::new(frames), since: Instant::now() };
        Ok(())
    }

    /// The connection is over, for this reason unless its response has ended cleanly.
    fn close(&mut self, failure: Option<Error>) -> Result<(), Error> {
        let Stage::Reading { frames, since } = mem::replace(&mut self.stage, Stage::Ended) else {
            return Ok(());
        };
        if !matches!(failure, Some(Error::Idle(_))) {
            // A proxy may close a quiet connection that was good for as long as it lasted.
            self.backoff.note_reading(false, since);
        }
        let decoder = frames.decoder().frame_decoder();
        decoder.last_event_id().clone_into(&mut self.last_event_id);
        self.backoff.first = decoder.retry().unwrap_or(self.backoff.first);
        let wants_more = self.may_repeat && self.backoff.max_attempts > 0;
        if failure.is_none() && !wants_more && decoder.unfinished().is_none() {
            return Ok(());
        }
        self.retry(failure.unwrap_or(Error::Truncated))
    }

    /// Starts the next attempt, or returns `failure` if there is to be none.
    fn retry(&mut self, failure: Error) -> Result<(), Error> {
        let asked_for = match &failure {
            Error::Transport(_) | Error::Idle(_) | Error::Truncated => Duration::ZERO,
            Error::Status { status, retry_after, .. }
                if self.retries_when_busy && matches!(status.as_u16(), 429 | 502..=504) =>
            {
                retry_after.unwrap_or_default().min(MAX_WAIT)
            }
            _ => return Err(failure),
        };
        let can_repeat = self.may_repeat && self.request.is_some();
        let Some(pause) = self.backoff.next_pause().filter(|_| can_repeat) else {
            return Err(failure);
        };
        let pause = pause.max(asked_for);
        if let Some(hook) = &mut self.on_retry {
            hook(&failure, pause);
        }
        self.connect(pause)
    }

    fn poll_frame(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<FrameBuf>, Error>> {
        loop {
            let Stage::Reading { frames, since } = &mut self.stage else {
                if self.is_terminated() {
                    return Poll::Ready(Ok(None));
                }
                let runtime = self.runtime.clone().map_or_else(Runtime::current, Ok)?;
                self.runtime = Some(runtime.clone());
                ready!(runtime.enter(|| self.poll_connected(cx)))?;
                continue;
            };
            let next = frames.poll_next_unpin(cx);
            if mem::take(&mut frames.body_mut().has_arrived) {
                self.idle.note_arrival();
                self.backoff.note_reading(matches!(next, Poll::Ready(Some(Ok(_)))), *since);
            }
            let failure = match next {
                Poll::Ready(Some(Ok(frame))) => return Poll::Ready(Ok(Some(frame))),
                Poll::Ready(Some(Err(agui_sse::Error::Source(error)))) => Some(error.into()),
                Poll::Ready(Some(Err(agui_sse::Error::Decode(error)))) => {
                    Some(Error::TooLarge(error.limit))
                }
                Poll::Ready(None) => None,
                Poll::Pending => {
                    let runtime = self.runtime.as_ref().ok_or(Error::NoRuntime)?;
                    ready!(runtime.enter(|| self.idle.poll_expired(cx)));
                    Some(Error::Idle(self.idle.timeout))
                }
            };
            self.close(failure)?;
        }
    }
}

impl Stream for EventSource {
    type Item = Result<FrameBuf, Error>;

    #[inline]
    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let next = ready!(self.poll_frame(cx));
        if next.is_err() {
            self.stage = Stage::Ended;
        }
        Poll::Ready(next.transpose())
    }
}

impl FusedStream for EventSource {
    fn is_terminated(&self) -> bool {
        matches!(self.stage, Stage::Ended)
    }
}

/// Leaves out the request, which may hold a key.
impl fmt::Debug for EventSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EventSource").finish_non_exhaustive()
    }
}
