//! Text and JSON that codecs get wrong.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Map, Value};

const PIECES: &[&str] = &[
    "a",
    " word",
    "a longer stretch of plain text",
    "\n",
    "\r\n",
    "\t",
    "\"",
    "\\",
    "\\u0041",
    "/",
    "~",
    "\0",
    "\u{1b}",
    "\u{7f}",
    "\u{85}",
    "\u{2028}",
    "\u{feff}",
    "\u{fffd}",
    "é",
    "中文",
    "😀",
    "\u{200d}",
    "data: ",
    "{",
    "]",
    "\",\"delta\":\"",
];

/// Short text, possibly empty, rich in escapes, line breaks, control characters and wide characters.
///
/// ```
/// use agui_core::ToJson;
/// use agui_testkit::strategy;
///
/// proptest::proptest!(strategy::seeded(8), |(text in strategy::text())| {
///     assert!(!agui_core::Event::step_started(text).to_json().contains('\n'));
/// });
/// ```
pub fn text() -> impl Strategy<Value = String> + Clone {
    vec(select(PIECES), 0..5).prop_map(|pieces| pieces.concat())
}

/// Any small JSON value.
///
/// ```
/// use agui_testkit::strategy;
///
/// proptest::proptest!(strategy::seeded(8), |(state in strategy::json())| {
///     let mut conversation = agui_core::Conversation::new();
///     conversation.apply(&agui_core::Event::state_snapshot(state.clone()));
///     assert_eq!(conversation.state(), &state);
/// });
/// ```
pub fn json() -> BoxedStrategy<Value> {
    let scalar = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i32>().prop_map(Value::from),
        (-1e9..1e9f64).prop_map(Value::from),
        text().prop_map(Value::from),
    ];
    scalar
        .prop_recursive(3, 12, 3, |inner| {
            prop_oneof![
                vec(inner.clone(), 0..3).prop_map(Value::from),
                vec((text(), inner), 0..3).prop_map(Value::from_iter)
            ]
        })
        .boxed()
}

pub(super) fn object() -> impl Strategy<Value = Map<String, Value>> {
    vec((text(), json()), 0..3).prop_map(Map::from_iter)
}
