//! A JSON Schema as a graph, and the judging of a value against it while that is being read.
//!
//! The `jsonschema` crate checks the schema, and judges keywords such as `pattern` and `minimum`. It
//! cannot judge a whole value for us: it tries each branch of a union in turn, which for a recursive
//! one takes time exponential in the depth.

mod compile;
mod diagnosis;
mod judge;
mod node;
mod references;

pub(crate) use self::judge::{Judge, Mode, Open, Place};
pub(crate) use self::node::Schema;
