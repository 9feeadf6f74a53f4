//! A message to its event's JSON. What the JSON means is for `agui-core` to judge.

use agui_core::{Rule, Violation};
use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};

use crate::schema::{BASE, BASE_FIELD, EVENTS, Fields, Kind, PART, REQUIRED_LISTS, any};

/// Deeper than JSON may be, so that its limit is the one that shows.
const MAX_DEPTH: usize = 256;

type Read<T = ()> = Result<T, Violation>;

#[derive(Clone, Copy)]
enum Wire<'a> {
    Varint(u64),
    Double(f64),
    Bytes(&'a [u8]),
}

#[cold]
fn malformed(problem: impl std::fmt::Display) -> Violation {
    Violation::new(
        Rule::InvalidJson,
        "",
        format_args!("the frame is not a protobuf event: {problem}"),
    )
}

/// Calls `each` with the number and the value of every field.
#[inline]
fn scan<'a>(mut bytes: &'a [u8], mut each: impl FnMut(u32, Wire<'a>) -> Read) -> Read {
    while !bytes.is_empty() {
        let (number, wire_type) = decode_key(&mut bytes).map_err(malformed)?;
        let take = |bytes: &mut &'a [u8], length: u64| {
            bytes
                .split_off(..usize::try_from(length).unwrap_or(usize::MAX))
                .ok_or_else(|| malformed("a field is longer than its message"))
        };
        let value = match wire_type {
            WireType::Varint => Wire::Varint(decode_varint(&mut bytes).map_err(malformed)?),
            WireType::SixtyFourBit => Wire::Double(f64::from_le_bytes(
                take(&mut bytes, 8)?.try_into().map_err(malformed)?,
            )),
            WireType::LengthDelimited => {
                let length = decode_varint(&mut bytes).map_err(malformed)?;
                Wire::Bytes(take(&mut bytes, length)?)
            }
            _ => {
                skip_field(wire_type, number, &mut bytes, DecodeContext::default())
                    .map_err(malformed)?;
                continue;
            }
        };
        each(number, value)?;
    }
    Ok(())
}

/// The last value of each field with a low number, as all of the schema's are.
#[inline]
fn last_values(bytes: &[u8]) -> Read<[Option<Wire<'_>>; 14]> {
    let mut values = [None; 14];
    scan(bytes, |number, value| {
        values.get_mut(number as usize).into_iter().for_each(|slot| *slot = Some(value));
        Ok(())
    })?;
    Ok(values)
}

/// The one field of a `oneof` that `is_known`, or else any other.
#[inline]
fn arm(bytes: &[u8], is_known: impl Fn(u32) -> bool) -> Read<Option<(u32, Wire<'_>)>> {
    let (mut known, mut other) = (None, None);
    scan(bytes, |number, value| match is_known(number) {
        true if known.replace((number, value)).is_some() => {
            Err(malformed("a oneof has two values"))
        }
        _ => {
            other = Some((number, value));
            Ok(())
        }
    })?;
    Ok(known.or(other))
}

impl<'a> Wire<'a> {
    fn bytes(self) -> Read<&'a [u8]> {
        if let Self::Bytes(bytes) = self {
            Ok(bytes)
        } else {
            Err(malformed("a field has the wrong wire type"))
        }
    }
}

pub(crate) fn event<'a>(bytes: &[u8], json: &'a mut Vec<u8>) -> Read<&'a str> {
    json.clear();
    let mut out = Json(json);
    let (number, value) = arm(bytes, |number| number as usize <= EVENTS.len())?
        .ok_or_else(|| malformed("it is empty"))?;
    out.raw(r#"{"type":""#);
    if let Some(schema) = EVENTS.get(number as usize - 1) {
        let values = last_values(value.bytes()?)?;
        out.raw(schema.name).raw("\"");
        if let Some(base) = values[BASE_FIELD as usize] {
            out.members(BASE, base.bytes()?, &last_values(base.bytes()?)?)?;
        }
        out.members(schema.fields, value.bytes()?, &values)?;
    } else {
        out.raw(&format!("protobuf event {number}\""));
    }
    out.raw("}");
    str::from_utf8(json).map_err(malformed)
}

