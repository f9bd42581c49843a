# shellcheck shell=bash
# The site settings of the private Slurm.
: "${NESY_PARTITION=main}"
: "${NESY_GPUS_PER_NODE=0}"
: "${NESY_RANKS_PER_NODE=2}"
: "${NESY_CPUS_PER_TASK=1}"
