use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::window::AHEAD;
use super::*;
use crate::format::limits::STREAM_END;
use crate::format::{Digest, base64_encode};

const SECRET: &str = "p@ss w/ord+\"é\"<&>~~~???";

fn masking(values: &[&str]) -> Redactor {
    Redactor::new(values.iter().map(|value| value.as_bytes().to_vec()))
}

/// Built here, so that no scanner takes this file for a leak.
fn token(prefix: &str, length: usize) -> String {
    prefix.chars().chain("A1B2C3".chars().cycle().take(length)).collect()
}

fn key_block(label: &str) -> String {
    let line = token("", 64);
    format!("-----BEGIN {label}-----\n{line}\n{line}\n-----END {label}-----")
}

fn wrap(text: &str, width: usize, line_break: &str) -> String {
    let lines = text.as_bytes().chunks(width).map(|line| str::from_utf8(line).unwrap());
    lines.collect::<Vec<_>>().join(line_break)
}

#[test]
fn credentials_are_known_by_the_segments_of_their_names() {
    let credentials = "GITHUB_TOKEN DB_PASSWORD PGPASSWORD AWS_SECRET_ACCESS_KEY MYSQL_PWD api_key \
        API_KEY_2 npm_config__authToken CI_JOB_JWT_V2 DOCKER_AUTH_CONFIG GH_PAT STRIPE_KEY";
    for name in credentials.split(' ') {
        assert!(looks_like_credential(name), "{name}");
    }
    let ordinary = "PATH PWD OLDPWD GIT_AUTHOR_NAME TOKENIZERS_PARALLELISM GIT_CONFIG_KEY_0 _ \
        MAX_TOKENS GIT_ASKPASS CACHE_KEY SSH_PUBLIC_KEY KEYBOARD XAUTHORITY MONKEY PASS_RATE";
    for name in ordinary.split(' ') {
        assert!(!looks_like_credential(name), "{name}");
    }
}

#[test]
fn a_value_is_masked_as_other_programs_encode_it() {
    let redactor = masking(&[SECRET]);
    for form in [
        SECRET,
        "p%40ss%20w%2Ford%2B%22%C3%A9%22%3C%26%3E~~~%3F%3F%3F",
        "p%40ss%20w/ord%2B%22%C3%A9%22%3C%26%3E~~~%3F%3F%3F",
        "p%40ss+w%2ford%2b%22%c3%a9%22%3c%26%3e%7e%7e%7e%3f%3f%3f",
        r#"p@ss w/ord+\"é\"<&>~~~???"#,
        r#"p@ss w\/ord+\"\u00e9\"<&>~~~???"#,
        r#"p@ss w/ord+\"é\"\u003c\u0026\u003e~~~???"#,
        "p@ss w/ord+&quot;é&quot;&lt;&amp;&gt;~~~???",
    ] {
        assert_eq!(redactor.text(&format!("a {form} z")), "a [REDACTED] z", "{form}");
    }
}

#[test]
fn base64_is_masked_at_every_alignment_wherever_its_lines_break() {
    for secret in ["s3cr>t", "hunter2?", SECRET, &token("", 200)] {
        let redactor = masking(&[secret]);
        for (lead, line_break) in (0..60).flat_map(|n| ["\n", "\r\n  ", r"\n"].map(|b| (n, b))) {
            let encode = |middle: &[u8]| {
                let digits = base64_encode(&[&b"x".repeat(lead), middle, b"and more"].concat());
                let digits =
                    if lead % 2 == 0 { digits.replace('+', "-").replace('/', "_") } else { digits };
                wrap(&digits, 64, line_break)
            };
            let redacted = redactor.text(&encode(secret.as_bytes()));
            let (before, after) = redacted.split_once("[REDACTED]").expect(&redacted);
            // What is left is the same for any other secret, so it holds no bit of this one.
            let other = encode(&secret.bytes().map(|byte| !byte).collect::<Vec<_>>());
            assert!(other.starts_with(before) && other.ends_with(after), "{redacted}");
        }
    }
}

#[test]
fn each_line_of_a_value_is_masked_however_the_log_frames_it() {
    let redactor = masking(&["{\nfirst secret line\n  second secret line\n}\n"]);
    assert_eq!(
        redactor.text("> {\r\n> first secret line\r\n> second secret line\r\n"),
        "> {\r\n> [REDACTED]\r\n> [REDACTED]\r\n"
    );
}

#[test]
fn colour_codes_hide_no_secret_and_are_kept_outside_one() {
    let key = token("ghp_", 36);
    for (text, redacted) in [
        (
            "\x1b[1ma \x1b[01;31m\x1b[Khunt\x1b[m\x1b[Ker2\x1b(B z\x1b[0m".into(),
            "\x1b[1ma \x1b[01;31m\x1b[K[REDACTED]\x1b(B z\x1b[0m",
        ),
        (format!("{}\x1b[0m{}\x1b[", &key[..9], &key[9..]), "[REDACTED]\x1b["),
        (format!("key\x1b[1m{}", token("sk-", 40)), "key\x1b[1m[REDACTED]"),
        ("\x1b[hunter2".into(), "\x1b[[REDACTED]"),
    ] {
        assert_eq!(masking(&["hunter2"]).text(&text), redacted);
    }
    let only_codes = "\x1b[0m".repeat(1000);
    assert_eq!(masking(&[]).text(&only_codes), only_codes);
}

