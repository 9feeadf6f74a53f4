//! JSON that arrives in pieces.

mod arguments;
pub(crate) mod lexer;
mod partial;
mod pointer;

pub use self::arguments::ToolArguments;
pub use self::partial::{CompleteJson, JsonChange, JsonError, JsonPath, PartialJson};
pub(crate) use self::pointer::push_key;
