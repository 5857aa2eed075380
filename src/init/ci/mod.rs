//! `init --ci`: the jobs that run `attestry ci`, and the signers that a policy needs for them.
//!
//! In a template, `%NAME%` is a value. A line that ends in `#WORD` is kept only where that word
//! applies, such as `#keyless`.

mod install;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::quoted;
use crate::error::{Error, Result};
use crate::files;
use crate::format::predicate::Definition;
use crate::format::text::shell_word;
use crate::keys::PublicKey;
use crate::load::Observer;
use crate::load::policy_file::from_disk;
use crate::policy::Policy;
use crate::tree::Workspace;

pub const FORGES: [&str; 2] = ["github", "gitlab"];

/// attestry has no home yet, so this must be replaced.
pub const NO_SOURCE: &str = concat!("OWNER/attestry@v", env!("CARGO_PKG_VERSION"));

/// Stands for a project that neither the policy nor origin names.
const NO_PROJECT: &str = "OWNER/PROJECT";

const WORDS: [&str; 4] = ["keys", "keyless", "check", "gate"];

const ACTIONS: [(&str, &str); 3] = [
    ("CHECKOUT", "actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2"),
    ("UPLOAD", "actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0"),
    ("DOWNLOAD", "actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0"),
];

const GITHUB: [(&str, &str); 6] = [
    ("workflows/attestry-trigger.yml", include_str!("github/attestry-trigger.yml")),
    ("workflows/attestry.yml", include_str!("github/attestry.yml")),
    ("workflows/attestry-release.yml", include_str!("github/attestry-release.yml")),
    ("rulesets/attestry-branch.json", include_str!("github/branch.json")),
    ("rulesets/attestry-evidence.json", include_str!("github/evidence.json")),
    ("rulesets/attestry-tags.json", include_str!("github/tags.json")),
];

/// A signer's public key, and the file of its private one. The flag allows making a new one.
pub type MakeKey<'a> = &'a dyn Fn(&str, bool) -> Result<(PublicKey, PathBuf)>;

pub struct Request<'a> {
    pub forge: &'a str,
    /// `OWNER/REPO@REF` on GitHub, where the jobs get attestry.
    pub source: &'a str,
    pub reviewers: &'a [String],
    /// Sigstore's trusted root, for jobs that sign with no key.
    pub keyless: Option<&'a str>,
    /// The file of the organisation's policy, if the repository is under one.
    pub org: Option<&'a Path>,
}

/// What the templates are filled in with.
struct Draft<'a> {
    request: &'a Request<'a>,
    values: Vec<(&'static str, String)>,
    branch: String,
    host: String,
    /// Such as `owner/name`.
    project: String,
    /// With none there is nothing to release, and a job for tags could only fail.
    has_products: bool,
}

/// A name that goes into YAML and shell as it is.
fn plain(what: &str, name: &str) -> Result<String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._/-@".contains(c);
    if name.starts_with(['-', '@']) || name.is_empty() || !name.chars().all(is_plain) {
        return Err(Error::new(format!("the {what} {name:?} cannot be written into a job"))
            .with_fix("use only letters, digits and . _ / -"));
    }
    Ok(name.into())
}

fn definitions(policy: &Policy) -> impl Iterator<Item = &Definition> {
    policy.runnables().map(|check| &check.definition)
}

/// The folder that holds all of the policy's products.
fn products_folder(policy: &Policy) -> String {
    let globs = definitions(policy).flat_map(|definition| &definition.products);
    let mut folders = globs.map(|glob| plain("folder", glob.split_once('/')?.0).ok());
    let first = folders.next().flatten();
    first.clone().filter(|_| folders.all(|other| other == first)).unwrap_or_else(|| "dist".into())
}

