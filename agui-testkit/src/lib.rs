//! Tools for testing AG-UI implementations, with no async runtime.
//!
//! | To | Use |
//! |---|---|
//! | check what your server sent | [`assert_conforms`], [`assert_breaks`], or [`StreamChecker`] for the findings |
//! | make a body for your client | [`StreamBuilder`], and [`awkward_chunks`] to cut it |
//! | run the kit's cases yourself | [`cases`] |
//! | generate events and runs | [`strategy`], for [proptest] |
//!
//! ```
//! use agui_core::Rule;
//! use agui_testkit::{StreamBuilder, assert_breaks, assert_conforms};
//!
//! assert_conforms(StreamBuilder::run().text("m", ["Hel", "lo"]).finish());
//! assert_breaks(StreamBuilder::run().text("m", ["Hel"]).build(), Rule::Truncated);
//! ```
//!
//! The feature `cli` builds the `agui` command, `model` adds a scripted model for your agent to call,
//! and `stores` adds the test suites for what you plug into `agui-server`. These need tokio.

#![cfg_attr(docsrs, feature(doc_cfg))]

pub mod cases;
#[cfg(feature = "cli")]
pub mod command;
#[cfg(feature = "model")]
pub mod model;
#[cfg(feature = "stores")]
pub mod stores;
pub mod strategy;

mod builder;
// These two also have what only the command needs.
#[cfg_attr(not(feature = "cli"), expect(dead_code))]
mod check;
#[cfg_attr(not(feature = "cli"), expect(dead_code))]
mod container;
mod http_head;
mod lines;
mod text;

pub use self::builder::{StreamBuilder, awkward_chunks};
pub use self::check::{Finding, StreamChecker, assert_breaks, assert_conforms};
