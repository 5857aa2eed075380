//! Entry points for the fuzzer in `fuzz/`. Each gives any bytes to one reader, asserts what must
//! hold of the result, and returns whether the reader accepted them.

mod keyless;

use std::fmt::Debug;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use ed25519_dalek::pkcs8::DecodePrivateKey;
use ed25519_dalek::{Signer, SigningKey};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};
use crate::format::bundle::Reader;
use crate::format::predicate::{ScanOutput, Stance, TestOutput, Tests};
use crate::format::receipt::Receipt;
use crate::format::text::is_utf8;
use crate::format::{
    Digest, Entry, Envelope, Manifest, Mode, Signature, Statement, Time, Timestamp, TreePath, json,
};
use crate::ingest::{self, junit::Reports, sarif::Place};
use crate::keys::{Certificate, Identity, PublicKey, TimestampRoots};
use crate::policy::{self, Expectation, Files, Globs, Policy};
use crate::report::{self, inert};
use crate::verify::{self, Detail, Evidence, Named, Outcome, PinnedBase, Request};
use crate::{sign, tree};

/// A reader, and the assertions about it.
pub type Target = fn(&[u8]) -> bool;

/// Each target, by the name of its folder in `fuzz/seeds`.
pub const TARGETS: &[(&str, Target)] = &[
    ("agent", agent),
    ("bundle", bundle),
    ("cargo", cargo),
    ("claim", claim),
    ("contract", contract),
    ("digests", digests),
    ("expectation", expectation),
    ("forge", forge),
    ("git-rules", git_rules),
    ("glob", glob),
    ("go-json", go_json),
    ("jest-json", jest_json),
    ("junit", junit),
    ("key", key),
    ("keyless", keyless::answers),
    ("lines", lines),
    ("linter", linter),
    ("pki", pki),
    ("policy", policy),
    ("raw", raw),
    ("reading", reading),
    ("receipt", receipt),
    ("review", review),
    ("sarif", sarif),
    ("sigstore", keyless::attestation),
    ("statements", statements),
    ("tap", tap),
    ("trx", trx),
];

static GATE: LazyLock<Policy> =
    LazyLock::new(|| Policy::load("gate", &seed("policy/gate.toml"), &mut Seeds).unwrap());

/// When the seeds' records are fresh.
static NOW: LazyLock<Time> = LazyLock::new(|| "2027-01-01T00:00:00Z".parse().unwrap());

fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn seed(name: &str) -> Vec<u8> {
    fs::read(in_project("fuzz/seeds").join(name)).unwrap()
}

/// The files that a policy may name. A path that the fuzzer makes up never reaches the disk.
struct Seeds;

impl Files for Seeds {
    fn read(&mut self, path: &str) -> Result<Vec<u8>> {
        match path {
            "key/ci.pub" | "key/p256-openssh.pub" | "pki/root.pem" | "pki/crl.der" => {
                Ok(seed(path))
            }
            "contract/orders.md" => Ok(seed(path)),
            _ => Err(Error::new("there is no such file")),
        }
    }

    fn list(&mut self, _: &str) -> Result<Vec<String>> {
        Ok(vec!["orders.md".into()])
    }
}

fn place() -> Place<'static> {
    Place { root: Path::new("/repo"), dir: ".", source: &|_| Some("é one\r\n\ntwo".into()) }
}

/// Reads `data`, and again as Windows would save it. Both must give the same.
fn however_saved<T: PartialEq + Debug>(
    data: &[u8],
    read: impl Fn(&[u8]) -> Option<T>,
) -> Option<T> {
    let plain = read(data);
    if let Ok(text) = str::from_utf8(data)
        && !text.contains(['\r', '\0', '\u{feff}'])
    {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(read(windows.as_bytes()), plain);
    }
    plain
}

/// What a reader gives is signed next, and the verifier must read back just that.
fn assert_storable<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: &T) {
    assert_eq!(&json::parse::<T>(&json::canonical(value).unwrap()).unwrap(), value);
}

