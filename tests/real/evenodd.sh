#!/usr/bin/env bash
# usage: tests/real/evenodd.sh BUILD MNIST SEED [NESY_OPTION]...
# Trains MNAdd-EvenOdd on full MNIST, answers the audit's question as a user would, and trains again.
# BUILD has nesy and test-tool.
set -euo pipefail
(($# >= 3)) || { echo "usage: $0 BUILD MNIST SEED [NESY_OPTION]..." >&2 && exit 2; }
build=$1 mnist=$2 root=$(dirname "$0")/../..
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
options=(--set "data.dir=$mnist" --set "seed=$3" --set "egp.cache=$work/cache" "${@:4}")

# train RUN VERDICT FIGURE LEAST [NESY_OPTION]...
train() {
    local verdict figure
    "$build/nesy" train "$root/conf/mnadd-evenodd.cfg" --out "$work/$1" "${options[@]}" "${@:5}" >"$work/log" 2>&1 ||
        { cat "$work/log" && return 1; }
    verdict=$("$build/test-tool" get "$work/$1/metrics.json" naming.verdict)
    figure=$("$build/test-tool" get "$work/$1/metrics.json" "$3")
    echo "$1: naming.verdict is $verdict, and must be $2; $3 is $figure, and must be at least $4"
    [[ $verdict == "$2" ]] && awk "BEGIN { exit !($figure >= $4) }"
}

train unlabelled ambiguous test.acc_z_renamed 0.95
"$build/nesy" audit "$work/unlabelled" --format csv >"$work/questions.csv"
pictures=$(tail -n +2 "$work/questions.csv" | cut -d, -f1)
[[ $pictures =~ ^[0-9]+$ ]] || { echo "the audit must ask about one picture, not: $pictures" && exit 1; }
# An IDX file of labels has a header of 8 bytes.
zcat -f "$mnist"/train-labels-idx1-ubyte* >"$work/digits"
printf 'image,digit\n%d,%d\n' "$pictures" "$(od -An -tu1 -j $((8 + pictures)) -N1 "$work/digits")" >"$work/answers.csv"
train labelled identified test.acc_z 0.97 --set "data.concept_labels=$work/answers.csv"
