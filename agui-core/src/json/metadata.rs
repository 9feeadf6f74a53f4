//! Free-form JSON that must be an object.

use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::{Deref, DerefMut};
use std::sync::LazyLock;

use serde::de::{self, Deserialize, Deserializer};
use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

use super::scan::members;
use super::weight::{self, Size};
use super::{Gauge, Json, Read, Reading, Source, Wire, deserialize_by_wire};
use crate::rules::Violation;

/// Data that the protocol does not model: any JSON value under each key.
///
/// Like [`Json`], it is cheap to clone and stays text until you look inside. It dereferences to a
/// [`Map`].
///
/// ```
/// let mut metadata = agui_core::Metadata::new();
/// metadata.insert("source".into(), "cache".into());
/// assert_eq!(metadata["source"], "cache");
/// ```
#[derive(Clone, PartialEq)]
pub struct Metadata(Json);

impl Metadata {
    /// One without members. It allocates nothing.
    pub fn new() -> Self {
        static EMPTY: LazyLock<Json> = LazyLock::new(|| "{}".parse().expect("it is JSON"));
        Self(EMPTY.clone())
    }

    /// Reads the members as a `T`, without building a tree.
    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> serde_json::Result<T> {
        self.0.parse()
    }

    /// Whether it has no members. It builds no tree to find out.
    pub fn is_empty(&self) -> bool {
        match self.0.own_text() {
            Some(text) => text[1..].trim_ascii_start() == "}",
            None => Map::is_empty(self),
        }
    }

    #[inline]
    pub(crate) fn from_json(json: Json) -> Option<Self> {
        json.is_object().then_some(Self(json))
    }

    pub(crate) fn as_json(&self) -> &Json {
        &self.0
    }

    pub(crate) fn hash_of_keys(&self) -> u64 {
        let mut hasher = crate::hash::ProcessSeed.build_hasher();
        match self.0.own_text() {
            Some(text) => {
                for (key, _) in members(text) {
                    key.hash(&mut hasher);
                }
            }
            None => {
                for key in self.keys() {
                    key.hash(&mut hasher);
                }
            }
        }
        hasher.finish()
    }

    /// Takes the members of `update`. The later value wins, and nested objects are not merged.
    pub(crate) fn merge(&mut self, update: &Self) {
        if self.is_covered_by(update) {
            self.clone_from(update);
            return;
        }
        let Value::Object(new_members) = update.0.to_value() else { return };
        let mut size = self.0.size();
        size.depth = size.depth.max(update.0.size().depth);
        self.0.edit(|object| {
            let Value::Object(object) = object else { return size };
            size.weight -= weight::of_object(object.len());
            for (key, value) in new_members {
                let key_weight = weight::of_string(key.len());
                size.weight += key_weight + Size::of(&value).weight;
                if let Some(old) = object.insert(key, value) {
                    size.weight -= key_weight + Size::of(&old).weight;
                }
            }
            size.weight += weight::of_object(object.len());
            size
        });
    }

    /// Whether `update` starts with the same keys, as the metadata of successive deltas does. It
    /// may say no although it is so, to keep its cost within that of reading `update`.
    fn is_covered_by(&self, update: &Self) -> bool {
        let (Some(own), Some(new)) = (self.0.own_text(), update.0.own_text()) else { return false };
        if own == new {
            return true;
        }
        let mut new_keys = members(new).map(|(key, _)| key);
        own.len() <= 2 * new.len() && members(own).all(|(key, _)| new_keys.next() == Some(key))
    }
}

impl Default for Metadata {
    fn default() -> Self {
        Self::new()
    }
}

impl Deref for Metadata {
    type Target = Map<String, Value>;

    fn deref(&self) -> &Self::Target {
        self.0.as_object().expect("metadata is an object")
    }
}

impl DerefMut for Metadata {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.0.as_object_mut().expect("metadata is an object")
    }
}

impl From<Map<String, Value>> for Metadata {
    fn from(members: Map<String, Value>) -> Self {
        Self(members.into())
    }
}

impl FromIterator<(String, Value)> for Metadata {
    fn from_iter<I: IntoIterator<Item = (String, Value)>>(members: I) -> Self {
        Map::from_iter(members).into()
    }
}

impl From<Metadata> for Value {
    fn from(metadata: Metadata) -> Self {
        metadata.0.to_value()
    }
}

impl<'a> IntoIterator for &'a Metadata {
    type Item = (&'a String, &'a Value);
    type IntoIter = serde_json::map::Iter<'a>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl fmt::Debug for Metadata {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0, f)
    }
}

impl Serialize for Metadata {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

deserialize_by_wire!(Metadata);

impl Wire for Metadata {
    fn read<'de, D: Deserializer<'de>, S: Source>(
        de: D,
        cx: &mut Reading<S>,
    ) -> Read<Self, D::Error> {
        match Json::read(de, cx)?.and_then(Self::from_json) {
            Some(metadata) => Ok(Some(metadata)),
            None => Err(de::Error::custom("expected an object")),
        }
    }

    fn write(&self, out: &mut Vec<u8>) {
        self.0.write(out);
    }

    fn check(&self, gauge: &mut Gauge) -> Result<(), Violation> {
        self.0.check(gauge)
    }
}
