#!/usr/bin/env bash
# usage: tests/real/mnlogic.sh BUILD FOLDER [NESY_OPTION]...
# Trains on rsbench's MNLogic pictures through manifests. FOLDER has mnlogic.tar.gz, whose labels.csv
# has the columns split, index, label and the four bits. BUILD has nesy and test-tool.
set -euo pipefail
(($# >= 2)) || { echo "usage: $0 BUILD FOLDER [NESY_OPTION]..." >&2 && exit 2; }
build=$1 root=$(dirname "$0")/../..
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/data" "$work/conf"
tar -xzf "$2/mnlogic.tar.gz" -C "$work/data" --exclude='*.joblib'
cp "$root/conf/mnlogic-rsbench.cfg" "$work/conf"

(cd "$work/data/mnlogic" && awk -F, -v OFS=, 'NR > 1 {
    file = $1 ".csv"
    if (!started[file]++) print "example,image,label,x1,y1,x2,y2,bit" > file
    for (i = 0; i < 4; i++) print $2, $1 "/" $2 ".png", $3, 28 * i, 0, 28 * (i + 1), 28, $(4 + i) + 0 > file
}' labels.csv)

"$build/nesy" train "$work/conf/mnlogic-rsbench.cfg" --out "$work/run" --set data.cache="$work/cache" "${@:3}"
verdict=$("$build/test-tool" get "$work/run/metrics.json" naming.verdict)
clean=$("$build/test-tool" get "$work/run/metrics.json" test.acc_z_renamed)
# Most test examples have a digit that training shows too, so the clean part is small.
"$build/nesy" eval "$work/run" --set data.overlap=keep --json >"$work/whole.json"
whole=$("$build/test-tool" get "$work/whole.json" test.acc_z_renamed)
echo "naming.verdict is $verdict, and must be ambiguous"
echo "test.acc_z_renamed is $whole on all, and must be at least 0.99; it is $clean on the clean part, and must be at least 0.97"
[[ $verdict == ambiguous ]] && awk "BEGIN { exit !($whole >= 0.99 && $clean >= 0.97) }"
