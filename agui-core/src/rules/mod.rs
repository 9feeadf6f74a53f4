//! What a stream can do wrong, and the values that report it.

mod limits;
mod rule;
pub(crate) mod version;
mod violation;

pub use self::limits::Limits;
pub use self::rule::{Level, Rule};
pub use self::version::PROTOCOL_VERSION;
pub use self::violation::Violation;
pub(crate) use self::violation::{Warnings, clip};
