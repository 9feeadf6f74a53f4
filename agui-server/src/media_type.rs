//! The media types in HTTP headers.

use http::HeaderMap;
use http::header::CONTENT_TYPE;
use mime::Mime;

pub(crate) fn is_json(headers: &HeaderMap) -> bool {
    let content_type = headers.get(CONTENT_TYPE).and_then(|value| parse(value.to_str().ok()?));
    content_type.is_some_and(|kind| kind.essence_str() == mime::APPLICATION_JSON.essence_str())
}

/// Whether `Accept` names the type itself, with a quality above zero.
#[cfg(feature = "protobuf")]
pub(crate) fn is_accepted(headers: &HeaderMap, media_type: &str) -> bool {
    let values =
        headers.get_all(http::header::ACCEPT).iter().filter_map(|value| value.to_str().ok());
    let mut ranges = values.flat_map(|value| value.split(',')).filter_map(parse);
    ranges.any(|range| {
        let quality = range.get_param("q").and_then(|quality| quality.as_str().parse().ok());
        range.essence_str() == media_type && quality != Some(0.0)
    })
}

fn parse(text: &str) -> Option<Mime> {
    text.trim().parse().ok()
}
