//! The verdict as Markdown, JUnit and HTML: each tells the truth, and recorded text stays text.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::{Value, json};

use crate::support::*;

const FORMATS: [&str; 3] = ["markdown", "junit", "html"];

/// Where the hostile text points when no browser will see it.
const NOWHERE: &str = "report.invalid";

fn report(project: &Project, format: &str, status: i32) -> String {
    let arguments = ["--policy", "attestry.toml", "--format", format];
    run(project.command(VERIFY_BUNDLE).args(arguments)).exits(status).stdout.clone()
}

/// The tests that a check finds in a JUnit report.
fn read_back(xml: &str) -> Value {
    let project = Project::new(
        "[checks.read]\nshell = 'mkdir out; cp ../report.xml out'\njunit = 'out/report.xml'",
    );
    project.write("../report.xml", xml);
    project.check(&[]).says("recorded");
    let mut check = project.last("check");
    assert_eq!(check["faults"], Value::Null, "{xml}");
    check["tests"].take()
}

fn review(project: &Project, findings: &[Value]) {
    let review = json!({ "verdict": "approve", "findings": findings });
    project.write("../review.json", review.to_string());
    project.attestry(&["review", "../review.json", "--key", "../reviewer.key"]).ok();
}

/// Markup that shows when it takes effect: it adds the element `evil`, or asks `host` for something.
fn hostile_html(host: &str) -> String {
    format!(
        "\"></pre><img id=evil src=http://{host}/i><script>document.documentElement.lang='ran'</script>"
    )
}

/// A rejected bundle with hostile text in every place that a report quotes.
fn hostile(host: &str) -> Project {
    let short = "<i id=evil>@evil|`**evil**\\|\n::error::evil ##[error]\x1b[2J\u{202e}\u{ffff}";
    let long = format!(
        "{short} {} ![evil](http://{host}/m) www.{host} :evil: #1 [[ATTACHMENT|evil]] ]]>&evil;",
        hostile_html(host)
    );
    let quoted = json!(long);
    let project = Project::new(&format!(
        "[checks.test]\nshell = 'cat ../said; cat ../said >&2; mkdir -p out; cp ../tests.xml out; false'\n\
         junit = 'out/tests.xml'\nproves = {quoted}\nfailure_means = {quoted}\n"
    ));
    let base = project.head();
    project.write(short, "");
    project.write("../said", [long.as_bytes(), b"\n::stop-commands::x\n\xff\0"].concat());
    let name = long.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;");
    let tests = format!("<testsuite><testcase name=\"{name}\"><failure/></testcase></testsuite>");
    project.write("../tests.xml", tests);
    project.check(&["--no-seal"]).exits(1);

    // The holder of a key can sign any name at all.
    let mut renamed = statement(&project.lines()[0]);
    renamed["predicate"]["name"] = json!(short);
    renamed["predicate"]["host"]["os"] = json!(short);
    renamed["predicate"]["definition"]["shell"] = json!(long);
    let forged = project.forge("ci", renamed.to_string().as_bytes());
    project.set_lines(&[project.lines(), vec![forged]].concat());

    let finding = json!({ "severity": "major", "title": long, "path": short });
    review(&project, &[finding.clone(), finding]);
    project.attestry(&["seal", "--base", &base]).ok();
    let id = project.verify(&[]).json["findings"][0]["id"].as_str().unwrap().to_owned();
    project
        .attestry(&["resolve", &id, "--as", "parked", "--note", &long, "--key", "../lead.key"])
        .ok();
    project.seal();
    project
}

#[test]
fn no_format_drives_a_terminal_or_a_workflow() {
    let project = hostile(NOWHERE);
    for format in FORMATS {
        let text = report(&project, format, 1);
        assert!(text.contains(r"\u{1b}[2J\u{202e}"), "{format} lost the text: {text}");
        assert!(!text.contains(|c: char| c.is_control() && c != '\n'), "{format}");
        assert!(!text.contains("##[") && !text.contains('\u{202e}'), "{format}");
        assert!(!text.lines().any(|line| line.trim_start().starts_with("::")), "{format}");
    }
}

