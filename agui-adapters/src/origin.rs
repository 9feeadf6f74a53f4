//! How a message or a call says which provider it came from, so that a sealed value goes back to
//! that provider alone. It is in the metadata, which a 1.0 client stores and sends back:
//!
//! ```json
//! {"upstream": {"provider": "anthropic", "kind": "thinking"}}
//! ```

pub(crate) const KEY: &str = "upstream";
pub(crate) const PROVIDER: &str = "provider";
pub(crate) const KIND: &str = "kind";

/// The text of reasoning as the provider wrote it, if the message lacks its control characters.
pub(crate) const EXACT_TEXT: &str = "text";

/// The kind of a sealed value that is a whole block of the provider's, as JSON.
pub(crate) const BLOCK: &str = "block";

/// The kind of a call whose tool takes free text.
pub(crate) const CUSTOM: &str = "custom";

/// The id of the response that signed thinking came in.
pub(crate) const RESPONSE: &str = "response";
