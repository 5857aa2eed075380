//! The credentials inside a value. Programs take a connection string or a JSON key apart, and print
//! its parts in a layout of their own.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::names::looks_like_credential;
use crate::format::base64_decode;
use crate::format::text::percent_decoded;

/// A JSON string may hold base64, which may hold JSON again.
const DEPTH: usize = 4;

/// A string of a secret document that is this long is masked under any name. Shorter ones are
/// mostly settings, such as `service_account`.
const LONG: usize = 16;

/// The start of `name=value`, as in a connection string, a query or a command line; or of `name: value`.
static NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"([A-Za-z][A-Za-z0-9_.-]*)(?: ?= ?|: )").expect("the pattern is valid")
});

/// The scheme, user and password of a URL.
static LOGIN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"([A-Za-z0-9+.-]*)://([^\s/:]*):([^\s/]+)@").expect("the pattern is valid")
});

/// The credentials within `value`. `is_secret` says that the whole of it is one.
pub fn credentials_in(value: &[u8], is_secret: bool) -> Vec<Vec<u8>> {
    let mut found = Vec::new();
    if let Ok(text) = str::from_utf8(value) {
        search(text, is_secret, DEPTH, &mut found);
    }
    found.into_iter().map(String::into_bytes).collect()
}

fn search(text: &str, is_secret: bool, depth: usize, found: &mut Vec<String>) {
    let (text, Some(depth)) = (text.trim(), depth.checked_sub(1)) else { return };
    if text.starts_with(['{', '['])
        && let Ok(document) = serde_json::from_str(text)
    {
        return in_json("", &document, is_secret, depth, found);
    }
    // There, `token` is a label, and such a word as `release` must stay readable.
    if text.starts_with("pkcs11:") {
        let pins = text.split(['?', '&', ';']).filter_map(|part| part.strip_prefix("pin-value="));
        return found.extend(pins.map(percent_decoded));
    }
    if text.contains("://") && text.contains('@') {
        for (_, [scheme, user, password]) in LOGIN.captures_iter(text).map(|url| url.extract()) {
            // Masking the `postgres` of `postgres://postgres:postgres@db` would only point at it.
            if password != user && password != scheme {
                found.extend([password.into(), percent_decoded(password)]);
            }
        }
    }
    found.extend(in_options(text).map(String::from));
    // Go's driver for MySQL takes `user:password@tcp(host)/database`.
    let login = ["@tcp(", "@unix("].iter().find_map(|mark| text.rsplit_once(mark));
    let login = login.and_then(|(login, _)| login.split_once(':'));
    found.extend(login.filter(|(user, password)| user != password).map(|(_, word)| word.into()));
    // Most variables name no credential, and need not wait for the pattern to be compiled.
    if text.split(['=', ':']).rev().skip(1).any(|before| names_one(last_word(before), is_secret)) {
        in_settings(text, is_secret, found);
    }
    if !is_secret {
        return;
    }
    match (text.split_once(' '), text.split_once(':')) {
        (Some(("Bearer" | "Basic" | "token", credential)), _) => {
            found.push(credential.into());
            search(credential, true, depth, found);
        }
        (None, Some((user, password))) if is_password(password) && password != user => {
            found.push(password.into());
        }
        _ => {}
    }
    if let Some(decoded) = base64_decode(text).and_then(|bytes| String::from_utf8(bytes).ok())
        && decoded.contains(':')
    {
        search(&decoded, true, depth, found);
    }
}

/// The word after each option such as `--password`. It may instead be an argument that follows a
/// switch, such as `--no-auth`, so it must look like a password too.
fn in_options(text: &str) -> impl Iterator<Item = &str> {
    let pairs = text.split_whitespace().zip(text.split_whitespace().skip(1));
    pairs.filter_map(|(option, value)| {
        let name = option.strip_prefix("--").filter(|name| !name.starts_with("no-"))?;
        let value = value.trim_matches(['"', '\'']);
        let is_value = !name.contains('=') && !value.starts_with('-') && is_password(value);
        (is_value && names_one(name, false)).then_some(value)
    })
}

fn last_word(text: &str) -> &str {
    let is_part = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
    text.trim_end().rsplit(|c| !is_part(c)).next().unwrap_or_default()
}

fn in_settings(text: &str, is_secret: bool, found: &mut Vec<String>) {
    let (mut from, has_semicolons) = (0, text.contains(';'));
    // The value of an ordinary setting is searched too, since a URL holds its query.
    while let Some(setting) = NAME.captures_at(text, from) {
        from = setting.get_match().end();
        if !names_one(&setting[1], is_secret) {
            continue;
        }
        let rest = &text[from..];
        let quotes = [('"', '"'), ('\'', '\''), ('{', '}')];
        let quoted =
            quotes.iter().find_map(|(open, close)| rest.strip_prefix(*open)?.split(*close).next());
        let bare = || rest.split(|c: char| c.is_whitespace() || ";&,".contains(c)).next();
        let value = quoted.or_else(bare).unwrap_or_default();
        found.extend([value.into(), percent_decoded(value)]);
        from += value.len() + usize::from(quoted.is_some());
        // In a connection string only a semicolon ends the value.
        if has_semicolons && quoted.is_none() {
            let more = text[from..].split([';', '\n', '=']).next().unwrap_or_default();
            found.push(format!("{value}{more}"));
        }
    }
}

