//! A message to its event's JSON. What the JSON means is for `agui-core` to judge.

use agui_core::{Rule, Violation};

use crate::schema::{
    BASE, BASE_FIELD, EVENTS, FIELD_SLOTS, Field, Fields, Kind, REQUIRED_LISTS, any,
};
use crate::wire::{Read, Wire, malformed, scan, wrong_type};

/// Deeper than JSON may be, so that the limit on JSON is the one that a user sees.
const MAX_DEPTH: usize = 256;

/// The last value of each field of a message, by its number.
type Values<'a> = [Option<Wire<'a>>; FIELD_SLOTS];

#[inline]
fn last_values(bytes: &[u8]) -> Read<Values<'_>> {
    let mut values = [None; FIELD_SLOTS];
    scan(bytes, |number, value| {
        if let Some(slot) = values.get_mut(number as usize) {
            *slot = Some(value);
        }
        Ok(())
    })?;
    Ok(values)
}

/// The one field of a `oneof` whose arms are numbered from 1 to `count`, or else any other field.
#[inline]
fn arm(bytes: &[u8], count: usize) -> Read<Option<(u32, Wire<'_>)>> {
    let (mut known, mut other) = (None, None);
    scan(bytes, |number, value| {
        if number as usize > count {
            other = Some((number, value));
        } else if known.replace((number, value)).is_some() {
            return Err(malformed("a oneof has two values"));
        }
        Ok(())
    })?;
    Ok(known.or(other))
}

