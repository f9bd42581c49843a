# shellcheck shell=bash
# Sourced by sweep.sh: how many array tasks this user may submit now.

# least: the smallest whole number among the input's fields; nothing if there is none.
least() { tr '| ' '\n' | sed -n '/^[0-9]\{1,\}$/p' | sort -n | sed -n 1p; }

quietly() { ask_slurm timeout 60 "$@" 2>/dev/null || true; }

# count_jobs SQUEUE_OPTION...: every task of an array counts as a job.
count_jobs() { quietly squeue --all --array --noheader --format=%i "$@" | grep -c '^[0-9]' || true; }

# The least MaxSubmitJobs and GrpSubmitJobs of the associations and QOSs that the jobs may run under.
submit_limit() {
    local account partition qos rows names
    account=$(site_option --account -A) partition=$(site_option --partition -p) qos=$(site_option --qos -q)
    account=${account:-${NESY_ACCOUNT:-${SBATCH_ACCOUNT:-}}}
    partition=${partition:-${NESY_PARTITION:-${SBATCH_PARTITION:-}}}
    qos=${qos:-${SBATCH_QOS:-}}
    local show=(quietly sacctmgr --noheader --parsable2 show) user cluster
    user=$(id -un) cluster=$(sed -n 's/^ClusterName *= *//p' <<<"$slurm_config")
    [[ -n $account ]] || account=$("${show[@]}" user "$user" format=DefaultAccount | sed -n 1p)
    [[ -n $partition ]] || partition=$(quietly sinfo --all --noheader --format=%P | sed -n 's/\*$//p' | sed -n 1p)
    rows=$("${show[@]}" association where user="$user" ${account:+account="$account"} ${cluster:+cluster="$cluster"} \
        format=Partition,DefaultQOS,QOS,MaxSubmitJobs,GrpSubmitJobs |
        WANTED=,$partition, awk -F'|' '$1 == "" || index(ENVIRON["WANTED"], "," $1 ",")')
    # Without a default, Slurm takes an association's only QOS, or else the one called normal.
    [[ -n $qos ]] || qos=$(awk -F'|' 'NF { print $2 != "" ? $2 : $3 != "" && $3 !~ /,/ ? $3 : "normal" }' <<<"$rows")
    for partition in ${partition//,/ }; do
        qos+=$'\n'$(quietly scontrol show partition "$partition" | sed -n '/QoS=N\/A/!s/.* QoS=\([^ ]*\).*/\1/p')
    done
    names=$(sed '/^$/d' <<<"$qos" | paste -sd,)
    {
        cut -d'|' -f4,5 <<<"$rows"
        [[ -z $names ]] || "${show[@]}" qos where name="$names" format=MaxSubmitJobsPerUser,MaxSubmitJobsPerAccount,GrpSubmitJobs
    } | least
}

# Sets `array_size`, which bounds an array's indices, and `array_tasks`, their number. Where no Slurm
# answers, its defaults hold.
# shellcheck disable=SC2034
read_array_limits() {
    slurm_config=$(quietly scontrol show config)
    array_size=$(sed -n 's/^MaxArraySize *= *//p' <<<"$slurm_config" | least)
    array_size=${array_size:-1001}
    array_tasks=$(sed -n "s/.*max_array_tasks=\([0-9]*\).*/\1 $array_size/p" <<<"$slurm_config" | least)
    array_tasks=${array_tasks:-$array_size}
}

# After that, sets `room` to the jobs that may be submitted, and `bound` to the reason.
# shellcheck disable=SC2034
read_job_limits() {
    local most known=0 own
    most=$(sed -n 's/^MaxJobCount *= *//p' <<<"$slurm_config" | least)
    # Ended jobs count too, for MinJobAge. A full table stops everyone's jobs, so half is left free.
    [[ -z $most ]] || known=$(count_jobs --states=all)
    room=$((${most:=10000} - known)) bound="MaxJobCount is $most, and Slurm holds $known jobs"
    ((room < 4)) || room=$((room / 2))
    [[ -n $slurm_config ]] || return 0
    most=$(submit_limit)
    [[ -n $most ]] || return 0
    own=$(count_jobs --user="$EUID")
    ((most - own >= room)) || room=$((most - own)) bound="you may have $most jobs (MaxSubmitJobs), and have $own"
}