impl<'a> Draft<'a> {
    fn new(request: &'a Request<'a>, policy: &Policy, workspace: &Workspace) -> Result<Self> {
        let named = policy.default_branch.clone();
        let branch = plain("branch", &named.map_or_else(|| workspace.default_branch_name(), Ok)?)?;
        let address = policy.repository.clone().or_else(|| workspace.origin());
        let (host, project) = match address.as_ref().and_then(|it| it.host_and_path()) {
            Some((host, project)) => (plain("host", &host)?, plain("project", &project)?),
            None if request.keyless.is_some() => {
                return Err(Error::new(
                    "a job's identity names its repository, and that is not known",
                )
                .with_fix("add the remote origin, or give the policy its `repository`"));
            }
            None => (format!("{}.com", request.forge), NO_PROJECT.into()),
        };
        let source = plain("source", request.source)?;
        let Some((repository, revision)) = source.split_once('@') else {
            return Err(Error::new(format!("{source} names no revision"))
                .with_fix("write --source OWNER/REPO@COMMIT"));
        };
        let encoded = |text: &str| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
        let mut values = vec![
            ("ACTION", source.clone()),
            ("BRANCH", branch.clone()),
            ("BRANCH_ID", encoded(&branch)),
            ("DIST", products_folder(policy)),
            ("HOST", host.clone()),
            ("PROJECT", project.clone()),
            ("PROJECT_ID", encoded(&project)),
            ("SOURCE_REF", revision.into()),
            ("SOURCE_URL", format!("https://github.com/{repository}")),
        ];
        values.extend(ACTIONS.map(|(name, action)| (name, action.into())));
        let install = install::script(policy, workspace.root(), request.forge == "github");
        values.extend(install.map(|script| ("INSTALL", script)));
        let has_products = definitions(policy).any(|it| !it.products.is_empty());
        Ok(Self { request, values, branch, host, project, has_products })
    }

    fn is_github(&self) -> bool {
        self.request.forge == "github"
    }

    fn fill(&self, template: &str, job: &str) -> String {
        let applies = [job, if self.request.keyless.is_some() { "keyless" } else { "keys" }];
        let installs = self.values.iter().any(|(name, _)| *name == "INSTALL");
        let mut text = String::new();
        for line in template.lines().filter(|line| installs || !line.contains("%INSTALL%")) {
            match line.rsplit_once(" #").filter(|(_, word)| WORDS.contains(word)) {
                Some((_, word)) if !applies.contains(&word) => {}
                marked => text.extend([marked.map_or(line, |(line, _)| line), "\n"]),
            }
        }
        let values = self.values.iter().map(|(name, value)| (*name, &**value));
        values
            .chain([("JOB", job)])
            .fold(text, |text, (name, value)| text.replace(&format!("%{name}%"), value))
    }

    /// Each file's path and text.
    fn files(&mut self, root: &Path) -> Vec<(String, String)> {
        let folder = format!(".{}", self.request.forge);
        let mut all = Vec::new();
        if self.is_github() {
            let job = self.fill(include_str!("github/check-job.yml"), "");
            self.values.push(("CHECK", job.trim().into()));
            all.extend(self.request.keyless.map(|_| {
                let text = self.fill(include_str!("github/attestry-check.yml"), "");
                (format!("{folder}/workflows/attestry-check.yml"), text)
            }));
            let due =
                GITHUB.iter().filter(|(path, _)| self.has_products || !path.contains("release"));
            all.extend(due.map(|(path, text)| (format!("{folder}/{path}"), self.fill(text, ""))));
        } else {
            let own = fs::read_to_string(root.join(".gitlab-ci.yml"));
            let is_taken =
                own.is_ok_and(|text| !text.contains("attestry ci") && !text.contains("jobs.yml"));
            let path = if is_taken { ".gitlab/attestry.yml" } else { ".gitlab-ci.yml" };
            let mut template = include_str!("gitlab/pipeline.yml");
            if !self.has_products {
                template = template.split_once("\n# For a tag,").map_or(template, |(gate, _)| gate);
            }
            if self.request.keyless.is_some() {
                template = include_str!("gitlab/keyless.yml");
                all.extend(["check", "gate"].map(|job| {
                    let text = self.fill(include_str!("gitlab/keyless-job.yml"), job);
                    (format!("{folder}/attestry-{job}.yml"), text)
                }));
            }
            self.values.push(("PIPELINE", path.into()));
            all.push((path.into(), self.fill(template, "")));
        }
        all.extend(
            self.request.keyless.map(|it| (format!("{folder}/trusted_root.json"), it.into())),
        );
        let paths: Vec<_> = all.iter().map(|(path, _)| &**path).collect();
        self.values.push(("FILES", paths.join(" ")));
        all
    }

