use super::*;
use crate::ingest::testing::{as_saved, samples, utf16};

fn read(bytes: impl AsRef<[u8]>) -> Result<(Tests, Vec<String>)> {
    let mut reports = Reports::default();
    reports.add(bytes.as_ref()).map(|()| reports.finish())
}

const REPORT: &str = r#"<?xml version="1.0"?>
<testsuites name="run 2026-12-01" failures="1">
<testsuite name="outer"><testsuite name="auth" failures="1">
<testcase classname="auth" name="logs in &amp; out"/>
<testcase classname="Token" name="é"><skipped/><failure>a & b</failure></testcase>
</testsuite>
<testcase name="retried"><flakyError/></testcase>
<testcase name="hopeless"><rerunFailure/></testcase>
<testcase name="off" status="notrun"/>
<testcase name="red" status="fail"/>
</testsuite></testsuites>
"#;

#[test]
fn a_name_is_suite_path_class_and_name_however_the_file_is_saved() {
    let (tests, faults) = read(REPORT).unwrap();
    assert_eq!(tests.passed, ["outer::auth::logs in & out"]);
    assert_eq!(tests.failed, ["outer::auth::Token::é", "outer::hopeless", "outer::red"]);
    assert_eq!(tests.flaky, ["outer::retried"]);
    assert_eq!(tests.skipped, ["outer::off"]);
    assert!(faults.is_empty());
    as_saved(REPORT).iter().for_each(|bytes| assert_eq!(read(bytes).unwrap().0, tests));
}

#[test]
fn the_worst_of_a_repeated_name_stands_across_reports_and_each_is_counted() {
    let mut reports = Reports::default();
    for inner in ["", "<error/>", "<skipped/>"] {
        reports
            .add(format!("<testsuite><testcase name='a'>{inner}</testcase></testsuite>").as_bytes())
            .unwrap();
    }
    assert!(reports.add("<testsuite><testcase name='lost'/>".as_bytes()).is_err());
    let counts = TestCounts { passed: 1, failed: 1, skipped: 1, flaky: 0 };
    let (failed, namesakes) = (["a"].into_iter().collect(), [("a".into(), counts)].into());
    assert_eq!(reports.finish().0, Tests { counts, failed, namesakes, ..Tests::default() });
}

/// Passed, failed, skipped and flaky, of a report without faults.
fn counted(report: &str, succeeded: bool) -> [u64; 4] {
    let mut reports = Reports::of_command(succeeded);
    reports.add(report.as_bytes()).unwrap();
    let (Tests { counts, .. }, faults) = reports.finish();
    assert_eq!(faults, [""; 0], "{report}");
    [counts.passed, counts.failed, counts.skipped, counts.flaky]
}

#[test]
fn a_retry_is_one_flaky_test_and_namesakes_are_two() {
    let (pass, fail) = ("<testcase name='a'/>", "<testcase name='a'><failure/></testcase>");
    let other = "<testcase name='b'/>";
    let go = "<properties><property name='go.version' value='go1'/></properties>";
    let pytest = |suite: String| format!("<testsuites name='pytest tests'>{suite}</testsuites>");
    for (report, succeeded, counts) in [
        (format!("<testsuite tests='1'>{pass}{pass}{pass}</testsuite>"), true, [0, 0, 0, 1]),
        (format!("<testsuite tests='2'>{pass}{other}{fail}</testsuite>"), false, [1, 1, 0, 0]),
        (format!("<testsuite tests='2'>{pass}{pass}</testsuite>"), true, [2, 0, 0, 0]),
        (format!("<testsuite tests='0'>{pass}{pass}</testsuite>"), true, [2, 0, 0, 0]),
        (pytest(format!("<testsuite tests='2'>{pass}{pass}</testsuite>")), true, [0, 0, 0, 1]),
        (
            pytest(format!("<testsuite tests='9'>{pass}{other}{pass}</testsuite>")),
            true,
            [1, 0, 0, 1],
        ),
        (format!("<testsuite tests='3'>{fail}{other}{pass}</testsuite>"), true, [1, 0, 0, 1]),
        (format!("<testsuite tests='2'>{go}{fail}{pass}</testsuite>"), false, [0, 0, 0, 1]),
        (format!("<testsuite tests='2'>{fail}{pass}</testsuite>"), false, [1, 1, 0, 0]),
        (format!("<testsuite tests='2'>{pass}{fail}</testsuite>"), true, [1, 1, 0, 0]),
        (format!("<testsuites>{fail}{pass}</testsuites>"), true, [1, 1, 0, 0]),
    ] {
        assert_eq!(counted(&report, succeeded), counts, "{report}");
    }
}

