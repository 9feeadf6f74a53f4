//! JSON Patch (RFC 6902), as state and activity deltas carry it.
//!
//! ```
//! use agui_core::{Event, patch::Operation};
//!
//! let event = Event::state_delta([Operation::add("/steps/-", "draft"), Operation::remove("/error")]);
//! ```

use crate::json::{Constraint, Json, record, tagged};

macro_rules! operations {
    ($( $(#[doc = $doc:literal])* $name:ident: $short:ident = $op:literal { $($required:tt)* } )*) => {
        tagged! {
            /// One step of a JSON Patch.
            pub enum Operation by "op" else UnknownMember {
                $( $name($name) = $op, )*
            }
        }

        record! {$(
            $(#[doc = $doc])*
            pub struct $name: Operation::$short {
                required {
                    /// A JSON pointer to the target.
                    path: String = "path" where POINTER,
                    $($required)*
                }
                open {
                    /// Members that RFC 6902 does not define. They are kept, and have no effect.
                    extra
                }
            }
        )*}

        impl Operation {
            /// The JSON pointer to the operation's target.
            pub fn path(&self) -> &str {
                match self { $( Self::$name(operation) => &operation.path, )* }
            }
        }
    };
}

operations! {
    /// Sets a member of an object, or inserts into an array; `-` appends.
    Add: add = "add" {
        /// The new value.
        value: Json = "value",
    }
    /// Removes the target.
    Remove: remove = "remove" {}
    /// Replaces a target that exists.
    Replace: replace = "replace" {
        /// The new value.
        value: Json = "value",
    }
    /// Removes a value and adds it at the target.
    Move: move_from = "move" {
        /// A JSON pointer to the value.
        from: String = "from" where POINTER,
    }
    /// Adds a copy of a value at the target.
    Copy: copy_from = "copy" {
        /// A JSON pointer to the value.
        from: String = "from" where POINTER,
    }
    /// Fails the whole patch unless the target equals a value.
    Test: test = "test" {
        /// The expected value.
        value: Json = "value",
    }
}

const POINTER: Constraint<str> = Constraint {
    holds: |pointer| {
        (pointer.is_empty() || pointer.starts_with('/'))
            && pointer.split('~').skip(1).all(|rest| rest.starts_with(['0', '1']))
    },
    expected: "a JSON pointer",
    keywords: r#"{"pattern": "^(/([^~]|~[01])*)?$"}"#,
};
