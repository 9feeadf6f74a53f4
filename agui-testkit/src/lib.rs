//! Tools for testing AG-UI implementations.
//!
//! [`strategy`] has [proptest] generators of events, valid runs and ways to cut a body into chunks.
//! The feature `cli` builds the `agui` command.
//!
//! ```
//! use agui_core::{Consumer, Ending};
//! use agui_testkit::strategy;
//! use proptest::prelude::*;
//!
//! proptest!(strategy::seeded(32), |(events in strategy::run())| {
//!     let mut consumer = Consumer::new();
//!     events.into_iter().for_each(|event| consumer.push(event));
//!     prop_assert!(!matches!(consumer.finish().ending, Ending::Rejected(_) | Ending::Truncated));
//! });
//! ```

pub mod strategy;
