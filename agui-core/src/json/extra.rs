//! The members of an open record that it does not declare.

use super::{Gauge, Json, Metadata, Wire};
use crate::rules::Violation;

/// Gathers them as the text of an object while the record is read.
#[derive(Default)]
pub(crate) struct Extra(Vec<u8>);

impl Extra {
    pub fn add(&mut self, key: &str, value: &Json) {
        self.0.push(if self.0.is_empty() { b'{' } else { b',' });
        super::string::write(key, &mut self.0);
        self.0.push(b':');
        value.write(&mut self.0);
    }

    #[inline]
    pub fn finish(mut self) -> Metadata {
        if self.0.is_empty() {
            return Metadata::new();
        }
        self.0.push(b'}');
        let text = str::from_utf8(&self.0).expect("JSON is written as UTF-8");
        text.parse().ok().and_then(Metadata::from_json).expect("each member was valid")
    }

    /// Appends each member of `extra` with a comma before it.
    pub fn write(extra: &Metadata, out: &mut Vec<u8>) {
        if !extra.is_empty() {
            let start = out.len();
            extra.write(out);
            out[start] = b',';
            out.pop();
        }
    }

    /// Its values are free-form, and the object around them is the record, which adds no depth.
    pub fn check(extra: &Metadata, gauge: &mut Gauge) -> Result<(), Violation> {
        if extra.is_empty() {
            return Ok(());
        }
        let mut size = extra.as_json().size();
        size.depth -= 1;
        gauge.add_free_form(size, extra.as_json().own_text().map(str::len))
    }
}
