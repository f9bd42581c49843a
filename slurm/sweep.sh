#!/usr/bin/env bash
set -euo pipefail
# shellcheck source=slurm/common.sh
source "$(dirname "$(realpath "$0")")/common.sh"

help="usage: slurm/sweep.sh FILE --out DIR [options]

Submits the unfinished cells of the sweep FILE as a job array, and a job that writes their report
into DIR when all have ended. The same line later submits what is still missing.

  --ranks N        ranks for each cell (default 1)
  --throttle N     run at most this many cells at once"

# The most tasks in an array, which also bounds their indices. Slurm's default where none answers.
array_limit() {
    { scontrol show config 2>/dev/null || true; } |
        grep -oE '(MaxArraySize *= *|max_array_tasks=)[0-9]+' | grep -oE '[0-9]+$' |
        sort -n | sed -n 1p | grep . || echo 1001
}

# cells_between LIST FIRST LAST: that part of a list such as 0-3,7, counted from FIRST.
cells_between() {
    local range low high part=''
    for range in ${1//,/ }; do
        low=$((${range%-*} > $2 ? ${range%-*} : $2)) high=$((${range#*-} < $3 ? ${range#*-} : $3))
        ((low > high)) || part+=,$((low - $2))
        ((low >= high)) || part+=-$((high - $2))
    done
    echo "${part#,}"
}

option=([--ranks]=1 [--throttle]='')
parse_arguments "$help" FILE "$@"
throttle=${option[--throttle]}
[[ -z $throttle ]] || need_count --throttle "$throttle" 1
load_site
lay_out "${option[--ranks]}"
sweep=(sweep "$input" --out "$out" "${settings[@]}")
count=$("$nesy" "${sweep[@]}" --count)
pending=$("$nesy" "${sweep[@]}" --pending)
limit=$(array_limit)
((limit > 0)) || refuse "this cluster allows no job arrays"

claim_out "$out/logs"
[[ -n $pending ]] || echo "all $count cells are finished" >&2
for ((first = 0; first < count; first += limit)); do
    tasks=$(cells_between "$pending" $first $((first + limit - 1)))
    [[ -n $tasks ]] || continue
    offset='' array=(--array="$tasks${throttle:+%$throttle}")
    ((first == 0)) || offset=$first+
    # A throttle holds within one array, so throttled arrays take turns.
    [[ -z $throttle || ${#submitted[@]} == 0 ]] || array+=(--dependency="afterany:${submitted[-1]}")
    NESY_FIRST_CELL=$first submit "cells $offset$tasks of $count, $layout each" "cell-$offset%a.log" \
        "${array[@]}" "${resources[@]}" -- "${sweep[@]}"
done
submit_report "$out"
