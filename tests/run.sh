#!/usr/bin/env bash
# usage: tests/run.sh BUILD [FILTER [FILE]...]
# Runs the shell tests whose names contain FILTER. By default those of tests/api and tests/cli, which
# also start CUnit and the multi-rank tests. With NO_SKIPS set, a skipped test counts as a failure. EXCEPT is a
# pattern of names to leave out.
set -uo pipefail
cd "$(dirname "$0")/.." || exit 1
build=$(realpath "$1") filter=${2:-}
# shellcheck source=tools/mpi_env.sh
source tools/mpi_env.sh
# shellcheck source=tests/cli/helpers.sh
source tests/cli/helpers.sh
# shellcheck source=tests/cli/scene_helpers.sh
source tests/cli/scene_helpers.sh
# shellcheck source=tests/cli/own_task_helpers.sh
source tests/cli/own_task_helpers.sh
# shellcheck source=tests/api/helpers.sh
source tests/api/helpers.sh
files=("${@:3}")
((${#files[@]} > 0)) || files=(tests/{api,cli}/test_*.sh)
for file in "${files[@]}"; do
    # shellcheck source=/dev/null
    source "$file"
done

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export XDG_CACHE_HOME=$scratch/cache
passed=0 failed=0 skipped=0
for name in $(compgen -A function test_ | grep -F -- "$filter" | grep -vE -- "${EXCEPT:-^$}"); do
    work=$scratch/$name && mkdir "$work"
    started=$SECONDS
    (
        set -eE
        trap 'echo "${BASH_SOURCE[0]}:$LINENO: failed: $BASH_COMMAND" >&2' ERR
        "$name"
    ) >"$scratch/log" 2>&1 </dev/null
    # Not in an `if`, which would switch off set -e inside.
    status=$?
    if [[ -f $work/skipped ]]; then
        skipped=$((skipped + 1))
        printf 'SKIP  %s: %s\n' "${name#test_}" "$(<"$work/skipped")"
    elif ((status == 0)); then
        passed=$((passed + 1))
        printf 'ok    %s (%d s)\n' "${name#test_}" $((SECONDS - started))
        [[ $name != test_cunit ]] || grep -A3 '^Run Summary' "$scratch/log"
        grep '^Figure: ' "$scratch/log"
    else
        failed=$((failed + 1))
        printf 'FAIL  %s\n' "${name#test_}"
        tail -n 30 "$scratch/log" "$work/err" 2>/dev/null
    fi
done
echo "$passed passed, $failed failed, $skipped skipped"
[[ -z ${NO_SKIPS:-} ]] || ((skipped == 0)) || exit 1
((failed == 0 && passed + skipped > 0))
