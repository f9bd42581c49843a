#!/usr/bin/env bash
# usage: tests/run.sh BUILD [FILTER [FILE]...]
# Runs the shell tests whose names contain FILTER. By default those of tests/api and tests/cli, which
# also start CUnit and the multi-rank tests. With NO_SKIPS set, a skipped test counts as a failure. EXCEPT is a
# pattern of names to leave out. TEST_JOBS tests run at a time: by default one more than there are cores, since many
# wait for a while, and at most 4.
set -uo pipefail
cd "$(dirname "$0")/.." || exit 1
build=$(realpath "$1") filter=${2:-} cores=$(nproc)
files=("${@:3}")
((${#files[@]} > 0)) || files=(tests/{api,cli}/test_*.sh)
for file in "${files[@]}"; do
    # shellcheck source=/dev/null
    source "$file"
done

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
touch "$scratch/outcomes"
mapfile -t names < <(compgen -A function test_ | grep -F -- "$filter" | grep -vE -- "${EXCEPT:-^$}")
printf '%s\n' "${names[@]}" |
    xargs -P "${TEST_JOBS:-$((cores < 4 ? cores + 1 : 4))}" -I '{}' tests/run_one.sh "$build" "$scratch" '{}' "${files[@]}"

passed=$(grep -cx passed "$scratch/outcomes") skipped=$(grep -cx skipped "$scratch/outcomes")
# A test that left no outcome has failed too.
failed=$((${#names[@]} - passed - skipped))
echo "$passed passed, $failed failed, $skipped skipped"
[[ -z ${NO_SKIPS:-} ]] || ((skipped == 0)) || exit 1
((failed == 0 && passed + skipped > 0))
