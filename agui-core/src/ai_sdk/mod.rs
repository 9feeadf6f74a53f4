//! The dialect of the Vercel AI SDK's `useChat`: its request, and its UI message stream.

mod request;
mod writer;

pub(crate) use self::request::read;
pub(crate) use self::writer::Writer;

/// The type of the data part that carries a sealed value, which no other part has a place for.
const SEALED_PART: &str = "data-sealed";
/// The key in the metadata of a `Resume` for the call that it decides on.
const CALL_KEY: &str = "toolCallId";
