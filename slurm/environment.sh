# shellcheck shell=bash
# Sourced by common.sh: keeps the job or step that a script is called from out of the jobs it submits.

# forget PATTERN [KEPT]: unsets the variables whose whole name matches the first and not the second.
forget() {
    local name
    for name in $(compgen -e); do
        [[ ! $name =~ ^($1)$ || $name =~ ^(${2:-})$ ]] || unset "$name"
    done
}

# Slurm describes a job in the same variables that srun reads as options, and their number grows with
# each release. So inside a job all go, but for those that Slurm never sets for one.
leave_job() {
    local chosen='CONF|CONF_SERVER|CLUSTERS|CLUSTER_NAME|JWT|SACK_.*|DEBUG_FLAGS|TIME_FORMAT|ACCOUNT|PARTITION|QOS'
    chosen+='|RESERVATION|PMIX_(DIRECT_.*|FENCE.*|TIMEOUT|TMPDIR|SAMEARCH)|(TASK_)?(PROLOG|EPILOG)'
    if [[ -n ${SLURM_JOB_ID:-}${SLURM_JOBID:-} ]]; then
        forget 'SLURMD?_.*|SRUN_(DEBUG|CPUS_PER_TASK)|SBATCH_(MEM|CPU)_BIND_.*' "SLURM_($chosen)"
        forget '(CUDA|ROCR)_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL|ZE_AFFINITY_MASK'
    fi
    if [[ -n ${PMI_RANK:-}${PMIX_RANK:-} ]]; then
        forget 'PMIX?_.*|MPI_LOCAL(RANKID|NRANKS)' 'PMI_(TIME|FANOUT.*)|PMIX_(MCA_.*|(INSTALL_)?PREFIX)'
    fi
    if [[ -n ${OMPI_COMM_WORLD_SIZE:-} ]]; then
        forget 'OMPI_.*|PRTE_LAUNCHED' 'OMPI_(MCA_.*|ALLOW_RUN_AS_ROOT.*)'
        forget 'OMPI_MCA_(orte_.*|ess.*|pmix|initial_wdir|num_procs|cpu_type|shmem_RUNTIME_QUERY_hint)'
    fi
    # A profile's defaults for srun would give the step another size than its job.
    forget 'SLURM_(NTASKS.*|NPROCS|NNODES|JOB_NUM_NODES|(CPUS|TRES|MEM)_PER_.*|GPUS.*|GRES|TIMELIMIT|STD(OUT|ERR)MODE)'
    # These would make an array of a job, take its log, or wait for its end.
    forget 'SLURM_ARRAY_.*|SLURM_RESTART_COUNT|SBATCH_(ARRAY_INX|ERROR|WAIT)|NESY_(FIRST_CELL|ALONE)'
}

# ask_slurm COMMAND...: without the filters and formats of the user's profile.
ask_slurm() (
    forget 'S(QUEUE|INFO|CONTROL)_.*'
    clusters=$(site_option --clusters -M)
    clusters=${clusters:-${SBATCH_CLUSTERS:-}}
    [[ -z $clusters ]] || export SLURM_CLUSTERS=$clusters
    "$@"
)

# site_option LONG SHORT: the value that NESY_SBATCH_OPTIONS gives this option, if any.
site_option() {
    local words word last='' value=''
    read -ra words <<<"$NESY_SBATCH_OPTIONS"
    for word in "${words[@]}"; do
        if [[ $last == "$1" || $last == "$2" ]]; then
            value=$word
        elif [[ $word == "$1"=* ]]; then
            value=${word#*=}
        elif [[ $word == "$2"?* ]]; then
            value=${word#"$2"}
        fi
        last=$word
    done
    printf '%s\n' "$value"
}
