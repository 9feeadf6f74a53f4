//! Bytes to a conversation, by all the rules.

use std::future::poll_fn;
use std::io::{self, Read};
use std::pin::Pin;

use agui_core::{Consumer, Conversation, Report, Update, Violation};
use futures_core::Stream;

use crate::adapter::{Decode, DecodeReader, DecodeStream, Error};
use crate::payloads::PayloadDecoder;

/// Decodes an SSE stream into checked events, a conversation and an ending: a [`Consumer`] of bytes.
///
/// For limits, earlier messages or the compact dialect, set up a `Consumer` and convert it.
///
/// ```
/// use agui_core::{Consumer, Ending};
/// use agui_sse::RunDecoder;
///
/// let mut run = RunDecoder::from(Consumer::compact("thread", "run"));
/// run.push(b"data: {\"type\":\"text_delta\",\"delta\":\"Total 12\"}\n\n");
/// while let Some(update) = run.next_update()? {
///     println!("{:?} of {} messages", update.change, run.conversation().messages().len());
/// }
/// assert_eq!(run.finish().ending, Ending::Truncated);
/// # Ok::<(), agui_core::Violation>(())
/// ```
#[derive(Debug, Default)]
pub struct RunDecoder {
    payloads: PayloadDecoder,
    consumer: Consumer,
}

impl From<Consumer> for RunDecoder {
    fn from(consumer: Consumer) -> Self {
        Self { payloads: PayloadDecoder::new().with_limits(consumer.limits()), consumer }
    }
}

impl RunDecoder {
    /// A decoder of AG-UI, with an empty conversation and the default limits.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes the next chunk. Its events wait for [`next_update`](Self::next_update).
    #[inline]
    pub fn push(&mut self, chunk: &[u8]) {
        if let Err(error) = self.payloads.push(chunk, |json| self.consumer.push_json(json)) {
            self.consumer.push_error(error);
        }
    }

    /// Rejects the stream after the events so far, for something that the transport found wrong.
    pub fn push_error(&mut self, error: Violation) {
        self.consumer.push_error(error);
    }

    /// Ends the stream, which may release last updates: an event that lacks only its blank line is accepted.
    pub fn end(&mut self) {
        self.consumer.end(&self.payloads.end());
    }

    /// Applies the next event, or gives `None` when it needs another chunk. An error rejects the stream.
    #[inline]
    pub fn next_update(&mut self) -> Result<Option<Update>, Violation> {
        self.consumer.next_update()
    }

    /// The conversation as the last update left it.
    pub fn conversation(&self) -> &Conversation {
        self.consumer.conversation()
    }

    /// The warnings since the last call, for the events read so far.
    pub fn take_warnings(&mut self) -> Vec<Violation> {
        self.consumer.take_warnings()
    }

    /// Ends the stream, applies what is left, and reports.
    pub fn finish(mut self) -> Report {
        self.end();
        self.consumer.finish()
    }

    /// The updates from a body that arrives as a stream of chunks.
    ///
    /// ```
    /// # use futures_util::{FutureExt, StreamExt, stream};
    /// # let body = stream::iter([Ok::<_, std::io::Error>(r#"data: {"type":"RUN_ERROR","message":"No."}"#)]);
    /// # async {
    /// let mut run = agui_sse::RunDecoder::new().stream(body);
    /// while let Some(update) = run.next().await {
    ///     println!("{}", update?.event.kind());
    /// }
    /// assert!(!run.finish().await?.ending.is_success());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// # }.now_or_never().unwrap().unwrap();
    /// ```
    pub fn stream<S: Stream>(self, body: S) -> DecodeStream<S, Self> {
        DecodeStream::new(body, self)
    }

    /// The updates from a file, a pipe or a blocking response.
    pub fn read<R: Read>(self, reader: R) -> DecodeReader<R, Self> {
        DecodeReader::new(reader, self)
    }
}

impl Decode for RunDecoder {
    type Item = Update;
    type Error = Violation;

    #[inline]
    fn push(&mut self, chunk: &[u8]) {
        self.push(chunk);
    }

    fn end(&mut self) {
        self.end();
    }

    #[inline]
    fn next_item(&mut self) -> Result<Option<Update>, Violation> {
        self.next_update()
    }
}

impl<S, B, E> DecodeStream<S, RunDecoder>
where
    S: Stream<Item = Result<B, E>> + Unpin,
    B: AsRef<[u8]>,
{
    /// The conversation as the last update left it.
    pub fn conversation(&self) -> &Conversation {
        self.decoder().conversation()
    }

    /// Reads the rest of the body, and reports. If the body fails meanwhile, the error holds the
    /// report; an error that the stream has already yielded is not repeated.
    pub async fn finish(mut self) -> Result<Report, Disconnected<E>> {
        let mut failure = None;
        while let Some(item) = poll_fn(|cx| Pin::new(&mut self).poll_next(cx)).await {
            failure = item.err();
        }
        conclude(self.into_decoder(), failure)
    }
}

impl<R: Read> DecodeReader<R, RunDecoder> {
    /// The conversation as the last update left it.
    pub fn conversation(&self) -> &Conversation {
        self.decoder().conversation()
    }

    /// Reads the rest, and reports. If reading fails meanwhile, the error holds the report; an
    /// error that the iterator has already yielded is not repeated.
    pub fn finish(mut self) -> Result<Report, Disconnected<io::Error>> {
        let failure = self.find_map(Result::err);
        conclude(self.into_decoder(), failure)
    }
}

/// The bytes of a run could not be read to their end.
#[derive(Debug, thiserror::Error)]
#[error("the stream broke off: {error}")]
#[non_exhaustive]
pub struct Disconnected<E> {
    /// Why.
    pub error: E,
    /// What had been delivered until then.
    pub report: Box<Report>,
}

fn conclude<E>(
    decoder: RunDecoder,
    failure: Option<Error<E, Violation>>,
) -> Result<Report, Disconnected<E>> {
    let report = decoder.finish();
    match failure {
        Some(Error::Source(error)) => Err(Disconnected { error, report: Box::new(report) }),
        Some(Error::Decode(_)) | None => Ok(report),
    }
}
