//! Applies JSON Patches to the state and to activities.

mod apply;
mod gap;
mod pointer;

pub(super) use self::apply::{Budget, apply, weight};
