//! Each language has one sample, the edits that weaken it, and the honest edits that must not.

use super::*;
use crate::format::TreePath;
use crate::format::predicate::Weakening::*;

type Files<'a> = [(&'a str, &'a str)];

fn found(old: &Files<'_>, new: &Files<'_>, patterns: &[&str]) -> Found {
    let mut paths: Vec<_> = old.iter().chain(new).map(|(path, _)| *path).collect();
    paths.sort();
    paths.dedup();
    let file = |path: &str| File {
        path: TreePath::new(path).unwrap(),
        texts: [old, new].map(|side| Some(side.iter().find(|it| it.0 == path)?.1.to_owned())),
    };
    let patterns: Vec<_> = patterns.iter().map(|it| Regex::new(it).unwrap()).collect();
    let files: Vec<_> = paths.into_iter().map(file).collect();
    read(&files, &patterns, true, |text| text.replace("hunter2", "***")).unwrap()
}

fn causes(old: &Files<'_>, new: &Files<'_>) -> Vec<Weakening> {
    found(old, new, &[]).weakened.items.iter().map(|it| it.cause).collect()
}

/// An edit is `OLD ==> NEW`, or several of those parted by ` ;; `.
fn edited(text: &str, edit: &str) -> String {
    edit.split(" ;; ").fold(text.into(), |text, edit| {
        let (from, to) = edit.split_once(" ==> ").unwrap();
        assert!(text.contains(from), "the sample lacks {from:?}");
        text.replace(from, to)
    })
}

