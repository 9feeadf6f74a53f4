//! A map that can take its changes back, which is how a refused write changes nothing.

use std::collections::hash_map::Entry;
use std::hash::Hash;
use std::ops::Deref;

use crate::hash::HashMap;

/// What becomes of the changes since the last call of `settle`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Changes {
    Keep,
    Undo,
}

/// It records changes only from the first call of [`settle`](Self::settle) on. A reader never makes
/// that call, and so pays nothing.
#[derive(Clone, Debug)]
pub(crate) struct UndoMap<K, V> {
    map: HashMap<K, V>,
    /// Each changed key with the value that it had, oldest change first.
    log: Option<Vec<(K, Option<V>)>>,
}

impl<K, V> Default for UndoMap<K, V> {
    fn default() -> Self {
        Self { map: HashMap::default(), log: None }
    }
}

impl<K, V> Deref for UndoMap<K, V> {
    type Target = HashMap<K, V>;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.map
    }
}

impl<K: Clone + Eq + Hash, V> UndoMap<K, V> {
    pub fn insert(&mut self, key: K, value: V) {
        match &mut self.log {
            Some(log) => log.push((key.clone(), self.map.insert(key, value))),
            None => _ = self.map.insert(key, value),
        }
    }

    /// Inserts unless the key is there, and returns whether it did.
    #[inline]
    pub fn insert_new(&mut self, key: K, value: V) -> bool {
        let Entry::Vacant(place) = self.map.entry(key) else { return false };
        if let Some(log) = &mut self.log {
            log.push((place.key().clone(), None));
        }
        place.insert(value);
        true
    }

    /// Returns whether the key was there.
    #[inline]
    pub fn remove(&mut self, key: &K) -> bool {
        let Some((key, value)) = self.map.remove_entry(key) else { return false };
        if let Some(log) = &mut self.log {
            log.push((key, Some(value)));
        }
        true
    }

    pub fn clear(&mut self) {
        match &mut self.log {
            Some(log) => log.extend(self.map.drain().map(|(key, value)| (key, Some(value)))),
            None => self.map.clear(),
        }
    }

    #[inline]
    pub fn settle(&mut self, changes: Changes) {
        let log = self.log.get_or_insert_default();
        if changes == Changes::Keep {
            log.clear();
        }
        while let Some((key, old)) = log.pop() {
            match old {
                Some(value) => self.map.insert(key, value),
                None => self.map.remove(&key),
            };
        }
    }
}
