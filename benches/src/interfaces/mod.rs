//! Each interface that users call, on inputs that grow.

mod commands;
mod conversations;
mod json;
mod models;
mod network;
mod runs;
mod streams;

use crate::race::Contestant;

type Build = Box<dyn Fn(usize) -> (usize, Vec<Contestant<'static>>)>;

/// One interface, on one shape of input.
pub struct Case {
    /// What is called.
    pub interface: &'static str,
    /// What it is given.
    pub shape: &'static str,
    /// For an input of about this many events or deltas: their number, our way, and any peer's.
    pub build: Build,
}

impl std::fmt::Debug for Case {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} on {}", self.interface, self.shape)
    }
}

/// Every case. The `agui` command is among them if the variable `AGUI` has its path.
pub fn cases() -> Vec<Case> {
    let libraries = streams::cases().chain(network::cases()).chain(json::cases());
    libraries
        .chain(models::cases())
        .chain(conversations::cases())
        .chain(commands::cases())
        .collect()
}

fn ours(mut run: impl FnMut() + 'static) -> Vec<Contestant<'static>> {
    vec![Contestant::new("agui", move |_| run())]
}
