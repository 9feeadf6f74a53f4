//! The string types: ids, which are shared, and deltas, which are inline.

use std::borrow::{Borrow, Cow};
use std::fmt;
use std::ops::Deref;

use arcstr::ArcStr;
use compact_str::CompactString;
use serde::Deserializer;

use crate::json::{self, Read, Reading, Source, Wire};

macro_rules! string_types {
    ($( $(#[$doc:meta])* $name:ident($inner:ty); )*) => {$(
        $(#[$doc])*
        #[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub(crate) $inner);

        impl $name {
            /// The text.
            #[inline]
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl Deref for $name {
            type Target = str;

            #[inline]
            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl AsRef<str> for $name {
            fn as_ref(&self) -> &str {
                self
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                self
            }
        }

        impl From<&Self> for $name {
            #[inline]
            fn from(text: &Self) -> Self {
                text.clone()
            }
        }

        impl From<$name> for String {
            fn from(text: $name) -> Self {
                text.as_str().into()
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(self.as_str(), f)
            }
        }

        crate::json::shown_as_str!($name);
        crate::json::json_schema_impl!($name, |generator| String::json_schema(generator));
        string_types!(@from $name: &str, String, &String, Cow<'_, str>);
        string_types!(@eq $name: str, &str, String);
    )*};
    (@from $name:ident: $($source:ty),*) => {$(
        impl From<$source> for $name {
            #[inline]
            fn from(text: $source) -> Self {
                Self(text.into())
            }
        }
    )*};
    (@eq $name:ident: $($other:ty),*) => {$(
        impl PartialEq<$other> for $name {
            fn eq(&self, other: &$other) -> bool {
                self.as_str() == &other[..]
            }
        }
    )*};
}

macro_rules! ids {
    ($( $(#[$doc:meta])* $name:ident; )*) => {$(
        string_types! {
            $(#[$doc])*
            ///
            /// An opaque string that is cheap to clone.
            $name(ArcStr);
        }
        impl Wire for $name {
            #[inline(always)]
            fn read<'de, D: Deserializer<'de>, S: Source>(de: D, cx: &mut Reading<S>) -> Read<Self, D::Error> {
                Ok(Some(Self(cx.share_id(&json::read_str(de)?))))
            }

            json::written_as_str!();
        }
    )*};
}

ids! {
    /// Names a conversation.
    ThreadId;
    /// Names one run of an agent within its thread.
    RunId;
    /// Names a message or a reasoning span within its thread.
    MessageId;
    /// Names a tool call.
    ToolCallId;
    /// Names one invocation of a subagent.
    SubagentRunId;
    /// Names an interrupt within its run.
    InterruptId;
}

string_types! {
    /// A piece of streamed text or of tool arguments. Up to 24 bytes need no allocation.
    Delta(CompactString);
}

impl Wire for Delta {
    #[inline]
    fn read<'de, D: Deserializer<'de>, S: Source>(
        de: D,
        _: &mut Reading<S>,
    ) -> Read<Self, D::Error> {
        json::read_str_into(de).map(|text| Some(Self(text)))
    }

    json::written_as_str!();
}

impl Delta {
    /// Appends text, as when deltas are merged.
    pub fn push_str(&mut self, text: &str) {
        self.0.push_str(text);
    }
}
