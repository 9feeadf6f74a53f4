//! The server's own name for a run.

use std::fmt;
use std::str::FromStr;

use uuid::Uuid;

/// The id that the server gives a run. Clients choose the thread id and the run id, so those of two
/// users may be the same; a key is random, and names one run.
///
/// The response has it in the header `agui-run-key`. Pass it to [`Runs::stop`](crate::Runs::stop).
///
/// ```
/// let key: agui_server::RunKey = "9db77f41a86a48d5a29a45d5cd21b86a".parse()?;
/// assert_eq!(key.to_string(), "9db77f41a86a48d5a29a45d5cd21b86a");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RunKey(Uuid);

impl RunKey {
    pub(super) fn random() -> Self {
        Self(Uuid::new_v4())
    }
}

impl fmt::Display for RunKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.simple().fmt(f)
    }
}

impl FromStr for RunKey {
    type Err = uuid::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().map(Self)
    }
}
