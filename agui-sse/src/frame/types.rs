//! A frame, borrowed or owned, and the one way in which decoding fails.

use alloc::borrow::Cow;
use alloc::string::String;
use alloc::sync::Arc;

pub(super) const DEFAULT_EVENT: &str = "message";

/// What a browser's `EventSource` dispatches as one event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame<'a> {
    /// The event's name: `message` unless the frame gave another.
    pub event: &'a str,
    /// The data lines, joined by `\n`.
    pub data: &'a str,
    /// The last id that the stream gave, in this frame or before; empty if there was none.
    pub id: &'a str,
}

impl<'a> Frame<'a> {
    /// A frame with only data.
    pub fn new(data: &'a str) -> Self {
        Self { event: DEFAULT_EVENT, data, id: "" }
    }
}

/// A [`Frame`] that owns its text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FrameBuf {
    event: Cow<'static, str>,
    pub(super) data: String,
    pub(super) id: Option<Arc<str>>,
}

impl FrameBuf {
    /// The event's name: `message` unless the frame gave another.
    pub fn event(&self) -> &str {
        &self.event
    }

    /// The data lines, joined by `\n`.
    pub fn data(&self) -> &str {
        &self.data
    }

    /// The last id that the stream gave, in this frame or before; empty if there was none.
    pub fn id(&self) -> &str {
        self.id.as_deref().unwrap_or_default()
    }

    /// Takes the data.
    pub fn into_data(self) -> String {
        self.data
    }
}

impl From<Frame<'_>> for FrameBuf {
    #[inline]
    fn from(frame: Frame<'_>) -> Self {
        let event = if frame.event == DEFAULT_EVENT {
            Cow::Borrowed(DEFAULT_EVENT)
        } else {
            Cow::Owned(frame.event.into())
        };
        Self { event, data: frame.data.into(), id: share(frame.id) }
    }
}

#[inline]
pub(super) fn share(id: &str) -> Option<Arc<str>> {
    (!id.is_empty()).then(|| id.into())
}

/// A line, with the data of its frame so far, is longer than the decoder's limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("an SSE frame is larger than {limit} bytes")]
#[non_exhaustive]
pub struct FrameTooLarge {
    /// The limit, in bytes.
    pub limit: usize,
}
