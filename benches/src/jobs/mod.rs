//! The jobs. In each, the first contestant is ours.

pub mod adapt;
mod consume;
pub mod cpu;
mod decode;
mod encode;
pub(crate) mod frame;
pub mod partial;
pub mod prompt;
pub mod request;
pub mod serve;
pub mod state;
pub(crate) mod tagged;

use bytes::Bytes;

use crate::race::Contestant;
use crate::workload::Cut;

/// A job that is done on the chunks of an SSE response.
#[derive(Clone, Copy, Debug)]
pub struct Job {
    /// Its name in reports.
    pub name: &'static str,
    /// The cuts that make a difference to it.
    pub cuts: &'static [Cut],
    /// Sets up all who do it.
    pub contestants: fn(&[Bytes]) -> Vec<Contestant<'_>>,
}

/// The jobs of the codec.
pub const CODEC: [Job; 6] = [
    Job { name: "frame", cuts: &Cut::ALL, contestants: frame::contestants },
    Job { name: "floor", cuts: &[Cut::Size(16384)], contestants: frame::floor },
    Job { name: "decode", cuts: &Cut::ALL, contestants: decode::contestants },
    Job { name: "consume", cuts: &Cut::ALL, contestants: consume::contestants },
    Job { name: "mixed", cuts: &Cut::ALL, contestants: consume::mixed },
    Job { name: "encode", cuts: &[Cut::Event], contestants: encode::contestants },
];
