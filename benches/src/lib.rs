//! Workloads, and the contestants that the `ratios` and `codec` benchmarks run on them.

pub mod http;
pub mod interfaces;
pub mod jobs;
pub mod process;
pub mod race;
mod shapes;
pub mod workload;
