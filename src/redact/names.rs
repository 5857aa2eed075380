//! Which variables hold credentials, judged by name.

/// A segment that ends in one of these names a credential: `PGPASSWORD`, `_authToken`.
const ENDINGS: [&str; 14] = [
    "TOKEN",
    "SECRET",
    "SECRETS",
    "PASSWORD",
    "PASSWORDS",
    "PASSWD",
    "PASSPHRASE",
    "CREDENTIAL",
    "CREDENTIALS",
    "APIKEY",
    "ACCESSKEY",
    "SECRETKEY",
    "PRIVATEKEY",
    "SSHPASS",
];

/// These do so only as the last segment: `DB_PASS`, but not `PASS_RATE`.
const LAST: [&str; 10] =
    ["KEY", "PASS", "PWD", "PW", "PAT", "PIN", "AUTH", "CREDS", "COOKIE", "DSN"];

/// These do so anywhere.
const ANYWHERE: [&str; 3] = ["JWT", "WEBHOOK", "BEARER"];

/// Before `KEY`, these say that it is secret wherever it stands: `API_KEY_2`.
const SECRET_KEYS: [&str; 9] =
    ["API", "ACCESS", "PRIVATE", "SIGNING", "SSH", "GPG", "DEPLOY", "ENCRYPTION", "MASTER"];

/// Before `KEY`, these say that it is not.
const OPEN_KEYS: [&str; 6] = ["PUBLIC", "PUB", "CACHE", "SORT", "PRIMARY", "PARTITION"];

/// Whether a variable of this name probably holds a credential.
pub fn looks_like_credential(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let segments: Vec<&str> = name
        .split(|c: char| !c.is_ascii_alphabetic())
        .filter(|segment| !segment.is_empty())
        .collect();
    let by_segment =
        |segment: &&str| ANYWHERE.contains(segment) || ENDINGS.iter().any(|e| segment.ends_with(e));
    let by_pair = |pair: &[&str]| match pair {
        [kind, "KEY" | "KEYS"] => SECRET_KEYS.contains(kind),
        pair => matches!(pair, ["AUTH", "CONFIG" | "HEADER"] | ["CONNECTION", "STRING"]),
    };
    let by_last = match segments[..] {
        ["PWD"] | ["GIT", "CONFIG", "KEY"] | [] => false,
        [.., kind, "KEY"] => !OPEN_KEYS.contains(&kind),
        [.., last] => LAST.contains(&last),
    };
    by_last || segments.iter().any(by_segment) || segments.windows(2).any(by_pair)
}
