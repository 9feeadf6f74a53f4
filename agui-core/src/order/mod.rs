//! The rules of order in a stream, shared by the reading and the writing side.

mod calls;
mod chunks;
mod ending;
mod item;
mod state;
mod undo;

pub(crate) use self::calls::Calls;
pub(crate) use self::chunks::{Chunks, Closes};
pub(crate) use self::ending::{check_ids, check_interrupts};
pub(crate) use self::item::{Item, Kind, Owner, Phase, Triad};
pub(crate) use self::state::{RunState, agree};
pub(crate) use self::undo::{Changes, UndoMap};