/// Judges a bundle for the change of `src/a.txt` from `one` to `two`, and writes every report.
fn verifies(bundle: &[u8]) -> bool {
    let manifest = |text: &str| {
        let (path, digest) = (TreePath::new("src/a.txt").unwrap(), Digest::of(text.as_bytes()));
        Manifest::new(vec![Entry { path, mode: Mode::File, digest }])
    };
    let detail = Detail { output: true, statements: true };
    let Ok(evidence) = Evidence::read(bundle, &GATE, *NOW, detail) else { return false };
    let mut request = Request::new(*NOW);
    let (label, commit) = ("the tree".into(), None);
    request.subjects.push(Named::Manifest { label, manifest: manifest("two\n"), commit });
    let base = evidence.records().find_map(|record| record.seal()?.base.as_ref());
    request.base = base.map(|base| PinnedBase {
        commit: base.commit.clone(),
        manifest: manifest("one\n"),
        inferred: None,
    });
    let Ok(verdict) = verify::decide(&evidence, &GATE, &request) else { return false };
    let verified = verdict.outcome() == Outcome::Verified;
    assert_eq!(verified, verdict.problems.is_empty());

    let xml = report::junit::verdict(&verdict);
    let mut reports = ingest::junit::Reports::default();
    reports.add(xml.as_bytes()).unwrap();
    assert_eq!(reports.finish().0.failed.is_empty(), verified);
    for text in [
        xml,
        report::text::verdict(&verdict, false),
        report::markdown::verdict(&verdict),
        report::html::verdict(&verdict, &evidence),
        report::log::log(&verify::trail(&evidence, &GATE, *NOW), true, false),
        inert::json(&verdict, false).unwrap(),
    ] {
        assert!(!text.contains(|c| inert::is_unsafe(c) && c != '\n' && c != '\t'), "{text:?}");
    }
    verified
}

fn bundle(data: &[u8]) -> bool {
    assert!(!verifies(data), "no seed holds a whole signed chain, so this is a forgery");
    lines(data)
}

/// The bundle's reader alone, which is many times as fast as a verdict.
fn lines(data: &[u8]) -> bool {
    let envelopes = |bytes: &[u8]| -> Result<Vec<Envelope>> {
        Reader::new(bytes)?.filter_map(|item| item.map(|item| item.envelope).transpose()).collect()
    };
    let Ok(mut expected) = envelopes(data) else { return false };
    let found = !expected.is_empty();
    let last = Envelope::new(b"last".into(), Vec::new());
    let longer = [data, b"\n", &last.to_line().unwrap()].concat();
    if is_utf8(&longer) {
        expected.push(last);
        assert_eq!(envelopes(&longer).unwrap(), expected, "what precedes a line hides it");
    }
    found
}

/// A payload. Accepted means that it is a receipt.
fn receipt(data: &[u8]) -> bool {
    let envelope = Envelope::new(data.into(), Vec::new());
    let read = Statement::read(&envelope).ok().and_then(|statement| Receipt::read(&statement));
    read.inspect(|receipt| assert_eq!(receipt.path().next(), Some(receipt.commit()))).is_some()
}

/// Each line is a payload, which a trusted key signs. `"@2"` stands for the id of the third, so
/// that a seal still lists a record that was changed. Accepted means verified.
fn statements(data: &[u8]) -> bool {
    static KEY: LazyLock<SigningKey> = LazyLock::new(|| {
        let pem = fs::read_to_string(in_project("keys-example/ci.key")).unwrap();
        SigningKey::from_pkcs8_pem(&pem).unwrap()
    });
    let (mut ids, mut signed, mut unsigned) = (Vec::new(), Vec::new(), Vec::new());
    for line in String::from_utf8_lossy(data).lines().take(12) {
        let payload = ids.iter().enumerate().fold(line.to_owned(), |line, (at, id)| {
            line.replace(&format!("\"@{at}\""), &format!("\"{id}\""))
        });
        let mut envelope = Envelope::new(payload.into(), Vec::new());
        ids.push(envelope.id());
        unsigned.extend(envelope.to_line().unwrap());
        let sig = KEY.sign(&envelope.signed_bytes()).to_vec();
        envelope.signatures.push(Signature { sig, ..Signature::default() });
        signed.extend(envelope.to_line().unwrap());
    }
    let verified = verifies(&signed);
    assert!(!(verified && verifies(&unsigned)));
    verified
}