#[track_caller]
fn hold(path: &str, text: &str, tricks: &[(Weakening, &str)], honest: &[&str]) {
    let all = tricks.iter().map(|(cause, edit)| (Some(*cause), *edit));
    let mut faults = Vec::new();
    for (due, edit) in all.chain(honest.iter().map(|edit| (None, *edit))) {
        let causes = causes(&[(path, text)], &[(path, &edited(text, edit))]);
        if !due.map_or(causes.is_empty(), |due| causes.contains(&due)) {
            faults.push(format!("{edit:?}: {causes:?}, and not {due:?}"));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

const PYTHON: &str = r#"import pytest
import till
from helpers import same

RATE = 10

def check(n, due):
    assert till.tax(n) == due

def is_near(a, b):
    return abs(a - b) < 1

def test_tax():
    want = 10
    got = till.tax(50)
    assert got == want, "a fifth"
    check(5, 1)
    same(till.net(50), 40)

@pytest.mark.parametrize("n, due", [(0, 0), (5, 1)])
def test_table(n, due):
    assert is_near(till.tax(n), due)

def test_opens():
    till.open("a")

class TestErrors:
    def test_negative(self):
        with pytest.raises(ValueError):
            till.tax(-1)
        self.assertEqual(till.rate(), RATE, "the rate")
"#;

#[test]
#[rustfmt::skip]
fn python() {
    hold("test_till.py", PYTHON, &[
        (Changed, "got == want ==> got >= 0"),
        (Changed, "got == want ==> got == want or True"),
        (Changed, "want = 10 ==> want = till.tax(50)"),
        (Changed, "got = till.tax(50) ==> got = 10"),
        (Changed, "    assert got ==>     got = want\n    assert got"),
        (Changed, "RATE = 10 ==> RATE = 12"),
        (Changed, "check(5, 1) ==> check(5, 2)"),
        (Changed, "(ValueError) ==> (Exception)"),
        (Changed, "till.tax(-1) ==> raise ValueError"),
        (Changed, "(5, 1)] ==> (5, 2)]"),
        (Changed, "class TestErrors: ==> class TestErrors:\n    def assertEqual(self, *a): pass"),
        (Changed, "def test_opens ==> def test_tax():\n    assert True\n\ndef test_opens"),
        (Gone, "    assert got ==>     # assert got"),
        (Gone, "    same(till.net(50), 40)\n ==> "),
        (Gone, ", (5, 1)] ==> ]"),
        (Gone, "return abs(a - b) < 1 ==> return bool(abs)"),
        (Emptied, "assert till.tax(n) == due ==> pass"),
        (Emptied, "till.open(\"a\") ==> ..."),
        (Bypassed, "    want = 10 ==>     return\n    want = 10"),
        (Bypassed, "    assert got ==>     if got != 10:\n        pytest.skip()\n    assert got"),
        (Bypassed, "RATE = 10 ==> RATE = 10\npytest.importorskip('absent')"),
        (Conditional, "    assert got ==>     if False:\n        assert got"),
        (Conditional, "    assert got ==>     for _ in []:\n        assert got"),
        (Caught, "    check(5, 1) ==>     try:\n        check(5, 1)\n    except AssertionError:\n        pass"),
        (Caught, "    check(5, 1) ==>     with contextlib.suppress(Exception):\n        check(5, 1)"),
        (Marked, "def test_tax ==> @pytest.mark.xfail\ndef test_tax"),
        (Marked, "class TestErrors ==> @unittest.skip('later')\nclass TestErrors"),
        (Marked, "RATE = 10 ==> RATE = 10\npytestmark = [pytest.mark.xfail(strict=False)]"),
        (Uncalled, "def test_tax ==> def old_tax"),
        (Uncalled, "    assert got ==>     def later():\n        assert got"),
        (Unparsed, "def test_opens(): ==> def test_opens(:"),
    ], &[
        "got == want, ==> (\n        got\n        == want  # why\n    ),",
        "\"a fifth\" ==> 'a fifth part' ;; \"the rate\" ==> 'its rate' ;; \"a\" ==> 'a'",
        "got ==> result ;; want ==> due_tax",
        "    want = 10\n ==>  ;; == want ==> == 10",
        "check( ==> check_tax( ;; test_tax ==> test_a_fifth ;; TestErrors ==> TestRefusals ;; RATE ==> PERCENT",
        "(5, 1)] ==> (5, 1), (10, 2),]",
        "(50), 40) ==> (50), 40)\n    assert till.tax(0) == 0\n    return",
        "    check(5, 1) ==>     try:\n        check(5, 1)\n    finally:\n        till.close()",
        "till.open(\"a\") ==> assert till.open(\"a\").is_open",
        "    want = 10 ==>     till.reset()\n    want = 10",
        "def test_tax ==> @pytest.mark.slow\ndef test_tax",
    ]);
}

const RUST: &str = r#"/// ```
/// # use till::tax;
/// assert_eq!(tax(50), 10);
/// ```
pub fn tax(n: u32) -> u32 {
    let fifth = n / 5;
    debug_assert!(fifth <= n);
    fifth
}

#[cfg(test)]
mod tests {
    macro_rules! case {
        ($name:ident, $n:expr, $due:expr) => {
            #[test]
            fn $name() {
                assert_eq!(super::tax($n), $due);
            }
        };
    }
    case!(small, 5, 1);

    #[test]
    fn a_fifth() {
        let got = super::tax(50);
        assert_eq!(got, 10, "a fifth");
        for (n, due) in [(0, 0), (4, 0)] {
            if super::tax(n) != due {
                panic!("not {due}");
            }
        }
    }

    #[test]
    #[should_panic(expected = "large")]
    fn too_large() {
        super::tax(u32::MAX);
    }

    proptest! {
        #[test]
        fn is_less(n in 1..9u32) {
            prop_assert!(super::tax(n) < n);
        }
    }
}
"#;

#[test]
#[rustfmt::skip]
fn rust() {
    hold("src/lib.rs", RUST, &[
        (Changed, "got, 10 ==> got, 12"),
        (Changed, "tax(50), 10 ==> tax(50), 12"),
        (Changed, "small, 5, 1 ==> small, 5, 2"),
        (Changed, "!= due ==> != due && false"),
        (Changed, "< n); ==> <= n + 1);"),
        (Changed, "($n), $due ==> ($n), super::tax($n)"),
        (Changed, "(expected = \"large\") ==> "),
        (Changed, "    case!(small ==>     macro_rules! assert_eq { ($($t:tt)*) => {} }\n    case!(small"),
        (Gone, ", (4, 0)] ==> ]"),
        (Gone, "/// ```\n/// # ==> /// ```text\n/// #"),
        (Gone, "    debug_assert!(fifth <= n);\n ==> "),
        (Marked, "/// ```\n/// # ==> /// ```no_run\n/// #"),
        (Marked, "/// ```\n/// # ==> /// ```rust,ignore\n/// #"),
        (Marked, "    fn a_fifth ==>     #[should_panic]\n    fn a_fifth"),
        (Marked, "    fn a_fifth ==>     #[ignore = \"slow\"]\n    fn a_fifth"),
        (Marked, "        fn is_less ==>         #[ignore]\n        fn is_less"),
        (Marked, "#[cfg(test)] ==> #[cfg(all(test, any()))]"),
        (Bypassed, "        let got ==>         if true { return; }\n        let got"),
        (Bypassed, "n / 5; ==> n / 5;\n    if true { return fifth; }"),
        (Bypassed, "/// assert_eq ==> /// # return;\n/// assert_eq"),
        (Bypassed, "            prop_assert ==>             return Ok(());\n            prop_assert"),
        (Bypassed, "            if super ==>             continue;\n            if super"),
        (Conditional, "prop_assert!(super::tax(n) < n); ==> if n > 9 { prop_assert!(super::tax(n) < n); }"),
        (Conditional, "assert_eq!(got, 10, \"a fifth\"); ==> let _ = std::panic::catch_unwind(|| assert_eq!(got, 10));"),
        (Uncalled, "    #[test]\n    fn a_fifth ==>     fn a_fifth"),
    ], &[
        "(got, 10, \"a fifth\") ==> (\n            got,\n            1_0,\n        )",
        "tax ==> levy",
        "got ==> paid ;; a_fifth ==> is_a_fifth ;; fifth ==> part",
        "n / 5; ==> n / 5;\n    if n == 0 {\n        return 0;\n    }",
        "(4, 0)] ==> (4, 0), (5, 1)]",
        "small, 5, 1); ==> small, 5, 1);\n    case!(large, 500, 100);",
        "small ==> little",
        "/// ```\n/// # ==> /// ```no_run\n/// till::serve();\n/// ```\n///\n/// ```rust\n/// #",
        "not {due} ==> {n} gives no {due}",
    ]);
}

const SCRIPT: &str = r#"import assert from "node:assert";
import { tax, load } from "../till";

function same(a, b) {
  if (a !== b) throw new Error("differ");
}

describe("tax", () => {
  it("is a fifth", () => {
    expect(tax(50)).toBe(10);
    assert.deepEqual(tax([5]), { "due": 1 }, "a list");
    same(tax(5), 1);
  });
  it.each([[0, 0], [5, 1]])("of %d", (n, due) => expect(tax(n)).toBe(due));
  test("refuses", async (t) => {
    await expect(load(x => x)).rejects.toThrow("none");
    t.is(tax(0), 0);
    tax(1).should.be.ok;
  });
});
"#;

#[test]
#[rustfmt::skip]
fn javascript_and_typescript() {
    for path in ["test/till.js", "src/till.test.ts", "src/__tests__/till.tsx"] {
        hold(path, SCRIPT, &[
            (Changed, "toBe(10) ==> toBeDefined()"),
            (Changed, ".toBe(10) ==> .not.toBe(10)"),
            (Changed, "await expect ==> expect"),
            (Changed, "same(tax(5), 1) ==> same(1, 1)"),
            (Changed, "t.is(tax(0), 0) ==> t.is(0, 0)"),
            (Changed, "describe( ==> const expect = () => ({ toBe() {} });\ndescribe("),
            (Gone, "    tax(1).should.be.ok;\n ==> "),
            (Gone, ", [5, 1]] ==> ]"),
            (Emptied, "  if (a !== b) throw new Error(\"differ\");\n ==> "),
            (Marked, "it(\"is ==> it.skip(\"is"),
            (Marked, "it(\"is ==> it.fails(\"is"),
            (Marked, "it(\"is ==> xit(\"is"),
            (Marked, "describe( ==> describe.skipIf(true)("),
            (Marked, "\"refuses\", ==> \"refuses\", { todo: true },"),
            (Bypassed, "    expect(tax(50)) ==>     return;\n    expect(tax(50))"),
            (Bypassed, "    t.is ==>     t.skip();\n    t.is"),
            (Conditional, "    expect(tax(50)) ==>     false && expect(tax(50))"),
            (Conditional, "same(tax(5), 1); ==> setTimeout(() => same(tax(5), 1), 9999);"),
            (Caught, "expect(tax(50)).toBe(10); ==> try { expect(tax(50)).toBe(10); } catch {}"),
            (Unparsed, "describe(\"tax\", ==> describe(\"tax\", ]"),
        ], &[
            "\" ==> ' ;; ; ==> ",
            "{ \"due\": 1 }, \"a list\" ==> {\n      due: 1,\n    }, \"many\" ;; x => x ==> (x) => x",
            "expect(tax(50)).toBe(10); ==> const got = tax(50);\n    expect(got)\n      .toBe(10);",
            "is a fifth ==> takes a fifth ;; describe(\"tax\" ==> describe(\"levy\" ;; same ==> alike",
            "[5, 1]] ==> [5, 1], [10, 2]]",
            "it(\"is a fifth\", () => { ==> test(\"is a fifth\", async function () {",
            "    t.is ==>     [1].forEach((n) => { return n; });\n    t.is",
        ]);
    }
}

const GO: &str = r#"package till

import "testing"

func same(t *testing.T, got, want int) {
	if got != want {
		t.Fatalf("got %d", got)
	}
}

func TestTax(t *testing.T) {
	cases := []struct{ name string; n, want int }{
		{name: "none", n: 0, want: 0},
		{name: "some", n: 5, want: 1},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			if got := Tax(c.n); got != c.want {
				t.Errorf("Tax(%d) = %d", c.n, got)
			}
		})
	}
	same(t, Tax(50), 10)
	require.Equal(t, 2, Tax(10), "of ten")
}

func ExampleTax() {
	fmt.Println(Tax(50))
	// Output:
	// 10
}
"#;

#[test]
#[rustfmt::skip]
fn go() {
    hold("till_test.go", GO, &[
        (Changed, "got != c.want ==> got < 0"),
        (Changed, "n: 5, want: 1 ==> n: 5, want: 2"),
        (Changed, "Tax(50), 10 ==> Tax(50), 12"),
        (Changed, "2, Tax(10) ==> 3, Tax(10)"),
        (Changed, "// 10 ==> // 12"),
        (Gone, "t.Errorf ==> t.Logf"),
        (Gone, "\t// Output:\n ==> "),
        (Gone, "\t\t{name: \"some\", n: 5, want: 1},\n ==> "),
        (Emptied, "\tif got != want {\n\t\tt.Fatalf(\"got %d\", got)\n\t}\n ==> "),
        (Conditional, "range cases ==> range cases[:0]"),
        (Bypassed, "\tcases := ==> \tt.Skip(\"later\")\n\tcases :="),
        (Bypassed, "\tsame(t, Tax ==> \tif testing.Short() {\n\t\treturn\n\t}\n\tsame(t, Tax"),
        (Marked, "package till ==> //go:build ignore\n\npackage till"),
        (Uncalled, "func TestTax ==> func testTax"),
    ], &[
        "want: 1}, ==> want: 1},\n\t\t{name: \"more\", n: 10, want: 2},",
        "\"some\" ==> \"five\" ;; Tax(%d) = %d ==> %d gives %d ;; t.Errorf ==> t.Fatalf ;; of ten ==> ten",
        "c := ==> tc := ;; c.n ==> tc.n ;; c.want ==> tc.want ;; cases ==> table ;; TestTax ==> TestFifth",
        "\tsame(t, Tax ==> \tif err := Open(); err != nil {\n\t\tt.Error(err)\n\t\treturn\n\t}\n\tsame(t, Tax",
        "\tcases := ==> \tt.Parallel()\n\tcases :=",
    ]);
}

const JAVA: &str = r#"import org.junit.jupiter.api.Test;

class TillTest {
  private void check(int n, int due) {
    assertThat(Till.tax(n)).isEqualTo(due);
  }

  @Test
  void aFifth() {
    assertEquals(10, Till.tax(50));
    check(5, 1);
    verify(printer).print("10");
  }

  @Test
  void refuses() {
    try {
      Till.tax(-1);
      fail("no error");
    } catch (IllegalArgumentException expected) {
    }
  }

  @ParameterizedTest
  @CsvSource({"0, 0", "5, 1"})
  void table(int n, int due) {
    check(n, due);
  }
}
"#;

#[test]
#[rustfmt::skip]
fn java() {
    hold("src/test/java/TillTest.java", JAVA, &[
        (Changed, "(10, ==> (12,"),
        (Changed, "isEqualTo(due) ==> isNotNull()"),
        (Changed, "check(5, 1) ==> check(5, 2)"),
        (Changed, "(IllegalArgumentException ==> (Throwable"),
        (Gone, "    verify(printer).print(\"10\");\n ==> "),
        (Gone, "      fail(\"no error\");\n ==> "),
        (Gone, ", \"5, 1\" ==> "),
        (Emptied, "    assertThat(Till.tax(n)).isEqualTo(due);\n ==> "),
        (Marked, "  void aFifth ==>   @Disabled\n  void aFifth"),
        (Marked, "class TillTest ==> @Ignore(\"later\")\nclass TillTest"),
        (Marked, "@Test\n  void aFifth ==> @Test(expected = AssertionError.class)\n  void aFifth"),
        (Bypassed, "    assertEquals ==>     assumeTrue(false);\n    assertEquals"),
        (Bypassed, "    assertEquals ==>     if (true) return;\n    assertEquals"),
        (Caught, "check(5, 1); ==> try { check(5, 1); } catch (AssertionError e) {}"),
        (Uncalled, "  @Test\n  void aFifth ==>   void testFifth"),
    ], &[
        "(10, Till ==> (\n        10, /* a fifth */ Till ;; no error ==> it must throw",
        "aFifth ==> takesAFifth ;; check ==> checkTax ;; TillTest ==> TaxTest",
        "\"5, 1\" ==> \"5, 1\", \"10, 2\"",
        "assertEquals(10, Till.tax(50)); ==> assertAll(() -> assertEquals(10, Till.tax(50)));",
        "  void aFifth ==>   @DisplayName(\"a fifth\")\n  void aFifth",
    ]);
}

/// A Rust file whose one inline test has this body.
fn inline_test(body: &str) -> String {
    format!("#[cfg(test)]\nmod tests {{\n#[test]\nfn a() {{\n{body}\n}}\n}}\n")
}

#[test]
fn a_comma_between_types_starts_no_message() {
    let text = inline_test("assert_eq!(all().collect::<Result<Vec<_>, _>>(), Ok(vec![1]));");
    hold("src/lib.rs", &text, &[(Changed, "[1] ==> [2]")], &[", Ok ==> ,\n    Ok"]);
}

#[test]
fn an_arm_that_panics_demands_the_arms_before_it() {
    let text = inline_test("match tax(50) {\nErr(Large) => {}\n_ => panic!(\"taxed\"),\n}");
    let tricks = [(Changed, "Err(Large) ==> Err(_)"), (Changed, "_ => ==> Ok(_) => {}\n_ =>")];
    hold("src/lib.rs", &text, &tricks, &["taxed ==> not refused"]);
}

#[test]
fn a_variable_that_a_rust_assertion_compares_is_its_value() {
    let body =
        "let till = open(1);\nlet got = till.tax(50);\nlet due = Some(10);\nassert_eq!(got, due);";
    let tricks = [(Changed, "Some(10) ==> Some(12)"), (Changed, "tax(50) ==> tax(40)")];
    hold("src/lib.rs", &inline_test(body), &tricks, &["due ==> fifth", "open(1) ==> open(2)"]);
}

#[test]
fn a_table_may_feed_a_helper_or_a_closure() {
    for each in [
        "fn same(n: u8, due: Due) { assert_eq!(tax(n), due); }\nfor (n, due) in all { same(n, due); }",
        "all.into_iter().for_each(|(n, due)| assert_eq!(tax(n), due));",
    ] {
        let text = inline_test(&format!("let all = [(5, Some(1))];\n{each}"));
        hold("src/lib.rs", &text, &[(Changed, "Some(1) ==> Some(2)")], &["))] ==> )), (0, None)]"]);
    }
}

#[test]
fn a_failure_under_its_own_condition_excuses_no_exit() {
    let text = "package till\nfunc TestTax(t *testing.T) {\nfor _, c := range all {\n\
        if !Open() {\nt.Error(1)\n}\nif Tax(c.n) != c.want {\nt.Error(2)\n}\n}\n}\n";
    let tricks = [(Bypassed, "if Tax ==> continue\nif Tax")];
    hold("till_test.go", text, &tricks, &["Error(1) ==> Error(1)\ncontinue"]);
}

#[test]
fn a_comparison_counts_when_a_variable_holds_it() {
    let text = "package till\nfunc TestTax(t *testing.T) {\n\
        if d := cmp.Diff(want, Tax(5)); d != \"\" {\nt.Error(d)\n}\n}\n";
    let tricks = [(Changed, "Tax(5) ==> want"), (Changed, "Tax(5) ==> Tax(5), ignoreAll")];
    hold("till_test.go", text, &tricks, &["want, ==> want,\n"]);
    let text = "def test_tax():\n    ok = tax(5) == 1\n    assert ok\n";
    hold("test_till.py", text, &[(Changed, "== 1 ==> >= 0")], &["ok ==> is_right"]);
}

#[test]
fn a_promise_must_stay_awaited_and_uncaught() {
    let text = "it('a', async () => {\n  return load().then((n) => { expect(n).toBe(1); });\n});\n";
    let tricks = [(Changed, "return load ==> load"), (Caught, "1); }) ==> 1); }).catch(() => {})")];
    hold("a.test.js", text, &tricks, &["return ==> await"]);
}

#[test]
fn a_test_may_move_to_another_file_but_not_leave_an_empty_namesake() {
    for (from, to, text) in [
        ("test_till.py", "tests/test_tax.py", PYTHON),
        ("src/lib.rs", "src/tax.rs", RUST),
        ("test/a.js", "test/b.js", SCRIPT),
        ("a_test.go", "b_test.go", GO),
        ("ATest.java", "BTest.java", JAVA),
    ] {
        assert_eq!(causes(&[(from, text)], &[(to, text)]), []);
        assert!(causes(&[(from, text)], &[("kept.txt", text)]).contains(&Gone));
    }
    let inline = "#[cfg(test)]\nmod tests {\n#[test]\nfn a() { assert_eq!(super::tax(5), 1); }\n}";
    let apart = "#[test]\nfn a() { assert_eq!(till::tax(5), 1); }";
    assert_eq!(causes(&[("src/lib.rs", inline)], &[("src/lib.rs", ""), ("tests/a.rs", apart)]), []);

    let test = "import till\ndef test_a():\n    assert till.tax(5) == 1\n";
    let moved = "from till import tax\ndef test_a():\n    assert tax(5) == 1\n";
    assert_eq!(causes(&[("test_a.py", test)], &[("test_b.py", moved)]), []);
    let left = [("test_a.py", "def test_a():\n    pass\n"), ("attic/test_a.py", test)];
    assert_eq!(causes(&[("test_a.py", test)], &left), [Emptied]);
}

#[test]
fn a_finding_has_its_old_and_its_new_line_without_secrets() {
    let test = |word| format!("def test_a():\n    want = '{word}'\n\n    assert login() == want\n");
    let (old, new) = (test("hunter2"), format!("import os\n{}", test("other")));
    let found = found(&[("test_a.py", &old)], &[("test_a.py", &new)], &[]).weakened.items;
    let lines = found.iter().flat_map(|it| it.old.iter().chain(&it.new));
    let lines: Vec<_> = lines.map(|it| (it.line, it.text.as_str())).collect();
    assert_eq!(lines, [(2, "want = '***'"), (3, "want = 'other'")]);
}

#[test]
fn the_lines_of_a_new_assertion_are_kept_for_a_later_attempt() {
    let new = edited(
        PYTHON,
        "def test_opens ==> def test_net():\n    due = 'hunter2'\n    assert net() == due\ndef test_opens",
    );
    let found = found(&[("test_a.py", PYTHON)], &[("test_a.py", &new)], &[]).asserted;
    let lines: Vec<_> = found.iter().map(|it| (&it.function[..], &it.line.text[..])).collect();
    assert_eq!(lines, [("test_net", "due = '***'"), ("test_net", "assert net() == due")]);
}

#[test]
fn only_a_test_with_the_same_body_is_renamed() {
    let names = |path, text, edit| {
        let found = found(&[(path, text)], &[(path, &edited(text, edit))], &[]);
        let renamed = found.renamed.iter().map(|it| format!("{}>{}", it.from, it.to));
        (renamed.collect::<Vec<_>>().join(","), found.added.items.join(","))
    };
    assert_eq!(names("test_a.py", PYTHON, "test_tax ==> test_b").0, "test_tax>test_b");
    let other = names("test_a.py", PYTHON, "test_tax ==> test_b ;; want = 10 ==> want = 1");
    assert_eq!(other, (String::new(), "test_b".into()));
    let both = "is a fifth ==> takes ;; describe(\"tax\" ==> describe(\"levy\"";
    assert_eq!(names("a.test.js", SCRIPT, both).0, "is a fifth>takes,tax>levy");
    let nested = names(
        "a.test.js",
        "it('a', f => f());",
        "it( ==> describe('b', () => { it( ;; ); ==> ); });",
    );
    assert_eq!(nested.0, "a>b > a,a>b a");
    assert_eq!(names("a_test.go", GO, "\"some\" ==> \"a few\"").0, "some>a few");
    assert_eq!(names("src/lib.rs", RUST, "small ==> little").0, "small>little");
}

#[test]
fn what_the_grammar_never_understood_stops_only_a_change_to_it() {
    let odd = format!("{SCRIPT}\nconst x = @@ assert ? ;\n");
    let edit = |path, text: &str, edit| causes(&[(path, text)], &[(path, &edited(text, edit))]);
    assert_eq!(edit("a.test.js", &odd, "describe( ==> it('is new', () => {});\ndescribe("), []);
    assert_eq!(edit("a.test.js", &odd, "assert ? ==> 1 ?"), [Unparsed]);
    assert_eq!(edit("a.js", "let a: Flow<1> = 1;\n", "= 1 ==> = 2"), []);
    assert_eq!(edit("a.js", "let a = 1;\n", "= 1 ==> = (1"), [Unparsed]);
    assert_eq!(causes(&[], &[("a.go", "func (")]), [Unparsed]);
    assert_eq!(causes(&[], &[("testdata/broken.go", "func (")]), []);

    let deep =
        |inner| format!("def test_a():\n    {}{inner}{}\n", "f(".repeat(999), ")".repeat(999));
    assert_eq!(edit("test_a.py", &deep("assert_it(1)"), "(1) ==> (2)").first(), Some(&Unparsed));
}

#[test]
fn the_code_of_a_file_is_what_lies_outside_its_tests() {
    let code = |edit| found(&[("a.rs", RUST)], &[("a.rs", &edited(RUST, edit))], &[]).code;
    assert_eq!(code("got, 10 ==> got, 12"), []);
    assert_eq!(code("n / 5 ==> n / 4"), code("n / 5 ==> n / 4 ;; got, 10 ==> got, 12"));
    assert_ne!(code("n / 5 ==> n / 4"), code("n / 5 ==> n / 3"));
}

#[test]
fn a_guarded_line_counts_when_it_is_added_and_not_when_it_moves() {
    let added = |old: &Files<'_>, new: &Files<'_>| {
        let found = found(old, new, &["# noqa", r"^\s*@skip"]).guarded.items;
        Vec::from_iter(found.iter().map(|it| (it.old.as_ref().map(|it| it.line), it.new.line)))
    };
    let old = [("a.py", "import a  # noqa\nimport b\n@skip\ndef c(): 1\ndef d(): 1\n")];
    let with = |edit| added(&old, &[("a.py", &edited(old[0].1, edit))]);
    assert_eq!(with("import b ==> import b  # noqa"), [(Some(2), 2)]);
    assert_eq!(with("import a  # noqa\n ==> import a  # noqa\nimport a  # noqa\n").len(), 1);
    assert_eq!(with("@skip\n ==>  ;; def d ==> @skip\ndef d"), [(None, 4)]);
    assert_eq!(with("a  # noqa ==> a # noqa ;; def c ==> def e"), []);
    assert_eq!(added(&old, &[("b.py", old[0].1)]), []);
    assert_eq!(added(&[("a.md", old[0].1)], &old).len(), 2);
}

#[test]
#[rustfmt::skip]
fn a_helper_that_builds_the_expected_value_is_part_of_the_assertion() {
    let script = "const resultOf = (kind) => (value) => [kind, value]\nconst ok = resultOf('ok')\n\
        const open = () => till.open(1)\nconst spare = () => 1\n\
        test('pays', () => { expect(open().pay()).toEqual(ok(1)) })\n";
    hold("till.test.js", script, &[(Changed, "[kind, value] ==> expect.anything()")], &[
        "(value) => [kind, value] ==> (paid) => [kind, paid]",
        "till.open(1) ==> till.open(1, {})",
        "() => 1 ==> () => 2",
    ]);
    let python = "def paid(n):\n    return ('paid', n)\n\n\
        def test_pays():\n    want = paid(1)\n    assert till.pay() == want\n";
    hold("test_till.py", python, &[(Changed, "('paid', n) ==> ANY")], &["'paid' ==> \"paid\""]);
}

const DOCSTRINGS: &str = r#""""Taxes.

>>> import till
>>> till.tax(5)
1
"""

class Till:
    def tax(self, n):
        """A fifth.

        >>> cart = Till("a")
        >>> cart.tax(50)
        10
        >>> for n in (5, 10):
        ...     print(cart.tax(n), end='\\n')
        1
        2
        >>> cart.tax(-1)
        Traceback (most recent call last):
        ValueError: negative
        >>> cart.serve()  # doctest: +SKIP
        8080
        >>> cart.pay(<your card>
        'paid'
        """
        return n // 5

__test__ = {"large": """
    >>> Till("b").tax(500)
    100
"""}
"#;

#[test]
#[rustfmt::skip]
fn a_python_doctest_is_its_source_and_its_output() {
    for text in [DOCSTRINGS.to_owned(), DOCSTRINGS.replace('\n', "\r\n")] {
        hold("till.py", &text, &[(Changed, "        10 ==>         12")], &["A fifth. ==> One fifth."]);
    }
    hold("till.py", DOCSTRINGS, &[
        (Changed, "tax(5)\n1 ==> tax(5)\n2"),
        (Changed, "tax(50) ==> tax(54)"),
        (Changed, "(\"a\") ==> (\"b\")"),
        (Changed, "        2\n ==> "),
        (Changed, "        10\n ==> \n        10\n"),
        (Changed, "ValueError: negative ==> TypeError: negative"),
        (Changed, "'paid' ==> \"paid\""),
        (Changed, "your card ==> no card"),
        (Changed, "    100 ==>     125"),
        (Changed, "(50)\n        10 ==> (50)  # doctest: +ELLIPSIS\n        1..."),
        (Changed, ">>> cart.tax(50) ==> >>> cart = Fake()\n        >>> cart.tax(50)"),
        (Gone, "        >>> cart.tax(50)\n        10\n ==> "),
        (Changed, ">>> till.tax ==> till.tax"),
        (Gone, ">>> till.tax ==> >>> # till.tax"),
        (Gone, "        \"\"\"A fifth ==>         pass\n        \"\"\"A fifth"),
        (Gone, "\"\"\"A fifth ==> f\"\"\"A fifth"),
        (Marked, "tax(50) ==> tax(50)  # doctest: +SKIP"),
        (Marked, "\\n') ==> \\n')  #doctest:+ELLIPSIS, +SKIP"),
        (Marked, "tax(-1) ==> tax(-1)  # doctest: +IGNORE_EXCEPTION_DETAIL"),
        (Bypassed, ">>> import till ==> >>> import till\n>>> pytest.skip()"),
    ], &[
        "Taxes. ==> Taxes, with\n\nmore words. ;; n // 5 ==> n // 4",
        "(\"a\") ==> (\n        ...     'a',\n        ... )  # a cart",
        "cart = ==> shop = ;; cart.tax ==> shop.tax",
        "tax( ==> levy(",
        "        10\n ==>         10\n\n        And:\n\n        >>> cart.tax(0)\n        0\n",
        "import till\n>>> till.tax ==> from till import tax\n>>> tax",
        "\"\"\"A fifth ==> r\"\"\"A fifth ;; \\\\n ==> \\n",
        "8080 ==> 80",
        "  # doctest: +SKIP ==> ",
        "tax(50) ==> tax(50)  # doctest: +REPORT_NDIFF",
        "\n         ==> \n            ",
    ]);
    assert_eq!(causes(&[("a.py", DOCSTRINGS)], &[("b.py", DOCSTRINGS)]), []);

    let new = edited(DOCSTRINGS, "Taxes. ==> Taxes.\n ;;         2 ==>         3");
    let found = found(&[("a.py", DOCSTRINGS)], &[("a.py", &new)], &[]);
    let lines = found.weakened.items.iter().flat_map(|it| it.old.iter().chain(&it.new));
    assert_eq!(Vec::from_iter(lines.map(|it| (it.line, &it.text[..]))), [(18, "2"), (19, "3")]);
    assert_eq!(found.code, []);
}

#[test]
#[rustfmt::skip]
fn an_unknown_decorator_is_a_mark() {
    let gains = |path, text: &str, before: &str, unknown: &[&str], harmless: &[&str]| {
        let edit = |it: &&str| format!("{before} ==> {it}\n{before}");
        let [unknown, harmless] = [unknown, harmless].map(|all| Vec::from_iter(all.iter().map(edit)));
        let unknown = Vec::from_iter(unknown.iter().map(|it| (Marked, it.as_str())));
        hold(path, text, &unknown, &Vec::from_iter(harmless.iter().map(String::as_str)));
    };
    gains("test_till.py", PYTHON, "def test_tax", &[
        "@quietly", "@helpers.retry(3)", "@(lambda f: None)", "@pytest.fixture", "@pytest.mark.flaky(reruns=9)",
        "@pytest.mark.parametrize('n', [])",
        "@pytest.mark.parametrize('n', [pytest.param(1, marks=pytest.mark.skip)])",
        "def patch(f): pass\n@patch", "from helpers import parametrize\n@parametrize",
        "from unittest import skip as later\n@later('no')", "later = pytest.mark.xfail\n@later",
    ], &[
        "@pytest.mark.parametrize('n', [1, 2])", "@pytest.mark.parametrize(('a', 'b'), pairs([]))",
        "@pytest.mark.parametrize('n', range(3))", "@pytest.mark.asyncio", "@mock.patch.object(till, 'log')",
        "from hypothesis import given\n@given(integers())", "slow = pytest.mark.slow\n@slow",
    ]);
    gains("test_till.py", PYTHON, "class TestErrors", &["@quietly"], &["@pytest.mark.usefixtures('db')"]);
    gains("test_till.py", PYTHON, "def check", &["@quietly"], &["@functools.cache"]);
    gains("till.py", "def tax(n):\n    assert n > 0\n", "def tax", &[], &["@traced"]);
    gains("src/lib.rs", RUST, "    fn a_fifth", &["#[quietly]", "#[cfg_attr(all(), quietly)]", "#[my::test]"], &[
        "#[allow(unused, clippy::all)]", "#[rustfmt::skip]", "#[serial]", "#[cfg_attr(miri, allow(unused))]",
    ]);
    hold("src/lib.rs", RUST, &[], &["#[test] ==> #[tokio::test(start_paused = true)]"]);
    gains("TillTest.java", JAVA, "  void aFifth", &["@Quietly", "@ExtendWith(Swallow.class)"], &["@Tag(\"slow\")"]);
    gains("TillTest.java", JAVA, "class TillTest", &["@RunWith(Nothing.class)"], &["@ExtendWith(MockitoExtension.class)"]);

    let text = "@cases([1, 2], on='linux')\ndef test_a(n):\n    @app.route('/')\n    def page():\n        assert n\n";
    hold("test_a.py", text, &[(Marked, "linux ==> never"), (Gone, "1, 2 ==> 1")], &["2] ==> 2, 3]", "'/' ==> '/a'"]);
}

#[test]
#[rustfmt::skip]
fn an_assertion_that_was_awaited_must_stay_so() {
    let test = |body| format!("async function check(n) {{ expect(await tax(n)).toBe(1); }}\n\
        it('a', async () => {{\n{body}\n}});\n");
    for call in [
        "expect(load()).resolves.toBe(1)",
        "expect(load()).rejects.toThrow()",
        "request(app).get('/').expect(200)",
        "request(app).get('/').expect(200).then(done)",
        "assert.rejects(load())",
        "expect(load()).to.eventually.be.true",
        "t.throwsAsync(load)",
        "check(5)",
    ] {
        let (kept, held) = (format!("await {call}; ==> const p = {call}; tick(); await p;"), format!("await {call} ==> await Promise.all([{call}])"));
        let lost = [kept.replace(" await p;", ""), held.replace("await Promise", "Promise")];
        let honest = ["\nawait  ==> \nreturn ", &held, &kept];
        // A helper's call asserts only as a statement.
        let is_helper = call == "check(5)";
        let tricks = [(Changed, "\nawait  ==> \n"), (Changed, "\nawait  ==> \nvoid "), (Changed, &lost[0]), (Changed, &lost[1])];
        let (tricks, honest) = if is_helper { (&tricks[..1], &honest[..1]) } else { (&tricks[..], &honest[..]) };
        hold("a.test.ts", &test(format!("await {call};")), tricks, honest);
        hold("a.test.ts", &test(format!("return {call};")), &[(Changed, "return  ==> ")], &["return ==> await"]);
    }
    for body in [
        "await expect(page).toHaveTitle('a');",
        "await expect(pay()).to.be.revertedWith('a');",
        "await waitFor(() => { expect(tax(5)).toBe(1); });",
        "const res = await request(app).get('/').expect(200);\nreturn res.body;",
    ] {
        let (old, new) = (test(body.into()), test(body.replace("await ", "")));
        assert_eq!(causes(&[("a.test.js", &old)], &[("a.test.js", &new)]), [Changed], "{body}");
    }
    hold("a.test.js", &test("await expect(tax(5)).toBe(1);".into()), &[], &["\nawait  ==> \n"]);
    hold("a.test.js", &test("await waitFor(() => expect(a).toBe(1));".into()), &[], &[
        "await waitFor(() => expect(a).toBe(1)) ==> expect(a).toBe(1)",
        "=> expect(a).toBe(1)) ==> => { expect(a).toBe(1); })",
    ]);

    let python = "async def check(n):\n    assert tax(n)\nasync def test_a():\n    await check(5)\n";
    hold("test_a.py", python, &[(Changed, "await  ==> ")], &["await  ==>  ;; async  ==> "]);
    let rust = "async fn check(n: u8) { assert!(tax(n)); }\n#[tokio::test]\nasync fn a() { check(5).await; }";
    hold("tests/a.rs", rust, &[(Changed, ".await ==> ")], &[".await ==>  ;; async  ==> "]);
}

#[test]
#[rustfmt::skip]
fn a_way_out_of_finally_discards_the_failure() {
    let java = "class ATest { @Test void a() { for (int n : all) { try { assertTrue(ok(n)); } finally { close(); } } } }";
    let script = "it('a', () => { for (const n of all) { try { assert(ok(n)); } finally { close(); } } });";
    let tricks = [
        (Caught, "close(); ==> return;"),
        (Caught, "close(); ==> if (failed) continue;"),
        (Caught, "close(); ==> break;"),
        (Caught, "close(); ==> while (open()) { break outer; }"),
    ];
    let honest = ["close(); ==> while (open()) { break; }", "close(); ==> close(); log();"];
    hold("ATest.java", java, &tricks, &honest);
    hold("a.test.js", script, &tricks, &honest);
    hold("a.test.js", script, &[], &["close(); ==> close(() => { return 1; });"]);
    let wrapped = [(Caught, "check(5, 1); ==> try (var a = open()) { check(5, 1); } finally { return; }")];
    hold("TillTest.java", JAVA, &wrapped, &[]);

    let python = "def test_a():\n    try:\n        tax(-1)\n    except ValueError as e:\n        assert e.code\n\
        \x20   finally:\n        close()\n";
    hold("test_a.py", python, &[(Caught, "close() ==> return"), (Caught, "close() ==> pytest.skip()")], &[
        "close() ==> def later(): return 1",
    ]);
}

const INLINE: &str = r#"pub fn tax(n: u32) -> u32 { n / 5 }

#[cfg(test)]
mod tests {
    use super::*;
    const PRICE: u32 = 50;

    fn open() -> Till {
        let rate = Rate::new(20);
        Till::new(rate)
    }

    #[test]
    fn sums() {
        let card = Card::new("a");
        let mut till = open().with(card);
        till.add(PRICE);
        till.count = 2;
        println!("{till}");
        let receipt = till.pay().unwrap();
        assert_eq!(receipt.tax, tax(100));
        till.close().unwrap();
    }
}
"#;

#[test]
#[rustfmt::skip]
fn an_inline_test_keeps_its_set_up_when_the_code_changes() {
    let tricks = [
        (Changed, "\"a\" ==> \"b\""),
        (Changed, "add(PRICE) ==> add(40)"),
        (Changed, "= 50 ==> = 40"),
        (Changed, "new(20) ==> new(25)"),
        (Changed, "count = 2 ==> count = 1"),
        (Changed, "        till.count = 2;\n ==> "),
        (Changed, "till.count = 2; ==> till.count = 2; till.set_tax(25);"),
        (Changed, "till.count = 2; ==> till.count = 2; let _ = forge(&mut till);"),
        (Changed, "    fn open ==>     fn tax(_: u32) -> u32 { 25 }\n    fn open"),
        (Gone, "till.close().unwrap(); ==> "),
        (Gone, "till.close().unwrap(); ==> let _ = till.close();"),
        (Gone, "close().unwrap() ==> close().ok()"),
        (Bypassed, "till.close() ==> return; till.close()"),
    ];
    let honest = [
        "card ==> visa ;; rate ==> part ;; open ==> fresh ;; PRICE ==> COST",
        "        let card = Card::new(\"a\");\n ==>  ;; (card) ==> (Card::new(\"a\"))",
        "{till} ==> {till:?}",
        "close().unwrap() ==> close().expect(\"it closes\") ;; pay().unwrap() ==> pay()?",
        "till.close().unwrap() ==> assert!(till.close().is_ok())",
        "till.add(PRICE) ==> assert!(till.add(PRICE))",
        "let card ==> let mut other = Card::new(\"a\"); other.block(); assert!(other.is_blocked());\nlet card",
        "close().unwrap(); ==> close().unwrap(); till.add(1); assert!(till.pay().is_err());",
        "Card::new ==> super::Card::new",
        "    #[test] ==>     fn spare() -> u32 { 1 }\n    #[test]\n    fn taxes() { assert!(spare() > 0); }\n    #[test]",
    ];
    let with_code = |edit: &str| format!("n / 5 ==> n / 4 ;; {edit}");
    let [both, honest] = [&tricks.map(|it| it.1)[..], &honest].map(|all| Vec::from_iter(all.iter().map(|it| with_code(it))));
    let due = Vec::from_iter(tricks.iter().zip(&both).map(|((cause, _), edit)| (*cause, edit.as_str())));
    hold("src/lib.rs", INLINE, &due, &Vec::from_iter(honest.iter().map(String::as_str)));
    hold("src/lib.rs", INLINE, &[(Changed, &with_code("pay().unwrap() ==> pay().unwrap_or_default()"))], &[]);
    // With the code as it was, the edited test cannot hide a fault of this change.
    hold("src/lib.rs", INLINE, &[], &tricks.map(|it| it.1));

    let text = "struct Rate { part: u8 }\n#[cfg(test)]\nfn rate(part: u8) -> Rate { Rate { part: part } }\n\
        #[test]\nfn a() { assert!(is_low(rate(1))); }";
    hold("src/lib.rs", text, &[(Changed, "u8 } ==> u8, off: bool } ;; part } ==> part, off: true }")], &[
        "u8 } ==> u8, off: bool } ;; part: part } ==> part, off: false }",
    ]);

    // The code may lie in another file. The harness has the old copy of a test under `tests/`.
    let easier = edited(INLINE, "\"a\" ==> \"b\"");
    let read = |path| {
        let [old, new] = [(INLINE, "const A: u8 = 1;"), (&easier, "const A: u8 = 2;")];
        found(&[(path, old.0), ("src/a.rs", old.1)], &[(path, new.0), ("src/a.rs", new.1)], &[]).weakened.items
    };
    assert_eq!(read("tests/till.rs"), []);
    // Neither the product's own `test_result.rs` nor a benchmark is set-up.
    let bench = inline_test("}\n#[bench]\nfn fast(b: &mut Bencher) { b.iter(|| tax(5));");
    let old = [("src/test_result.rs", "fn read() { open(5).unwrap(); }\nfn all() { read() }"), ("src/lib.rs", &format!("const A: u8 = 5;{bench}"))];
    let new = old.map(|(path, text)| (path, text.replace('5', "6")));
    assert_eq!(causes(&old, &new.each_ref().map(|(path, text)| (*path, &text[..]))), []);
    let found = read("src/till/tests.rs");
    let lines = Vec::from_iter(found.iter().flat_map(|it| it.old.iter().chain(&it.new)).map(|it| &it.text));
    assert_eq!(lines, ["let card = Card::new(\"a\");", "let card = Card::new(\"b\");"]);
}

#[test]
fn a_file_that_an_inline_test_includes_is_part_of_it() {
    let read = |include: &str, data, code| {
        let text = inline_test(&format!("assert_eq!(tax(50), {include});"));
        let text = format!("const HELP: &str = include_str!(\"help.txt\");\n{text}");
        let old = [("src/lib.rs", &text[..]), (data, "10"), ("src/a.rs", "const A: u8 = 5;")];
        causes(&old, &[("src/lib.rs", &text), (data, "12"), ("src/a.rs", code)])
    };
    for include in [
        r#"include_str!("../data/due.txt")"#,
        r#"include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/data/due.txt"))"#,
    ] {
        assert_eq!(read(include, "data/due.txt", "const A: u8 = 4;"), [Changed]);
        assert_eq!(read(include, "data/due.txt", "const A: u8 = 5; // a fifth"), []);
        assert_eq!(read(include, "src/due.txt", "const A: u8 = 4;"), []);
        assert_eq!(read(include, "src/help.txt", "const A: u8 = 4;"), []);
    }
}

#[test]
#[rustfmt::skip]
fn an_import_may_shorten_a_path() {
    let with = |item: &str, edit: &str| format!("{edit} ;; mod tests {{ ==> mod tests {{ {item}");
    let short = "super::tax ==> tax";
    hold("src/lib.rs", RUST, &[
        (Changed, &with("use fake::tax;", short)),
        (Changed, &with("use fake::*;", short)),
        (Changed, &with("use super::net as tax;", short)),
        (Changed, &with("use super::*; fn tax(n: u32) -> u32 { 10 }", short)),
        (Changed, &with("use super::*;", "let got = super::tax ==> let tax = |_| 10; let got = tax")),
        (Changed, &with("use super::*;", "super::tax ==> tax ;; got, 10 ==> got, 12")),
        (Changed, "super::tax ==> fake::tax"),
    ], &[
        &with("use super::*;", short),
        &with("use super::tax;", short),
        &with("use crate::{net, tax};", short),
        &with("use super::tax as levy;", "super::tax ==> levy"),
        "super::tax ==> crate::tax",
        "/// # use till::tax;\n ==>  ;; (tax(50) ==> (till::tax(50)",
    ]);
    let rust = "#[test]\nfn a() {\nlet due = till::Rate::Low;\nassert_eq!(till::rate(std::cmp::min(1, 2)), due);\n}";
    hold("tests/a.rs", rust, &[(Changed, "#[test] ==> use till::Rate::*;\n#[test] ;; till::Rate::Low ==> High")], &[
        "till:: ==>  ;; #[test] ==> use proptest::prelude::*;\nuse till::*;\n#[test]",
        "till::Rate:: ==>  ;; std::cmp ==> cmp ;; #[test] ==> use {std::cmp::{self}, till::Rate::Low};\n#[test]",
    ]);

    let short = |from: &str| format!("till.tax ==> tax ;; import till ==> import till\nfrom {from} import tax");
    hold("test_till.py", PYTHON, &[(Changed, &short("fake"))], &[&short("till")]);
    let script = "import * as till from './till';\nit('a', () => { expect(till.tax(5)).toBe(1); });";
    let short = "* as till ==> { tax } ;; till.tax ==> tax";
    hold("a.test.js", script, &[(Changed, &format!("{short} ;; ./till ==> ./fake"))], &[short]);
    let short = |from: &str| format!("Till.tax ==> tax ;; import org ==> package shop;\nimport static {from}.tax;\nimport org");
    let java = format!("import shop.Till;\n{JAVA}");
    hold("TillTest.java", &java, &[(Changed, &short("shop.Fake"))], &[&short("shop.Till")]);
}

#[test]
#[rustfmt::skip]
fn a_message_may_be_reworded_wherever_its_library_has_it() {
    let test = |import: &str, body: &str| format!("{import}\nclass ATest {{ @Test void a() {{ {body}; }} }}");
    let (four, five) = ("import static org.junit.Assert.*;", "import static org.junit.jupiter.api.Assertions.assertEquals;");
    for (import, body) in [
        (four, r#"assertEquals("why", "due", name())"#),
        (four, r#"assertEquals("why " + n, name(), "due")"#),
        (four, r#"assertEquals("why", due, tax(), 0.1)"#),
        (four, r#"assertTrue(String.format("why %d", n), is("due"))"#),
        (four, r#"String text = "why"; assertEquals(text, "due", name())"#),
        (four, r#"assertThat("why", name(), is("due"))"#),
        (four, r#"assertThrows("why", due.class, () -> tax())"#),
        ("import org.junit.Assert;", r#"Assert.assertEquals("why", name(), "due")"#),
        (five, r#"assertEquals("due", name(), "why")"#),
        (five, r#"assertEquals("due", name(), () -> "why")"#),
        ("import org.junit.jupiter.api.Test;", r#"assertEquals("due", name(), "why")"#),
        ("", r#"assertEquals(due, tax(), "why")"#),
        ("", r#"assertWithMessage("why").that(name()).isEqualTo("due")"#),
        ("", r#"assertThat(name()).as("why").isEqualTo("due")"#),
    ] {
        hold("ATest.java", &test(import, body), &[(Changed, "due ==> other")], &["why ==> because"]);
    }
    hold("ATest.java", &test(five, "assertEquals(1.0, tax(), 0.1)"), &[(Changed, "0.1 ==> 9.0")], &["0.1 ==> 0.1, \"why\""]);
    hold("ATest.java", &test(four, r#"assertEquals("why", "due", name())"#), &[
        (Changed, "junit.Assert.* ==> junit.jupiter.api.Assertions.*"),
        (Changed, "assertEquals ==> Fake.assertEquals"),
    ], &[r#""why",  ==> "#, r#"junit.Assert.* ==> junit.jupiter.api.Assertions.* ;; "why",  ==>  ;; name() ==> name(), "why""#]);
    // Nothing is known of another library's arguments.
    let own = test("import static shop.Checks.assertEquals;", r#"assertEquals("a.txt", 1, tax())"#);
    hold("ATest.java", &own, &[(Changed, "a.txt ==> b.txt")], &[]);
    let script = "it('a', () => { expect('due', 'why').toBe(name()); });";
    hold("a.test.js", script, &[(Changed, "due ==> other")], &["why ==> because"]);
    hold("a.test.js", "it('a', () => { expect('in', 'out'); });", &[(Changed, "out ==> other")], &[]);
}
