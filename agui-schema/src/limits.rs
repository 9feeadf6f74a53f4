//! Bounds on what a model can make a reader hold.

/// Bounds on one JSON text.
///
/// ```
/// let mut limits = agui_schema::Limits::default();
/// limits.depth = 1;
/// assert!(agui_schema::PartialJson::new().with_limits(limits).push("[[").is_err());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Bytes in all. The default of 8 MB lets a whole component fit in one event.
    pub size: usize,
    /// Levels of nesting. The default is 100.
    pub depth: usize,
    /// Bytes in one key, which the path of each change below it repeats. The default is 1,024.
    pub key_size: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { size: 8_000_000, depth: 100, key_size: 1024 }
    }
}
