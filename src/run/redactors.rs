//! Redactors that know the secrets of an environment and of the signer.

use crate::format::predicate::{Argv, Definition};
use crate::process::Environment;
use crate::redact::Redactor;
use crate::sign::Secrets;

/// Knows the secrets in a command's environment, and the signer's own.
pub fn for_command(environment: &Environment, secrets: &Secrets) -> Redactor {
    Redactor::new(
        environment
            .secret_values()
            .into_iter()
            .chain(secrets.values.iter().map(|value| value.to_vec())),
    )
}

/// For a record that runs no command.
pub fn ambient(secrets: &Secrets) -> Redactor {
    for_command(
        &Environment::plan(&Definition::of_command(Argv::default()), &secrets.variables, false),
        secrets,
    )
}
