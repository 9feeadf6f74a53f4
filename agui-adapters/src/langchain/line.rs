//! One event of `astream_events`, whose members are parsed only when they are needed.

use serde::Deserialize;
use serde_json::Value;

use crate::error::Error;
use crate::json::{Lazy, Str, parse, required};

#[derive(Deserialize)]
pub(super) struct Line<'a> {
    #[serde(borrow)]
    pub event: Str<'a>,
    pub run_id: Lazy<'a>,
    name: Lazy<'a>,
    pub data: Lazy<'a>,
    tags: Lazy<'a>,
    pub metadata: Lazy<'a>,
    pub parent_ids: Lazy<'a>,
}

#[derive(Default, Deserialize)]
pub(super) struct Data<'a> {
    #[serde(borrow)]
    pub chunk: Lazy<'a>,
    pub input: Lazy<'a>,
    pub output: Lazy<'a>,
    pub error: Lazy<'a>,
}

impl<'a> Line<'a> {
    pub fn name(&self) -> Result<String, Error> {
        parse(required(self.name, "name")?)
    }

    pub fn data(&self) -> Result<Data<'a>, Error> {
        self.data.map_or_else(|| Ok(Data::default()), parse)
    }

    pub fn has_tag(&self, test: impl Fn(&str) -> bool) -> Result<bool, Error> {
        let tags: Vec<Str<'_>> = self.tags.map(parse).transpose()?.unwrap_or_default();
        Ok(tags.iter().any(|tag| test(tag)))
    }
}

/// The members of an object that `dumps` may have wrapped.
pub(super) fn unwrapped(value: &Value) -> &Value {
    if value["type"] == "constructor" { &value["kwargs"] } else { value }
}
