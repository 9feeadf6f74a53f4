//! A history that any provider can accept, before it is put in that provider's words.

use std::borrow::Cow;
use std::fmt;

use agui_core::MessageId;
use serde_json::Value;

use super::ids::CallIds;
use super::media::Media;
use super::settings::Request;
use crate::origin;

/// What a provider requires of a history.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Needs {
    /// Its id in lower case, such as `anthropic`. It gets only the sealed values and the file
    /// handles that have this name.
    pub name: &'static str,
    /// The ids that it accepts for a call.
    pub call_ids: CallIds,
    /// The history must start and end with the user's turn, or with the results of calls.
    pub user_first_and_last: bool,
    /// A tool's result may have media. If not, those follow the results as the user's.
    pub media_in_results: bool,
}

impl Needs {
    /// Those of a provider that requires nothing more than all do.
    pub const fn new(name: &'static str) -> Self {
        Self { name, call_ids: CallIds::Any, user_first_and_last: false, media_in_results: false }
    }
}

/// All that goes into a request.
#[derive(Debug)]
#[non_exhaustive]
pub struct Prompt<'a> {
    /// The model and its settings.
    pub request: &'a Request,
    /// All instructions and the context, as one text. It may be empty.
    pub system: String,
    /// The conversation. None of its entries is empty.
    pub entries: Vec<Entry<'a>>,
    /// The tools that the model may call.
    pub tools: Vec<Tool<'a>>,
}

/// A message of the user's, or one of the model's with the results of its calls.
#[derive(Debug)]
pub enum Entry<'a> {
    /// What the user sent.
    User(Vec<Part<'a>>),
    /// What the model answered.
    Reply(Reply<'a>),
}

/// Part of a user's message or of a tool's result.
#[derive(Debug)]
pub enum Part<'a> {
    /// Text that is not blank.
    Text(Cow<'a, str>),
    /// Media that the provider [takes](crate::Provider::takes).
    Media(Media<'a>),
}

/// One message of the model's.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Reply<'a> {
    /// The reasoning that came before it.
    pub reasoning: Vec<Said<'a>>,
    /// Its text, which is empty or not blank.
    pub answer: Said<'a>,
    /// Its calls that have a result. The others are left out.
    pub calls: Vec<Exchange<'a>>,
}

/// Text or reasoning of the model's.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Said<'a> {
    /// The text.
    pub text: Cow<'a, str>,
    /// What the provider wants back with it.
    pub kept: Kept<'a>,
}

/// A call and its result.
#[derive(Debug)]
#[non_exhaustive]
pub struct Exchange<'a> {
    /// An id that the provider accepts, and that no other call has.
    pub id: Cow<'a, str>,
    /// The tool. If the model made up a name that providers refuse, this is one that they accept.
    pub name: Cow<'a, str>,
    /// A JSON object, which is `{}` for a call that was cut off. A custom tool's are its text.
    pub arguments: Cow<'a, str>,
    /// What the provider wants back with the call.
    pub kept: Kept<'a>,
    /// The result, which may be empty. It starts with the error, if there was one.
    pub result: Vec<Part<'a>>,
    /// Whether the tool failed.
    pub is_error: bool,
}

/// What this provider's reader [sealed](crate::Pieces::seal). It is empty for another provider's.
///
/// It has been through the client, so it may have been changed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Kept<'a> {
    pub(super) sealed: Option<&'a str>,
    pub(super) details: Option<&'a Value>,
}

/// A tool that the model may call.
#[derive(Debug)]
#[non_exhaustive]
pub struct Tool<'a> {
    /// Its name.
    pub name: &'a str,
    /// What it does.
    pub description: &'a str,
    /// The JSON Schema of its arguments, as JSON text.
    pub parameters: Cow<'a, str>,
}

/// A part of a message that was left out of a request.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Skipped {
    /// The message that has it.
    pub message_id: MessageId,
    /// Its type, such as `image`.
    pub kind: &'static str,
}

impl<'a> Prompt<'a> {
    /// The entries in runs of one speaker, for a provider whose roles must alternate. Only the last
    /// reply of a run may have calls.
    pub fn turns(&self) -> impl Iterator<Item = &[Entry<'a>]> {
        self.entries.chunk_by(|first, second| match (first, second) {
            (Entry::User(_), Entry::User(_)) => true,
            (Entry::Reply(reply), Entry::Reply(_)) => reply.calls.is_empty(),
            _ => false,
        })
    }

    /// About the bytes that its JSON takes.
    pub(super) fn size_hint(&self) -> usize {
        const FOR_EACH_ITEM: usize = 128;
        let of_parts = |parts: &[Part<'_>]| parts.iter().map(Part::len).sum::<usize>();
        let mut size = self.system.len();
        for entry in &self.entries {
            size += FOR_EACH_ITEM + of_parts(entry.parts());
            let Some(reply) = entry.reply() else { continue };
            size += reply.answer.text.len();
            for call in &reply.calls {
                size += 2 * FOR_EACH_ITEM + call.arguments.len() + of_parts(&call.result);
            }
        }
        for tool in &self.tools {
            size += FOR_EACH_ITEM + tool.description.len() + tool.parameters.len();
        }
        size + size / 8
    }
}

impl<'a> Entry<'a> {
    /// The parts of a user's message. A reply has none.
    pub fn parts(&self) -> &[Part<'a>] {
        match self {
            Self::User(parts) => parts,
            Self::Reply(_) => &[],
        }
    }

    /// The reply, if it is one.
    pub fn reply(&self) -> Option<&Reply<'a>> {
        match self {
            Self::User(_) => None,
            Self::Reply(reply) => Some(reply),
        }
    }
}

impl Part<'_> {
    /// Its text, if it is text.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Media(_) => None,
        }
    }

    fn len(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Media(media) => media.value.len(),
        }
    }
}

impl Exchange<'_> {
    /// The text parts of the result, as one.
    pub fn result_text(&self) -> Cow<'_, str> {
        join(self.result.iter().filter_map(Part::text))
    }

    /// The arguments, for a provider that takes them as a JSON object and has no custom tools.
    pub(crate) fn arguments_object(&self) -> &str {
        if self.kept.kind() == Some(origin::CUSTOM) { "{}" } else { &self.arguments }
    }
}

impl<'a> Kept<'a> {
    /// The sealed value.
    pub fn sealed(self) -> Option<&'a str> {
        self.sealed
    }

    /// One of the details, if it is a string.
    pub fn detail(self, key: &str) -> Option<&'a str> {
        self.details?.get(key)?.as_str()
    }

    pub(crate) fn kind(self) -> Option<&'a str> {
        self.detail(origin::KIND)
    }

    /// The JSON of a block that only the provider understands, if that is what was sealed.
    pub(crate) fn block(self) -> Option<&'a str> {
        self.sealed.filter(|_| self.kind() == Some(origin::BLOCK))
    }
}

impl fmt::Display for Skipped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the provider cannot take the {} in message {:?}", self.kind, self.message_id)
    }
}

/// The texts that are not empty, as paragraphs.
pub(crate) fn join<'a>(texts: impl IntoIterator<Item = &'a str>) -> Cow<'a, str> {
    let mut texts = texts.into_iter().filter(|text| !text.is_empty());
    let mut joined = Cow::from(texts.next().unwrap_or_default());
    for text in texts {
        joined.to_mut().extend(["\n\n", text]);
    }
    joined
}
