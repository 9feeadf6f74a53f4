//! The macros that declare the protocol's types, so that each field is written down once.

/// Declares JSON objects.
///
/// `required` fields are the arguments of `new`. `optional` fields become `Option`s and `lists`
/// become `Vec`s, each with a setter of its own name. `fixed` is a required constant, and `open`
/// keeps undeclared members. `where` names a constraint on a field's value, and `: Union::name`
/// adds a short constructor to the union that holds the record.
macro_rules! record {
    ($(
        $(#[doc = $about:literal])*
        $vis:vis struct $name:ident $(: $union:ident :: $short:ident)? {
            required { $($required:tt)* }
            $($sections:tt)*
        }
    )*) => {$(
        $crate::json::record!(@one $(#[doc = $about])* $vis $name required { $($required)* } $($sections)*);
        $crate::json::record!(@short $name [$($union $short)?] $($required)*);
    )*};

    (@short $name:ident [] $($required:tt)*) => {};
    (@short $name:ident [$union:ident $short:ident]
        $( $(#[$doc:meta])* $field:ident: $type:ty = $key:literal $(where $constraint:path)?, )*
    ) => {
        impl $union {
            #[doc = concat!("Short for [`", stringify!($name), "::new`].")]
            #[inline]
            pub fn $short($( $field: impl Into<$type> ),*) -> Self {
                $name::new($( $field ),*).into()
            }
        }
    };

    (@one $(#[doc = $about:literal])* $vis:vis $name:ident
        required { $( $(#[doc = $rdoc:literal])* $r:ident: $rtype:ty = $rkey:literal $(where $rcheck:path)?, )* }
        $( optional { $( $(#[doc = $odoc:literal])* $o:ident: $otype:ty = $okey:literal $(where $ocheck:path)?, )* } )?
        $( lists(omit_empty = $omit:literal) { $( $(#[doc = $ldoc:literal])* $l:ident: $ltype:ty = $lkey:literal, )* } )?
        $( fixed { $fkey:literal = $fvalue:literal } )?
        $( open { $(#[$xdoc:meta])* $extra:ident } )?
    ) => {
        $(#[doc = $about])*
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        $vis struct $name {
            $( $(#[doc = $rdoc])* pub $r: $rtype, )*
            $($( $(#[doc = $odoc])* pub $o: Option<$otype>, )*)?
            $($( $(#[doc = $ldoc])* pub $l: Vec<$ltype>, )*)?
            $( $(#[$xdoc])* pub $extra: $crate::json::Metadata, )?
        }

        #[allow(dead_code, reason = "private records are only read")]
        impl $name {
            /// One with its required fields and no others.
            #[inline]
            pub fn new($( $r: impl Into<$rtype> ),*) -> Self {
                Self {
                    $( $r: $r.into(), )*
                    $($( $o: None, )*)?
                    $($( $l: Vec::new(), )*)?
                    $( $extra: $crate::json::Metadata::new(), )?
                }
            }

            $($(
                #[doc = concat!("Sets `", $okey, "`.")]
                #[must_use]
                pub fn $o(mut self, $o: impl Into<$otype>) -> Self {
                    self.$o = Some($o.into());
                    self
                }
            )*)?

            $($(
                #[doc = concat!("Sets `", $lkey, "`.")]
                #[must_use]
                pub fn $l(mut self, $l: impl IntoIterator<Item = impl Into<$ltype>>) -> Self {
                    self.$l = $l.into_iter().map(Into::into).collect();
                    self
                }
            )*)?
        }

        const _: () = {
            use serde::ser::SerializeMap;
            use $crate::json::{self, Gauge, Members, Read, Reading, Record, Source, Wire};

            impl $name {
                #[inline]
                fn check_constraints(&self) -> Result<(), $crate::rules::Violation> {
                    $($( $rcheck.check($rkey, &self.$r)?; )?)*
                    $($($(
                        if let Some(value) = &self.$o {
                            $ocheck.check($okey, value)?;
                        }
                    )?)*)?
                    Ok(())
                }
            }

            #[allow(unused_variables, unused_mut, reason = "a record may have no fields")]
            impl Record for $name {
                fn read_members<'de, A: serde::de::MapAccess<'de>, S: Source>(
                    mut members: Members<'de, A, S>,
                    cx: &mut Reading<S>,
                ) -> Read<Self, A::Error> {
                    $( let mut $r = None; )*
                    $($( let mut $o = None; )*)?
                    $($( let mut $l = None; )*)?
                    $( let mut lacks_constant = Some($fkey); )?
                    $( let mut $extra = json::Extra::default(); )?
                    while let Some(key) = members.next_key(cx)? {
                        match &*key {
                            $( $rkey => members.required($rkey, &mut $r, cx)?, )*
                            $($( $okey => members.optional($okey, &mut $o, cx)?, )*)?
                            $($( $lkey => members.optional($lkey, &mut $l, cx)?, )*)?
                            $( $fkey => {
                                members.constant($fkey, $fvalue, cx)?;
                                lacks_constant = None;
                            } )?
                            other => json::record!(@other members other cx $($extra)?),
                        }
                    }
                    if members.is_unknown {
                        return Ok(None);
                    }
                    $( if lacks_constant.is_some() { return Err(cx.missing($fkey)); } )?
                    let record = Self {
                        $( $r: $r.ok_or_else(|| cx.missing::<A::Error>($rkey))?, )*
                        $($( $o, )*)?
                        $($( $l: $l.unwrap_or_default(), )*)?
                        $( $extra: $extra.finish(), )?
                    };
                    record.check_constraints().map_err(|flaw| cx.fail::<A::Error>(flaw))?;
                    Ok(Some(record))
                }

                #[inline]
                fn write_members(&self, out: &mut Vec<u8>) {
                    $( out.extend_from_slice(concat!(",\"", $fkey, "\":\"", $fvalue, "\"").as_bytes()); )?
                    $( json::record!(@write out $rkey self.$r); )*
                    $($( if let Some(value) = self.$o.as_ref().filter(|value| !Wire::is_null(*value)) {
                        json::record!(@write out $okey value);
                    } )*)?
                    $($( if !($omit && self.$l.is_empty()) { json::record!(@write out $lkey self.$l); } )*)?
                    $( json::Extra::write(&self.$extra, out); )?
                }

                fn serialize_members<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
                    $( map.serialize_entry($fkey, $fvalue)?; )?
                    $( map.serialize_entry($rkey, &self.$r)?; )*
                    $($( if let Some(value) = self.$o.as_ref().filter(|value| !Wire::is_null(*value)) {
                        map.serialize_entry($okey, value)?;
                    } )*)?
                    $($( if !($omit && self.$l.is_empty()) { map.serialize_entry($lkey, &self.$l)?; } )*)?
                    $( for (key, value) in &self.$extra {
                        map.serialize_entry(key, value)?;
                    } )?
                    Ok(())
                }

                #[cfg(feature = "schemars")]
                fn schema(generator: &mut schemars::SchemaGenerator) -> json::schema::ObjectSchema {
                    let mut object = json::schema::ObjectSchema::new(&[$($about),*]) $( .constant($fkey, $fvalue) )?;
                    $( object.field($rkey, true, &[$($rdoc),*], &[$($rcheck.keywords)?], generator.subschema_for::<$rtype>()); )*
                    $($( object.field($okey, false, &[$($odoc),*], &[$($ocheck.keywords)?], generator.subschema_for::<$otype>()); )*)?
                    $($( object.field($lkey, false, &[$($ldoc),*], &[], generator.subschema_for::<Vec<$ltype>>()); )*)?
                    object.is_open = !<[&str]>::is_empty(&[$( stringify!($extra) )?]);
                    object
                }

                fn member_count(&self) -> usize {
                    <[&str]>::len(&[$( $rkey, )* $( $fkey )?])
                        $($( + usize::from(self.$o.as_ref().is_some_and(|value| !Wire::is_null(value))) )*)?
                        $($( + usize::from(!($omit && self.$l.is_empty())) )*)?
                        $( + self.$extra.len() )?
                }
            }

            impl Wire for $name {
                fn read<'de, D: serde::Deserializer<'de>, S: Source>(de: D, cx: &mut Reading<S>) -> Read<Self, D::Error> {
                    json::read_object(de, cx)
                }

                fn write(&self, out: &mut Vec<u8>) {
                    let start = out.len();
                    self.write_members(out);
                    // The comma before the first member is where the opening brace belongs.
                    match out.get_mut(start) {
                        Some(comma) => *comma = b'{',
                        None => out.push(b'{'),
                    }
                    out.push(b'}');
                }

                #[inline]
                fn check(&self, gauge: &mut Gauge) -> Result<(), $crate::rules::Violation> {
                    // Every declared key, present or not, with the punctuation around it.
                    gauge.size_bound += concat!(
                        "{}", $( $rkey, "\"\":,", )* $($( $okey, "\"\":,", )*)? $($( $lkey, "\"\":,", )*)?
                        $( $fkey, $fvalue, "\"\":\"\"," )?
                    ).len();
                    $( self.$r.check(gauge).map_err(|flaw| flaw.under($rkey))?; )*
                    $($( if let Some(value) = &self.$o {
                        value.check(gauge).map_err(|flaw| flaw.under($okey))?;
                    } )*)?
                    $($( self.$l.check(gauge).map_err(|flaw| flaw.under($lkey))?; )*)?
                    $( json::Extra::check(&self.$extra, gauge)?; )?
                    self.check_constraints()
                }
            }

            impl serde::Serialize for $name {
                fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                    let mut map = serializer.serialize_map(Some(self.member_count()))?;
                    self.serialize_members(&mut map)?;
                    map.end()
                }
            }

            json::deserialize_by_wire!($name);
            json::json_schema_impl!($name, |generator| Self::schema(generator).finish(stringify!($name)));
            json::record!(@default $name $($r)*);
        };
    };

    (@write $out:ident $key:literal $value:expr) => {
        $out.extend_from_slice(concat!(",\"", $key, "\":").as_bytes());
        $value.write($out);
    };

    (@other $members:ident $key:ident $cx:ident) => { $members.unknown_field($key, $cx)? };
    (@other $members:ident $key:ident $cx:ident $extra:ident) => {{
        let mut value = None;
        $members.required($key, &mut value, $cx)?;
        if let Some(value) = value {
            $extra.add($key, &value);
        }
    }};

    (@default $name:ident) => {
        impl Default for $name {
            fn default() -> Self {
                Self::new()
            }
        }
    };
    (@default $name:ident $($required:ident)+) => {};
}

/// Declares a union of records, told apart by the string under `$key`. Any other string breaks `$rule`.
macro_rules! tagged {
    (
        $(#[doc = $about:literal])*
        pub enum $name:ident by $key:literal else $rule:ident {
            $( $(#[$doc:meta])* $variant:ident($record:ty) = $tag:literal, )*
        }
    ) => {
        $(#[doc = $about])*
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum $name {
            $( $(#[$doc])* #[doc = concat!("`", $tag, "`")] $variant($record), )*
        }

        impl $name {
            #[doc = concat!("The value of `", $key, "` on the wire.")]
            pub fn kind(&self) -> &'static str {
                match self { $( Self::$variant(_) => $tag, )* }
            }
        }

        $( impl From<$record> for $name {
            #[inline]
            fn from(record: $record) -> Self {
                Self::$variant(record)
            }
        } )*

        const _: () = {
            use serde::ser::SerializeMap;
            use $crate::json::{self, Gauge, Members, Read, Reading, Record, Source, Tagged, Wire};

            impl Tagged for $name {
                const KEY: &str = $key;

                fn read_variant<'de, A: serde::de::MapAccess<'de>, S: Source>(
                    tag: &str,
                    members: Members<'de, A, S>,
                    cx: &mut Reading<S>,
                ) -> Read<Self, A::Error> {
                    match tag {
                        $( $tag => Ok(<$record>::read_members(members, cx)?.map(Self::$variant)), )*
                        _ => members.unknown_variant($crate::rules::Rule::$rule, tag, cx),
                    }
                }
            }

            impl Wire for $name {
                #[inline]
                fn read<'de, D: serde::Deserializer<'de>, S: Source>(de: D, cx: &mut Reading<S>) -> Read<Self, D::Error> {
                    json::read_tagged(de, cx)
                }

                fn write(&self, out: &mut Vec<u8>) {
                    match self {$(
                        Self::$variant(record) => {
                            out.extend_from_slice(concat!("{\"", $key, "\":\"", $tag, "\"").as_bytes());
                            record.write_members(out);
                        }
                    )*}
                    out.push(b'}');
                }

                #[inline]
                fn check(&self, gauge: &mut Gauge) -> Result<(), $crate::rules::Violation> {
                    match self {$(
                        Self::$variant(record) => {
                            gauge.size_bound += concat!("\"", $key, "\":\"", $tag, "\",").len();
                            record.check(gauge)
                        }
                    )*}
                }
            }

            impl serde::Serialize for $name {
                fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                    let count = match self { $( Self::$variant(record) => record.member_count(), )* };
                    let mut map = serializer.serialize_map(Some(1 + count))?;
                    map.serialize_entry($key, self.kind())?;
                    match self { $( Self::$variant(record) => record.serialize_members(&mut map)?, )* }
                    map.end()
                }
            }

            json::deserialize_by_wire!($name);
            json::json_schema_impl!($name, |generator| {
                let variants = [$( <$record>::schema(generator).constant($key, $tag).finish(stringify!($variant)) ),*];
                schemars::json_schema!({ "description": json::schema::describe(&[$($about),*]), "oneOf": &variants[..] })
            });
        };
    };
}

/// Declares a set of strings whose unknown members are stripped.
macro_rules! closed_set {
    ($(#[$meta:meta])* pub enum $name:ident { $( $(#[$doc:meta])* $variant:ident = $text:literal, )* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $( $(#[$doc])* $variant, )*
        }

        impl $name {
            /// The string on the wire.
            pub fn as_str(self) -> &'static str {
                match self { $( Self::$variant => $text, )* }
            }
        }

        impl $crate::json::Wire for $name {
            fn read<'de, D: serde::Deserializer<'de>, S: $crate::json::Source>(
                de: D,
                cx: &mut $crate::json::Reading<S>,
            ) -> $crate::json::Read<Self, D::Error> {
                match &*$crate::json::read_str(de)? {
                    $( $text => Ok(Some(Self::$variant)), )*
                    other => {
                        let other = $crate::rules::clip(other);
                        cx.warn($crate::rules::Rule::UnknownMember, format_args!("unknown value {other:?}"));
                        Ok(None)
                    }
                }
            }

            $crate::json::written_as_str!();
        }

        $crate::json::shown_as_str!($name);
        $crate::json::json_schema_impl!($name, |_generator| schemars::json_schema!({ "type": "string", "enum": [$($text),*] }));
    };
}

/// Declares a set of strings whose unknown members are kept.
macro_rules! open_set {
    ($(#[$meta:meta])* pub enum $name:ident { $( $(#[$doc:meta])* $variant:ident = $text:literal, )* }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $( $(#[$doc])* $variant, )*
            /// Any other string. `From<&str>` gives this only when no named variant fits.
            Other(Box<str>),
        }

        impl $name {
            /// The string on the wire.
            pub fn as_str(&self) -> &str {
                match self {
                    $( Self::$variant => $text, )*
                    Self::Other(text) => text,
                }
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                match text {
                    $( $text => Self::$variant, )*
                    _ => Self::Other(text.into()),
                }
            }
        }

        impl $crate::json::Wire for $name {
            fn read<'de, D: serde::Deserializer<'de>, S: $crate::json::Source>(
                de: D,
                _: &mut $crate::json::Reading<S>,
            ) -> $crate::json::Read<Self, D::Error> {
                Ok(Some(Self::from(&*$crate::json::read_str(de)?)))
            }

            $crate::json::written_as_str!();
        }
        $crate::json::json_schema_impl!($name, |_generator| schemars::json_schema!({ "type": "string", "examples": [$($text),*] }));
        $crate::json::shown_as_str!($name);
    };
}

/// The writing half of `Wire`, for a type with `as_str`.
macro_rules! written_as_str {
    () => {
        #[inline]
        fn write(&self, out: &mut Vec<u8>) {
            $crate::json::string::write(self.as_str(), out);
        }

        #[inline]
        fn check(&self, gauge: &mut $crate::json::Gauge) -> Result<(), $crate::rules::Violation> {
            gauge.add_string(self.as_str());
            Ok(())
        }
    };
}

/// Implements `ToJson` for `Wire` types.
macro_rules! to_json {
    ($($name:ty),*) => {$(
        impl $crate::json::ToJson for $name {
            fn write_json(&self, out: &mut Vec<u8>) {
                $crate::json::Wire::write(self, out);
            }
        }
    )*};
}

/// Implements `Display` and serde for a `Wire` type with `as_str`.
macro_rules! shown_as_str {
    ($name:ty) => {
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.as_str())
            }
        }

        $crate::json::deserialize_by_wire!($name);
    };
}

macro_rules! deserialize_by_wire {
    ($name:ty) => {
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(de: D) -> Result<Self, D::Error> {
                $crate::json::read_plain(de)
            }
        }
    };
}

macro_rules! json_schema_impl {
    ($name:ty, |$generator:ident| $schema:expr) => {
        #[cfg(feature = "schemars")]
        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn schema_id() -> std::borrow::Cow<'static, str> {
                std::any::type_name::<Self>().into()
            }

            fn json_schema($generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                $schema
            }
        }
    };
}

pub(crate) use closed_set;
pub(crate) use deserialize_by_wire;
pub(crate) use json_schema_impl;
pub(crate) use open_set;
pub(crate) use record;
pub(crate) use shown_as_str;
pub(crate) use tagged;
pub(crate) use to_json;
pub(crate) use written_as_str;
