//! The standard's algorithm, step by step, on a whole stream.

use crate::Owned;

pub fn decode(body: &[u8]) -> Vec<Owned> {
    let text = String::from_utf8_lossy(body);
    let text =
        text.strip_prefix('\u{feff}').unwrap_or(&text).replace("\r\n", "\n").replace('\r', "\n");
    let (mut event, mut data, mut id) = ("", String::new(), "");
    let mut frames = Vec::new();
    for line in text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')) {
        let (name, value) = line.split_once(':').unwrap_or((line, ""));
        let value = value.strip_prefix(' ').unwrap_or(value);
        match name {
            _ if line.is_empty() => {
                if data.pop().is_some() {
                    frames.push(
                        [if event.is_empty() { "message" } else { event }, &data, id]
                            .map(String::from),
                    );
                }
                (event, data) = ("", String::new());
            }
            "event" => event = value,
            "data" => data = data + value + "\n",
            "id" if !value.contains('\0') => id = value,
            _ => {}
        }
    }
    frames
}
