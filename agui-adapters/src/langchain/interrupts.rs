//! LangGraph's interrupts: JSON if the service took care, and otherwise Python's `repr`.

use agui_core::outcome::Interrupt;
use agui_core::{InterruptId, Metadata, strip_controls};
use serde_json::Value;

use super::line::unwrapped;
use crate::output::Output;

pub(super) const KEY: &str = "__interrupt__";

/// With several stream modes or subgraphs an update is the last item of a list, and may come twice.
pub(super) fn collect(out: &mut Output, update: &Value, interrupts: &mut Vec<Interrupt>) {
    let update = update.as_array().and_then(|items| items.last()).unwrap_or(update);
    let Some(found) = update[KEY].as_array() else { return };
    if found.is_empty() && interrupts.is_empty() {
        // `interrupt_before` and `interrupt_after` pause without a question.
        interrupts.push(Interrupt::new(out.run().new_id::<InterruptId>(), "confirmation"));
    }
    let earlier = interrupts.len();
    for found in found.iter().map(unwrapped) {
        let id = found["id"].as_str();
        let mut interrupt = Interrupt::new(
            id.map_or_else(|| out.run().new_id(), InterruptId::from),
            "input_required",
        );
        let value = &found["value"];
        let message =
            [found, &found["repr"], value, &value["message"]].into_iter().find_map(Value::as_str);
        interrupt.message = message.map(|message| strip_controls(message).into());
        interrupt.response_schema = Some(&found["response_schema"])
            .filter(|schema| schema.is_object())
            .map(|schema| schema.clone().into());
        interrupt.metadata =
            (!value.is_null()).then(|| Metadata::from_iter([("value".into(), value.clone())]));
        let is_same = |known: &Interrupt| {
            if id.is_some() { known.id == interrupt.id } else { known.message == interrupt.message }
        };
        if !interrupts[..earlier].iter().any(is_same) {
            interrupts.push(interrupt);
        }
    }
}