#[test]
fn values_that_overlap_leave_no_part_of_either() {
    assert_eq!(masking(&["abcdefgh", "efghijkl"]).text("<abcdefghijkl>"), "<[REDACTED]>");
}

#[test]
fn short_values_and_settings_are_left_alone() {
    let text = "1 test is true, and none Disabled";
    assert_eq!(masking(&["", "1", "true", "Disabled"]).text(text), text);
}

#[test]
fn credentials_are_masked_by_their_shape() {
    let jwt = [token("eyJ", 20), token("eyJ", 30), token("", 43)].join(".");
    let cut_key = key_block("RSA PRIVATE KEY").split("\n-----END").next().unwrap().to_owned();
    for (before, secret, after) in [
        ("https://", "bob:p@ss".into(), "@example.org/a@b"),
        ("https://", token("", 20), "@example.org"),
        ("https://example.org/?a=1&access_token=", token("", 12), "&b=2"),
        ("Authorization: Bearer ", token("", 24), "\n"),
        ("AUTHORIZATION: basic ", token("", 24), "\n"),
        ("\x1b[1;31m", token("sk-proj-", 40), "\x1b[0m"),
        ("id=", token("AKIA", 16), ","),
        ("\"", token("ghp_", 36), "\""),
        (r"\n", jwt, " "),
        ("key: ", key_block("OPENSSH PRIVATE KEY"), "\nnext"),
        ("\"", key_block("PRIVATE KEY").replace('\n', r"\n"), "\""),
        ("", cut_key, "\ntest result: ok"),
    ] {
        let redacted = masking(&[]).text(&format!("{before}{secret}{after}"));
        assert_eq!(redacted, format!("{before}[REDACTED]{after}"));
    }
}

#[test]
fn text_that_only_resembles_a_credential_is_kept() {
    for text in [
        "ssh://git@example.org/repo and https://example.org:8080/@scope/name",
        "task-0123456789012345678901234567890123456789 npm_config_cache ghp_short",
        "Bearer authentication is required; ok: Basic functionality; sort key=created_at",
        "expected -----BEGIN PRIVATE KEY----- but found nothing",
        &key_block("PUBLIC KEY"),
        &token("eyJ", 200),
    ] {
        assert_eq!(masking(&[SECRET]).text(text), text);
    }
}

#[test]
fn a_stream_is_whole_up_to_the_limit_and_counts_what_it_omits_beyond() {
    let whole = masking(&[]).stream(&[0xff; 2 * STREAM_END]);
    assert_eq!((whole.head.0.len(), whole.omitted, whole.tail.0.len()), (2 * STREAM_END, 0, 0));
    let bytes = [0xff; 2 * STREAM_END + 1];
    let cut = masking(&[]).stream(&bytes);
    assert_eq!((cut.head.0.len(), cut.omitted, cut.tail.0.len()), (STREAM_END, 1, STREAM_END));
    assert_eq!((cut.length, cut.digest), (bytes.len() as u64, Digest::of(&bytes)));
}

#[test]
fn a_stream_is_never_cut_within_a_character() {
    for lead in 0..4 {
        let text = format!("{0}{1}{0}", "a".repeat(lead), "🦀".repeat(STREAM_END));
        let Stream { head, omitted, tail, length, .. } = masking(&[]).stream(text.as_bytes());
        assert!(text.starts_with(&*head.lossy()) && text.ends_with(&*tail.lossy()));
        assert_eq!((head.0.len() + tail.0.len()) as u64 + omitted, length);
    }
}

/// Secrets, near misses, and runs long enough to make the filter settle among them.
fn fragment() -> impl Strategy<Value = String> {
    let words = vec![
        SECRET.to_owned(),
        SECRET[..9].to_owned(),
        wrap(&base64_encode(format!("a{SECRET}").as_bytes()), 25, "\r\n"),
        token("ghp_", 36),
        token(" sk-", 40),
        key_block("PRIVATE KEY"),
        key_block("PRIVATE KEY")[..100].to_owned(),
        "https://bob:pw@example.org?token=".into(),
        "https://bob:".into(),
        "@".into(),
        "\x1b[1;31m".into(),
        "\x1b[".into(),
        SECRET.replace('w', "\x1b[0mw"),
        "\n".into(),
    ];
    prop_oneof![
        8 => prop::sample::select(words),
        2 => "[ -~]{0,300}",
        1 => ("[a .]", AHEAD - 2 * BEHIND..AHEAD + BEHIND).prop_map(|(c, count)| c.repeat(count)),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_result_does_not_depend_on_how_the_stream_is_cut(
        fragments in prop::collection::vec(fragment(), 0..100),
        sizes in prop::collection::vec(prop_oneof![1..8_usize, 1..3 * AHEAD], 1..6),
    ) {
        let (redactor, text) = (masking(&[SECRET]), fragments.concat());
        let (mut filter, mut out, mut rest) = (redactor.filter(), Vec::new(), text.as_bytes());
        for size in sizes.iter().cycle() {
            filter.push(rest.split_off(..rest.len().min(*size)).unwrap(), &mut out);
            if rest.is_empty() {
                break;
            }
        }
        filter.finish(&mut out);
        prop_assert!(out == redactor.bytes(text.as_bytes()));
        prop_assert!(!String::from_utf8_lossy(&out).contains(SECRET));
    }
}
