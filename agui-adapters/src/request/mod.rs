//! What writing a request shares, whatever the provider.

mod body;
mod history;
mod ids;
mod json;
mod media;
mod parts;
mod settings;
mod types;

pub(crate) use self::history::walk;
pub(crate) use self::json::JsonWriter;
pub(crate) use self::media::{PDF, WEB_IMAGES};
pub use self::settings::{Request, ToolChoice};
pub(crate) use self::types::join;

/// What a [`Provider`](crate::Provider) of your own writes its request from.
pub mod prompt {
    pub use super::body::Body;
    pub use super::ids::CallIds;
    pub use super::media::{Media, MediaKind, Place};
    pub use super::types::{
        Entry, Exchange, Kept, Needs, Part, Prompt, Reply, Said, Skipped, Tool,
    };
}
