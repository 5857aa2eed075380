//! The variables that configure a runner, which a check gets only if the policy names them.

use super::stars_match;
use crate::format::predicate::Check;
use crate::format::text::few;

/// Variables that tell a runner which tests to run, or load code into it. In a shell they would
/// make an easier command count as the policy's. `*` stands for any text.
const RUNNER_SETTINGS: &str = "\
    PYTEST_* PYTHONPATH PYTHONOPTIMIZE PYTHONWARNINGS PYTHONSTARTUP PYTHONPYCACHEPREFIX \
    TOXENV TOX_SKIP_ENV TOX_OVERRIDE NOXSESSION COVERAGE_RCFILE COVERAGE_PROCESS_START MYPYPATH \
    HYPOTHESIS_PROFILE UV_NO_SYNC UV_PROJECT UV_WORKING_DIR* \
    NODE_OPTIONS NODE_PATH NODE_TEST_CONTEXT MOCHA_OPTIONS BUN_OPTIONS UPDATE_SNAPSHOT* \
    NPM_CONFIG_SCRIPT_SHELL NPM_CONFIG_NODE_OPTIONS NPM_CONFIG_IF_PRESENT NPM_CONFIG_WORKSPACE* \
    GOFLAGS GOWORK GOEXPERIMENT \
    RUSTFLAGS RUSTDOCFLAGS CARGO_*_RUSTFLAGS CARGO_*_RUSTDOCFLAGS CARGO_TARGET_*_RUNNER \
    CARGO_ALIAS_* CARGO_PROFILE_*_DEBUG_ASSERTIONS CARGO_PROFILE_*_OVERFLOW_CHECKS CLIPPY_CONF_DIR \
    NEXTEST_PROFILE NEXTEST_RETRIES NEXTEST_NO_TESTS INSTA_UPDATE INSTA_FORCE_* UPDATE_EXPECT \
    MAVEN_ARGS MAVEN_OPTS GRADLE_OPTS JAVA_TOOL_OPTIONS JDK_JAVA_OPTIONS _JAVA_OPTIONS \
    RUBYOPT RUBYLIB SPEC_OPTS TESTOPTS PERL5OPT HARNESS_OPTIONS GTEST_FILTER SHELLCHECK_OPTS SKIP \
    MAKEFLAGS GNUMAKEFLAGS MAKEFILES BASH_ENV BASHOPTS SHELLOPTS BASH_FUNC_* \
    GIT_DIR GIT_INDEX_FILE GIT_WORK_TREE";

pub fn is_runner_setting(name: &str) -> bool {
    // npm reads its variables in either case.
    let name = if name.starts_with("npm_config_") { name.to_uppercase() } else { name.into() };
    RUNNER_SETTINGS.split(' ').any(|pattern| stars_match(pattern, &name))
}

/// Names the settings that a command which ended badly was not given, and says how to let them in.
/// Those that its `withhold` lists are left out, since the policy has decided.
pub fn withheld_settings(check: &Check) -> Option<String> {
    let is_undecided =
        |name: &&String| is_runner_setting(name) && !check.definition.withhold.contains(name);
    let names = Vec::from_iter(check.variables.withheld.iter().filter(is_undecided));
    let first = names.first().filter(|_| !check.ending.is_success())?;
    Some(format!(
        "withheld these variables, which configure a runner: {}. If the check needs one, set it in its `env`, or add it as in  pass_env = [{first:?}]",
        few(&names)
    ))
}
