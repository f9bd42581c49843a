#!/usr/bin/env bash
set -euo pipefail
# shellcheck source=slurm/common.sh
source "$(dirname "$(realpath "$0")")/common.sh"

help="usage: slurm/train.sh CONF --out RUN [options]

Submits one training job, with a rank on each GPU. Before its time limit it checkpoints and
requeues itself. The same line continues a run that was cancelled or has failed.

  --nodes N        this many full nodes (default 1)
  --ranks N        this many ranks instead: a part of one node, or whole nodes"

option=([--nodes]='' [--ranks]='')
parse_arguments "$help" CONF "$@"
[[ -z ${option[--nodes]} || -z ${option[--ranks]} ]] || refuse "give --nodes or --ranks, not both"
nodes=${option[--nodes]:-1}
need_count --nodes "$nodes" 1
load_site
lay_out "${option[--ranks]:-$((nodes * ranks_per_node))}"
check_job check "$input" --quick "${settings[@]}"

claim_out "$out"
submit "$layout" slurm.log "${resources[@]}" -- train "$input" --out "$out" --resume "${settings[@]}"
