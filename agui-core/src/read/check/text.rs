//! What is legal in text, and still spoils it for the reader.

use super::findings::Findings;
use crate::rules::Rule;
use crate::types::Event;

/// What gives away a stack trace of Python, JavaScript and Java, Rust, Go and .NET.
const TRACE_MARKS: [&str; 6] = [
    "Traceback (most recent call last)",
    "\n    at ",
    "\n\tat ",
    "panicked at ",
    "[running]:\n",
    "\n   at ",
];

#[inline]
pub(super) fn check(event: &Event, findings: &mut Findings) {
    let text = match event {
        Event::TextMessageContent(content) => content.delta.as_str(),
        Event::ReasoningMessageContent(content) => &content.delta,
        Event::RunError(error) => return check_error(&error.message, findings),
        Event::SubagentError(error) => return check_error(&error.message, findings),
        _ => return,
    };
    let is_control = |byte: u8| byte.is_ascii_control() & !matches!(byte, b'\n' | b'\r' | b'\t');
    // One pass without an early exit, which vectorises. 0xEF is the first byte of U+FFFD.
    if !text.bytes().fold(false, |found, byte| found | is_control(byte) | (byte == 0xef)) {
        return;
    }
    if text.bytes().any(is_control) {
        findings.add(Rule::ControlCharacters, "/delta", "the text has a control character");
    }
    if text.contains(char::REPLACEMENT_CHARACTER) {
        findings.add(Rule::BrokenCharacters, "/delta", "the text has U+FFFD");
    }
}

fn check_error(message: &str, findings: &mut Findings) {
    if TRACE_MARKS.iter().any(|mark| message.contains(mark)) {
        findings.add(Rule::StackTrace, "/message", "the message has a stack trace");
    }
}
