//! Hash maps that cost nothing to create.
//!
//! A reader has some twenty maps, most of which stay empty. Seeding each of them would be a good
//! part of reading a short run, so they share one seed, which is random for each process.

use std::hash::BuildHasher;

use foldhash::SharedSeed;
use foldhash::fast::FoldHasher;

pub(crate) type HashMap<K, V> = std::collections::HashMap<K, V, ProcessSeed>;
pub(crate) type HashSet<T> = std::collections::HashSet<T, ProcessSeed>;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ProcessSeed;

impl BuildHasher for ProcessSeed {
    type Hasher = FoldHasher<'static>;

    #[inline(always)]
    fn build_hasher(&self) -> Self::Hasher {
        FoldHasher::with_seed(0, SharedSeed::global_random())
    }
}
