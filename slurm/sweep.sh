#!/usr/bin/env bash
set -euo pipefail
# shellcheck source=slurm/common.sh
source "$(dirname "$(realpath "$0")")/common.sh"
# shellcheck source=slurm/limits.sh
source "$here/limits.sh"

help="usage: slurm/sweep.sh FILE --out DIR [options]

Submits the unfinished cells of the sweep FILE as a job array, and a job that writes their report
into DIR when all have ended. The same line later submits what is still missing. Where the site's
limits allow no task for each cell, tasks take several.

  --ranks N        ranks for each cell (default 1)
  --throttle N     run at most this many tasks at once
  --tasks N        submit at most this many tasks, whatever the site's limits on jobs seem to be
  --pack N         submit one job instead, which runs N cells at a time
  --nodes N        the same, with as many cells at a time as N full nodes hold
  --check settings where only the nodes have the data: do not check it, or ask for memory"

# list_size LIST: of one such as 0-3,7.
list_size() { awk -F- -v RS=, '{ size += $NF - $1 + 1 } END { print size }' <<<"$1"; }

# fold_list LIST N: the remainders of its numbers, divided by N, as such a list.
fold_list() {
    awk -F- -v RS=, -v n="$2" '{ for (i = $1 + 0; i <= $NF + 0; i++) has[i % n] }
        END {
            for (i = 0; i < n; i++) {
                if (!(i in has)) continue
                for (first = i; (i + 1) in has;) i++
                printf "%s%d%s", comma, first, (i > first ? "-" i : "")
                comma = ","
            }
        }' <<<"$1"
}

# submit_array ROUND LIST MOST: at most so many tasks, after the array before.
submit_array() {
    local list=$2 most=$(($3 < array_tasks ? $3 : array_tasks)) tasks=$((${2##*[,-]} + 1))
    local title="cells $list of $count" log=cell-%a.log shares=() after=()
    if ((tasks > array_size || $(list_size "$list") > most)); then
        tasks=$most
        title="$(list_size "$list") of $count cells in turn" list=$(fold_list "$list" $tasks)
        title+=", in tasks $list of $tasks" log=task-%a.log shares=(--tasks "$tasks")
    fi
    if ((rounds > 1)); then
        title="round $1 of $rounds, in tasks $list" log=round$1-%a.log shares=(--tasks "$tasks" --round "$1")
    fi
    ((${#submitted[@]} == 0)) || after=(--dependency="afterany:${submitted[-1]}")
    submit "$title, $layout each" "$log" --array="$list${throttle:+%$throttle}" ${after[@]+"${after[@]}"} \
        "${resources[@]}" -- "${sweep[@]}" ${shares[@]+"${shares[@]}"}
}

# Each round has a task, and the rest go by the rounds' sizes.
submit_arrays() {
    local round total=0
    for round in "${!pending[@]}"; do total=$((total + $(list_size "${pending[round]}"))); done
    for round in "${!pending[@]}"; do
        submit_array "$round" "${pending[round]}" \
            $((total <= room ? room : 1 + (room - ${#pending[@]}) * $(list_size "${pending[round]}") / total))
    done
}

option=([--ranks]=1 [--throttle]='' [--tasks]='' [--pack]='' [--nodes]='' [--check]=data)
parse_arguments "$help" FILE "$@"
for name in "${!option[@]}"; do
    [[ $name == --time || $name == --check || -z ${option[$name]} ]] || need_count "$name" "${option[$name]}" 1
done
ranks=${option[--ranks]} throttle=${option[--throttle]} pack=${option[--pack]} nodes=${option[--nodes]}
[[ ${option[--check]} =~ ^(data|settings)$ ]] || refuse "--check is \"${option[--check]}\"; expected data or settings"
[[ -z $pack || -z $nodes ]] || refuse "give --pack or --nodes, not both"
[[ -z $pack$nodes || -z $throttle${option[--tasks]} ]] || refuse "--throttle and --tasks are for an array, and not for one packed job"
load_site
if [[ -n $nodes ]]; then
    ((nodes * ranks_per_node % ranks == 0)) ||
        refuse "--nodes $nodes holds $((nodes * ranks_per_node)) ranks, which cells of $ranks do not divide"
    pack=$((nodes * ranks_per_node / ranks))
fi
lay_out $((${pack:-1} * ranks))
sweep=(sweep "$input" --out "$out" "${settings[@]}")
if [[ ${option[--check]} == data ]]; then
    survey "$ranks" "${sweep[@]}" --check
    ask_memory $((node_ranks * rank_mb + shared_mb))
else
    found=$(alone "${sweep[@]}" --count --json)
fi
count=$(found_number count) rounds=$(found_number rounds)

claim_out "$out/logs"
pending=()
for ((round = 1; round <= rounds; round++)); do
    list=$(alone "${sweep[@]}" --pending --round $round)
    [[ -z $list ]] || pending[round]=$list
done

if ((${#pending[@]} == 0)); then
    echo "all $count cells are finished$( ((rounds == 1)) || echo ' or dropped')" >&2
elif [[ -z $pack ]]; then
    read_array_limits
    room=${option[--tasks]}
    if [[ -z $room ]]; then
        read_job_limits
        ((--room > 0)) || refuse "no room for a job and its report: $bound; try again later, or insist with --tasks 1"
    fi
    # One job can take all rounds in turn, and needs no array.
    if ((array_tasks == 0 || room < ${#pending[@]})); then pack=1; else submit_arrays; fi
fi
if [[ -n $pack ]] && ((${#pending[@]} > 0)); then
    submit "what is left of $count cells, $pack at a time, on $layout" cells.log "${resources[@]}" -- \
        "${sweep[@]}" --ranks-per-cell "$ranks"
fi
submit_report "$out"
