//! Looks for each assertion of the base among those of the candidate, in any changed file.

use std::cell::{LazyCell, OnceCell};
use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};

use super::fingerprint::{Blind, Fingerprints};
use super::idioms::{Zone, is_call};
use super::outline::{Assertion, Form, Function, Guard, Role};
use super::source::LISTED;
use super::syntax::Node;
use super::unit::{Located, Unit, tokens};
use super::{inline_tests, promises};
use crate::format::TreePath;
use crate::format::predicate::{Asserted, Renamed, Weakened, Weakening};

/// How many alike assertions are tried for one of the base.
const MOST: usize = 64;

fn assertions<'a>(units: &'a [Unit<'a>]) -> impl Iterator<Item = Located<'a>> {
    units.iter().flat_map(|unit| {
        unit.outline.assertions.iter().map(move |assertion| Located { unit, assertion })
    })
}

/// The functions, each with its index in its unit.
fn functions<'a>(
    units: &'a [Unit<'a>],
) -> impl Iterator<Item = (&'a Unit<'a>, usize, &'a Function<'a>)> {
    let files = units.iter().filter(|unit| unit.doctest.is_none());
    files.flat_map(|unit| {
        unit.outline.functions.iter().enumerate().map(move |(at, it)| (unit, at, it))
    })
}

fn identifiers<'a>(units: &'a [Unit<'a>]) -> impl Iterator<Item = Node<'a>> {
    units.iter().flat_map(|unit| unit.syntax.nodes()).filter(|it| it.is_identifier())
}

/// The names that one side of the change defines, and that the `other` does not have at all.
fn own_names<'a>(own: &'a [Unit<'a>], other: &'a [Unit<'a>]) -> HashSet<&'a str> {
    let defined =
        |units: &'a [Unit<'a>]| units.iter().flat_map(|unit| &unit.outline.defined).copied();
    let mut names: HashSet<_> = defined(own).collect();
    defined(other).for_each(|name| _ = names.remove(name));
    // Most words are ruled out by their length, which is quicker than a look-up.
    let bit = |length: usize| 1_u64 << (length % 64);
    let lengths = names.iter().fold(0, |all, name| all | bit(name.len()));
    let words = other.iter().filter(|_| lengths != 0).flat_map(|unit| unit.syntax.nodes());
    for word in words.filter(|it| lengths & bit(it.range().len()) != 0 && it.is_identifier()) {
        names.remove(word.text());
    }
    names
}

/// The names that one side of the change has more than once. Few changes need them.
struct Mentions<'a> {
    units: &'a [Unit<'a>],
    repeated: OnceCell<HashSet<&'a str>>,
}

impl Mentions<'_> {
    fn is_called(&self, function: &Function<'_>) -> bool {
        let repeated = self.repeated.get_or_init(|| {
            let mut seen = HashSet::new();
            identifiers(self.units).map(Node::text).filter(|name| !seen.insert(*name)).collect()
        });
        repeated.contains(function.name)
    }
}

/// Where the candidate's assertion may be, for one of the base to count as kept.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    SameFunction,
    /// A function of the same name, in any class or file.
    SameName,
    Anywhere,
    OtherFile,
}

/// The further an assertion has moved, the more of what leads up to it must be the same.
const ROUNDS: [(Reach, Blind); 5] = [
    (Reach::SameFunction, Blind::SetUp),
    (Reach::SameFunction, Blind::Names),
    (Reach::SameName, Blind::SetUp),
    (Reach::Anywhere, Blind::Names),
    (Reach::OtherFile, Blind::Modules),
];

struct Pairing<'a> {
    /// Those of the base that have no counterpart yet, and those of the candidate that are free.
    old: Vec<Located<'a>>,
    new: Vec<Located<'a>>,
    prints: Fingerprints<'a>,
}

