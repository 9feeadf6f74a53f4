//! Drives a decoder from a `Stream` or a `Read`.

use core::pin::Pin;
use core::task::{Context, Poll, ready};

use futures_core::{FusedStream, Stream};

/// A decoder that the adapters can drive. Only this crate can name it.
pub trait Decode {
    /// What it yields.
    type Item;
    /// What it finds wrong.
    type Error;

    /// Takes the next chunk.
    fn push(&mut self, chunk: &[u8]);

    /// Learns that no more chunks come.
    fn end(&mut self);

    /// The next item, or `None` when it needs another chunk.
    fn next_item(&mut self) -> Result<Option<Self::Item>, Self::Error>;
}

/// Why a [`DecodeStream`] or a `DecodeReader` stopped. It is the last thing that they yield.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error<S, D> {
    /// The bytes could not be read.
    #[error(transparent)]
    Source(S),
    /// The bytes were wrong.
    #[error(transparent)]
    Decode(D),
}

#[derive(Debug)]
struct Driver<D> {
    decoder: D,
    stage: Stage,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stage {
    Reading,
    Draining,
    Done,
}

type Next<D, E> = Option<Result<<D as Decode>::Item, Error<E, <D as Decode>::Error>>>;

impl<D: Decode> Driver<D> {
    /// `feed` pushes one chunk into the decoder, and gives `None` at the end of the input.
    #[inline]
    fn poll_next<E>(
        &mut self,
        mut feed: impl FnMut(&mut D) -> Poll<Option<Result<(), E>>>,
    ) -> Poll<Next<D, E>> {
        let error = loop {
            if self.stage == Stage::Done {
                return Poll::Ready(None);
            }
            match self.decoder.next_item() {
                Ok(Some(item)) => return Poll::Ready(Some(Ok(item))),
                Ok(None) if self.stage == Stage::Draining => self.stage = Stage::Done,
                Ok(None) => match ready!(feed(&mut self.decoder)) {
                    Some(Ok(())) => {}
                    Some(Err(error)) => break Error::Source(error),
                    None => {
                        self.decoder.end();
                        self.stage = Stage::Draining;
                    }
                },
                Err(error) => break Error::Decode(error),
            }
        };
        self.stage = Stage::Done;
        Poll::Ready(Some(Err(error)))
    }
}

pin_project_lite::pin_project! {
    /// A stream of what a decoder finds in a body: any stream of `Result`s of byte chunks.
    #[derive(Debug)]
    #[must_use = "streams do nothing unless polled"]
    pub struct DecodeStream<S, D> {
        #[pin]
        body: S,
        driver: Driver<D>,
    }
}

impl<S, D> DecodeStream<S, D> {
    pub(crate) fn new(body: S, decoder: D) -> Self {
        Self { body, driver: Driver { decoder, stage: Stage::Reading } }
    }

    /// The decoder.
    pub fn decoder(&self) -> &D {
        &self.driver.decoder
    }

    /// The decoder, for taking its warnings.
    pub fn decoder_mut(&mut self) -> &mut D {
        &mut self.driver.decoder
    }

    /// The body. What you read from it, the decoder does not see.
    pub fn body_mut(&mut self) -> &mut S {
        &mut self.body
    }

    /// Drops the body and keeps the decoder.
    pub fn into_decoder(self) -> D {
        self.driver.decoder
    }
}

impl<S, B, E, D> Stream for DecodeStream<S, D>
where
    S: Stream<Item = Result<B, E>>,
    B: AsRef<[u8]>,
    D: Decode,
{
    type Item = Result<D::Item, Error<E, D::Error>>;

    #[inline]
    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let mut this = self.project();
        this.driver.poll_next(|decoder| {
            this.body.as_mut().poll_next(cx).map_ok(|chunk| decoder.push(chunk.as_ref()))
        })
    }
}

impl<S, D> FusedStream for DecodeStream<S, D>
where
    Self: Stream,
{
    fn is_terminated(&self) -> bool {
        self.driver.stage == Stage::Done
    }
}

/// An iterator over what a decoder finds in a [`Read`](std::io::Read), which needs no buffer of its own.
#[cfg(feature = "std")]
#[derive(Debug)]
#[must_use = "iterators do nothing unless consumed"]
pub struct DecodeReader<R, D> {
    reader: R,
    buffer: Vec<u8>,
    driver: Driver<D>,
}

#[cfg(feature = "std")]
impl<R, D> DecodeReader<R, D> {
    pub(crate) fn new(reader: R, decoder: D) -> Self {
        Self {
            reader,
            buffer: vec![0; 16 << 10],
            driver: Driver { decoder, stage: Stage::Reading },
        }
    }

    /// The decoder.
    pub fn decoder(&self) -> &D {
        &self.driver.decoder
    }

    /// The decoder, for taking its warnings.
    pub fn decoder_mut(&mut self) -> &mut D {
        &mut self.driver.decoder
    }

    /// Drops the reader and keeps the decoder.
    pub fn into_decoder(self) -> D {
        self.driver.decoder
    }
}

#[cfg(feature = "std")]
impl<R: std::io::Read, D: Decode> Iterator for DecodeReader<R, D> {
    type Item = Result<D::Item, Error<std::io::Error, D::Error>>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let next = self.driver.poll_next(|decoder| {
            Poll::Ready(match self.reader.read(&mut self.buffer) {
                Ok(0) => None,
                Err(error) if error.kind() == std::io::ErrorKind::Interrupted => Some(Ok(())),
                result => Some(result.map(|length| decoder.push(&self.buffer[..length]))),
            })
        });
        let Poll::Ready(next) = next else { unreachable!("a reader is never pending") };
        next
    }
}
