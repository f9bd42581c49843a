#!/usr/bin/env bash
set -euo pipefail
here=$(dirname "$(realpath "$0")")

help="usage: slurm/neurorule.sh psg|vg150|psg-open --out DIR [options]

Submits NeuroRule with Mask2Former on that benchmark: five seeds as a job array, and their report.
Each run has 4 ranks, which make the batch of 32 without accumulating. The options are those of
slurm/sweep.sh, such as --ranks N and --set data.dir=DIR."

case ${1:-} in
psg | vg150 | psg-open) exec "$here/sweep.sh" "$here/../conf/sweeps/$1.cfg" --ranks 4 "${@:2}" ;;
--help) echo "$help" ;;
*) echo "$help" >&2 && exit 2 ;;
esac