/// Whether what follows a colon is more like a password than like the tag in `debian:bookworm`.
fn is_password(text: &str) -> bool {
    let is_mixed = text.contains(char::is_alphabetic) && text.contains(char::is_numeric);
    !text.starts_with('/') && (is_mixed || text.len() >= 12)
}

fn in_json(name: &str, value: &Value, is_secret: bool, depth: usize, found: &mut Vec<String>) {
    let is_named = || names_one(name, is_secret);
    match value {
        Value::Object(fields) => {
            for (name, value) in fields {
                in_json(name, value, is_secret, depth, found);
            }
        }
        Value::Array(items) => {
            for item in items {
                in_json(name, item, is_secret, depth, found);
            }
        }
        Value::String(text) => {
            let is_credential = is_named() || (is_secret && text.len() >= LONG);
            found.extend(is_credential.then(|| text.clone()));
            search(text, is_named(), depth, found);
        }
        Value::Number(number) if is_named() => found.push(number.to_string()),
        _ => {}
    }
}

/// Whether a field of this name, such as `AccountKey`, holds a credential.
fn names_one(name: &str, in_secret: bool) -> bool {
    let mut spelled = String::new();
    for c in name.chars() {
        if c.is_uppercase() && spelled.ends_with(char::is_lowercase) {
            spelled.push('_');
        }
        spelled.push(c);
    }
    let spelled = spelled.to_ascii_lowercase();
    match spelled.rsplit(['_', '.', '-']).next().unwrap_or_default() {
        "pwd" | "sig" | "signature" | "authorization" => true,
        "file" | "path" | "dir" | "uri" | "url" | "type" | "name" => false,
        "key" if spelled == "key" => in_secret,
        _ => looks_like_credential(&spelled),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::base64_encode;

    fn found(value: &str, is_secret: bool) -> Vec<String> {
        let found = credentials_in(value.as_bytes(), is_secret);
        found.into_iter().map(|bytes| String::from_utf8(bytes).unwrap()).collect()
    }

    #[test]
    fn a_credential_is_found_in_each_layout() {
        let docker =
            format!(r#"{{"auths": {{"r": {{"auth": "{}"}}}}}}"#, base64_encode(b"u:tr0ub4"));
        for (value, is_secret, credential) in [
            ("Server=db;Password=tr0ub4;", false, "tr0ub4"),
            ("Server=db; Pwd = two words,&;Uid=a", false, "two words,&"),
            ("Driver={x};PWD={a;b c};", false, "a;b c"),
            ("AccountName=a;AccountKey=dHIw/+4==;Suffix=x", false, "dHIw/+4=="),
            ("host=db password='a b c' user=u", false, "a b c"),
            ("-Xmx1g -Ddb.password=tr0ub4 -ea", false, "tr0ub4"),
            ("--user u --password 'tr0ub4' -v", false, "tr0ub4"),
            ("u:tr0@b4@tcp(db:3306)/a", false, "tr0@b4"),
            ("url=jdbc:x://db/a?password=tr0%40b4&ssl=true", false, "tr0@b4"),
            ("amqp://u:tr0%40b4@queue/a", false, "tr0@b4"),
            (r#"{"db": [{"clientSecret": "tr0\u00e9b4"}]}"#, false, "tr0éb4"),
            (r#"{"value": "correct horse battery"}"#, true, "correct horse battery"),
            (&docker, true, "tr0ub4"),
            ("pkcs11:token=a?pin-value=123456", true, "123456"),
            ("Bearer tr0ub4", true, "tr0ub4"),
            ("user: u\npassword: tr0ub4\n", true, "tr0ub4"),
        ] {
            assert!(found(value, is_secret).contains(&credential.into()), "{value}");
        }
    }

    #[test]
    fn settings_are_not_credentials() {
        for (value, is_secret) in [
            ("Server=database;Timeout=300000;", true),
            ("postgres://postgres:postgres@localhost/a", false),
            ("--sort key=created_at --token-file=/run/token", false),
            (r#"{"type": "service_account"}"#, true),
            (r#"{"title": "a long and ordinary sentence"}"#, false),
            ("pkcs11:token=release;object=ci", false),
            ("debian:bookworm", true),
            ("--no-auth server1 --token-file run1.txt --password --ipv6", false),
            ("/usr/local/bin:/usr/bin", false),
        ] {
            assert_eq!(found(value, is_secret), [""; 0], "{value}");
        }
    }
}