fn policy(data: &[u8]) -> bool {
    let definitions = however_saved(data, |bytes| {
        let policy = Policy::load("policy", bytes, &mut Seeds).ok()?;
        Some(policy.checks.iter().map(|check| check.definition.clone()).collect::<Vec<_>>())
    });
    definitions.inspect(assert_storable).is_some()
}

fn expectation(data: &[u8]) -> bool {
    let Ok(read) = String::from_utf8_lossy(data).parse::<Expectation>() else { return false };
    let again: Expectation = read.to_string().parse().unwrap();
    assert_eq!(format!("{again:?}"), format!("{read:?}"), "the normal form means something else");
    if let Expectation::Json(test) = read {
        test.holds(&serde_json::json!({ "a": [{ "b": 1, "c": "x" }, [], null] }));
    }
    true
}

/// A pattern, then a path.
fn glob(data: &[u8]) -> bool {
    let text = String::from_utf8_lossy(data);
    let (pattern, name) = text.split_once('\n').unwrap_or((&text, "a"));
    assert!(policy::test_matches(pattern, pattern));
    let (Ok(globs), Ok(path)) = (Globs::new(&[pattern]), TreePath::new(name)) else { return false };
    assert_eq!(Globs::new(globs.patterns()).unwrap().patterns(), globs.patterns());
    if path.is_folder() && globs.matches(&path) {
        assert!(globs.matches(&TreePath::new(format!("{name}any/file")).unwrap()));
    }
    true
}

fn contract(data: &[u8]) -> bool {
    let contract = however_saved(data, |bytes| policy::contract::parse("name", bytes).ok());
    for check in contract.iter().flat_map(|contract| &contract.checks) {
        assert!(!check.action.trim().is_empty(), "a check that runs nothing would pass");
    }
    contract.is_some()
}

fn review(data: &[u8]) -> bool {
    ingest::review::mentions(data);
    let review = however_saved(data, |bytes| ingest::review::read(bytes, &place()).ok());
    let Some(opinion) = review.map(|review| review.opinion) else { return false };
    if opinion.stance == Stance::Approve && is_utf8(data) {
        let withdrawn = ingest::review::read(&[data, b"\n\nOverall: reject\n"].concat(), &place());
        assert!(!withdrawn.is_ok_and(|review| review.opinion.stance == Stance::Approve));
    }
    assert_storable(&opinion);
    true
}

fn claim(data: &[u8]) -> bool {
    however_saved(data, |bytes| ingest::claim::read(bytes).ok()).inspect(assert_storable).is_some()
}

fn raw(data: &[u8]) -> bool {
    let Ok(records) = ingest::raw::read(data) else { return false };
    assert!(!records.is_empty());
    for record in records {
        assert_storable(&(record.started, record.finished));
        if let Some(full) = &record.full
            && let Ok(line) = ingest::raw::write(full)
        {
            assert_eq!(ingest::raw::read(&line).unwrap()[0].full, record.full);
        }
    }
    true
}

fn junit(data: &[u8]) -> bool {
    let mut reports = ingest::junit::Reports::default();
    let accepted = reports.add(data).is_ok();
    let (tests, faults) = results(reports);
    assert!(accepted || (tests == Tests::default() && faults.is_empty()));
    accepted
}

