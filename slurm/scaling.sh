#!/usr/bin/env bash
set -euo pipefail
# shellcheck source=slurm/common.sh
source "$(dirname "$(realpath "$0")")/common.sh"

help="usage: slurm/scaling.sh CONF --out DIR [options]

Submits a strong and a weak scaling study of CONF. Each point has a short run for its throughput
and a whole one for its time to accuracy, each repeated. The jobs run one after another on whole
nodes, and a last one writes their report into DIR.

  --ranks LIST     the rank counts (default 1,2,4,8)
  --batch N        the global batch of the strong series (default 256)
  --rank-batch N   examples a rank in the weak series (default 64)
  --repeats N      runs of each kind at each point, with successive seeds (default 3)
  --warm-up N      steps before the timing starts (default 20)
  --steps N        time at least so many steps (default 200)
  --seconds N      and at least so long (default 10)
  --target X       the validation accuracy to reach; auto, the default, is 98% of what the fewest
                   ranks reach, and none leaves those runs out"

readonly LEAST_FILL_PERCENT=95

read_options() {
    local name
    for name in --batch --rank-batch --repeats --steps; do need_count $name "${option[$name]}" 1; done
    for name in --warm-up --seconds; do need_count $name "${option[$name]}" 0; done
    [[ ${option[--ranks]} =~ ^[0-9]+(,[0-9]+)+$ ]] ||
        refuse "--ranks is \"${option[--ranks]}\"; expected two or more counts, such as 1,2,4,8"
    target=${option[--target]}
    [[ $target =~ ^(auto|none|0?\.[0-9]+|1(\.0*)?)$ ]] ||
        refuse "--target is \"$target\"; expected an accuracy such as 0.95, auto or none"
}

# Sets the settings of both kinds of run, and what the points need to know of the config.
plan_runs() {
    survey 1 check "$input" --quick "${settings[@]}"
    examples=$(found_number examples) seed=$(found_number seed)
    kinds=(throughput)
    if [[ $target != none && $found == *'"validates": true'* ]]; then
        kinds+=(accuracy)
    elif [[ $target == auto ]]; then
        echo "$script: $input has no validation split, so only throughput is measured" >&2
    elif [[ $target != none ]]; then
        refuse "$input: has no validation split in which to reach --target $target"
    fi

    # The schedule is so long that every timed step lies in one phase: with the pair term on, or the
    # joint one. The search's baselines, where it has any, would train for a share of that.
    local epochs=$((100 * (option[--warm-up] + option[--steps]) + 100000 * option[--seconds]))
    settings+=(--set train.untimed_steps="${option[--warm-up]}")
    if [[ $found == *'"family": "neurorule"'* ]]; then
        throughput=(--set phases.perception=0)
    else
        settings=(--set egp.cache="$out/proxies" "${settings[@]}")
        throughput=(--set search.baselines=never)
        alone check "$input" --quick "${throughput[@]}" "${settings[@]}" &>/dev/null || throughput=()
    fi
    throughput+=("${settings[@]}" --set train.timed_steps="${option[--steps]}"
        --set train.timed_seconds="${option[--seconds]}" --set train.max_steps=0
        --set train.epochs=$((epochs < 10000000 ? epochs : 10000000)) --set train.patience=0 --set train.checkpoint_steps=0)
    accuracy=("${settings[@]}" --set train.time_to_accuracy=true --set train.reference_batch="$(found_number reference_batch)")
}

# An epoch's last batch is padded, and padding costs time but counts no pictures.
check_fit() {
    local fill=$((100 * examples / ((examples + $1 - 1) / $1 * $1)))
    (($1 <= examples && fill >= LEAST_FILL_PERCENT)) ||
        refuse "$input: its $examples training examples fill only $fill% of batches of $1; make their number a multiple of the batches, or choose others"
}

# Sets `points` to RANKS:BATCH of each, and `node_mb` to its memory on a node.
plan_points() {
    local ranks batch
    for ranks in ${option[--ranks]//,/ }; do
        lay_out "$ranks"
        for batch in "${option[--batch]}" $((ranks * option[--rank-batch])); do
            [[ -z ${node_mb[$ranks:$batch]:-} ]] || continue
            check_fit "$batch"
            check_job check "$input" --quick "${throughput[@]}" --set train.batch="$batch"
            points+=("$ranks:$batch")
            node_mb[$ranks:$batch]=$((node_ranks * rank_mb + shared_mb))
        done
    done
}

# submit_run KIND POINT REPEAT: in turns, so that no run disturbs another and one fits the proxy for all.
submit_run() {
    local ranks=${2%:*} batch=${2#*:} options=() arguments=("${throughput[@]}")
    local run=ranks$ranks-batch$batch
    [[ $1 == throughput ]] || run+=-accuracy arguments=("${accuracy[@]}")
    (($3 == 1)) || run+=-$3
    lay_out "$ranks"
    ask_memory "${node_mb[$2]}" 2>/dev/null # plan_points has given any warning
    ((${#submitted[@]} == 0)) || options=(--dependency="afterany:${submitted[-1]}")
    # Other jobs on a node would take its memory bandwidth and its network. sbatch refuses both options at once.
    [[ " $NESY_SBATCH_OPTIONS " =~ [[:space:]](--oversubscribe|-s)[[:space:]] ]] || options+=(--exclusive)
    submit "$1, $layout, batch $batch, run $3" "$run.log" "${options[@]}" "${resources[@]}" -- \
        train "$input" --out "$out/$run" --resume "${arguments[@]}" --set train.batch="$batch" --set seed=$((seed + $3 - 1))
}

option=([--ranks]='1,2,4,8' [--batch]=256 [--rank-batch]=64 [--repeats]=3 [--warm-up]=20 [--steps]=200 [--seconds]=10
    [--target]=auto)
points=()
declare -A node_mb=()
parse_arguments "$help" CONF "$@"
read_options
load_site
plan_runs
plan_points

# A point's repeats lie far apart, so that their spread shows how the cluster varies.
claim_out "$out/logs"
for kind in "${kinds[@]}"; do
    for ((repeat = 1; repeat <= option[--repeats]; repeat++)); do
        for point in "${points[@]}"; do submit_run "$kind" "$point" $repeat; done
    done
done
if [[ $target == auto || $target == none ]]; then submit_report "$out"; else submit_report "$out" --target "$target"; fi
