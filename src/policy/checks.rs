//! A policy's checks: finding them by name, and the order that `needs` puts them in.

use std::collections::{HashMap, HashSet};
use std::ops::Deref;

use super::check::CheckSpec;
use super::role::SignerId;
use crate::error::{Error, Result};
use crate::format::text::suggest;

/// In the order of the file, then of the contracts; but each comes after all that it needs.
#[derive(Debug, Default)]
pub struct Checks {
    all: Vec<CheckSpec>,
    /// The places of the checks that a name stands for: one, or all of a matrix.
    places: HashMap<String, Vec<usize>>,
}

impl Deref for Checks {
    type Target = [CheckSpec];

    fn deref(&self) -> &[CheckSpec] {
        &self.all
    }
}

impl Checks {
    pub(super) fn add(&mut self, check: CheckSpec) -> Result<()> {
        let is_other_family = self
            .named(&check.family)
            .any(|other| other.family != check.family || other.matrix.is_empty());
        if is_other_family || self.places.contains_key(&check.name) {
            return Err(Error::new(format!("the check `{}` is defined twice", check.name))
                .with_fix("rename one"));
        }
        for name in HashSet::from([&check.name, &check.family]) {
            self.places.entry(name.clone()).or_default().push(self.all.len());
        }
        self.all.push(check);
        Ok(())
    }

    pub(super) fn allow(&mut self, signer: SignerId) {
        self.all.iter_mut().for_each(|check| check.signers.push(signer));
    }

    pub(super) fn accept_runs_of(&mut self, old: &Self) {
        let but_for_statuses = |check: &CheckSpec| {
            let mut definition = check.definition.clone();
            let exits = definition.expect.iter_mut().filter(|text| text.starts_with("exit "));
            exits.for_each(String::clear);
            definition
        };
        for check in &mut self.all {
            if let Some(old) = old.by_name(&check.name)
                && but_for_statuses(old) == but_for_statuses(check)
            {
                check.definition.clone_from(&old.definition);
            }
        }
    }

    /// The check of exactly this name.
    pub fn by_name(&self, name: &str) -> Option<&CheckSpec> {
        self.named(name).next().filter(|check| check.name == name)
    }

    /// The check of this name, or every combination of the matrix of this name.
    pub fn named(&self, name: &str) -> impl Iterator<Item = &CheckSpec> + use<'_> {
        self.places.get(name).into_iter().flatten().map(|place| &self.all[*place])
    }

    /// The same, or an error that suggests a name.
    pub fn require(&self, name: &str) -> Result<Vec<&CheckSpec>> {
        match self.named(name).collect::<Vec<_>>() {
            none if none.is_empty() => {
                let mut known: Vec<&str> = self.all.iter().map(|check| &*check.family).collect();
                known.dedup();
                Err(Error::new(format!("the policy has no check `{name}`"))
                    .with_fix(suggest(name, known)))
            }
            checks => Ok(checks),
        }
    }

    /// The checks that `check` needs directly, in the combinations that go with its own.
    pub fn needed_by<'a>(&'a self, check: &'a CheckSpec) -> impl Iterator<Item = &'a CheckSpec> {
        let named = check.definition.needs.iter().flat_map(|name| self.named(name));
        named.filter(|need| need.goes_with(check))
    }

    /// `chosen` and all that they need, in order.
    pub fn with_needs<'a>(
        &'a self,
        chosen: impl IntoIterator<Item = &'a CheckSpec>,
    ) -> Vec<&'a CheckSpec> {
        let mut pending: Vec<_> = chosen.into_iter().collect();
        let mut places = HashSet::new();
        while let Some(check) = pending.pop() {
            if places.insert(self.places[&check.name][0]) {
                pending.extend(self.needed_by(check));
            }
        }
        let mut places = Vec::from_iter(places);
        places.sort_unstable();
        places.into_iter().map(|place| &self.all[place]).collect()
    }

    /// Moves each check behind those that it names. An error comes with the name of the table that
    /// it is in.
    pub(super) fn in_order(self) -> std::result::Result<Self, (String, Error)> {
        let mut needs = Vec::new();
        for check in &self.all {
            let mut places = Vec::new();
            for name in &check.definition.needs {
                let named = self.require(name).map_err(|error| (check.family.clone(), error))?;
                if !named.iter().any(|need| need.goes_with(check)) {
                    let cause = format!("no combination of `{name}` goes with `{}`", check.name);
                    let fix = "give both the same values for the matrix keys that they share";
                    return Err((check.family.clone(), Error::new(cause).with_fix(fix)));
                }
                places.extend(&self.places[name]);
            }
            needs.push(places);
        }
        let order = needs_first(&needs).map_err(|place| {
            let name = &self.all[place].family;
            let cause = format!("the check `{name}` needs itself, directly or through others");
            (name.clone(), Error::new(cause).with_fix("remove one of those `needs`"))
        })?;
        let (mut unplaced, mut ordered) =
            (Vec::from_iter(self.all.into_iter().map(Some)), Self::default());
        for check in order.into_iter().filter_map(|place| unplaced[place].take()) {
            let name = check.family.clone();
            ordered.add(check).map_err(|error| (name, error))?;
        }
        Ok(ordered)
    }
}

/// An order in which each place comes after those that it `needs`; or a place that is in a cycle.
fn needs_first(needs: &[Vec<usize>]) -> std::result::Result<Vec<usize>, usize> {
    let (mut order, mut entered, mut done) = (Vec::new(), HashSet::new(), HashSet::new());
    let mut pending: Vec<_> = (0..needs.len()).rev().map(|place| (place, false)).collect();
    while let Some((place, is_ready)) = pending.pop() {
        if is_ready {
            done.insert(place);
            order.push(place);
        } else if entered.insert(place) {
            pending.push((place, true));
            pending.extend(needs[place].iter().rev().map(|need| (*need, false)));
        } else if !done.contains(&place) {
            return Err(place);
        }
    }
    Ok(order)
}
