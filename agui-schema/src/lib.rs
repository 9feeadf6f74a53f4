//! Generative UI: a model's JSON, streamed into schema-checked components.
//!
//! | To | Use |
//! |---|---|
//! | read JSON while it is being written | [`PartialJson`], or [`ToolArguments`] for tool calls |
//! | say which components exist | [`Registry`] |
//! | turn a model's deltas into events that draw one | [`ComponentStream`] |
//! | get the protocol's own JSON Schema | [`protocol`] |
//!
//! ```
//! use agui_schema::{Level, Registry};
//! use serde_json::json;
//!
//! let mut registry = Registry::new();
//! registry.register("list", json!({
//!     "properties": { "items": { "type": "array", "items": { "type": "string" } } },
//!     "required": ["items"],
//! }))?;
//!
//! let rendered = registry.render(r#"Sure! {"type": "list", "items": ["tea", 1.50,]"#);
//! assert_eq!(rendered.level, Level::Repaired);
//! assert_eq!(rendered.component, Some(json!({ "type": "list", "items": ["tea", "1.50"] })));
//! # Ok::<(), agui_schema::SchemaError>(())
//! ```

pub mod protocol;

mod component;
mod json;
mod limits;
mod registry;
mod schema;

pub use schemars;

pub use self::component::{ComponentStream, Level, Reason, Rendered};
pub use self::json::{CompleteJson, JsonChange, JsonError, JsonPath, PartialJson, ToolArguments};
pub use self::limits::Limits;
pub use self::registry::{Registry, SchemaError};