impl<'a> Pairing<'a> {
    /// Pairs the alike assertions that `fits` accepts, one to one.
    fn round(
        &mut self,
        (reach, blind): (Reach, Blind),
        mut fits: impl FnMut(&Fingerprints<'a>, Located<'a>, Located<'a>) -> bool,
    ) {
        if self.old.is_empty() {
            return;
        }
        let prints = &self.prints;
        let key = |it: Located<'a>| {
            let place = match reach {
                Reach::SameFunction => (Some(it.home().0), it.home().1),
                Reach::SameName => (None, it.function().map_or("", |it| prints.name(it.name))),
                Reach::Anywhere | Reach::OtherFile => (None, ""),
            };
            (
                place,
                it.assertion.form == Form::Failure,
                it.print(&it.assertion.parts, prints, blind),
            )
        };
        let mut free: HashMap<_, VecDeque<usize>> = HashMap::new();
        for (at, new) in self.new.iter().enumerate() {
            free.entry(key(*new)).or_default().push_back(at);
        }
        let mut is_taken = vec![false; self.new.len()];
        self.old.retain(|old| {
            let Some(alike) = free.get_mut(&key(*old)) else { return true };
            let found = alike.iter().map(|at| self.new[*at]).take(MOST).position(|new| {
                (reach != Reach::OtherFile || new.home().0 != old.home().0)
                    && [Form::Test, Form::Unwrap]
                        .iter()
                        .all(|it| (old.assertion.form == *it) == (new.assertion.form == *it))
                    && fits(prints, *old, new)
            });
            found.and_then(|at| alike.remove(at)).map(|at| is_taken[at] = true).is_none()
        });
        let mut is_taken = is_taken.into_iter();
        self.new.retain(|_| is_taken.next() == Some(false));
    }