fn results(reports: Reports) -> (Tests, Vec<String>) {
    let (tests, faults) = reports.finish();
    let lists = [&tests.passed, &tests.failed, &tests.skipped, &tests.flaky];
    let mut names: Vec<_> = lists.into_iter().flatten().collect();
    names.sort();
    assert!(names.is_sorted_by(|a, b| a < b), "a test has two results");
    (tests, faults)
}

/// Standard output, then a form feed, then standard error. Accepted means that there is no fault.
/// `begun` is the start of one more run, which is then cut short.
fn test_output(format: TestOutput, data: &[u8], begun: &str) -> bool {
    let (stdout, stderr) = data.split_at(memchr::memchr(0x0c, data).unwrap_or(data.len()));
    let read = |stdout: &[u8]| {
        let mut reports = Reports::default();
        ingest::output::read(format, stdout, stderr, &mut reports);
        results(reports)
    };
    let (_, faults) = read(&[stdout, b"\n", begun.as_bytes()].concat());
    assert!(!faults.is_empty(), "a run that is cut short would pass");
    let (tests, faults) = read(stdout);
    assert_storable(&tests);
    faults.is_empty()
}

fn cargo(data: &[u8]) -> bool {
    test_output(TestOutput::Cargo, data, "running 1 test\n")
}

