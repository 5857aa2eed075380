//! PKCS#11 URIs (RFC 7512).

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use zeroize::Zeroizing;

use crate::error::{Error, Result};
use crate::format::text;
use crate::sign::secrets::Secret;

const PATH: &[&str] = &[
    "token",
    "manufacturer",
    "serial",
    "model",
    "object",
    "id",
    "type",
    "slot-id",
    "slot-description",
    "slot-manufacturer",
    "library-description",
    "library-manufacturer",
    "library-version",
];
const QUERY: &[&str] = &["module-path", "pin-value", "pin-source"];

const EXAMPLE: &str = "pkcs11:token=ci;object=key?module-path=/path/module.so&pin-source=/path/pin";

/// Decoded attributes. It has no `Debug`, since one may be a PIN.
pub struct Uri(BTreeMap<&'static str, Secret>);

impl Uri {
    /// Reads what follows `pkcs11:`. An unknown attribute is refused: ignoring it could select
    /// another key than the one meant.
    pub fn parse(text: &str) -> Result<Self> {
        let invalid = |cause: String| Error::new(format!("the pkcs11: URI {cause}"));
        let (path, query) = text.split_once('?').unwrap_or((text, ""));
        let mut attributes = BTreeMap::new();
        // Older tools write the PIN and the module in the path, so either place will do.
        for part in path.split(';').chain(query.split('&')).filter(|part| !part.is_empty()) {
            let (name, value) = part.split_once('=').unwrap_or_default();
            let known = || PATH.iter().chain(QUERY).copied();
            // The name is not quoted: it may be the rest of a PIN that has a separator in it.
            let name = known().find(|known| *known == name).ok_or_else(|| {
                invalid("has an unknown attribute".into()).with_fix(text::suggest(name, known()))
            })?;
            let value = decode(value).ok_or_else(|| {
                invalid(format!("has a broken %-escape in {name}")).with_fix("write a % as %25")
            })?;
            if name != "pin-value" && memchr::memmem::find(&value, b"pin-value").is_some() {
                return Err(invalid(format!("has its pin-value inside {name}"))
                    .with_fix(format!("separate the attributes as in {EXAMPLE}")));
            }
            if attributes.insert(name, value).is_some() {
                return Err(invalid(format!("has {name} twice")).with_fix("remove one"));
            }
        }
        let uri = Self(attributes);
        if uri.get("pin-value").is_some() && uri.get("pin-source").is_some() {
            return Err(invalid("has both pin-value and pin-source".into()).with_fix("remove one"));
        }
        if uri.get("type").is_some_and(|kind| kind != b"private") {
            return Err(invalid("names something else than a private key".into())
                .with_fix("write type=private, or no type"));
        }
        Ok(uri)
    }

    pub fn get(&self, name: &str) -> Option<&[u8]> {
        self.0.get(name).map(|value| value.as_slice())
    }

    /// Whether each attribute is absent, or has the value beside it.
    pub fn matches(&self, actual: &[(&str, &str)]) -> bool {
        actual.iter().all(|(name, value)| self.get(name).is_none_or(|v| v == value.as_bytes()))
    }

    pub fn module(&self) -> Result<&Path> {
        self.get("module-path").map(path).ok_or_else(|| {
            Error::new("the pkcs11: URI has no module-path")
                .with_fix(format!("write it as {EXAMPLE}"))
        })
    }

    /// The file of `pin-source`, which is a path or a `file:` URI.
    pub fn pin_file(&self) -> Option<&Path> {
        let source = self.get("pin-source")?;
        Some(path(
            source.strip_prefix(b"file://").or(source.strip_prefix(b"file:")).unwrap_or(source),
        ))
    }
}

fn path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

fn decode(text: &str) -> Option<Secret> {
    let is_escape = |after: &str| after.get(..2).is_some_and(|digits| hex::decode(digits).is_ok());
    // A vector that grew would leave a copy of the PIN behind.
    let mut bytes = Zeroizing::new(Vec::with_capacity(text.len()));
    bytes.extend(percent_encoding::percent_decode_str(text));
    text.split('%').skip(1).all(is_escape).then_some(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn attributes_are_percent_decoded() {
        let uri =
            Uri::parse("token=My%20CI;id=%01%ff?module-path=/m.so&pin-source=file:/p").unwrap();
        assert_eq!(uri.get("id"), Some([1, 0xff].as_slice()));
        assert_eq!((uri.module(), uri.pin_file()), (Ok(Path::new("/m.so")), Some(Path::new("/p"))));
        assert!(uri.matches(&[("token", "My CI"), ("serial", "any")]));
        assert!(!uri.matches(&[("token", "My")]));
    }

    #[test]
    fn a_doubtful_uri_is_refused_without_quoting_its_pin() {
        for bad in [
            "objcet=k?pin-value=4242",
            "object=a;object=b?pin-value=4242",
            "type=cert?pin-value=4242",
            "?pin-value=4242%",
            "?pin-value=1&4242",
            "?pin-value=4242&pin-source=/p",
            "?module-path=/m.so;pin-value=4242",
            "object=k&pin-value=4242",
        ] {
            assert!(!Uri::parse(bad).err().unwrap().to_string().contains("4242"), "{bad}");
        }
    }
}
