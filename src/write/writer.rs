//! The writer: the work tree, bundle, policy and key that a command adds records with.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::recorder::Recorder;
use super::vouch::{Vouched, require_task};
use crate::error::{Error, Result};
use crate::format::predicate::Meta;
use crate::format::{Body, Repository, Time, Tree};
use crate::load::Place;
use crate::policy::{CheckSpec, Credential, Policy, Role};
use crate::run::redactors;
use crate::sign::Key;
use crate::store::local_refs::{LocalRefs, Save};
use crate::verify::{Detail, Evidence, Examiner, is_example_key};

pub struct Writer {
    pub place: Place,
    /// One that asks for nothing, where there is none.
    pub policy: Policy,
    pub recorder: Recorder,
    pub save_at_end: Save,
}

impl Writer {
    /// `pinned` is the repository that the user named.
    pub fn new(place: Place, policy: Policy, key: Key, pinned: Option<Repository>) -> Result<Self> {
        if let (Some(named), Some(own)) = (&pinned, &policy.repository)
            && named != own
        {
            return Err(Error::new(format!("the policy is for the repository {own}, not {named}"))
                .with_fix("leave out --repository, or name another policy"));
        }
        let origin = || {
            let origin = place.workspace().ok()?.origin()?;
            // An address that holds a secret would no longer name the repository once redacted.
            let redacted = redactors::ambient(key.secrets()).text(origin.as_str());
            (redacted == origin.as_str()).then_some(origin)
        };
        let repository = pinned.or_else(|| policy.repository.clone()).or_else(origin);
        if let Some(refs) = LocalRefs::of(&place) {
            // If git's folder cannot be written to, saving will say so.
            let task = place.default_task()?;
            let _ = place.observer.working("reading the bundle", || refs.restore(task))?;
        }
        if let Some((secret, workspace)) = key.private().zip(place.workspace().ok()) {
            workspace.cache_hashes(secret);
        }
        let recorder = Recorder::new(key, place.bundle()?, place.task()?, repository);
        let writer = Self { place, policy, recorder, save_at_end: Save::Now };
        let Recorder { task, bundle, .. } = &writer.recorder;
        if task != writer.place.default_task()? {
            require_task(task, std::slice::from_ref(bundle), writer.examiner())?;
        }
        Ok(writer)
    }

    /// Reads records as this key and this policy see them.
    pub fn examiner(&self) -> Examiner<'_> {
        let own = Some(self.recorder.key.public_key());
        Examiner { policy: &self.policy, now: Time::now(), detail: Detail::default(), own }
    }

    /// The bundle's records; none if there is no bundle yet.
    pub fn evidence(&self) -> Result<Evidence> {
        let read = || self.recorder.read(&self.recorder.bundle.open()?, self.examiner());
        match self.recorder.bundle.exists() {
            true => self.place.observer.working("reading the bundle", read),
            false => Ok(Evidence::default()),
        }
    }

    pub fn vouched<'a>(&self, evidence: &'a Evidence) -> Vouched<'a> {
        Vouched::of(evidence, &self.policy, self.recorder.repository.as_ref())
    }

    /// Copies the bundle's new lines to the repository's own refs.
    pub fn save(&self, when: Save) {
        let saved = LocalRefs::of(&self.place).map(|refs| refs.save(&self.recorder.task, when));
        if let Some(Err(error)) = saved {
            let cause = error.message();
            self.place.observer.warn(&format!("the bundle has no copy in the repository's refs, so `git clean` would lose it: {cause}"));
        }
    }

    /// The files and sockets that a sandbox must hide: those of this key, and `others`. The example
    /// keys are public, and lie in a tree.
    pub fn hidden(&self, others: &[PathBuf]) -> Vec<PathBuf> {
        let key = &self.recorder.key;
        let (own, is_public) = (&key.secrets().paths, is_example_key(key.public_key()));
        own.iter()
            .chain(others)
            .filter(|path| !(is_public && own.contains(path)))
            .cloned()
            .collect()
    }

    /// This writer's repository; failing that, the one that `evidence` can be believed to be for.
    pub fn repository(&self, evidence: &Evidence) -> Result<Option<Repository>> {
        match &self.recorder.repository {
            Some(known) => Ok(Some(known.clone())),
            None => Ok(self.vouched(evidence).repository()?.cloned()),
        }
    }

    /// The header of a record that comes after those in `evidence` that `is_earlier` picks.
    pub fn meta_after(
        &self,
        evidence: &Evidence,
        is_earlier: impl Fn(&Tree, &Body) -> bool,
    ) -> Result<Meta> {
        let mut seen = BTreeSet::new();
        for record in evidence.records() {
            if record.attestry().is_some_and(|(tree, body)| is_earlier(tree, body)) {
                seen.insert(record.id);
            }
        }
        Ok(Meta {
            repository: self.repository(evidence)?,
            seen: Some(seen),
            ..self.recorder.meta()?
        })
    }

    /// Withholding the token's variables is not enough: a command can read them from this process.
    pub fn warn_if_identity_is_exposed(&self, spec: &CheckSpec) {
        if self.recorder.key.is_keyless() && !spec.definition.sandbox {
            self.place.observer.warn(&format!(
                "`{}` CAN TAKE THIS JOB'S IDENTITY, and sign whatever it likes with it, since it has no sandbox. Remove  sandbox = false  from the policy",
                spec.name
            ));
        }
    }

    /// Whether the policy may trust this key in this role. Only a signature can settle it.
    pub fn may_be_trusted(&self, role: Role) -> bool {
        self.may_be_trusted_by(&self.policy, role)
    }

    fn may_be_trusted_by(&self, policy: &Policy, role: Role) -> bool {
        let may_be_ours = |credential: &Credential| match credential {
            Credential::Key(key) => **key == *self.recorder.key.public_key(),
            Credential::Certificate(_) => !self.recorder.key.is_keyless(),
            Credential::Sigstore(_) => self.recorder.key.is_keyless(),
        };
        let mut in_role = policy.signers.iter().filter(|signer| signer.roles.contains(&role));
        in_role.any(|signer| may_be_ours(&signer.credential))
    }

    /// Which policy, if any, will not trust this key in this role.
    pub fn distrusted_by(&self, role: Role) -> Option<&'static str> {
        let distrusts =
            |policy: &Policy| !policy.signers.is_empty() && !self.may_be_trusted_by(policy, role);
        Some(["the policy", "the organisation's policy"][self.policy.both().position(distrusts)?])
    }

    /// Says so now, rather than at the gate.
    pub fn warn_unless_trusted(&self, role: Role) {
        if let Some(whose) = self.distrusted_by(role) {
            self.place.observer.warn(&format!(
                "{whose} does not give this key the {role} role, so what it signs will prove nothing; give --key one that has the role"
            ));
        }
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.save(self.save_at_end);
    }
}
