#!/usr/bin/env bash
# usage: tests/run_one.sh BUILD SCRATCH TEST FILE...
# Runs one test for tests/run.sh, and adds "passed" or "skipped" to SCRATCH/outcomes.
set -uo pipefail
# shellcheck disable=SC2034
build=$1 scratch=$2 name=$3
# shellcheck source=tools/mpi_env.sh
source tools/mpi_env.sh
# shellcheck source=tests/cli/helpers.sh
source tests/cli/helpers.sh
# shellcheck source=tests/cli/scene_helpers.sh
source tests/cli/scene_helpers.sh
# shellcheck source=tests/cli/own_task_helpers.sh
source tests/cli/own_task_helpers.sh
# shellcheck source=tests/slurm/helpers.sh
source tests/slurm/helpers.sh
# shellcheck source=tests/api/helpers.sh
source tests/api/helpers.sh
for file in "${@:4}"; do
    # shellcheck source=/dev/null
    source "$file"
done

work=$scratch/$name && mkdir "$work"
# Two mpiruns with one TMPDIR race for their session folder. It is short, since it holds sockets.
TMPDIR=$(mktemp -d "$scratch/XXXX")
export TMPDIR XDG_CACHE_HOME=$work.cache
# No test binds ranks, and probing the hardware takes a third of a short mpirun.
export HWLOC_COMPONENTS=-x86,-linuxio,-pci,-gl,-opencl
# An idle thread must not spin on the core of another test. OpenBLAS's own, which nesy never uses, do so at each start.
export OMP_WAIT_POLICY=passive OPENBLAS_THREAD_TIMEOUT=4
(
    set -eE
    trap 'echo "${BASH_SOURCE[0]}:$LINENO: failed: $BASH_COMMAND" >&2' ERR
    "$name"
) >"$work.log" 2>&1 </dev/null
# Not in an `if`, which would switch off set -e inside.
status=$?

if [[ -f $work/skipped ]]; then
    echo skipped >>"$scratch/outcomes"
    printf 'SKIP  %s: %s\n' "${name#test_}" "$(<"$work/skipped")"
elif ((status == 0)); then
    echo passed >>"$scratch/outcomes"
    printf 'ok    %s (%d s)\n' "${name#test_}" $SECONDS
    [[ $name != test_cunit ]] || grep -A3 '^Run Summary' "$work.log"
    grep '^Figure: ' "$work.log"
else
    printf 'FAIL  %s\n' "${name#test_}"
    tail -n 30 "$work.log" "$work/err" 2>/dev/null
fi >"$work.report"
# In one piece, since other tests print too.
cat "$work.report"
