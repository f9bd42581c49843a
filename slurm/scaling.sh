#!/usr/bin/env bash
set -euo pipefail
# shellcheck source=slurm/common.sh
source "$(dirname "$(realpath "$0")")/common.sh"

help="usage: slurm/scaling.sh CONF --out DIR [options]

Submits a strong and a weak scaling study of CONF: one job for each point, one after another, and
then a job that writes their report into DIR.

  --ranks LIST     the rank counts (default 1,2,4,8)
  --batch N        the global batch of the strong series (default 256)
  --rank-batch N   examples a rank in the weak series (default 64)
  --steps N        timed steps at each point (default 200)"

readonly LEAST_FILL_PERCENT=95

# An epoch's last batch is padded, and padding costs time but counts no pictures.
check_fit() {
    local batch=$1 per_epoch=$(((examples + $1 - 1) / $1))
    local epochs=$((steps / per_epoch))
    local filled=$((epochs * examples + steps % per_epoch * batch))
    ((batch <= examples && 100 * filled >= LEAST_FILL_PERCENT * steps * batch)) ||
        refuse "$input: its $examples training examples fill only $((100 * filled / (steps * batch)))% of batches of $batch; make their number a multiple of the batches, or choose others"
}

option=([--ranks]='1,2,4,8' [--batch]=256 [--rank-batch]=64 [--steps]=200)
parse_arguments "$help" CONF "$@"
for name in --batch --rank-batch --steps; do need_count $name "${option[$name]}" 1; done
steps=${option[--steps]}
[[ ${option[--ranks]} =~ ^[0-9]+(,[0-9]+)+$ ]] ||
    refuse "--ranks is \"${option[--ranks]}\"; expected two or more counts, such as 1,2,4,8"
load_site

# The schedule is so long that every timed step lies in one phase: with the pair term on, or the joint one.
found=$(alone check "$input" "${settings[@]}" --json)
if [[ $found == *'"learning": {'* ]]; then
    examples=$(sed -n '/"learning": {/,$ s/ *"scenes": \([0-9]*\),/\1/p' <<<"$found")
    settings=(--set phases.perception=0 "${settings[@]}")
else
    examples=$(sed -n '/^  "train": {/{n; s/[^0-9]//gp}' <<<"$found")
    settings=(--set egp.cache="$out/proxies" "${settings[@]}")
fi
settings+=(--set train.max_steps="$steps" --set train.epochs=$((100 * steps)) --set train.patience=0 --set train.checkpoint_steps=0)

points=()
for ranks in ${option[--ranks]//,/ }; do
    lay_out "$ranks"
    ((ranks <= option[--batch])) || refuse "--batch ${option[--batch]} leaves some of $ranks ranks idle"
    for batch in "${option[--batch]}" $((ranks * option[--rank-batch])); do
        check_fit "$batch"
        [[ " ${points[*]} " == *" $ranks:$batch "* ]] || points+=("$ranks:$batch")
    done
done

# In turns, so that no point disturbs another and the first fits the proxy for all.
claim_out "$out/logs"
for point in "${points[@]}"; do
    ranks=${point%:*} batch=${point#*:} turn=()
    run=ranks$ranks-batch$batch
    lay_out "$ranks"
    ((${#submitted[@]} == 0)) || turn=(--dependency="afterany:${submitted[-1]}")
    submit "$layout, batch $batch" "$run.log" "${turn[@]}" "${resources[@]}" -- \
        train "$input" --out "$out/$run" --resume "${settings[@]}" --set train.batch="$batch"
done
submit_report "$out"