#[test]
fn hostile_markdown_is_only_ever_code() {
    let text = report(&hostile(NOWHERE), "markdown", 1);
    let (mut rows, mut quoted) = (0, 0);
    for event in Parser::new_ext(&text, Options::all()) {
        match event {
            Event::Code(code) => quoted += usize::from(code.contains("evil")),
            Event::Text(said) => {
                let active = said.contains(['@', '#', '<', '[', '`', '|', '*']);
                assert!(!active && !said.contains("www.") && !said.contains(":evil"), "{said}");
            }
            Event::InlineHtml(html) => assert_eq!(&*html, "<br>"),
            Event::Start(Tag::TableRow) => rows += 1,
            Event::Html(_) | Event::Start(Tag::Link { .. } | Tag::Image { .. }) => panic!("{text}"),
            _ => {}
        }
    }
    assert!(quoted > 20, "{text}");
    assert_eq!(rows, 4, "two requirements and two findings: {text}");
    assert!(
        text.contains("1 failed<br>sandbox: namespaces |"),
        "the last cell is in its place: {text}"
    );
}

#[test]
fn hostile_junit_holds_only_its_own_cases() {
    let xml = report(&hostile(NOWHERE), "junit", 1);
    assert!(!xml.contains("[[ATTACHMENT") && !xml.contains(['\u{ffff}']), "{xml}");
    assert!(!xml.contains("<i ") && !xml.contains("]]>") && !xml.contains("&evil"), "{xml}");
    let tests = read_back(&xml);
    assert_eq!(tests["failed"], json!(["attestry::check:test", "attestry::verdict"]));
    assert_eq!(tests["passed"], json!(["attestry::review"]));
}

#[test]
fn hostile_html_adds_no_tag_and_no_address() {
    let html = report(&hostile(NOWHERE), "html", 1);
    assert!(html.contains("&lt;script&gt;") && html.contains(r"\xff\u{0}"), "{html}");
    for tag in html.split('<').skip(1).map(|rest| rest.split_once('>').unwrap().0) {
        assert!(!tag.contains("evil") && !tag.contains("script") && !tag.contains("src="), "{tag}");
        if let Some((_, link)) = tag.split_once("href=\"") {
            let target = link.strip_prefix('#').unwrap();
            assert!(html.contains(&format!("id=\"{target}")), "{tag} leads nowhere");
        }
    }
    assert!(!html.contains("url(") && !html.contains("@import"));
}

