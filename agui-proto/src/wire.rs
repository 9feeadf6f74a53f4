//! Protobuf's encoding of fields: a key with the field's number and wire type, and then its value.

use agui_core::{Rule, Violation};
use integer_encoding::VarInt;

const VARINT: u64 = 0;
const EIGHT_BYTES: u64 = 1;
const LENGTH_PREFIXED: u64 = 2;
const GROUP_START: u64 = 3;
const GROUP_END: u64 = 4;
const FOUR_BYTES: u64 = 5;

const MAX_FIELD_NUMBER: u64 = (1 << 29) - 1;
const MAX_VARINT_LEN: usize = 10;

pub(crate) type Read<T = ()> = Result<T, Violation>;

/// A field's value, in one of the wire types that the schema uses.
#[derive(Clone, Copy)]
pub(crate) enum Wire<'a> {
    Varint(u64),
    Double(f64),
    Bytes(&'a [u8]),
}

impl<'a> Wire<'a> {
    pub fn bytes(self) -> Read<&'a [u8]> {
        match self {
            Self::Bytes(bytes) => Ok(bytes),
            _ => Err(wrong_type()),
        }
    }
}

#[cold]
pub(crate) fn malformed(problem: impl std::fmt::Display) -> Violation {
    let message = format_args!("the frame is not a protobuf event: {problem}");
    Violation::new(Rule::InvalidJson, "", message)
}

pub(crate) fn wrong_type() -> Violation {
    malformed("a field has the wrong wire type")
}

/// Calls `each` with the number and the value of every field of a message. Groups and four-byte
/// values are skipped, since only a later version's fields can have those types.
#[inline]
pub(crate) fn scan<'a>(mut bytes: &'a [u8], mut each: impl FnMut(u32, Wire<'a>) -> Read) -> Read {
    let mut open_groups = 0usize;
    while !bytes.is_empty() {
        let key = read_varint(&mut bytes)?;
        let number = key >> 3;
        if !(1..=MAX_FIELD_NUMBER).contains(&number) {
            return Err(malformed("a field's number is out of range"));
        }
        let value = match key & 7 {
            VARINT => Wire::Varint(read_varint(&mut bytes)?),
            EIGHT_BYTES => {
                let double = take(&mut bytes, 8)?.try_into().map_err(malformed)?;
                Wire::Double(f64::from_le_bytes(double))
            }
            LENGTH_PREFIXED => {
                let length = read_varint(&mut bytes)?;
                Wire::Bytes(take(&mut bytes, length)?)
            }
            FOUR_BYTES => {
                take(&mut bytes, 4)?;
                continue;
            }
            GROUP_START => {
                open_groups += 1;
                continue;
            }
            GROUP_END if open_groups > 0 => {
                open_groups -= 1;
                continue;
            }
            _ => return Err(wrong_type()),
        };
        if open_groups == 0 {
            each(number as u32, value)?;
        }
    }
    if open_groups > 0 {
        return Err(malformed("a group has no end"));
    }
    Ok(())
}

#[inline]
fn read_varint(bytes: &mut &[u8]) -> Read<u64> {
    let (value, length) = u64::decode_var(bytes).ok_or_else(|| malformed("a varint is broken"))?;
    *bytes = &bytes[length..];
    Ok(value)
}

#[inline]
fn take<'a>(bytes: &mut &'a [u8], length: u64) -> Read<&'a [u8]> {
    let length = usize::try_from(length).unwrap_or(usize::MAX);
    bytes.split_off(..length).ok_or_else(|| malformed("a field is longer than its message"))
}

pub(crate) fn write_integer(number: u32, value: u64, out: &mut Vec<u8>) {
    write_key(number, VARINT, out);
    write_varint(value, out);
}

pub(crate) fn write_double(number: u32, value: f64, out: &mut Vec<u8>) {
    write_key(number, EIGHT_BYTES, out);
    out.extend_from_slice(&value.to_le_bytes());
}

pub(crate) fn write_string(number: u32, text: &str, out: &mut Vec<u8>) {
    write_key(number, LENGTH_PREFIXED, out);
    write_varint(text.len() as u64, out);
    out.extend_from_slice(text.as_bytes());
}

/// Writes a message whose length is not known yet. It leaves one byte for the length, which is
/// nearly always enough, and moves the message if it was not.
pub(crate) fn write_message(number: u32, out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    write_key(number, LENGTH_PREFIXED, out);
    let at = out.len();
    out.push(0);
    write(out);
    let length = (out.len() - at - 1) as u64;
    let lacking = length.required_space() - 1;
    if lacking > 0 {
        out.splice(at..at, std::iter::repeat_n(0, lacking));
    }
    length.encode_var(&mut out[at..]);
}

#[inline]
fn write_key(number: u32, wire_type: u64, out: &mut Vec<u8>) {
    write_varint(u64::from(number) << 3 | wire_type, out);
}

#[inline]
fn write_varint(value: u64, out: &mut Vec<u8>) {
    // Every key and most lengths are one byte, which needs no buffer.
    if value < 0x80 {
        out.push(value as u8);
        return;
    }
    let mut buffer = [0; MAX_VARINT_LEN];
    let length = value.encode_var(&mut buffer);
    out.extend_from_slice(&buffer[..length]);
}