#[test]
fn only_a_status_that_says_so_is_a_pass() {
    for (case, counts) in [
        ("status='run' result='completed'>", [1, 0, 0, 0]),
        ("status='run' result='skipped'>", [0, 0, 1, 0]),
        ("status='ignored'>", [0, 0, 1, 0]),
        ("status='TIMED_OUT'>", [0, 1, 0, 0]),
        ("flaky='true'>", [0, 0, 0, 1]),
        ("><rerun/>", [0, 0, 0, 1]),
        ("><pending/>", [0, 0, 1, 0]),
        ("><properties><timeout/></properties>", [1, 0, 0, 0]),
        ("><skipped type='todo'/><failure/>", [0, 0, 1, 0]),
        ("><skipped type='skipped'/><failure/>", [0, 1, 0, 0]),
    ] {
        let report = format!("<testsuite><testcase name='a' {case}</testcase></testsuite>");
        assert_eq!(counted(&report, true), counts, "{case}");
    }
    let (tests, faults) = read("<testsuite><testcase name='a' status='odd'/></testsuite>").unwrap();
    assert_eq!(tests.counts.executed(), 0);
    assert_eq!(faults, ["the JUnit report gives a the status `odd`, which is not known"]);
}

#[test]
fn every_document_in_a_file_is_read() {
    assert_eq!(counted(&format!("{REPORT}{REPORT}\u{feff}{REPORT}"), false), [3, 9, 3, 3]);
}

#[test]
fn a_failure_that_no_case_shows_is_a_fault() {
    let other = "<testsuite name='b'><testcase name='x'><failure/></testcase></testsuite>";
    for (suite, faults) in [
        ("<testsuite name='a' errors='0'><testcase/></testsuite>", 0),
        ("<testsuite name='a' errors='1'><testcase/></testsuite>", 1),
        ("<testsuite name='a'><error/><testcase/></testsuite>", 1),
    ] {
        let found =
            read(format!("<testsuites failures='1'>{other}{suite}</testsuites>")).unwrap().1;
        assert_eq!(found.iter().filter(|fault| fault.contains("`a`")).count(), faults, "{found:?}");
        assert_eq!(found.len(), faults);
    }
}

#[test]
fn a_refusal_says_whether_the_report_is_empty_cut_short_or_another_format() {
    for (text, says) in [
        ("", "is empty"),
        ("<?xml version='1.0'?>\n", "is empty"),
        ("{\"tests\": 1}", "another format"),
        ("<html/>", "its root is <html>"),
        ("<testsuite>\n<testcase></testsuite>", "line 2: the report's XML is broken"),
        ("<testsuite/><html/>", "its root is <html>"),
        ("<testsuite/><testsuite>", "cut short"),
        ("<testsuite/>Killed", "text follows"),
        ("<testsuite><testcase name='a' name='b'/></testsuite>", "broken"),
        ("<!DOCTYPE x [<!ENTITY f '<failure/>'>]><testsuite/>", "entities"),
        (&"<testsuite>".repeat(200), "nesting"),
    ] {
        let error = read(text).unwrap_err();
        assert!(error.message().contains(says), "{text}: {error}");
    }
    for end in 24..REPORT.trim_end().len() {
        let error = read(&REPORT.as_bytes()[..end]).unwrap_err();
        assert!(error.message().contains("cut short"), "{end}: {error}");
    }
}

#[test]
fn control_characters_and_stray_bytes_in_output_are_tolerated() {
    let report = b"<testsuite><testcase name='caf\xe9 &#0;'><system-out>\x1b[0m\0\xff&#27;<![CDATA[<failure/>\xfe]]></system-out></testcase></testsuite>";
    assert_eq!(read(report).unwrap().0.passed, ["caf\u{fffd} &#0;"]);
    let marked = [b"\xef\xbb\xbf", &report[..]].concat();
    assert_eq!(read(marked).unwrap().0.passed, ["caf\u{fffd} &#0;"]);
}

