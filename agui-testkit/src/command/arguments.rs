//! Kinds of argument that several commands take.

use std::time::Duration;

use agui_core::dialect::{AgUi, Compact, Dialect};

use crate::container::Container;

/// What a stream speaks, as `--dialect` and `--to` name it.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Wire {
    AgUi,
    Compact,
    /// AG-UI in the protobuf binding.
    Protobuf,
}

impl Wire {
    pub fn dialect(self) -> &'static dyn Dialect {
        match self {
            Self::AgUi | Self::Protobuf => &AgUi,
            Self::Compact => &Compact,
        }
    }

    pub fn media_type(self) -> &'static str {
        if self == Self::Protobuf { agui_proto::MEDIA_TYPE } else { "text/event-stream" }
    }

    /// `text` makes the container for a stream that is not protobuf.
    pub fn container(self, text: fn(usize) -> Container) -> Container {
        let max_size = agui_core::Limits::default().event_size;
        if self == Self::Protobuf { Container::protobuf(max_size) } else { text(max_size) }
    }
}

pub fn seconds(text: &str) -> anyhow::Result<Duration> {
    Ok(Duration::try_from_secs_f32(text.parse()?)?.min(Duration::from_secs(u32::MAX.into())))
}
