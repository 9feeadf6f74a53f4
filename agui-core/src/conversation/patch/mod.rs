//! Applies JSON Patches to the state and to activities.

mod apply;
mod depths;
mod gap;
mod pointer;

pub(super) use self::apply::{Bounds, apply};
pub(super) use self::depths::Depths;
