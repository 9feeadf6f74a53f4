//! The ways in which a run reaches its client. Each takes a request in `http` types, chooses how
//! events are framed, and starts the run.

mod encoding;
mod host;
mod request;
mod response;
#[cfg(feature = "resume")]
pub(crate) mod resume;
#[cfg(feature = "axum")]
pub(crate) mod stall;
mod upload;
#[cfg(feature = "websocket")]
pub(crate) mod websocket;

pub(crate) use self::encoding::Binding;
pub(crate) use self::host::Host;
pub(crate) use self::request::admit_post;
#[cfg(feature = "copilotkit")]
pub(crate) use self::request::read_post;
pub use self::response::ResponseBody;
pub(crate) use self::response::{Response, refuse};
#[cfg(feature = "threads")]
pub(crate) use self::response::{json_response, no_content, set_header};
