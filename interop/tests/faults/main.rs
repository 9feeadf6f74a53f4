//! Servers in processes of their own, on real stores that fail.

mod postgres;
mod redis;
mod replica;
mod storm;

/// Set `FAULT_SEED` to try other faults.
fn seed() -> u64 {
    std::env::var("FAULT_SEED").map_or(1, |seed| seed.parse().unwrap())
}