    /// The tables that trust the jobs' pipeline files.
    fn identities(&self) -> String {
        let Self { host, project, branch, .. } = self;
        let (url, head) = (format!("https://{host}/{project}"), format!("refs/heads/{branch}"));
        let table = |name: &str, roles: &str, issuer: &str, repository: &str, identity: String| {
            let root = format!(".{}/trusted_root.json", self.request.forge);
            format!(
                "[signers.{name}]\nsigstore = \"{root}\"\nissuer = \"{issuer}\"\nidentity = \"{identity}\"\nrepository = \"{repository}\"\nroles = [{roles}]\n\n"
            )
        };
        let on_github = |name, roles, file: &str, at: &str| {
            let identity = format!("{url}/.github/workflows/{file}.yml@{at}");
            table(name, roles, "https://token.actions.githubusercontent.com", &url, identity)
        };
        let on_gitlab = |name, roles, job: &str| {
            let (url, issuer) = (format!("{url}-{job}"), format!("https://{host}"));
            table(name, roles, &issuer, &url, format!("{url}//.gitlab-ci.yml@refs/heads/main"))
        };
        if !self.is_github() {
            return on_gitlab("jobs", RUNS, "check") + &on_gitlab("sealer", SEALS, "gate");
        }
        [
            on_github("jobs", RUNS, "attestry-check", &head),
            on_github("sealer", SEALS, "attestry", &head),
            on_github("release-jobs", RUNS, "attestry-check", "refs/tags/v*"),
            on_github("release", r#""seal""#, "attestry-release", "refs/tags/v*"),
        ]
        .concat()
    }

    /// The tables of the jobs' signers.
    fn signers(&mut self, make_key: MakeKey<'_>, may_create: bool) -> Result<String> {
        if self.request.keyless.is_some() {
            return Ok(self.identities());
        }
        let mut tables = String::new();
        for (name, roles, value) in [("jobs", RUNS, "JOBS_KEY"), ("sealer", SEALS, "SEALER_KEY")] {
            let (public, private) = make_key(name, may_create)?;
            self.values.push((value, shell_word(&private.to_string_lossy())));
            let key = public.to_pem();
            tables +=
                &format!("[signers.{name}]\nkey = \"\"\"\n{key}\"\"\"\nroles = [{roles}]\n\n");
        }
        Ok(tables)
    }

    /// The text of `policy`, with any new `signers`, and the people who may approve.
    fn trusting_jobs(
        &self,
        policy: &Policy,
        text: &str,
        signers: Option<&str>,
        observer: &dyn Observer,
    ) -> String {
        let review = &policy.review;
        let takes_people =
            review.people.is_empty() && review.verdicts.is_empty() && review.documents.is_empty();
        if !takes_people && !self.request.reviewers.is_empty() {
            observer.warn("--reviewer changes no [review] that is set up; see that its `people` lists your reviewers");
        }
        let people = takes_people.then(|| self.people(observer)).flatten();
        edited(text, signers, people, self.is_github())
    }

    /// The line of `[review]` that lists who may approve, if anyone is known.
    fn people(&self, observer: &dyn Observer) -> Option<String> {
        let Request { forge, reviewers, .. } = self.request;
        let owner = self.project.split('/').next().filter(|owner| *owner != "OWNER");
        let names: Vec<_> = match reviewers {
            [] => owner.into_iter().collect(),
            named => {
                named.iter().map(|name| name.trim_start_matches(&format!("{forge}:"))).collect()
            }
        };
        let people: Vec<_> = names.iter().map(|name| quoted(&format!("{forge}:{name}"))).collect();
        if reviewers.is_empty() {
            let who = people.first().map_or("nobody".into(), |owner| format!("only {owner}"));
            observer.warn(&format!(
                "{who} can approve a concern; list your reviewers in [review] people, each by their own login and not their organisation's"
            ));
        }
        (!people.is_empty()).then(|| format!("people = [{}]\n", people.join(", ")))
    }
}

const RUNS: &str = r#""run""#;
const SEALS: &str = r#""seal", "relay""#;

/// The span of the table under `header`, less the comments and blank lines before the next one.
fn table(text: &str, header: &str) -> Option<(usize, usize)> {
    let (mut at, mut found) = (0, None::<(usize, usize)>);
    for line in text.split_inclusive('\n') {
        let content = line.trim();
        match &mut found {
            None if content.starts_with(header) => found = Some((at, at + line.len())),
            Some(_) if content.starts_with('[') => break,
            Some((.., end)) if !content.is_empty() && !content.starts_with('#') => {
                *end = at + line.len()
            }
            _ => {}
        }
        at += line.len();
    }
    found
}

/// `before`, with `signers` in place of the local one, and with `people` if it lists none.
fn edited(before: &str, signers: Option<&str>, people: Option<String>, is_github: bool) -> String {
    let mut text = before.replace("\r\n", "\n").trim_end().to_owned() + "\n";
    match (signers.map(|it| it.trim_end().to_owned() + "\n"), table(&text, "[signers.local]")) {
        (Some(signers), Some((start, end))) => text.replace_range(start..end, &signers),
        (Some(signers), None) => text += &format!("\n{signers}"),
        (None, _) => {}
    }
    match (people, table(&text, "[review]")) {
        (Some(people), Some((.., end))) => text.insert_str(end, &people),
        (Some(people), None) => text += &format!("\n[review]\napprovals = 0\n{people}"),
        (None, _) => {}
    }
    if !is_github && !text.contains("\".gitlab/**\"") {
        text = text.replacen("\nguarded = [", "\nguarded = [\n  \".gitlab/**\",", 1);
    }
    if before.contains("\r\n") { text.replace('\n', "\r\n") } else { text }
}

/// Names in one error all that is in the way: `files`, and signers that are not the draft's.
fn refuse_taken(files: &[&str], has_other_signers: bool, root: &Path) -> Result<()> {
    let (mut taken, mut steps) = (files.to_vec(), Vec::new());
    if !files.is_empty() {
        let root = shell_word(&root.to_string_lossy());
        steps.push(format!("run  (cd {root} && rm {})", files.join(" ")));
    }
    if has_other_signers {
        taken.push("the policy's signers `jobs` and `sealer`");
        steps.push("restore attestry.toml as it was before it had those signers, or remove it for a new draft".into());
    }
    if taken.is_empty() {
        return Ok(());
    }
    Err(Error::new(format!("these exist already, and are never overwritten: {}", taken.join(", ")))
        .with_fix(format!(
            "to start afresh, {}  and then repeat this command",
            steps.join("  and ")
        )))
}

/// Says which lines of the `new` files must be edited, since they hold [`NO_SOURCE`].
fn source_warning(new: &[(String, String)]) -> String {
    let (repository, revision) = NO_SOURCE.split_once('@').unwrap_or_default();
    let places = new.iter().filter_map(|(file, text)| {
        let lines = (1..).zip(text.lines()).filter(|(_, line)| line.contains(repository));
        let numbers = Vec::from_iter(lines.map(|(number, _)| format!("{number}")));
        (!numbers.is_empty()).then(|| format!("{file}, line {}", numbers.join(", ")))
    });
    format!(
        "no --source was given, so the jobs cannot install attestry yet. Replace {repository} with your copy of it on GitHub, and {revision} with a commit of that, in: {}",
        Vec::from_iter(places).join("; ")
    )
}

/// Writes the jobs, and gives the policy at `path` their signers. Returns the commands that finish
/// the set-up.
pub fn add(
    workspace: &Workspace,
    path: &Path,
    request: &Request<'_>,
    make_key: MakeKey<'_>,
    observer: &dyn Observer,
) -> Result<String> {
    let (root, policy) = (workspace.root(), from_disk(path, request.org)?.policy);
    let before = fs::read_to_string(path).map_err(|e| Error::io("read", path, &e))?;
    if policy.shares_signers && !request.reviewers.is_empty() {
        return Err(Error::new(
            "--reviewer would cut the policy off from the organisation's signers",
        )
        .with_fix("leave it out, and list the reviewer in the organisation's policy"));
    }
    let mut draft = Draft::new(request, &policy, workspace)?;
    let new = draft.files(root);
    // A signer or a person of its own would cut the policy off from the organisation's.
    let has_signers = !policy.shares_signers;
    let is_set_up =
        has_signers && policy.signers.iter().any(|it| ["jobs", "sealer"].contains(&&*it.name));
    // An earlier `init --ci` may have written these very signers, which then stay.
    let is_listed = |tables: String| before.replace("\r\n", "\n").contains(tables.trim_end());
    let has_others = is_set_up && !draft.signers(make_key, false).is_ok_and(is_listed);
    let files = new.iter().map(|(path, _)| &**path);
    refuse_taken(
        &Vec::from_iter(files.filter(|it| root.join(it).symlink_metadata().is_ok())),
        has_others,
        root,
    )?;
    let signers = (has_signers && !is_set_up).then(|| draft.signers(make_key, true)).transpose()?;
    let after =
        has_signers.then(|| draft.trusting_jobs(&policy, &before, signers.as_deref(), observer));

    let write = || {
        for (file, text) in &new {
            let file = root.join(file);
            let folder = files::parent(&file);
            fs::create_dir_all(folder).map_err(|e| Error::io("create", folder, &e))?;
            files::create(&file, text.as_bytes(), 0o666)?;
        }
        let Some(after) = &after else { return Ok(()) };
        files::replace(path, after.as_bytes())?;
        match from_disk(path, request.org)?
            .policy
            .signers
            .iter()
            .any(|signer| signer.name == "local")
        {
            true => Err(Error::new("the signer `local` could not be removed")
                .with_fix("write it under the header [signers.local], or remove it if the jobs' signers are there")),
            false => Ok(()),
        }
    };
    if let Err(error) = write() {
        new.iter().for_each(|(file, _)| drop(fs::remove_file(root.join(file))));
        files::replace(path, before.as_bytes())?;
        return Err(error.at("nothing was changed"));
    }
    new.iter().for_each(|(file, _)| observer.note(&format!("wrote {file}")));
    observer.note(match (has_signers, request.keyless) {
        (true, _) => "the policy now trusts the jobs and not your own key; to try a change here: attestry check --advisory",
        (false, Some(_)) => "the policy keeps the organisation's signers, which must include these jobs: see docs/keyless.md",
        (false, None) => "the policy keeps the organisation's signers; below, JOBS.key and SEALER.key stand for copies of their keys",
    });
    if !has_signers {
        draft.values.extend([("JOBS_KEY", "JOBS.key".into()), ("SEALER_KEY", "SEALER.key".into())]);
    }
    if request.org.is_some() {
        observer.warn("the jobs do not fetch the organisation's policy yet; add the lines of docs/guides/govern-many-repositories.md");
    }
    let unmade = definitions(&policy).filter(|it| it.setup.is_empty());
    for glob in BTreeSet::from_iter(unmade.flat_map(|it| &it.use_ignored)) {
        observer.warn(&format!("a check uses the ignored {glob}, which a job's fresh clone lacks; make it in that check's `setup`, as in docs/ci.md"));
    }
    if !draft.has_products {
        observer.note("no check has `products`, so no job for releases was written");
    }
    if request.source == NO_SOURCE {
        observer.warn(&source_warning(&new));
    }
    if new.iter().any(|(file, _)| file == ".gitlab/attestry.yml") {
        observer.warn("the commands below put .gitlab/attestry.yml in the place of .gitlab-ci.yml; move the jobs that you need into it");
    }
    if draft.is_github() {
        return Ok(draft.fill(include_str!("github/finish.txt"), ""));
    }
    let unknown = "# First replace OWNER/PROJECT and OWNER%2FPROJECT below with the project's path, and gitlab.com with its host:\n\
                   # origin is not an address that names them.\n";
    let head = if draft.project == NO_PROJECT { unknown } else { "" };
    Ok(head.to_owned() + &draft.fill(include_str!("gitlab/finish.txt"), ""))
}