struct Json<'a>(&'a mut Vec<u8>);

impl Json<'_> {
    #[inline]
    fn raw(&mut self, text: &str) -> &mut Self {
        self.0.extend_from_slice(text.as_bytes());
        self
    }

    #[inline]
    fn comma(&mut self) -> &mut Self {
        self.raw(if matches!(self.0.last(), Some(b'{' | b'[')) { "" } else { "," })
    }

    #[inline]
    fn key(&mut self, name: &str) -> &mut Self {
        self.comma().raw("\"").raw(name).raw("\":")
    }

    /// Its UTF-8 is checked with the whole event's.
    #[inline]
    fn string(&mut self, bytes: &[u8]) -> Read {
        if bytes
            .iter()
            .fold(false, |found, &byte| found | (byte < 0x20) | (byte == b'"') | (byte == b'\\'))
        {
            return serde_json::to_writer(&mut *self.0, str::from_utf8(bytes).map_err(malformed)?)
                .map_err(malformed);
        }
        self.raw("\"").0.extend_from_slice(bytes);
        self.raw("\"");
        Ok(())
    }

    fn members(&mut self, fields: Fields, bytes: &[u8], values: &[Option<Wire<'_>>]) -> Read {
        let named = |wanted| {
            fields
                .iter()
                .filter(move |(_, name, _)| *name == wanted)
                .filter_map(|(number, ..)| values[*number as usize])
        };
        for &(number, name, kind) in fields {
            match (kind, values[number as usize]) {
                (Kind::InOutcome(_), _) | (Kind::Outcome, None | Some(Wire::Bytes([]))) => {}
                (Kind::Outcome, Some(outcome)) => {
                    self.key(name).raw(r#"{"type":"#).string(outcome.bytes()?)?;
                    for &(number, name, kind) in fields {
                        if let (Kind::InOutcome(kind), Some(_)) = (kind, values[number as usize]) {
                            self.key(name).list(number, *kind, bytes)?;
                        }
                    }
                    self.raw("}");
                }
                (Kind::Parts, _) if named(name).count() > 1 => {
                    return Err(malformed("content comes in two forms"));
                }
                (Kind::Texts | Kind::Many(_) | Kind::Parts, Some(_)) => {
                    self.key(name).list(number, kind, bytes)?
                }
                (_, Some(value)) => self.key(name).value(kind, value, 0)?,
                (Kind::Text, None) => _ = self.key(name).raw(r#""""#),
                (Kind::Choice(_), None) => self.key(name).value(kind, Wire::Varint(0), 0)?,
                (Kind::Many(_), None) if REQUIRED_LISTS.contains(&name) => {
                    _ = self.key(name).raw("[]")
                }
                (Kind::Parts, None)
                    if named(name).count() == 0
                        && named("role")
                            .all(|role| matches!(role, Wire::Bytes(b"user" | b"tool"))) =>
                {
                    _ = self.key(name).raw("[]")
                }
                (_, None) => {}
            }
        }
        Ok(())
    }

    fn list(&mut self, wanted: u32, kind: Kind, bytes: &[u8]) -> Read {
        let item = match kind {
            Kind::Many(fields) => Kind::One(fields),
            Kind::Parts => Kind::Union(PART),
            _ => Kind::Text,
        };
        self.between("[]", |out| {
            scan(
                bytes,
                |number, value| {
                    if number == wanted { out.comma().value(item, value, 0) } else { Ok(()) }
                },
            )
        })
    }

    fn between(&mut self, brackets: &str, write: impl FnOnce(&mut Self) -> Read) -> Read {
        write(self.raw(&brackets[..1]))?;
        self.raw(&brackets[1..]);
        Ok(())
    }

    fn value(&mut self, kind: Kind, value: Wire<'_>, depth: usize) -> Read {
        match (kind, value) {
            (Kind::Text | Kind::OptionalText, Wire::Bytes(bytes)) => self.string(bytes),
            (Kind::Integer, Wire::Varint(integer)) => {
                serde_json::to_writer(&mut *self.0, &integer.cast_signed()).map_err(malformed)
            }
            (Kind::Flag, Wire::Varint(flag)) => {
                serde_json::to_writer(&mut *self.0, &(flag != 0)).map_err(malformed)
            }
            (Kind::Choice(names), Wire::Varint(index)) => {
                self.string(names.get(index as usize).unwrap_or(&"unknown").as_bytes())
            }
            (Kind::Any, Wire::Bytes(_)) if depth > MAX_DEPTH => Err(Violation::new(
                Rule::TooDeep,
                "",
                format_args!("a value is nested deeper than {MAX_DEPTH} levels"),
            )),
            (Kind::Any, Wire::Bytes(bytes)) => self.any_value(bytes, depth),
            (Kind::Object, Wire::Bytes(bytes)) => self.between("{}", |out| {
                out.each_entry(bytes, |out, entry| {
                    let [_, key, value, ..] = last_values(entry)?;
                    out.string(key.map_or(Ok(&[][..]), Wire::bytes)?)?;
                    out.raw(":").value(Kind::Any, value.unwrap_or(Wire::Bytes(&[])), depth + 1)
                })
            }),
            (Kind::One(fields), Wire::Bytes(bytes)) => {
                self.between("{}", |out| out.members(fields, bytes, &last_values(bytes)?))
            }
            (Kind::Union(arms), Wire::Bytes(bytes)) => self.between("{}", |out| {
                let found = arm(bytes, |number| number as usize <= arms.len())?;
                let Some((&(_, name, Kind::One(fields)), value)) =
                    found.and_then(|(number, value)| Some((arms.get(number as usize - 1)?, value)))
                else {
                    return out.key("type").string(b"unknown");
                };
                out.key("type").string(name.as_bytes())?;
                out.members(fields, value.bytes()?, &last_values(value.bytes()?)?)
            }),
            _ => Err(malformed("a field has the wrong wire type")),
        }
    }

    /// For `Struct` and `ListValue`, which repeat their first field.
    fn each_entry(&mut self, bytes: &[u8], write: impl Fn(&mut Self, &[u8]) -> Read) -> Read {
        scan(
            bytes,
            |number, entry| if number == 1 { write(self.comma(), entry.bytes()?) } else { Ok(()) },
        )
    }

    fn any_value(&mut self, bytes: &[u8], depth: usize) -> Read {
        match arm(bytes, |number| number <= any::LIST)? {
            Some((any::NUMBER, Wire::Double(number)))
                if number.fract() == 0.0 && number.abs() < 2f64.powi(63) =>
            {
                self.value(Kind::Integer, Wire::Varint((number as i64).cast_unsigned()), depth)
            }
            Some((any::NUMBER, Wire::Double(number))) => {
                serde_json::to_writer(&mut *self.0, &number).map_err(malformed)
            }
            Some((any::NUMBER, _)) => Err(malformed("a field has the wrong wire type")),
            Some((any::STRING, text)) => self.value(Kind::Text, text, depth),
            Some((any::BOOL, flag)) => self.value(Kind::Flag, flag, depth),
            Some((any::OBJECT, object)) => self.value(Kind::Object, object, depth),
            Some((any::LIST, list)) => self.between("[]", |out| {
                out.each_entry(list.bytes()?, |out, item| {
                    out.value(Kind::Any, Wire::Bytes(item), depth + 1)
                })
            }),
            _ => {
                self.raw("null");
                Ok(())
            }
        }
    }
}
