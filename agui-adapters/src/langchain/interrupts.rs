//! LangGraph's interrupts: JSON if the service took care, and otherwise Python's `repr`.

use agui_core::outcome::Interrupt;
use agui_core::{JsonView, Metadata, strip_controls};

use super::line::unwrapped;

/// Adds the interrupts of `update`, and returns whether it has any. Those without an id get none.
///
/// With several stream modes or subgraphs an update is the last item of a list, and may come twice.
pub(super) fn collect(update: JsonView<'_>, interrupts: &mut Vec<Interrupt>) -> bool {
    let all = update.items().last().unwrap_or(update).get("__interrupt__");
    if !all.is_array() {
        return false;
    }
    if all.is_empty() && interrupts.is_empty() {
        // `interrupt_before` and `interrupt_after` pause without a question.
        interrupts.push(Interrupt::new("", "confirmation"));
    }
    let earlier = interrupts.len();
    for found in all.items().map(unwrapped) {
        let id = found.get("id").as_str().unwrap_or_default();
        let mut interrupt = Interrupt::new(&*id, "input_required");
        let (value, schema) = (found.get("value"), found.get("response_schema"));
        let message = [found, found.get("repr"), value, value.get("message")]
            .into_iter()
            .find_map(JsonView::as_str);
        interrupt.message = message.map(|message| strip_controls(&message).into());
        interrupt.response_schema = schema.is_object().then(|| schema.to_json());
        if !value.is_null() {
            interrupt.metadata =
                Some(Metadata::from_iter([("value".into(), value.to_json().to_value())]));
        }
        let is_same = |known: &Interrupt| {
            if id.is_empty() {
                known.message == interrupt.message
            } else {
                known.id == interrupt.id
            }
        };
        if !interrupts[..earlier].iter().any(is_same) {
            interrupts.push(interrupt);
        }
    }
    true
}
