//! JSON pointers (RFC 6901).

use std::borrow::Cow;

use serde_json::Value;

/// `Value::pointer_mut`, without its two allocations for each token.
pub(super) fn descend<'v>(document: &'v mut Value, pointer: &str) -> Option<&'v mut Value> {
    if !pointer.is_empty() && !pointer.starts_with('/') {
        return None;
    }
    let mut value = document;
    for token in pointer.split('/').skip(1) {
        value = match value {
            Value::Object(object) => object.get_mut(&*unescape(token))?,
            Value::Array(array) => array.get_mut(index(token)?)?,
            _ => return None,
        };
    }
    Some(value)
}

/// The pointer of the container and the index, if the last token is one.
pub(super) fn element(pointer: &str) -> Option<(&str, usize)> {
    let (list, token) = pointer.rsplit_once('/')?;
    Some((list, index(token)?))
}

pub(super) fn levels(pointer: &str) -> usize {
    pointer.bytes().filter(|&byte| byte == b'/').count()
}

pub(super) fn unescape(token: &str) -> Cow<'_, str> {
    if token.contains('~') {
        token.replace("~1", "/").replace("~0", "~").into()
    } else {
        token.into()
    }
}

/// RFC 6901 allows neither a sign nor a leading zero.
pub(super) fn index(token: &str) -> Option<usize> {
    token.parse().ok().filter(|_| token == "0" || !token.starts_with(['0', '+']))
}
