//! Takes an endpoint's stall timeout to the socket that its request came on.
//!
//! axum gives a service no way to reach its socket. But on HTTP/1, one task polls both, the socket
//! right after the service. So the endpoint leaves a note for that task, which the socket picks up.

use std::cell::Cell;
use std::time::Duration;

use tokio::task;

thread_local! {
    static NOTE: Cell<Option<(task::Id, Duration)>> = const { Cell::new(None) };
}

pub(crate) fn announce(timeout: Duration) {
    NOTE.set(task::try_id().map(|task| (task, timeout)));
}

/// What an endpoint has just announced in this task.
#[inline]
pub(crate) fn announced() -> Option<Duration> {
    let (task, timeout) = NOTE.take()?;
    (task::try_id() == Some(task)).then_some(timeout)
}