pub(crate) fn event<'a>(bytes: &[u8], json: &'a mut Vec<u8>) -> Read<&'a str> {
    json.clear();
    let mut out = Json(json);
    let (number, value) = arm(bytes, EVENTS.len())?.ok_or_else(|| malformed("it is empty"))?;
    out.raw(r#"{"type":""#);
    if let Some(schema) = EVENTS.get(number as usize - 1) {
        let values = last_values(value.bytes()?)?;
        out.raw(schema.name).raw("\"");
        if let Some(base) = values[BASE_FIELD as usize] {
            out.message(BASE, base.bytes()?)?;
        }
        out.members(schema.fields, value.bytes()?, &values)?;
    } else {
        // A reader then drops it as an unknown event, with a warning.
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

    /// Writes a comma, unless a container has only just opened.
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
        let is_special = |byte: u8| (byte < 0x20) | (byte == b'"') | (byte == b'\\');
        // Without an early exit the loop vectorises.
        if bytes.iter().fold(false, |found, &byte| found | is_special(byte)) {
            let text = str::from_utf8(bytes).map_err(malformed)?;
            return serde_json::to_writer(&mut *self.0, text).map_err(malformed);
        }
        self.raw("\"").0.extend_from_slice(bytes);
        self.raw("\"");
        Ok(())
    }

    fn between(&mut self, brackets: &str, write: impl FnOnce(&mut Self) -> Read) -> Read {
        write(self.raw(&brackets[..1]))?;
        self.raw(&brackets[1..]);
        Ok(())
    }

    /// Writes the members of a message, without braces.
    fn message(&mut self, fields: Fields, bytes: &[u8]) -> Read {
        self.members(fields, bytes, &last_values(bytes)?)
    }

    fn members(&mut self, fields: Fields, bytes: &[u8], values: &Values<'_>) -> Read {
        let values_named = |name| {
            let named = fields.iter().filter(move |field| field.name == name);
            named.filter_map(|field| values[field.number as usize])
        };
        let needs_content =
            || values_named("role").all(|role| matches!(role, Wire::Bytes(b"user" | b"tool")));
        for &Field { number, name, kind } in fields {
            match (kind, values[number as usize]) {
                (Kind::InOutcome(_), _) | (Kind::Outcome, None | Some(Wire::Bytes([]))) => {}
                (Kind::Outcome, Some(outcome)) => {
                    self.key(name).outcome(outcome, fields, bytes, values)?
                }
                (Kind::Parts, _) if values_named(name).count() > 1 => {
                    return Err(malformed("content comes in two forms"));
                }
                (_, Some(_)) if let Some(item) = kind.item() => {
                    self.key(name).list(number, item, bytes)?
                }
                (_, Some(value)) => self.key(name).value(kind, value, 0)?,
                // Protobuf leaves an empty value off the wire, and JSON requires some of them.
                (Kind::Text, None) => _ = self.key(name).raw(r#""""#),
                (Kind::Choice(_), None) => self.key(name).value(kind, Wire::Varint(0), 0)?,
                (Kind::Many(_), None) if REQUIRED_LISTS.contains(&name) => {
                    _ = self.key(name).raw("[]")
                }
                (Kind::Parts, None) if values_named(name).count() == 0 && needs_content() => {
                    self.key(name).raw("[]");
                }
                (_, None) => {}
            }
        }
        Ok(())
    }

    fn outcome(
        &mut self,
        name: Wire<'_>,
        fields: Fields,
        bytes: &[u8],
        values: &Values<'_>,
    ) -> Read {
        self.between("{}", |out| {
            out.key("type").string(name.bytes()?)?;
            for field in fields {
                if let Kind::InOutcome(list) = field.kind
                    && let Some(item) = list.item()
                    && values[field.number as usize].is_some()
                {
                    out.key(field.name).list(field.number, item, bytes)?;
                }
            }
            Ok(())
        })
    }

    /// Writes each value that the message `bytes` has for a repeated field.
    fn list(&mut self, wanted: u32, item: Kind, bytes: &[u8]) -> Read {
        self.between("[]", |out| out.each(wanted, bytes, |out, value| out.value(item, value, 0)))
    }

    fn each(
        &mut self,
        wanted: u32,
        bytes: &[u8],
        write: impl Fn(&mut Self, Wire<'_>) -> Read,
    ) -> Read {
        scan(bytes, |number, value| {
            if number == wanted {
                write(self.comma(), value)?;
            }
            Ok(())
        })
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
            (Kind::Any, Wire::Bytes(bytes)) => self.any_value(bytes, depth),
            (Kind::Object, Wire::Bytes(bytes)) => self.object(bytes, depth),
            (Kind::One(fields), Wire::Bytes(bytes)) => {
                self.between("{}", |out| out.message(fields, bytes))
            }
            (Kind::Union(arms), Wire::Bytes(bytes)) => {
                self.between("{}", |out| out.union(arms, bytes))
            }
            _ => Err(wrong_type()),
        }
    }

    fn union(&mut self, arms: Fields, bytes: &[u8]) -> Read {
        if let Some((number, value)) = arm(bytes, arms.len())?
            && let Some(&Field { name, kind: Kind::One(fields), .. }) =
                arms.get(number as usize - 1)
        {
            self.key("type").string(name.as_bytes())?;
            return self.message(fields, value.bytes()?);
        }
        self.key("type").string(b"unknown")
    }

    fn object(&mut self, bytes: &[u8], depth: usize) -> Read {
        self.between("{}", |out| {
            out.each(any::ENTRY, bytes, |out, entry| {
                let values = last_values(entry.bytes()?)?;
                let [key, value] = [any::KEY, any::VALUE]
                    .map(|number| values[number as usize].unwrap_or(Wire::Bytes(&[])));
                out.string(key.bytes()?)?;
                out.raw(":").value(Kind::Any, value, depth + 1)
            })
        })
    }

    fn any_value(&mut self, bytes: &[u8], depth: usize) -> Read {
        if depth > MAX_DEPTH {
            let message = format_args!("a value is nested deeper than {MAX_DEPTH} levels");
            return Err(Violation::new(Rule::TooDeep, "", message));
        }
        match arm(bytes, any::LIST as usize)? {
            // The wire has only doubles, and JSON readers tell `1` from `1.0`.
            Some((any::NUMBER, Wire::Double(number)))
                if number.fract() == 0.0 && number.abs() < 2f64.powi(63) =>
            {
                self.value(Kind::Integer, Wire::Varint((number as i64).cast_unsigned()), depth)
            }
            Some((any::NUMBER, Wire::Double(number))) => {
                serde_json::to_writer(&mut *self.0, &number).map_err(malformed)
            }
            Some((any::NUMBER, _)) => Err(wrong_type()),
            Some((any::STRING, text)) => self.value(Kind::Text, text, depth),
            Some((any::BOOL, flag)) => self.value(Kind::Flag, flag, depth),
            Some((any::OBJECT, object)) => self.value(Kind::Object, object, depth),
            Some((any::LIST, list)) => self.between("[]", |out| {
                out.each(any::ENTRY, list.bytes()?, |out, item| {
                    out.value(Kind::Any, item, depth + 1)
                })
            }),
            _ => {
                self.raw("null");
                Ok(())
            }
        }
    }
}
