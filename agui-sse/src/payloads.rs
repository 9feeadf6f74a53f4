//! Bytes to the JSON payloads of AG-UI.

use agui_core::{Limits, Violation};

use crate::frame::{Frame, FrameDecoder, FrameTooLarge, Frames};

/// Finds the data of each frame, for a `Consumer`, a `Checker` or an adapter to read.
///
/// ```
/// let (mut decoder, mut payloads) = (agui_sse::PayloadDecoder::new(), Vec::new());
/// decoder.push(b"data: {}\n\n: hello\n\ndata: {\"cut", |json| payloads.push(json.to_owned()))?;
/// assert_eq!((payloads, decoder.end()), (vec!["{}".into()], "{\"cut".into()));
/// # Ok::<(), agui_core::Violation>(())
/// ```
#[derive(Debug)]
pub struct PayloadDecoder {
    frames: FrameDecoder,
    max_size: usize,
    has_ended: bool,
}

impl Default for PayloadDecoder {
    fn default() -> Self {
        Self { frames: FrameDecoder::new(), max_size: 0, has_ended: false }
            .with_limits(Limits::default())
    }
}

impl PayloadDecoder {
    /// A decoder with the default limit on an event's size.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the limit on an event's size.
    #[must_use]
    pub fn with_limits(self, limits: Limits) -> Self {
        // The frame decoder counts a whole line with the data before it. That leaves room for
        // `data: `, or for an `id:` line after the data.
        const FIELD_SIZE: usize = 32;
        let frames = self.frames.with_max_size(limits.event_size.saturating_add(FIELD_SIZE));
        Self { frames, max_size: limits.event_size, ..self }
    }

    /// Calls `each` with every payload that `chunk` completes. After an error it reads nothing more.
    #[inline(always)]
    pub fn push(&mut self, chunk: &[u8], mut each: impl FnMut(&str)) -> Result<(), Violation> {
        self.push_frames(chunk, |frame| each(frame.data))
    }

    /// Like [`push`](Self::push), for a reader that also wants each frame's id or name.
    #[inline(always)]
    pub fn push_frames(
        &mut self,
        chunk: &[u8],
        each: impl FnMut(Frame<'_>),
    ) -> Result<(), Violation> {
        if self.has_ended {
            return Ok(());
        }
        let mut frames = self.frames.push(chunk);
        if frames.is_spent() || read_all(&mut frames, each).is_ok() {
            return Ok(());
        }
        self.has_ended = true;
        Err(Violation::too_large(self.max_size))
    }

    /// Ends the stream, and returns the data of a frame that never ended, or `""`.
    pub fn end(&mut self) -> String {
        if self.has_ended {
            return String::new();
        }
        self.has_ended = true;
        self.frames.unfinished().map(|frame| frame.into_data()).unwrap_or_default()
    }

    /// The stream's id as of its last whole frame.
    pub fn last_event_id(&self) -> &str {
        self.frames.last_event_id()
    }
}

/// Out of line, so that a chunk that ends no frame does not pay for its set-up.
#[inline(never)]
fn read_all(frames: &mut Frames<'_>, mut each: impl FnMut(Frame<'_>)) -> Result<(), FrameTooLarge> {
    while let Some(frame) = frames.next_frame()? {
        each(frame);
    }
    Ok(())
}
