//! Standard output, and keeping a peer's text from driving the terminal.

use std::borrow::Cow;
use std::io::{self, BufWriter, StdoutLock, Write};

/// Standard output for a command whose exit status is a verdict. That must not change when a reader
/// such as `head` leaves early.
pub struct Output(BufWriter<StdoutLock<'static>>);

impl Output {
    pub fn new() -> Self {
        Self(BufWriter::new(io::stdout().lock()))
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        unless_gone(self.0.write(bytes), bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        unless_gone(self.0.flush(), ())
    }
}

fn unless_gone<T>(result: io::Result<T>, as_if_written: T) -> io::Result<T> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(as_if_written),
        result => result,
    }
}

/// Control characters other than newline and tab, and those that turn the direction of a line.
pub fn is_unsafe(character: char) -> bool {
    character.is_control() && !matches!(character, '\n' | '\t')
        || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Spells out what is unsafe.
pub fn safe(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let spell = |character: char| {
        if is_unsafe(character) { character.escape_default().to_string() } else { character.into() }
    };
    text.chars().map(spell).collect::<String>().into()
}

/// Also spells out newlines, so that the text cannot pose as another line of a report.
pub fn line(text: &str) -> String {
    safe(text).replace('\n', "\\n")
}