    /// Pairs the assertions that differ only in how imports shorten their paths.
    fn rounds_by_full_paths(
        &mut self,
        fits: impl Fn(&Fingerprints<'a>, Located<'a>, Located<'a>) -> bool,
    ) {
        // Resolving names is slow, and such an assertion stays in its file.
        let files: HashSet<_> = self.old.iter().map(|it| it.home().0).collect();
        let (near, far) =
            std::mem::take(&mut self.new).into_iter().partition(|it| files.contains(it.home().0));
        self.new = near;
        let mut seen = HashSet::new();
        let demanded = self.new.iter().filter(|it| it.assertion.is_demanded);
        let code = self.old.iter().chain(demanded).filter_map(|it| {
            let code = it.function().map_or(it.assertion.node, |function| function.body);
            seen.insert((std::ptr::from_ref(it.unit), code.id))
                .then_some((code, &it.unit.outline.bindings))
        });
        self.prints = std::mem::take(&mut self.prints).with_full_paths(code);
        for round in ROUNDS.into_iter().filter(|(reach, _)| *reach != Reach::OtherFile) {
            self.round(round, &fits);
        }
        self.new.extend::<Vec<_>>(far);
    }
}

/// What keeps `new` from failing where the alike `old` did, and the node that shows it.
fn hindrance<'a>(
    prints: &Fingerprints<'a>,
    [old, new]: [Located<'a>; 2],
    [then, now]: &[Mentions<'a>; 2],
) -> Option<(Weakening, Node<'a>)> {
    let is_same = |then: &Guard<'a>, now: &Guard<'a>| {
        let is_alike =
            |blind| old.print(&then.parts, prints, blind) == new.print(&now.parts, prints, blind);
        let has_moved = old.home().0 != new.home().0;
        then.label == now.label
            && (is_alike(Blind::SetUp)
                || is_alike(Blind::Names)
                || (has_moved && is_alike(Blind::Modules)))
    };
    // The product's own conditions change with what it does, so there only a further one counts.
    if old.assertion.zone > Zone::Product || new.assertion.guards.len() > old.assertion.guards.len()
    {
        let before: Vec<_> = old.guards().collect();
        let is_new = |(at, now): &(usize, &Guard<'a>)| {
            let (earlier, rest) = before.split_at((*at).min(before.len()));
            !rest.iter().chain(earlier).any(|then| is_same(then, now))
        };
        if let Some((_, guard)) = new.guards().enumerate().find(is_new) {
            return Some((guard.effect, guard.node));
        }
    }
    if let Some(call) = promises::floating([old, new]) {
        return Some((Weakening::Changed, call));
    }
    let function = new.function().filter(|it| it.role == Role::Other)?;
    let was_test = old.function().is_some_and(|it| it.role == Role::Test);
    let was_called =
        old.function().is_some_and(|it| it.name != function.name && then.is_called(it));
    (old.assertion.zone == Zone::Test && (was_test || was_called) && !now.is_called(function))
        .then_some((Weakening::Uncalled, function.title))
}

/// Whether its loss is worth a look. A test with no assertion demands that its calls succeed.
fn matters(it: &Located<'_>, has_new_rust: bool) -> bool {
    let is_bare_test = it.function().is_some_and(|function| function.role == Role::Test)
        && it.assertion.function.is_some_and(|at| !it.unit.outline.asserting.contains(&at));
    it.assertion.is_demanded
        || (has_new_rust
            && it.is_inline()
            && it.unit.doctest.is_none()
            && matches!(it.assertion.form, Form::Unwrap | Form::Value))
        || (is_bare_test
            && it.assertion.form != Form::Unwrap
            && (it.assertion.form == Form::Test || it.unit.doctest.is_none()))
}

/// Whether a function of the tests does something.
fn acts(unit: &Unit<'_>, at: usize, function: &Function<'_>) -> bool {
    unit.outline.asserting.contains(&at)
        || function.body.descendants().any(|it| is_call(it) || it.kind() == "token_tree")
}

/// The comparison of the base's changed files with the candidate's.
pub struct Comparison {
    pub weakened: Vec<Weakened>,
    pub renamed: Vec<Renamed>,
    pub added: Vec<String>,
    pub asserted: Vec<Asserted>,
}

/// `has_new_rust` says that the change also alters Rust code outside the tests.
pub fn compare<'a>(old: &'a [Unit<'a>], new: &'a [Unit<'a>], has_new_rust: bool) -> Comparison {
    let mentions = [old, new].map(|units| Mentions { units, repeated: OnceCell::new() });
    let renamed_names = LazyCell::new(|| &own_names(old, new) | &own_names(new, old));
    let renamed_prints = || Fingerprints::with_renamed(renamed_names.clone());
    let changed_set_up = |prints: &Fingerprints<'a>, pair| {
        has_new_rust.then(|| inline_tests::changed_set_up(prints, pair)).flatten()
    };
    let is_kept = |prints: &Fingerprints<'a>, old, new| {
        hindrance(prints, [old, new], &mentions).is_none()
            && changed_set_up(prints, [old, new]).is_none()
    };
    let mut pairing = Pairing {
        old: assertions(old).filter(|it| matters(it, has_new_rust)).collect(),
        new: assertions(new).collect(),
        prints: Fingerprints::default(),
    };
    // Most assertions are untouched. Pairing those first spares the work of all that follows.
    let homes: HashSet<_> = pairing.old.iter().map(|it| (it.home(), it.assertion.form)).collect();
    let is_wanted = |it: &Located<'a>| {
        it.assertion.is_demanded || homes.contains(&(it.home(), it.assertion.form))
    };
    let (wanted, spare) = std::mem::take(&mut pairing.new).into_iter().partition(is_wanted);
    pairing.new = wanted;
    let mut cases = Vec::new();
    pairing.round(ROUNDS[0], |prints, old, new| {
        let labels = old.case_name().zip(new.case_name()).filter(|(from, to)| from != to);
        cases.extend(labels.map(|(from, to)| Renamed { from: from.into(), to: to.into() }));
        is_kept(prints, old, new)
    });
    pairing.new.extend::<Vec<_>>(spare);

