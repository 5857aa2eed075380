#!/usr/bin/env bash
# Ubuntu's AppArmor forbids the user namespaces that the sandbox prefers and `isolate` needs. A machine
# that GitHub throws away after the job is ours to change; any other is its owner's.
set -euo pipefail

setting=kernel.apparmor_restrict_unprivileged_userns
[ "$(sysctl -n "$setting" 2>/dev/null)" = 1 ] || exit 0
if [ "${RUNNER_ENVIRONMENT:-}" != github-hosted ] || ! sudo -n sysctl -q -w "$setting=0"; then
  echo "warning: a policy with isolate needs, on this runner: sudo sysctl -w $setting=0" >&2
fi