/// Opens `html` in a browser that can reach loopback alone. Returns the page as the browser then
/// has it, and how many requests `listener` got.
fn browse(project: &Project, listener: &TcpListener, html: &str) -> (String, usize) {
    project.write("../report.html", html);
    let profile = tempfile::tempdir().unwrap();
    let mut chromium = project.command("chromium");
    chromium.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run"]);
    chromium.args(["--disable-background-networking", "--disable-component-update"]);
    chromium.args(["--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]);
    if project.sh("id -u").ok().stdout.trim() == "0" {
        chromium.arg("--no-sandbox");
    }
    chromium.arg(format!("--user-data-dir={}", profile.path().display()));
    chromium.arg("--dump-dom").arg(format!("file://{}/report.html", project.home.display()));
    std::thread::scope(|scope| {
        let server = scope.spawn(|| {
            let asked = listener.incoming().map(|stream| {
                let (mut stream, mut line) = (stream.unwrap(), String::new());
                let _ = BufReader::new(&stream).read_line(&mut line);
                let _ = stream.write_all(b"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n");
                line
            });
            asked.take_while(|line| line != "stop").count()
        });
        let output = chromium.output();
        TcpStream::connect(listener.local_addr().unwrap()).unwrap().write_all(b"stop").unwrap();
        let output = output.expect("cannot run chromium");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        (String::from_utf8(output.stdout).unwrap(), server.join().unwrap())
    })
}

#[test]
#[ignore = "needs chromium"]
fn in_a_browser_hostile_text_runs_nothing_adds_nothing_and_fetches_nothing() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let host = listener.local_addr().unwrap().to_string();
    let project = hostile(&host);
    let effects = |html: &str| {
        let (page, requests) = browse(&project, &listener, html);
        assert!(page.contains("<h1>Rejected</h1>"), "{page}");
        [page.contains("<html lang=\"ran\""), page.contains(" id=\"evil\""), requests > 0]
    };
    let unguarded = |html: &str| html.replace("Content-Security-Policy", "x");
    let html = report(&project, "html", 1);
    let unescaped = html.replace("</main>", &hostile_html(&host));

    assert_eq!(effects(&html), [false; 3]);
    assert_eq!(effects(&unguarded(&html)), [false; 3], "escaping holds by itself");
    assert_eq!(effects(&unescaped), [false, true, false], "the content policy holds by itself");
    assert_eq!(effects(&unguarded(&unescaped)), [true; 3], "with neither, each effect shows");
}

#[test]
fn the_content_policy_admits_exactly_the_style_sheet() {
    use base64::Engine as _;
    use sha2::Digest as _;
    let project = Project::new(PASSING);
    project.check(&[]).ok();
    let html = report(&project, "html", 0);
    let style = html.split_once("<style>").unwrap().1.split_once("</style>").unwrap().0;
    let hash = base64::engine::general_purpose::STANDARD.encode(sha2::Sha256::digest(style));
    assert!(html.contains(&format!("default-src 'none'; style-src 'sha256-{hash}';")), "{html}");
    assert!(!html.contains(" style="));
}

#[test]
fn a_refusal_is_red_even_where_every_requirement_passed() {
    let advisory = "[checks.lint]\ncommand = [\"false\"]\nauthoritative = false\n";
    let project = Project::new(&format!("{PASSING}{advisory}"));
    project.check(&["test", "lint"]).says("sealed");
    let tests = read_back(&report(&project, "junit", 0));
    assert_eq!(tests["passed"], json!(["attestry::check:test", "attestry::verdict"]));
    assert_eq!(tests["skipped"], json!(["attestry::check:lint"]));
    assert_eq!(tests["failed"], json!([]));
    assert!(report(&project, "markdown", 0).starts_with("## ✅ Verified\n"));
    assert!(report(&project, "html", 0).contains("<h1>Verified</h1>"));

    project.write("src/a.txt", "two\n");
    let tests = read_back(&report(&project, "junit", 1));
    assert_eq!(tests["passed"], json!(["attestry::check:test"]));
    assert_eq!(tests["failed"], json!(["attestry::verdict"]));
    for format in FORMATS {
        let text = report(&project, format, 1);
        assert!(text.contains("subject-mismatch") && !text.contains("Verified"), "{text}");
    }
}

#[test]
fn missing_proof_is_an_error_in_junit_and_comes_before_the_rest() {
    let project = Project::new(&format!("{PASSING}[checks.other]\ncommand = [\"true\"]\n"));
    project.check(&["test"]).ok();
    let xml = report(&project, "junit", 4);
    assert!(xml.contains("failures=\"0\" errors=\"2\""), "{xml}");
    assert_eq!(read_back(&xml)["failed"], json!(["attestry::check:other", "attestry::verdict"]));
    for format in ["markdown", "html"] {
        let text = report(&project, format, 4);
        let places = ["Incomplete", "missing-check", "check:other", "check:test"];
        assert!(places.map(|word| text.find(word).unwrap()).is_sorted(), "{text}");
    }
}

#[test]
fn every_format_gives_failure_means_confinement_and_what_was_not_checked() {
    let project = Project::new("contracts = 'contracts'\nconfine = ['minimal-env']");
    project.write(
        "contracts/shop.md",
        "---\ntype: attestry contract\n---\n## Assumptions\n- an account exists\n\n\
         ## Checks\n### Opens\nAction:\n\n    test -f open\n\nExpect:\n- exit 0\n\n\
         ## Failure Means\n- the shop is shut\n",
    );
    for status in [1, 0] {
        project.check(&[]).exits(status);
        for format in FORMATS {
            let text = report(&project, format, status);
            assert_eq!(text.contains("the shop is shut"), status == 1, "{text}");
            for said in ["minimal-env", "Not checked", "an account exists"] {
                assert!(text.contains(said), "no {said} in {text}");
            }
        }
        project.write("open", "");
    }
}

#[test]
fn an_example_key_is_announced_before_the_requirements() {
    let project = Project::new(PASSING);
    project.check(&[]).ok();
    assert!(FORMATS.iter().all(|format| !report(&project, format, 0).contains("EXAMPLE KEY")));

    project.write("../example.pub", include_str!("../../keys-example/ci.pub"));
    project.policy(&format!("{PASSING}{}example = true", project.signer("example", "\"run\"")));
    project.check(&[]).ok();
    for format in FORMATS {
        let text = report(&project, format, 0);
        assert!(text.find("EXAMPLE KEY").unwrap() < text.find("check:test").unwrap(), "{text}");
    }
    let passed = read_back(&report(&project, "junit", 0))["passed"].to_string();
    assert!(passed.contains("verdict (EXAMPLE KEY"), "{passed}");
}

#[test]
fn a_run_without_a_trusted_signer_is_marked_and_never_green() {
    let project = Project::new(PASSING);
    project.check(&[]).ok();
    assert!(FORMATS.iter().all(|format| !report(&project, format, 0).contains("no trusted")));
    assert!(report(&project, "html", 0).contains("status good"));

    project.keygen("stranger");
    let mut lines = project.lines();
    lines[0] = project.forge("stranger", &payload(&lines[0]));
    project.set_lines(&lines);
    for format in FORMATS {
        let text = report(&project, format, 4);
        assert!(text.contains("no trusted signer on"), "{text}");
        assert!(!text.contains("status good") && !text.contains('✅'), "{text}");
    }
}

#[test]
fn the_page_tells_a_regression_its_fix_and_a_resolution() {
    let project = Project::new(
        "[checks.test]\nshell = 'mkdir -p out; cp src/a.txt out/r.xml; echo said-$((6 * 7))'\n\
         junit = 'out/r.xml'",
    );
    let base = project.head();
    for (inside, status) in [("", 0), ("<failure/>", 1), (" ", 0)] {
        let xml = format!("<testsuite><testcase name='sum'>{inside}</testcase></testsuite>");
        project.write("src/a.txt", xml);
        project.check(&["--base", &base]).exits(status);
    }
    review(&project, &[json!({ "severity": "major", "title": "Totals overflow" })]);
    project.seal();
    let id = project.verify(&[]).json["findings"][0]["id"].as_str().unwrap().to_owned();
    project
        .attestry(&["resolve", &id, "--as", "parked", "--note", "rare", "--key", "../lead.key"])
        .ok();
    project.seal();

    let mut rest = report(&project, "html", 0);
    for said in [
        "<h1>Verified",
        "class=\"timeline\"",
        "Attempt 5",
        "1 test broken",
        "1 test fixed",
        "Totals overflow",
        "parked, signed by lead: rare",
        "as the seal reports; the base is not pinned",
        "src/a.txt",
        "sandbox: namespaces · signed by ci",
        "echo said-$((6 * 7))",
        "said-42",
    ] {
        rest = rest.split_once(said).unwrap_or_else(|| panic!("no {said} in {rest}")).1.into();
    }
}

#[test]
fn a_huge_bundle_makes_bounded_reports_that_say_what_was_cut() {
    let wide = json!("<é> ".repeat(100));
    let checks = (0..150).map(|n| format!("[checks.c{n}]\ncommand = ['true']\nproves = {wide}\n"));
    let loud = "[checks.loud]\nshell = 'cat ../said; exit 1'\n";
    let project = Project::new(&(checks.collect::<String>() + loud));
    project.write("../said", format!("first {} last", "€<".repeat(30_000)));
    project.check(&["loud", "--no-seal"]).exits(1);
    let mut copy = statement(&project.lines()[0]);
    let copies = (0..150).map(|n| {
        copy["predicate"]["name"] = json!(format!("copy{n}"));
        project.forge("ci", copy.to_string().as_bytes())
    });
    project.set_lines(&copies.chain(project.lines()).collect::<Vec<_>>());
    review(&project, &vec![json!({ "severity": "major", "title": wide }); 1000]);
    project.seal();

    let markdown = report(&project, "markdown", 1);
    assert!(markdown.len() < 65_536, "{}", markdown.len());
    assert!(markdown.contains("1 of 152 requirements met"), "{markdown}");
    let rows = markdown.lines().filter(|line| line.contains(" | `check:")).count();
    assert!(markdown.contains(&format!("Cut for length: {} more requirements", 152 - rows)));
    assert!(markdown.contains(" more problems. ") && markdown.contains(" more findings. "));
    assert!(markdown.contains("| `check:loud`"), "a failure outranks missing proof: {markdown}");

    let html = report(&project, "html", 1);
    assert!(html.len() < 4 << 20, "{}", html.len());
    let runs = html.matches("<details").count();
    assert!(html.contains(&format!("Cut for length: {} more runs", 151 - runs)));
    let first = html.split("<details").nth(1).unwrap();
    for said in ["<code>loud</code>", "first €", "bytes not shown", "&lt; last"] {
        assert!(first.contains(said), "no {said} in {first}");
    }
}