    let mut weakened = Vec::new();
    if !pairing.old.is_empty() {
        pairing.prints = renamed_prints();
        ROUNDS.into_iter().for_each(|round| pairing.round(round, is_kept));
        pairing.rounds_by_full_paths(is_kept);
        pairing.prints = renamed_prints();
        let mut shown = HashSet::new();
        for round in ROUNDS {
            pairing.round(round, |prints, old, new| {
                let found = match hindrance(prints, [old, new], &mentions) {
                    Some((cause, node)) => Some((cause, old.line_unlike(None), node)),
                    None => changed_set_up(prints, [old, new])
                        .map(|[then, now]| (Weakening::Changed, old.unit.line(then), now)),
                };
                if let Some((cause, old, node)) = found {
                    // One `return` before many assertions is one thing to look at.
                    let (old, new) = (Some(old), new.unit.line(node));
                    let is_first = shown.insert((new.path.clone(), new.line));
                    weakened.extend(is_first.then_some(Weakened { old, new: Some(new), cause }));
                }
                true
            });
        }
    }
    let homes = |units| -> HashMap<_, _> {
        functions(units).map(|it| ((it.0.source.path, it.2.full_name.as_str()), it)).collect()
    };
    let (then, now) = (homes(old), homes(new));
    let mut emptied = HashSet::new();
    for (home, (unit, at, function)) in &then {
        if let Some((new_unit, new_at, new)) = now.get(home)
            && function.zone == Zone::Test
            && (function.role == Role::Test
                || (function.role == Role::Other && new.body.descendants().count() < 7))
            && !acts(new_unit, *new_at, new)
            && acts(unit, *at, function)
        {
            emptied.insert(*home);
            let first =
                pairing.old.iter().find(|it| it.home() == *home && it.assertion.form != Form::Test);
            let old = first.map_or_else(|| unit.line(function.title), |it| it.line_unlike(None));
            weakened.push(Weakened {
                old: Some(old),
                new: Some(new_unit.line(new.title)),
                cause: Weakening::Emptied,
            });
        }
    }
    pairing.old.retain(|it| {
        // A bare call that now has its result checked is no loss.
        let is_absorbed = || {
            now.get(&it.home()).is_some_and(|(unit, _, new)| match it.assertion.form {
                Form::Call => tokens(new.body).contains(&tokens(it.assertion.node)),
                Form::Unwrap => {
                    inline_tests::is_now_asserted(it.assertion.node, *it, unit, &new.full_name)
                }
                _ => false,
            })
        };
        // No test needs a function that nothing calls, such as a benchmark.
        let is_unused = || {
            let function = it
                .function()
                .filter(|function| it.unit.outline.test_items.contains_key(function.name));
            it.assertion.form == Form::Value
                && function.is_some_and(|it| !mentions[0].is_called(it))
        };
        it.assertion.form != Form::Test
            && !emptied.contains(&it.home())
            && (it.assertion.is_demanded || !(is_absorbed() || is_unused()))
    });
    weakened.extend(lost(&pairing, |home| then.contains_key(&home) && now.contains_key(&home)));
    weakened.sort();
    weakened.dedup();

    let only_in = |own: &HashMap<_, (&'a Unit<'a>, usize, &'a Function<'a>)>,
                   other: &HashMap<_, _>| {
        let mut tests: Vec<_> = own
            .iter()
            .filter(|(home, it)| {
                it.2.role != Role::Other && it.2.zone == Zone::Test && !other.contains_key(*home)
            })
            .map(|(_, it)| (it.0, it.2))
            .collect();
        tests.sort_by_key(|(unit, test)| (unit.source.path, test.node.id));
        tests
    };
    let (gone, fresh) = (only_in(&then, &now), only_in(&now, &then));
    let known: HashSet<_> = functions(old).map(|(.., it)| it.name).collect();
    let added = fresh.iter().filter(|(_, it)| it.role == Role::Test && !known.contains(it.name));
    let added = BTreeSet::from_iter(added.map(|(_, it)| it.name.to_owned()));
    let mut renamed = if gone.is_empty() || fresh.is_empty() {
        Vec::new()
    } else {
        renamed(&gone, &fresh, &renamed_prints())
    };
    renamed.extend(cases);
    renamed.sort();
    renamed.dedup();
    Comparison {
        weakened,
        asserted: asserted(&pairing.new),
        renamed,
        added: added.into_iter().collect(),
    }
}

