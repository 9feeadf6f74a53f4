//! Ways to cut a body into chunks.

use proptest::collection::vec;
use proptest::prelude::*;

/// A way to cut any body: chunk sizes that repeat until it is used up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chunking {
    sizes: Vec<usize>,
}

impl Chunking {
    /// The chunks of `body`, some of which may be empty.
    pub fn split<'a>(&self, mut body: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        self.sizes.iter().cycle().map_while(move |&size| {
            if body.is_empty() {
                return None;
            }
            body.split_off(..size.min(body.len()))
        })
    }
}

/// Chunkings from single bytes to a whole body, with empty chunks among them.
///
/// ```
/// use agui_testkit::strategy;
///
/// proptest::proptest!(strategy::seeded(8), |(chunking in strategy::chunking())| {
///     let body = b"data: one\n\n";
///     assert_eq!(Vec::from_iter(chunking.split(body)).concat(), body);
/// });
/// ```
pub fn chunking() -> impl Strategy<Value = Chunking> {
    let size =
        || prop_oneof![3 => 1..4usize, 3 => 1..40usize, 2 => 1..400usize, 1 => Just(usize::MAX)];
    (vec(prop_oneof![9 => size(), 1 => Just(0)], 0..8), size()).prop_map(|(mut sizes, last)| {
        sizes.push(last);
        Chunking { sizes }
    })
}
