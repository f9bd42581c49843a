#!/bin/sh
# usage: check.sh [FOLDER [BENCH_OPTION]...]
# In an unpacked bundle: checks and times nesy on this machine's GPU. See docs/guide/clusters.md.
here=$(dirname "$(readlink -f "$0")")
python=${NESY_PYTHON:-python3} # that of RHEL 8 is 3.6
if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 9))' 2>/dev/null; then
    exec "$python" -B "$here/check/main.py" "$@"
fi

echo "The stages need python3 3.9 or later, which NESY_PYTHON may name. Without it, only selftest, bench and a training run."
out=${1:-nesy-check} verdict="all passed"
[ $# = 0 ] || shift
mkdir -p -- "$out" || exit 2

record() {
    echo "== $1"
    timeout 520 "$here/nesy" "$@" --set "device=${NESY_DEVICE:-cuda}" >"$out/$1.txt" 2>&1 || verdict=FAILED
    cat "$out/$1.txt"
}

record selftest
record bench "$@"
record train "$here/check/half.cfg" --out "$out/run" --overwrite
echo "$verdict; the output is in $out"
[ "$verdict" != FAILED ]
