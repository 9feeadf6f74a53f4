//! A model's API: the request to it, and the stream from it.

use agui_core::RunInput;

use crate::read::Reader;
use crate::request::prompt::{Body, Media, Needs, Prompt, Skipped};
use crate::request::{Request, walk};

/// A model's API. It reads payloads into pieces, and writes a request from a history.
///
/// All else is shared: assembling calls, judging the stop reason, and making the history acceptable.
/// `docs/adapters.md` has a whole example.
pub trait Provider: Send + Sync {
    /// A reader for one response.
    fn reader(&self) -> Box<dyn Reader>;

    /// Its name, and what it requires of a history.
    fn needs(&self) -> Needs;

    /// Whether it can take this part of a message. One that it cannot is skipped.
    fn takes(&self, _media: &Media<'_>) -> bool {
        false
    }

    /// Writes the members of a streaming request.
    fn write_request(&self, prompt: &Prompt<'_>, body: &mut Body<'_>);
}

impl<P: Provider + ?Sized> From<&P> for Box<dyn Reader> {
    fn from(provider: &P) -> Self {
        provider.reader()
    }
}

/// A request that is ready to send, as `application/json`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RequestBody {
    /// The JSON.
    pub bytes: Vec<u8>,
    /// The parts of messages that the provider cannot take. Each has also gone to `tracing`.
    pub skipped: Vec<Skipped>,
}

impl Request {
    /// Writes the request that asks `provider` to answer `input`.
    pub fn write(&self, provider: &(impl Provider + ?Sized), input: &RunInput) -> RequestBody {
        let takes = |media: &Media<'_>| self.takes_media && provider.takes(media);
        let (prompt, skipped) = walk(self, input, &provider.needs(), &takes);
        for part in &skipped {
            tracing::warn!(%part, "a part of a message was left out of the request");
        }
        let mut body = Body::new(&prompt);
        provider.write_request(&prompt, &mut body);
        RequestBody { bytes: body.finish(), skipped }
    }
}
