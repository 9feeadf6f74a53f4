//! Streams to measure on, and the ways to cut them into chunks.

use std::fmt::{self, Write};
use std::io;
use std::path::Path;

use bytes::Bytes;
use fastrand::Rng;

const SEED: u64 = 0x00a6_0001;
const MESSAGES: usize = 20;
const DELTAS_PER_MESSAGE: usize = 1000;

/// The bytes of one SSE response.
#[derive(Clone, Debug)]
pub struct Workload {
    /// Its name in reports.
    pub name: String,
    /// The whole body.
    pub body: Bytes,
}

/// How a body is cut into chunks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cut {
    /// One frame in each chunk, as from a live agent.
    Event,
    /// Chunks of this many bytes.
    Size(usize),
}

impl Cut {
    /// The cuts that are reported.
    pub const ALL: [Self; 4] = [Self::Event, Self::Size(7), Self::Size(1460), Self::Size(16384)];
}

impl fmt::Display for Cut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Event => f.pad("event"),
            Self::Size(size) => size.fmt(f),
        }
    }
}

impl Workload {
    /// A recorded response, named by its path.
    pub fn load(path: &Path) -> io::Result<Self> {
        Ok(Self { name: path.display().to_string(), body: std::fs::read(path)?.into() })
    }

    /// The text streams, and then the other shapes.
    pub fn all() -> Vec<Self> {
        Self::texts().into_iter().chain(crate::shapes::all()).collect()
    }

    /// Seeded text-delta streams in the shapes that real producers give them.
    fn texts() -> Vec<Self> {
        let plain = Style { id_prefix: "", timestamps: false, spaced: false, sorted: false };
        let styles = [
            ("pydantic-ai", Style { timestamps: true, ..plain }),
            ("langgraph", Style { id_prefix: "lc_run--", ..plain }),
            ("agent-framework", plain),
            ("python-json", Style { spaced: true, ..plain }),
            ("sorted-keys", Style { timestamps: true, sorted: true, ..plain }),
        ];
        styles.map(|(name, style)| Self { name: name.into(), body: style.text_run().into() }).into()
    }

    /// The body in chunks.
    pub fn chunks(&self, cut: Cut) -> Vec<Bytes> {
        let body = &self.body;
        let ends_frame =
            |end: &usize| body[..*end].ends_with(b"\n\n") || body[..*end].ends_with(b"\r\n\r\n");
        let mut ends: Vec<_> = match cut {
            Cut::Event => (1..body.len()).filter(ends_frame).collect(),
            Cut::Size(size) => (size..body.len()).step_by(size).collect(),
        };
        ends.push(body.len());
        ends.into_iter()
            .scan(0, |start, end| Some(body.slice(std::mem::replace(start, end)..end)))
            .collect()
    }
}

#[derive(Clone, Copy)]
struct Style {
    id_prefix: &'static str,
    timestamps: bool,
    /// As Python's `json.dumps` writes: spaces after separators, and only ASCII.
    spaced: bool,
    /// As a map with sorted keys writes, so `type` comes last.
    sorted: bool,
}

impl Style {
    fn text_run(self) -> String {
        let mut writer = Writer {
            style: self,
            rng: Rng::with_seed(SEED),
            clock: 1_800_000_000_000,
            body: String::new(),
        };
        let run = [("threadId", &*writer.uuid()), ("runId", &*writer.uuid())];
        writer.event("RUN_STARTED", &run);
        for _ in 0..MESSAGES {
            let id = format!("{}{}", self.id_prefix, writer.uuid());
            writer.event("TEXT_MESSAGE_START", &[("messageId", &id), ("role", "assistant")]);
            for _ in 0..DELTAS_PER_MESSAGE {
                let delta = writer.token();
                writer.event("TEXT_MESSAGE_CONTENT", &[("messageId", &id), ("delta", &delta)]);
            }
            writer.event("TEXT_MESSAGE_END", &[("messageId", &id)]);
        }
        writer.event("RUN_FINISHED", &run);
        writer.body
    }

    fn quote(self, text: &str) -> String {
        let mut quoted = String::new();
        for character in serde_json::Value::from(text).to_string().chars() {
            if character.is_ascii() || !self.spaced {
                quoted.push(character);
            } else {
                for unit in character.encode_utf16(&mut [0; 2]).iter() {
                    write!(quoted, "\\u{unit:04x}").unwrap();
                }
            }
        }
        quoted
    }
}

struct Writer {
    style: Style,
    rng: Rng,
    clock: u64,
    body: String,
}

impl Writer {
    fn uuid(&mut self) -> String {
        [8, 4, 4, 4, 12]
            .map(|length| (0..length).map(|_| self.rng.digit(16)).collect::<String>())
            .join("-")
    }

    /// Mostly words, with the punctuation, Markdown, Chinese and emoji of a chat answer.
    fn token(&mut self) -> String {
        let rng = &mut self.rng;
        let mut pick = |choices: &[&str]| choices[rng.usize(..choices.len())].to_owned();
        let (mark, escaped, emoji) = (
            pick(&[",", ".", ":", " **", "`"]),
            pick(&["\n", "\n\n", " \"", "\\"]),
            pick(&[" 🚀", "✅"]),
        );
        match rng.u8(..100) {
            0..70 => {
                std::iter::once(' ').chain((0..rng.usize(1..=9)).map(|_| rng.lowercase())).collect()
            }
            70..82 => mark,
            82..88 => escaped,
            88..99 => (0..rng.usize(1..=2)).map(|_| rng.char('一'..='龥')).collect(),
            _ => emoji,
        }
    }

    fn event(&mut self, kind: &str, fields: &[(&str, &str)]) {
        self.clock += self.rng.u64(1..8);
        let mut members = vec![("type", self.style.quote(kind))];
        members.extend(self.style.timestamps.then(|| ("timestamp", self.clock.to_string())));
        members.extend(fields.iter().map(|&(key, value)| (key, self.style.quote(value))));
        if self.style.sorted {
            members.sort();
        }
        let (colon, comma) = if self.style.spaced { (": ", ", ") } else { (":", ",") };
        let members: Vec<_> =
            members.iter().map(|(key, value)| format!("\"{key}\"{colon}{value}")).collect();
        write!(self.body, "data: {{{}}}\n\n", members.join(comma)).unwrap();
    }
}
