//! Finds the subschema that a reference names. All are in the one document, by their JSON pointers.

use std::collections::HashMap;

use serde_json::Value;

use crate::json::push_key;

/// Keywords whose values are data, in which an `$id` means nothing.
const DATA_KEYWORDS: [&str; 4] = ["const", "default", "enum", "examples"];

#[derive(Default)]
pub(super) struct References {
    /// Each subschema that has an `$id`: that id, and its pointer.
    resources: Vec<(String, String)>,
    /// By the pointer of its resource and its name.
    anchors: HashMap<(String, String), String>,
}

impl References {
    pub fn of(schema: &Value) -> Self {
        let mut references = Self::default();
        references.collect(schema, "", "");
        references
    }

    fn collect<'a>(&mut self, value: &Value, pointer: &'a str, mut resource: &'a str) {
        let id = value.get("$id").or(value.get("id")).and_then(Value::as_str).unwrap_or_default();
        let (document, old_style_anchor) = id.split_once('#').unwrap_or((id, ""));
        if !document.is_empty() {
            resource = pointer;
            self.resources.push((document.into(), pointer.into()));
        }
        let anchors =
            ["$anchor", "$dynamicAnchor"].map(|key| value.get(key).and_then(Value::as_str));
        for name in anchors.into_iter().flatten().chain([old_style_anchor]) {
            if !name.is_empty() {
                self.anchors.insert((resource.into(), name.into()), pointer.into());
            }
        }

        let is_map_of_names = ["/properties", "/$defs"].iter().any(|key| pointer.ends_with(key));
        let members = value.as_object().into_iter().flatten();
        let members =
            members.filter(|(key, _)| is_map_of_names || !DATA_KEYWORDS.contains(&key.as_str()));
        let items = value.as_array().into_iter().flatten().enumerate();
        let children = members
            .map(|(key, member)| (key.clone(), member))
            .chain(items.map(|(index, item)| (index.to_string(), item)));
        for (key, child) in children {
            let mut inner = pointer.to_owned();
            push_key(&mut inner, &key);
            self.collect(child, &inner, resource);
        }
    }

    /// The pointer that `reference` means where it stands, at `from`. A dynamic one prefers the
    /// root's anchor, since the root is the outermost scope.
    pub fn resolve(&self, reference: &str, from: &str, is_dynamic: bool) -> Option<String> {
        let (document, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let resource = if document.is_empty() {
            let is_around = |pointer: &&str| {
                from.strip_prefix(pointer)
                    .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
            };
            let pointers = self.resources.iter().map(|(_, pointer)| pointer.as_str());
            pointers.filter(is_around).max_by_key(|pointer| pointer.len()).unwrap_or_default()
        } else {
            self.resource_named(document)?
        };
        let fragment = percent_encoding::percent_decode_str(fragment).decode_utf8_lossy();
        if fragment.is_empty() || fragment.starts_with('/') {
            return Some(format!("{resource}{fragment}"));
        }
        let anchor = |resource: &str| self.anchors.get(&(resource.into(), fragment.to_string()));
        anchor("").filter(|_| is_dynamic).or(anchor(resource)).cloned()
    }

    /// Either the id or the reference may be relative, and so be the end of the other.
    fn resource_named(&self, document: &str) -> Option<&str> {
        let ends_with = |whole: &str, end: &str| {
            whole.ends_with(&format!("/{}", end.trim_start_matches(['.', '/'])))
        };
        let exact = self.resources.iter().find(|(id, _)| id == document);
        let mut relative = self
            .resources
            .iter()
            .filter(|(id, _)| ends_with(id, document) || ends_with(document, id));
        let only_relative = relative.next().filter(|_| relative.next().is_none());
        exact.or(only_relative).map(|(_, pointer)| pointer.as_str())
    }
}
