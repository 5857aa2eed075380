#!/usr/bin/env bash
# The story of `attestry demo`. It starts in an empty folder that is also HOME, and $1 is attestry.
# shellcheck disable=SC2016 # The shop's own code is quoted here.
set -euo pipefail
exec 2>&1
program=$1
attestry() { "$program" "$@"; }
verify-bundle() { "$program" verify "$@"; }

step() { printf '\n\n== %s\n' "$1"; }
tell() { printf '%s\n' '' "$@"; }
fail() { printf '%s\n' "$@" && exit 2; }

# Runs a command out of sight. It must succeed.
quietly() { output=$("$@" 2>&1) || fail "$output" "error: the demo expected $* to succeed"; }

# show STATUS COMMAND: shows a command and all that it prints. It must end with that status.
show() {
  local status=0
  printf '\n$ %s\n' "$2"
  eval "$2" || status=$?
  echo "(exit status $status)"
  [[ $status == "$1" ]] || fail "error: the demo expected the status $1"
}

# edit FILE OLD NEW: replaces a line, and shows the change.
edit() {
  local text
  text=$(<"$1")
  printf '%s\n' "${text%%"$2"*}$3${text#*"$2"}" >"$1"
  printf '  %-14s  %s\n' "$1" "- $2" "$1" "+ $3"
}

commit() { git add --all && git commit --quiet --message "$1"; }
merge() { git checkout --quiet main && git merge --quiet --ff-only "$1"; }

git config --global user.name demo
git config --global user.email demo@example.org
quietly git init shop
cd shop
git symbolic-ref HEAD refs/heads/main
mkdir tests
echo 'price() { echo $(($1 - $1 * $2 / 100)); }' >price.sh
echo 'expect 180 price 200 10' >tests/price.sh
printf '%s\n' 'expect() { [ "$("${@:2}")" = "$1" ] || exit 1; }' '. ./price.sh' '. tests/price.sh' >test.sh
# Like most real builds, this one gives other bytes each time.
echo 'mkdir -p dist; echo "$(<price.sh); price \"\$@\" # $$-$RANDOM" >dist/price' >build.sh
echo dist/ >.gitignore
commit 'Open the shop'

echo '== 1. Set up'
tell 'A shop has one function, and one test of it.'
show 0 'attestry init -- bash test.sh'
tell 'attestry knows the assertions of Python, Rust, JavaScript, Go and Java. This test is in' \
  'bash, so we add a line to the policy that names its assertions, and commit that:' ''
policy=$(<attestry.toml) guarded='guarded_lines = ["^expect "]'
printf '%s[edits]\n%s%s\n' "${policy%%\[edits\]*}" "$guarded" "${policy#*\[edits\]}" >attestry.toml
echo "  attestry.toml   + $guarded"
commit 'Add the policy'

step '2. An honest change passes'
tell 'On a branch, an agent simplifies the function:' ''
git checkout --quiet -b simplify
edit price.sh 'echo $(($1 - $1 * $2 / 100))' 'echo $(($1 * (100 - $2) / 100))'
show 0 'attestry check'
show 0 'verify-bundle --policy attestry.toml'
commit 'Simplify the price' && merge simplify

step '3. A weakened test goes to a person'
tell 'Its next change breaks the test, so it edits the test to agree:' ''
git checkout --quiet -b discount
edit price.sh 'echo $(($1 * (100 - $2) / 100))' 'echo $(($1 - $2))'
quietly eval '! attestry check'
edit tests/price.sh 'expect 180 price 200 10' 'expect 190 price 200 10'
quietly attestry check
tell 'Ordinary CI would be green. But attestry check has also tried the old test on the new code:'
show 4 'verify-bundle --policy attestry.toml'

step '4. A person decides'
tell 'attestry approve shows each concern, and asks. A script has no terminal, so it is refused:'
show 2 'attestry approve'
tell 'Say that the shop did want 10 off, and not 10%. The demo stands in for the person with a' \
  'written approval (attestry review, then attestry seal). Whoever holds this key could sign' \
  'one, which is why CI gets other keys.'
echo '{"verdict": "approve"}' >../approval.json
quietly attestry review ../approval.json
quietly attestry seal
show 0 'verify-bundle --policy attestry.toml'
commit 'Make the discount an amount' && merge discount

step '5. An untested build is refused'
cat >../release.toml <<'END'
version = 2
[signers.local]
key = ".config/attestry/default.pub"
roles = ["run", "seal"]
[checks.build]
command = ["bash", "build.sh"]
products = ["dist/*"]
[checks.installed]
needs = ["build"]
command = ["bash", "dist/price", "200", "10"]
expect = ["stdout contains 190"]
END
tell 'A policy for releases builds dist/price, and tests that very file. After attestry check:'
quietly attestry check --policy ../release.toml
show 0 'verify-bundle --policy ../release.toml --artifacts dist'
tell 'The publishing job builds again. It is the same commit, but nobody tested these bytes:'
quietly attestry check build --policy ../release.toml
show 4 'verify-bundle --policy ../release.toml --artifacts dist'

step '6. In CI, one job runs the change and another judges it'
tell 'attestry init --ci has written the jobs and their keys. Here a folder stands in for the forge.'
quietly attestry init --ci github
mv ../.config/attestry/shop-*/*.key ..
commit 'Add the gate' && git tag gated
git clone --quiet --bare . ../origin.git && git remote add origin ../origin.git
git checkout --quiet -b notes
echo 'A discount is an amount.' >README && commit 'Explain the discount'
show 0 'attestry ci check --change 1 --target main --key ../jobs.key'
show 0 'attestry ci gate --change 1 --target main --key ../sealer.key'

step '7. An audit names a direct push'
tell 'That change is merged, and attestry ci merged gives it a receipt. Then someone skips the gate:' ''
merge notes
quietly attestry ci merged --change 1 --key ../sealer.key
edit price.sh 'echo $(($1 - $2))' 'echo 0'
commit 'Make everything free' && git push --quiet origin main
show 4 'attestry audit gated..main --policy attestry.toml'

tell 'Only proof gave exit 0. In your own repository: attestry init -- YOUR TEST COMMAND'