fn go_json(data: &[u8]) -> bool {
    test_output(TestOutput::GoJson, data, r#"{"Action":"start","Package":"p"}"#)
}

fn jest_json(data: &[u8]) -> bool {
    test_output(TestOutput::JestJson, data, r#"{"numFailedTestSuites":0"#)
}

fn linter(data: &[u8]) -> bool {
    let read = |format| {
        let read = |bytes: &[u8]| ingest::output::linter::read(format, [bytes, b""], &place()).ok();
        however_saved(data, read).inspect(assert_storable).is_some()
    };
    read(ScanOutput::Lines) | read(ScanOutput::EslintJson)
}

fn tap(data: &[u8]) -> bool {
    test_output(TestOutput::Tap, data, "TAP version 14\n1..1\n")
}

/// Accepted means read, with no fault.
fn trx(data: &[u8]) -> bool {
    let read = however_saved(data, |bytes| {
        let mut reports = Reports::default();
        ingest::trx::read(bytes, &mut reports).ok().map(|()| results(reports))
    });
    read.is_some_and(|(_, faults)| faults.is_empty())
}

/// The first line names a file. Its two versions follow, parted by a line of `=====`.
fn reading(data: &[u8]) -> bool {
    let text = crate::format::text::decode_lossy(data);
    let Some((name, rest)) = text.split_once('\n') else { return false };
    let (Ok(path), Some((old, new))) = (TreePath::new(name), rest.split_once("=====\n")) else {
        return false;
    };
    let patterns = [regex::bytes::Regex::new("skip|noqa").unwrap()];
    let read = |texts: [&str; 2]| {
        let file =
            crate::reading::File { path: path.clone(), texts: texts.map(|it| Some(it.into())) };
        crate::reading::read(&[file], &patterns, true, str::to_owned).unwrap()
    };
    assert_eq!(read([old, old]), Default::default());
    let found = read([old, new]);
    assert_eq!(found, read([old, new]));
    assert!(found.weakened.items.iter().all(|it| it.old.is_some() || it.new.is_some()));
    !found.weakened.is_empty()
}

fn forge(data: &[u8]) -> bool {
    let request = ingest::forge::PullRequest { repository: String::new(), number: 1 };
    let of_gitlab = serde_json::from_slice(data).map(|it| ingest::forge::gitlab(&it, &request));
    if let Ok(Ok(reviews)) = of_gitlab {
        assert!(reviews.is_sorted_by_key(|review| (review.submitted, review.id)));
        return true;
    }
    let read = however_saved(data, |bytes| ingest::forge::github(bytes).ok());
    let Some(reviews) = read else { return false };
    assert!(reviews.is_sorted_by(|a, b| (a.submitted, a.id) < (b.submitted, b.id)));
    assert!(reviews.iter().all(|review| review.pull_request == reviews[0].pull_request));
    if encoding_rs::Encoding::for_bom(data).is_none() {
        let twice = ingest::forge::github(&[data, data].concat());
        assert!(twice.is_err() || twice == Ok(reviews), "a repeated page changes a decision");
    }
    true
}

fn sarif(data: &[u8]) -> bool {
    let scan = however_saved(data, |bytes| ingest::sarif::read(bytes, &place()).ok());
    let Some(scan) = scan.inspect(assert_storable) else { return false };
    let mut ids: Vec<_> =
        scan.findings.iter().map(|f| (&f.rule, &f.path, f.content, f.occurrence)).collect();
    ids.sort();
    assert!(ids.is_sorted_by(|a, b| a < b), "one resolution would close two findings");
    true
}

fn digests(data: &[u8]) -> bool {
    let products = however_saved(data, |bytes| ingest::digests::read(bytes).ok());
    assert!(products.iter().flatten().all(|one| !one.name.is_empty() && one.sha256().is_some()));
    products.is_some()
}

fn agent(data: &[u8]) -> bool {
    sign::parse_reply(data).inspect(|signature| assert_eq!(signature.len(), 64)).is_ok()
}

fn key(data: &[u8]) -> bool {
    let Ok(key) = PublicKey::parse(data) else { return false };
    assert_eq!(PublicKey::parse(key.to_pem().as_bytes()).unwrap(), key);
    true
}

/// A certificate, a revocation list, or a timestamp over the text `signature`.
fn pki(data: &[u8]) -> bool {
    fn stamped(token: &[u8]) -> Result<Time> {
        let timestamps = vec![Timestamp { kind: "tsp".into(), data: token.into() }];
        let signature = Signature { sig: b"signature".into(), timestamps, ..Signature::default() };
        TimestampRoots::parse(&ROOT)?.verify(&signature)
    }
    static ROOT: LazyLock<Vec<u8>> = LazyLock::new(|| seed("pki/root.pem"));
    static SIGNED: LazyLock<Time> = LazyLock::new(|| stamped(&seed("pki/timestamp.der")).unwrap());

    let certificates = Certificate::parse_all(data).unwrap_or_default();
    for one in &certificates {
        assert_eq!(&Certificate::parse_all(one.to_pem().as_bytes()).unwrap()[0], one);
    }
    let list = Identity::new(&ROOT, "spiffe://example.org/ci", &[data.into()]);
    let time = stamped(data).inspect(|time| assert_eq!(*time, *SIGNED, "a time was forged"));
    !certificates.is_empty() || list.is_ok() || time.is_ok()
}

/// A path, then the lines of a `.gitignore` or `.gitattributes`. Accepted means that it is ignored.
fn git_rules(data: &[u8]) -> bool {
    let (path, text) = data.split_at(memchr::memchr(b'\n', data).unwrap_or(0));
    if !TreePath::new(path).is_ok_and(|path| !path.is_folder()) {
        return false;
    }
    let mut attributes = tree::Attributes::new();
    attributes.add(b"", text);
    attributes.of(path);
    let mut rules = tree::Rules::default();
    rules.add_text(text, b"");
    let ignored = rules.ignore(path, false);
    rules.add_text(b"!*", b"");
    assert!(!rules.ignore(path, false), "the last rule decides");
    ignored
}

#[test]
fn each_seed_is_accepted_unless_its_name_says_refused() {
    assert_eq!(fs::read_dir(in_project("fuzz/seeds")).unwrap().count(), TARGETS.len());
    for (name, target) in TARGETS {
        for file in fs::read_dir(in_project("fuzz/seeds").join(name)).unwrap() {
            let file = file.unwrap();
            let refused = file.file_name().to_string_lossy().starts_with("refused-");
            assert_eq!(target(&fs::read(file.path()).unwrap()), !refused, "{:?}", file.path());
        }
    }
}
