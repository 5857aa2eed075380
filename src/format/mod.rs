//! The wire format: bytes to types and back. `spec/format.md` is its normative text.

pub mod bundle;
mod bytes;
pub mod colour;
mod digest;
mod envelope;
pub mod json;
pub mod limits;
mod manifest;
mod path;
pub mod predicate;
pub mod receipt;
mod repository;
pub mod sigstore;
mod statement;
mod subject;
pub mod test_name;
pub mod text;
mod time;
pub mod yaml;

pub use bytes::{Bytes, base64_decode, base64_encode};
pub use digest::{CommitId, Digest, RecordId, decode_hex};
pub use envelope::{Envelope, Material, PAYLOAD_TYPE, Signature, Timestamp, pae};
pub use manifest::{Change, ChangeKind, Entry, Manifest, Mode};
pub use path::TreePath;
pub use repository::Repository;
pub use statement::{Body, Statement};
pub use subject::{Subject, Tree};
pub use time::{Span, Time};

/// The folder at the root of a work tree that holds bundles, and is never part of a tree.
pub const OWN_FOLDER: &str = ".attestry";

/// Gives a type that implements `Display` and `FromStr` the JSON form of that text.
macro_rules! as_json_string {
    ($type:ty, $pattern:expr) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, to: S) -> std::result::Result<S::Ok, S::Error> {
                to.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> std::result::Result<Self, D::Error> {
                from.deserialize_str($crate::format::json::Parsed(std::marker::PhantomData))
            }
        }

        #[cfg(test)]
        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "type": "string", "pattern": $pattern })
            }
        }
    };
}
pub(crate) use as_json_string;

/// Declares an enum whose variants have one spelling, in JSON, in policies and on screen.
macro_rules! named_enum {
    ($(#[$meta:meta])* $vis:vis enum $name:ident {
        $($(#[$doc:meta])* $variant:ident = $text:literal,)+
    }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        $vis enum $name {
            $($(#[$doc])* #[serde(rename = $text)] $variant,)+
        }

        impl $name {
            /// Every value, in order.
            #[allow(dead_code, reason = "not every enum is iterated")]
            pub(crate) const ALL: &[Self] = &[$(Self::$variant),+];

            /// The name that JSON and the documentation use.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }
    };
}
pub(crate) use named_enum;
