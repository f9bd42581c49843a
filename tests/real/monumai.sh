#!/usr/bin/env bash
# usage: tests/real/monumai.sh BUILD FOLDER
# Checks the VOC reader, the style rules and the audit on MonuMAI. FOLDER has sample.tar.gz, with a
# facade of each style, and element_counts.csv and element_styles.csv. BUILD has nesy and test-tool.
set -euo pipefail
(($# == 2)) || { echo "usage: $0 BUILD FOLDER" >&2 && exit 2; }
build=$1 data=$2 conf=$(dirname "$0")/../../conf
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
tar -xzf "$data/sample.tar.gz" -C "$work"
common=(--set threads=1 --set data.cache="$work/cache")
plain=(--set 'egp={ mode = "off"; align = false; }')

# expect WHAT ACTUAL EXPECTED
expect() {
    echo "$1: $2"
    [[ $2 == "$3" ]] || { echo "expected: $3" >&2 && exit 1; }
}

# The number of examples in the exported manifests.
examples() { awk -F, 'FNR > 1 && !seen[FILENAME, $1]++ { n++ } END { print n }' "$@"; }

# Each line is a style with a count of one element, from the exported manifests.
tally() { awk -F, 'FNR > 1 { n[$7 " " $8]++ } END { for (k in n) print k, n[k] }' "$@" | sort; }

folder=$work/monumai_sample
resnet=$("$conf/../tools/download_model.sh" timm/resnet18.a1_in1k "$build/models/timm/resnet18.a1_in1k")
voc=("$conf/monumai.cfg" "${common[@]}" "${plain[@]}" --set model.weights="$resnet" --set data.train="$folder" --set data.validation="$folder"
    --set data.test_share=0 --set data.overlap=keep)
"$build/nesy" check "${voc[@]}" --set data.skip_nonconforming=false --out "$work/all" >/dev/null
expect "boxes in the four facades" "$(($(wc -l <"$work/all/train.csv") - 1))" 26
for style in baroque:B gothic:G hispanic-muslim:M renaissance:R; do
    sed -n 's/.*<name>\(.*\)<\/name>.*/\1/p' "$folder/${style#*:}"*.xml | sort | uniq -c | awk -v style="${style%:*}" '{ print style, $2, $1 }'
done | sort | diff - <(tally "$work/all/train.csv")

"$build/nesy" train "${voc[@]}" --out "$work/run" --set train.epochs=1 &>"$work/log" || { cat "$work/log" && exit 1; }
expect "facades that keep the rules" "$("$build/test-tool" get "$work/run/metrics.json" validation.examples)" 3
expect "the box predicted for the Gothic one" \
    "$("$build/nesy" predict "$work/run" "$folder"/G*.xml | tail -n +2 | cut -d, -f3-6)" 323,556,1103,815

lists=("$conf/monumai-generated.cfg" "${common[@]}" --set data.train="$data/element_counts.csv" --set 'data.size=[4]')
"$build/nesy" check "${lists[@]}" "${plain[@]}" --out "$work/lists" >/dev/null
expect "lists that keep the rules" "$(examples "$work"/lists/*.csv)" 896
# The same lists by the table of styles, without the config's formula.
awk -F, 'FNR == 1 { split($0, header); next }
    NR == FNR { for (i = 3; i <= NF; i++) allowed[header[i] " " $1] = $i + 0; next }
    { for (i = 3; i <= NF; i++) if ($i > 0 && !allowed[$2 " " header[i]]) next
      for (i = 3; i <= NF; i++) if ($i > 0) n[$2 " " header[i]] += $i }
    END { for (k in n) print k, n[k] }' <(tr -d '\r' <"$data/element_styles.csv") <(tr -d '\r' <"$data/element_counts.csv") |
    sort | diff - <(tally "$work"/lists/*.csv)

"$build/nesy" audit "${lists[@]}" --json >"$work/audit.json" 2>/dev/null
expect "one-to-one maps that keep every label" "$("$build/test-tool" get "$work/audit.json" injective)" 10368
expect "that count is exact" "$("$build/test-tool" get "$work/audit.json" injective_exact)" true
