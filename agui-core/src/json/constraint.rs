//! What the schema asks of a field beyond its Rust type.

use super::Json;
use crate::rules::{Rule, Violation};

pub(crate) struct Constraint<T: ?Sized> {
    pub holds: fn(&T) -> bool,
    /// The same in words, and in JSON Schema.
    pub expected: &'static str,
    #[cfg_attr(not(feature = "schemars"), expect(dead_code))]
    pub keywords: &'static str,
}

impl<T: ?Sized> Constraint<T> {
    #[inline]
    pub fn check(&self, key: &str, value: &T) -> Result<(), Violation> {
        if (self.holds)(value) {
            return Ok(());
        }
        Err(Violation::new(Rule::MalformedField, "", format_args!("expected {}", self.expected))
            .under(key))
    }
}

pub(crate) const OBJECT: Constraint<Json> =
    Constraint { holds: Json::is_object, expected: "an object", keywords: r#"{"type": "object"}"# };