/// Describes the assertions that have no counterpart. One that stands where a new one does is changed.
fn lost<'a>(
    pairing: &Pairing<'a>,
    is_kept: impl Fn((&'a TreePath, &'a str)) -> bool,
) -> Vec<Weakened> {
    // A function that is not where it was may have moved, and is then known by its name.
    let place = |it: Located<'a>| match it.function().filter(|_| !is_kept(it.home())) {
        Some(function) => (None, function.name),
        None => (Some(it.home().0), it.home().1),
    };
    let mut free: HashMap<_, Vec<Located<'a>>> = HashMap::new();
    for new in pairing.new.iter().filter(|it| it.assertion.form != Form::Test) {
        free.entry(place(*new)).or_default().push(*new);
    }
    let (mut found, mut shown) = (Vec::new(), HashSet::new());
    for old in &pairing.old {
        let is_row = old.assertion.form == Form::Value;
        let words: HashSet<_> = old
            .assertion
            .parts
            .iter()
            .flat_map(|it| it.descendants())
            .filter(|it| it.is_leaf())
            .map(Node::text)
            .collect();
        let likeness = |new: &Located<'a>| {
            let theirs = new
                .assertion
                .parts
                .iter()
                .flat_map(|it| it.descendants())
                .filter(|it| it.is_leaf());
            theirs.map(|it| if words.contains(it.text()) { 2 } else { -1 }).sum::<i64>()
        };
        let new = free.get_mut(&place(*old)).and_then(|free| {
            let is_kin = |new: &Located<'_>| {
                let Assertion { is_demanded, form, .. } = *new.assertion;
                is_demanded || (form == old.assertion.form && form != Form::Check)
            };
            let kin = free.iter().enumerate().filter(|(_, new)| is_kin(new)).take(MOST);
            let (at, _) = kin.min_by_key(|(_, new)| -likeness(new))?;
            Some(free.remove(at))
        });
        // A function that is gone as a whole is one thing to look at.
        let is_whole =
            new.is_none() && !is_row && !is_kept(old.home()) && old.unit.doctest.is_none();
        if !is_whole || shown.insert(old.home()) {
            let cause = if new.is_some() { Weakening::Changed } else { Weakening::Gone };
            found.push(Weakened {
                old: Some(old.line_unlike(new)),
                new: new.map(|new| new.line_unlike(Some(*old))),
                cause,
            });
        }
    }
    found
}

/// The lines of the assertions that the base does not have.
fn asserted(new: &[Located<'_>]) -> Vec<Asserted> {
    let mut lines = BTreeSet::new();
    for it in new
        .iter()
        .filter(|it| it.assertion.is_demanded && it.assertion.zone == Zone::Test)
        .take(LISTED)
    {
        let function = it.function().map_or("", |function| function.name);
        let own = it.lines().into_iter().take(8).map(|at| it.unit.source.line(at));
        lines.extend(own.map(|line| Asserted { line, function: function.into() }));
    }
    lines.into_iter().take(LISTED).collect()
}

type Test<'a> = (&'a Unit<'a>, &'a Function<'a>);

/// The tests that have the same body under a new name, and the suites around them.
fn renamed<'a>(gone: &[Test<'a>], fresh: &[Test<'a>], prints: &Fingerprints<'a>) -> Vec<Renamed> {
    let key = |(unit, test): &Test<'a>| {
        // A macro that declares a test has the name among its arguments.
        let body: Vec<_> = test.body.children().filter(|it| it.id != test.title.id).collect();
        prints.of(
            if test.body.is_leaf() { std::slice::from_ref(&test.body) } else { &body },
            &unit.outline.bindings,
            Blind::Modules,
        )
    };
    let mut free: HashMap<u64, VecDeque<&Function<'_>>> = HashMap::new();
    for test in fresh {
        free.entry(key(test)).or_default().push_back(test.1);
    }
    let mut renamed = BTreeSet::new();
    for test @ (_, old) in gone {
        let Some(alike) = free.get_mut(&key(test)) else { continue };
        let namesake = alike.iter().take(MOST).position(|new| new.name == old.name);
        let Some(new) = alike.remove(namesake.unwrap_or(0)) else { continue };
        let [then, now] = [*old, new].map(|it| Vec::from_iter(it.full_name.split('\0').skip(1)));
        let mut names: Vec<_> =
            then.iter().zip(&now).map(|(from, to)| (from.to_string(), to.to_string())).collect();
        if then.len() != now.len() {
            // It moved into a suite or out of one. JavaScript's runners join the names in one of these ways.
            names = [" > ", " "].map(|joint| (then.join(joint), now.join(joint))).into();
            names.push((old.name.into(), new.name.into()));
        }
        names.retain(|(from, to)| from != to && !from.is_empty() && !to.is_empty());
        renamed.extend(names.into_iter().map(|(from, to)| Renamed { from, to }));
    }
    renamed.into_iter().collect()
}
