//! JSON that arrives in pieces.

mod arguments;
pub(crate) mod lexer;
mod partial;

pub use self::arguments::ToolArguments;
pub use self::partial::{CompleteJson, JsonChange, JsonError, JsonPath, PartialJson};

/// Appends one step to a JSON pointer.
pub(crate) fn push_key(pointer: &mut String, key: &str) {
    pointer.push('/');
    match key.contains(['~', '/']) {
        true => pointer.push_str(&key.replace('~', "~0").replace('/', "~1")),
        false => pointer.push_str(key),
    }
}
