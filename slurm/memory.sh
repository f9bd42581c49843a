# shellcheck shell=bash disable=SC2154
# Sourced by common.sh: checks a job's data before it is queued, and asks for its memory.

# survey RANKS NESY_ARGUMENT...: checks the data and the batch for so many ranks, or ends the script.
# The arguments are `check CONF --quick` or `sweep FILE --check`, with any settings. Sets `found` to
# the answer, `rank_mb` to the memory of each rank, and `shared_mb` to what those of a node share.
survey() {
    local threads
    threads=$(site_option --cpus-per-task -c)
    found=$(OMP_NUM_THREADS=${threads:-$NESY_CPUS_PER_TASK} alone "${@:2}" --ranks "$1" --json) || exit
    rank_mb=$(found_number rank_mb) shared_mb=$(found_number shared_mb)
    [[ -n $rank_mb && -n $shared_mb ]] || refuse "$nesy gives no estimate of memory; run make"
}

found_number() { sed -n "/^ *\"$1\": [0-9]*,\{0,1\}\$/{s/.*: //; s/,//; p; q}" <<<"$found"; }

# patiently COMMAND...: the answer, or after three tries nothing. A dry run may have no Slurm to ask.
patiently() {
    local try
    for try in 1 2 3; do
        ask_slurm "$@" 2>/dev/null && return
        if $dry_run || ((try == 3)) || ! command -v "$1" >/dev/null; then return 0; fi
        sleep 1
    done
}

# The megabytes of the partition's largest node; nothing where no Slurm answers.
largest_node() {
    local partitions
    partitions=$(site_option --partition -p)
    partitions=${partitions:-${NESY_PARTITION:-${SBATCH_PARTITION:-}}}
    patiently sinfo --all --exact --noheader --format='%P %m' |
        WANTED=,$partitions, awk '{ is_default = sub(/\*$/, "", $1) }
            ENVIRON["WANTED"] == ",," ? is_default : index(ENVIRON["WANTED"], "," $1 ",") { print $2 + 0 }' |
        sort -n | tail -n 1
}

unset largest_mb
# Beside the ranks, a job's limit covers srun and Slurm's daemons, and between nodes a network's buffers.
readonly LAUNCHER_MB=32 NETWORK_MB=128

# ask_memory MB: after lay_out, adds so much for each node to `resources`. sbatch takes only one kind of memory
# option, so the user's own stands alone. A node whose memory is not configured claims 1 MB.
ask_memory() {
    local mb=$(($1 + LAUNCHER_MB + (job_ranks > node_ranks ? node_ranks * NETWORK_MB : 0)))
    mb=$(((mb * NESY_MEMORY_PERCENT + 99) / 100))
    [[ ! " $NESY_SBATCH_OPTIONS " =~ [[:space:]]--mem([=[:space:]]|-p) ]] || return 0
    [[ -z ${SBATCH_MEM_PER_NODE:-}${SBATCH_MEM_PER_CPU:-}${SBATCH_MEM_PER_GPU:-} ]] || return 0
    ((mb > 0)) || return 0
    : "${largest_mb=$(largest_node)}" # once for all jobs
    if ((mb <= ${largest_mb:-mb})); then
        resources+=(--mem="${mb}M")
    elif ((largest_mb > 1)); then
        local fault="$layout need about $mb MB on a node, and the largest has $largest_mb MB"
        ! grep -qiE '^SelectTypeParameters .*MEMORY' <<<"$(patiently scontrol show config)" ||
            refuse "$fault; use fewer ranks on a node, or give your own --mem in NESY_SBATCH_OPTIONS"
        echo "$script: warning: $fault" >&2
    fi
}

# check_job NESY_ARGUMENT...: after lay_out, surveys a job that fills that layout, and asks for its memory.
check_job() {
    survey "$job_ranks" "$@"
    ask_memory $((node_ranks * rank_mb + shared_mb))
}
