//! Version declarations.

use super::rule::Rule;
use super::violation::{Violation, clip};

/// The version of AG-UI that this crate speaks.
pub const PROTOCOL_VERSION: &str = "1.0";

/// The warning that a peer's declaration deserves, if it is newer than ours or unreadable.
pub(crate) fn warning(declared: Option<&str>) -> Option<Violation> {
    let declared = declared.filter(|declared| *declared != PROTOCOL_VERSION)?;
    if parse(declared).is_some_and(|theirs| Some(theirs) <= parse(PROTOCOL_VERSION)) {
        return None;
    }
    let message = format_args!(
        "the peer speaks version {:?}; what {PROTOCOL_VERSION} does not describe is dropped",
        clip(declared)
    );
    Some(Violation::new(Rule::UnknownVersion, "/protocolVersion", message))
}

fn parse(version: &str) -> Option<(u32, u32)> {
    let (major, minor) = version.split_once('.').filter(|_| !version.contains('+'))?;
    Some((major.parse().ok()?, minor.parse().ok()?))
}

pub(crate) fn is_newer(declared: Option<&str>) -> bool {
    declared.and_then(parse) > parse(PROTOCOL_VERSION)
}