#[test]
fn a_mark_or_else_the_declaration_gives_the_encoding() {
    let report = |label: &str, name: &[u8]| {
        let start = format!("<?xml version='1.0' encoding='{label}'?><testsuite><testcase name='");
        [start.as_bytes(), name, b"'/></testsuite>"].concat()
    };
    let mislabelled = String::from_utf8(report("ISO-8859-1", "café".as_bytes())).unwrap();
    for (bytes, name) in [
        (report("ISO-8859-1", b"caf\xe9"), "café"),
        (report("Shift_JIS", b"\x93\xfa"), "日"),
        (report("utf-16", "café".as_bytes()), "café"),
        (format!("\u{feff}{mislabelled}").into_bytes(), "café"),
        (utf16(&format!("\u{feff}{mislabelled}"), u16::to_be_bytes), "café"),
    ] {
        assert_eq!(read(bytes).unwrap().0.passed, [name]);
    }
    for (bytes, cause) in [
        (report("EBCDIC", b"a"), "`EBCDIC` is not known"),
        (utf16(&mislabelled, u16::to_le_bytes), "without a byte order mark"),
    ] {
        assert!(read(bytes).unwrap_err().message().contains(cause), "{cause}");
    }
}

#[test]
fn a_character_that_straddles_two_reads_is_kept_whole() {
    let name = "𒍺".repeat(40_000);
    for padding in 0..4 {
        let text =
            format!("<testsuite>{}<testcase name='{name}'/></testsuite>", " ".repeat(padding));
        assert_eq!(read(&text).unwrap().0.passed, [name.as_str()]);
        assert_eq!(
            read(utf16(&format!("\u{feff}{text}"), u16::to_le_bytes)).unwrap().0.passed,
            [name.as_str()]
        );
    }
}

#[test]
fn a_long_suite_name_cannot_be_multiplied_past_the_limit() {
    let text = format!(
        "<testsuite name='{}'>{}</testsuite>",
        "s".repeat(1 << 20),
        "<testcase/>".repeat(99)
    );
    assert!(read(text).unwrap_err().message().contains("64 MiB"));
}

#[test]
#[ignore = "needs the public samples"]
fn every_public_sample_reads_as_expected() {
    for (path, row) in samples("junit") {
        let found = match read(std::fs::read(&path).unwrap()) {
            Err(_) => "failed    ".into(),
            Ok((Tests { counts, .. }, faults)) => {
                let TestCounts { passed, failed, skipped, flaky } = counts;
                let is_bad = failed > 0 || counts.executed() == 0 || !faults.is_empty();
                let status = if is_bad {
                    "failed"
                } else if flaky > 0 {
                    "flaky"
                } else {
                    "passed"
                };
                format!("{status} {passed} {failed} {skipped} {flaky}")
            }
        };
        assert_eq!(found, row[..5].join(" "), "{path:?}");
    }
}

#[test]
fn a_case_that_pytest_never_named_is_a_run_cut_short() {
    let report = |suite: &str| {
        format!("<testsuite name='{suite}'><testcase name='a'/><testcase time='0'/></testsuite>")
    };
    let (tests, faults) = read(report("pytest")).unwrap();
    assert_eq!(tests.counts.passed, 1);
    assert!(faults[0].contains("cut short"), "{faults:?}");
    assert_eq!(counted(&report("another runner"), true), [2, 0, 0, 0]);
}

#[test]
fn failed_subtests_are_counted_under_their_tests_name() {
    let report = "<testsuite><testcase name='a'><failure/><failure/><failure/></testcase>\
                  <testcase name='b'><failure/></testcase></testsuite>";
    let mut tests = read(report).unwrap().0;
    assert_eq!(tests.counts.failed, 2);
    assert_eq!(tests.more_failures, [("a".into(), 2)].into());
    tests.rename(str::to_uppercase);
    assert_eq!(tests.more_failures, [("A".into(), 2)].into());
}
