//! Takes a component out of an object that a model has put around it, or around its members.

use agui_core::{JsonIndex, JsonView, ToJson};

use super::reader::content_len;
use crate::registry::Registry;

pub(super) struct Unwrapped {
    /// The component, with the text that followed the wrapper.
    pub text: String,
    /// The content of the wrapper's other members.
    pub lost: usize,
}

/// `text` starts with an object. A wrapper has one list or object in it, and a list one item.
pub(super) fn unwrapped(text: &str, registry: &Registry) -> Option<Unwrapped> {
    let mut index = JsonIndex::default();
    let mut value = index.read_start(text)?;
    let (after, mut lost) = (&text[value.text().len()..], 0);
    let is_component =
        |name: JsonView<'_>| name.as_str().is_some_and(|name| registry.get(&name).is_some());
    loop {
        let parts = value.members().chain(value.items().map(|item| ("", item)));
        let (mut containers, scalars): (Vec<_>, Vec<_>) =
            parts.partition(|(_, part)| part.is_object() || part.is_array());
        let (key, inner) = containers.pop().filter(|_| containers.is_empty())?;
        let own_type = value.get("type");
        let own_component = own_type.as_str().and_then(|name| registry.get(&name));
        // Under a key that the schema knows, the object is a member and not a wrapper.
        let text =
            if own_component.is_some_and(|own| !own.schema.declares(key)) && scalars.len() == 1 {
                with_type(own_type.text(), inner)?
            } else if !own_type.is_null() {
                // What is inside a component of an unknown type is only a part of the answer.
                return None;
            } else {
                lost += scalars.iter().map(|(_, scalar)| content_len(scalar.text())).sum::<usize>();
                if is_component(inner.get("type")) {
                    inner.text().into()
                } else if registry.get(key).is_some() && inner.is_object() {
                    with_type(&key.to_json(), inner)?
                } else {
                    value = inner;
                    continue;
                }
            };
        return Some(Unwrapped { text: text + after, lost });
    }
}

fn with_type(name: &str, members: JsonView<'_>) -> Option<String> {
    let is_bare = members.is_object() && !members.is_empty() && members.get("type").is_null();
    is_bare.then(|| format!(r#"{{"type":{name},{}"#, &members.text()[1..]))
}
