//! Length-prefixed frames.

use agui_core::{Event, Limits, Rule, Violation};

const HEADER_SIZE: usize = 4;

/// A frame that keeps an idle connection open, and that [`Decoder`] skips.
///
/// The binding has no frame for that. This one is an empty event with the highest number that protobuf
/// allows, which other readers drop as they must drop any event of a later version.
pub const HEARTBEAT: &[u8] = &[0, 0, 0, 6, 0xfa, 0xff, 0xff, 0xff, 0x0f, 0];

/// Appends the event's frame to `out`: four bytes of length, and the message.
///
/// ```
/// let mut body = Vec::new();
/// agui_proto::encode_event(&agui_core::Event::step_started("plan"), &mut body);
/// assert_eq!(body[..4], u32::try_from(body.len() - 4).unwrap().to_be_bytes());
/// ```
pub fn encode_event(event: &Event, out: &mut Vec<u8>) {
    let start = out.len();
    out.extend([0; HEADER_SIZE]);
    crate::write::event(event, out);
    let length = u32::try_from(out.len() - start - HEADER_SIZE).unwrap_or(u32::MAX);
    out[start..][..HEADER_SIZE].copy_from_slice(&length.to_be_bytes());
}

/// Reads the frames of one body, in any chunks.
///
/// ```
/// # let mut body = Vec::new();
/// # agui_proto::encode_event(&agui_core::Event::step_started("plan"), &mut body);
/// let (mut decoder, mut events) = (agui_proto::Decoder::new(), Vec::new());
/// for chunk in body.chunks(3) {
///     decoder.push(chunk, |json| events.push(json.to_owned()))?;
/// }
/// assert_eq!(events, [r#"{"type":"STEP_STARTED","stepName":"plan"}"#]);
/// # Ok::<(), agui_core::Violation>(())
/// ```
#[derive(Debug)]
pub struct Decoder {
    max_size: usize,
    /// A frame that began in an earlier chunk. It grows as bytes come, and not by what its header claims.
    partial: Vec<u8>,
    json: Vec<u8>,
    error: Option<Violation>,
}

impl Default for Decoder {
    fn default() -> Self {
        Self {
            max_size: Limits::default().event_size,
            partial: Vec::new(),
            json: Vec::new(),
            error: None,
        }
    }
}

impl Decoder {
    /// A decoder with the default limit on an event's size.
    pub fn new() -> Self {
        Self::default()
    }

    /// Refuses a frame whose header claims more than this.
    #[must_use]
    pub fn with_max_size(mut self, bytes: usize) -> Self {
        self.max_size = bytes;
        self
    }

    /// Calls `each` with the JSON of every event that `chunk` completes. An error is final.
    pub fn push(&mut self, chunk: &[u8], each: impl FnMut(&str)) -> Result<(), Violation> {
        if self.error.is_none() {
            self.error = self.read(chunk, each).err();
        }
        match &self.error {
            Some(error) => Err(error.clone()),
            None => Ok(()),
        }
    }

    /// Whether a frame has begun and not ended. A body that ends so is truncated.
    pub fn is_in_frame(&self) -> bool {
        !self.partial.is_empty()
    }

    fn read(&mut self, mut chunk: &[u8], mut each: impl FnMut(&str)) -> Result<(), Violation> {
        while !chunk.is_empty() {
            let size = self.size_of(if self.is_in_frame() { &self.partial } else { chunk })?;
            let (taken, rest) = chunk.split_at(chunk.len().min(size - self.partial.len()));
            chunk = rest;
            if self.is_in_frame() || taken.len() < size {
                self.partial.extend(taken);
                if self.partial.len() == self.size_of(&self.partial)? {
                    read_frame(&self.partial, &mut self.json, &mut each)?;
                    self.partial.clear();
                }
            } else {
                read_frame(taken, &mut self.json, &mut each)?;
            }
        }
        Ok(())
    }

    /// The size of the frame that `start` begins, or of its header until that is whole.
    fn size_of(&self, start: &[u8]) -> Result<usize, Violation> {
        let length = start.first_chunk().map_or(0, |&header| u32::from_be_bytes(header) as usize);
        if length > self.max_size {
            let limit = self.max_size;
            let message =
                format_args!("a protobuf frame claims {length} bytes, and the limit is {limit}");
            return Err(Violation::new(Rule::EventTooLarge, "", message));
        }
        Ok(length.saturating_add(HEADER_SIZE))
    }
}

#[inline]
fn read_frame(frame: &[u8], json: &mut Vec<u8>, each: impl FnOnce(&str)) -> Result<(), Violation> {
    if frame != HEARTBEAT {
        each(crate::read::event(&frame[HEADER_SIZE..], json)?);
    }
    Ok(())
}
