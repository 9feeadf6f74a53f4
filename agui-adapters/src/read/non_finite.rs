//! Python writes `NaN` and `Infinity`, which JSON lacks.

use agui_core::JsonNesting;

/// `json` with `null` for each of them, if it has any.
#[cold]
pub(super) fn replace(json: &str) -> Option<String> {
    const WORDS: [&str; 3] = ["NaN", "Infinity", "-Infinity"];
    let (mut finite, mut rest, mut nesting) = (String::new(), json, JsonNesting::default());
    while let Some(first) = rest.chars().next() {
        if !nesting.is_in_string()
            && let Some(after) = WORDS.iter().find_map(|word| rest.strip_prefix(word))
        {
            finite.push_str("null");
            rest = after;
        } else {
            nesting.push(rest.as_bytes()[0]);
            finite.push(first);
            rest = &rest[first.len_utf8()..];
        }
    }
    (finite != json).then_some(finite)
}
