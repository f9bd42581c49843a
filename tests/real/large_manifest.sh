#!/usr/bin/env bash
# usage: tests/real/large_manifest.sh BUILD [ROWS]...
# Measures `nesy check` on one thread for manifests of 100,000, 300,000 and 1,000,000 rows, with an
# empty cache and again with a full one. Every row is another box, 8 x 8, of one of 2,500 to 25,000
# PNG files, and the rows of an example lie far apart. BUILD has nesy and sample-manifest.
# Needs GNU time.
set -euo pipefail
(($# >= 1)) || { echo "usage: $0 BUILD [ROWS]..." >&2 && exit 2; }
build=$1 sizes=("${@:2}") root=$(dirname "$0")/../..
((${#sizes[@]} > 0)) || sizes=(100000 300000 1000000)
boxes=40
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"$build/sample-manifest" "$root/data/mnist-sample" train "$work/digits.csv" 250 0,1=1 1,0=1
pictures=("$work"/pictures/*)
cat >"$work/large.cfg" <<'END'
data = { format = "manifest"; train = "large.csv"; cache = "cache"; };
knowledge = { objects = 2; concepts = { digit = 10; }; label = "digit[0] + digit[1]"; };
threads = 1;
END

echo '| Rows | Cache | CPU seconds | Peak MB |'
echo '| --- | --- | --- | --- |'
for rows in "${sizes[@]}"; do
    for ((copy = 0; copy * ${#pictures[@]} * boxes < rows; copy++)); do
        [[ -d $work/$copy ]] || cp -rl "$work/pictures" "$work/$copy"
    done
    printf '%s\n' "${pictures[@]##*/}" | awk -v rows="$rows" -v boxes=$boxes -v OFS=, '
        { name[NR - 1] = $0 }
        END {
            print "example,image,label,x1,y1,x2,y2,digit"
            for (row = 0; row < rows; row++) {
                file = int(row / boxes); x = row % boxes % 20; y = int(row % boxes / 20)
                example = row % (rows / 2)
                print "e" example, int(file / NR) "/" name[file % NR], 2 * (example % 10), x, y, x + 8, y + 8, example % 10
            }
        }' >"$work/large.csv"
    rm -rf "$work/cache"
    for cache in empty full; do
        command time -f '%U %S %M' -o "$work/usage" "$build/nesy" check "$work/large.cfg" >"$work/out"
        awk -v rows="$rows" '/^(train|validation|test) / { sum += $3 } END { exit sum != rows }' "$work/out"
        awk -v rows="$rows" -v cache=$cache '{ printf "| %d | %s | %.2f | %.0f |\n", rows, cache, $1 + $2, $3 * 1024 / 1e6 }' "$work/usage"
    done
done
