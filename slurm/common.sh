# shellcheck shell=bash
# Sourced by train.sh, sweep.sh and scaling.sh: their arguments, the site's settings, and sbatch.

here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
nesy=${NESY:-${here%/*}/build/nesy}
[[ -n ${NESY:-} || ! -f $here/../installed-files ]] || nesy=${here%/*/*/*}/lib/nesy/nesy
script=${0##*/}
input='' out='' dry_run=false settings=()
declare -A option=()
# shellcheck source=slurm/environment.sh
source "$here/environment.sh"
# shellcheck source=slurm/memory.sh
source "$here/memory.sh"

readonly SHARED_HELP="  --time LIMIT     the limit of one allocation, instead of NESY_TIME
  --set KEY=VALUE  override a config key; repeatable
  --dry-run        check everything and print the sbatch lines, but submit nothing
  --help           print this

The cluster's settings are in slurm/site.sh. See docs/guide/clusters.md."

refuse() {
    printf '%s: %s\n' "$script" "$1" >&2
    exit 2
}

# need_count NAME VALUE LEAST
need_count() {
    if [[ ! $2 =~ ^(0|[1-9][0-9]{0,6})$ ]] || (($2 < $3)); then
        refuse "$1 is \"$2\"; expected a whole number from $3 to 9999999"
    fi
}

absolute() { if [[ $1 == /* ]]; then echo "$1"; else echo "$PWD/${1#./}"; fi; }

# parse_arguments HELP INPUT_NAME ARGUMENT...
# Sets input, out, settings and dry_run. The caller's own options are the keys of `option`.
parse_arguments() {
    local help=$1 input_name=$2 name value
    shift 2
    option[--time]=''
    while (($# > 0)); do
        name=${1%%=*}
        case $1 in
        -h | --help) printf '%s\n%s\n' "$help" "$SHARED_HELP" && exit 0 ;;
        --dry-run) dry_run=true ;;
        -*)
            [[ $name == --out || $name == --set || -n ${option[$name]+known} ]] ||
                refuse "no option $name; see $script --help"
            value=''
            if [[ $1 == *=* ]]; then
                value=${1#*=}
            elif [[ ${2---} != --* ]]; then
                value=$2 && shift
            fi
            [[ -n $value ]] || refuse "$name needs a value; see $script --help"
            case $name in
            --out) out=$(absolute "${value%/}") ;;
            --set) settings+=(--set "$value") ;;
            *) option[$name]=$value ;;
            esac
            ;;
        *)
            [[ -z $input ]] || refuse "unexpected argument $1; see $script --help"
            input=$(absolute "$1")
            ;;
        esac
        shift
    done
    [[ -n $input ]] || refuse "needs $input_name; see $script --help"
    [[ -n $out ]] || refuse "needs --out; see $script --help"
    [[ $out != *\\* ]] || refuse "$out: Slurm cannot write a log under a path with a backslash"
}

# Drops a byte-order mark and CRLF, which the shell would take for a part of the values.
read_site() {
    local text fault
    [[ -f $1 && -r $1 ]] || refuse "$1: cannot read the site's settings"
    [[ ! -s $1 ]] || grep -Iq '' "$1" || refuse "$1: not a text file; save it as UTF-8"
    text=$(sed $'1s/^\xef\xbb\xbf//; s/\r$//; s/\r/\\n/g' "$1")
    fault=$(bash -n <<<"$text" 2>&1) || refuse "$1: $(sed -n '1s/^[^:]*: //p' <<<"$fault")"
    eval "$text"
}

# Slurm reads M, M:S, H:M:S, D-H, D-H:M and D-H:M:S.
limit_seconds() {
    [[ $1 =~ ^(([0-9]{1,5})-)?([0-9]{1,7})(:([0-9]{1,7}))?(:([0-9]{1,7}))?$ ]] || return 1
    local days=${BASH_REMATCH[2]} a=${BASH_REMATCH[3]} b=${BASH_REMATCH[5]} c=${BASH_REMATCH[7]}
    if [[ -n $days || -n $c ]]; then
        echo $(((10#0$days * 24 + 10#$a) * 3600 + 10#0$b * 60 + 10#0$c))
    else
        echo $((10#$a * 60 + 10#0$b))
    fi
}

check_site() {
    local name seconds
    for name in NESY_GPUS_PER_NODE NESY_MAX_REQUEUES NESY_MEMORY_PERCENT; do
        need_count $name "${!name}" 0
    done
    for name in NESY_RANKS_PER_NODE NESY_CPUS_PER_TASK NESY_WARNING; do
        need_count $name "${!name}" 1
    done
    seconds=$(limit_seconds "$NESY_TIME") ||
        refuse "the time limit is \"$NESY_TIME\"; expected minutes, H:M:S or D-H:M:S"
    ((seconds == 0 || seconds > NESY_WARNING)) ||
        refuse "the time limit $NESY_TIME leaves no time before the warning, which comes $NESY_WARNING s earlier; raise it or lower NESY_WARNING"
}

# Jobs inherit the modules, so the checks on the login node see the same libraries as they do.
load_modules() {
    local modules
    read -ra modules <<<"$NESY_MODULES"
    ((${#modules[@]} > 0)) || return 0
    command -v module >/dev/null || refuse "NESY_MODULES is set, but this shell has no module command"
    # Module systems read unset variables.
    set +u
    module load "${modules[@]}" || refuse "cannot load the modules $NESY_MODULES"
    set -u
}

load_site() {
    leave_job
    [[ -z ${NESY_SITE:-} ]] || read_site "$NESY_SITE"
    read_site "$here/site.sh"
    : "${NESY_MEMORY_PERCENT=100}" # for a site.sh that was filled in before it had this line
    NESY_TIME=${option[--time]:-$NESY_TIME}
    check_site
    load_modules
    export NESY_MPI NESY_MAX_REQUEUES
    nesy=$(absolute "$nesy")
    [[ -f $nesy && -x $nesy ]] || refuse "$nesy is missing; run make, or name the program in NESY"
    ranks_per_node=$((NESY_GPUS_PER_NODE > 0 ? NESY_GPUS_PER_NODE : NESY_RANKS_PER_NODE))
    # A job that holds GPUs must not fall back to the CPU unnoticed.
    ((NESY_GPUS_PER_NODE == 0)) || settings=(--set device=cuda "${settings[@]}")
}

# alone NESY_ARGUMENT...: nesy here and now, outside any launcher's job.
alone() { NESY_ALONE=1 "$nesy" "$@"; }

# lay_out RANKS: sets `resources` to sbatch's options for them, `layout` to the same in words, and
# `job_ranks` and `node_ranks` to their number in all and on a node.
# GPUs are asked for by node, since binding them to tasks can hide a rank's peers from NCCL.
# shellcheck disable=SC2034
lay_out() {
    need_count --ranks "$1" 1
    local each=$(($1 < ranks_per_node ? $1 : ranks_per_node)) extra
    (($1 % each == 0)) || refuse "$1 ranks do not fill whole nodes of $ranks_per_node"
    job_ranks=$1 node_ranks=$each layout="$(($1 / each)) x $each ranks"
    resources=(--nodes=$(($1 / each)) --ntasks-per-node="$each"
        --cpus-per-task="$NESY_CPUS_PER_TASK" --time="$NESY_TIME" --signal="B:USR1@$NESY_WARNING")
    ((NESY_GPUS_PER_NODE == 0)) || resources+=(--gpus-per-node="$each")
    read -ra extra <<<"$NESY_SBATCH_OPTIONS"
    resources+=("${extra[@]}")
}

# No answer is not an empty queue. A job that is completing may be saving, or about to be requeued.
refuse_if_queued() {
    local answer queued failures=0 until=$((SECONDS + 120))
    while true; do
        if answer=$(ask_slurm squeue --all --noheader --user="$EUID" --name="$job_name" --format='%i %T' 2>&1); then
            queued=$(grep -E '^[0-9][^ ]* [A-Z_]+$' <<<"$answer") || return 0
            if grep -qv ' COMPLETING$' <<<"$queued" || ((SECONDS >= until)); then
                refuse "$out: job ${queued%% *} is working on it; wait, or scancel --name=$job_name"
            fi
        elif ((++failures == 3)); then
            echo "$script: cannot tell whether a job is working on $out: ${answer##*$'\n'}" >&2
            exit 1
        fi
        sleep 1
    done
}

# claim_out LOG_FOLDER: all jobs of one --out share a name, by which a second submission sees them.
claim_out() {
    local title=${out##*/} sum
    sum=$(realpath -m "$out" | cksum)
    title=${title//[^A-Za-z0-9_.]/_}
    job_name=$(printf '%.40s-%08x' "$title" "${sum%% *}")
    logs=$1
    $dry_run && return
    command -v sbatch >/dev/null || refuse "there is no sbatch here; run this on a login node"
    refuse_if_queued
    { mkdir -p "$logs" 2>/dev/null && [[ -w $logs ]]; } || refuse "$logs: cannot write to this folder"
}

# submit TITLE LOG_PATTERN SBATCH_OPTION... -- NESY_ARGUMENT...
# Appends the job's id to `submitted`.
submitted=()
submit() {
    local title=$1 log=$2 id
    shift 2
    local command=(sbatch --parsable --job-name="$job_name" --export=ALL --requeue
        --open-mode=append --output="${logs//%/%%}/$log")
    [[ -z $NESY_ACCOUNT ]] || command+=(--account="$NESY_ACCOUNT")
    [[ -z $NESY_PARTITION ]] || command+=(--partition="$NESY_PARTITION")
    while [[ $1 != -- ]]; do command+=("$1") && shift; done
    command+=("$here/job.sh" "$nesy" "${@:2}")
    if $dry_run; then
        printf '%q ' "${command[@]}" | sed 's/ $/\n/'
        submitted+=("JOB$((${#submitted[@]} + 1))")
        return
    fi
    if ! id=$("${command[@]}"); then
        echo "$script: Slurm refused the job for $title${submitted[*]:+; scancel --name=$job_name ends the earlier ones}" >&2
        exit 1
    fi
    submitted+=("${id%%;*}")
    printf 'job %s: %s; log %s\n' "${id%%;*}" "$title" "$logs/${log/\%a/*}"
}

# submit_report FOLDER [OPTION]...: after all jobs so far. A requeued job has not ended, so it is waited for.
submit_report() {
    local options=(--nodes=1 --ntasks=1 --cpus-per-task=1 --time=15) extra
    ((${#submitted[@]} == 0)) || options+=(--dependency="afterany$(printf ':%s' "${submitted[@]}")")
    read -ra extra <<<"$NESY_REPORT_OPTIONS"
    submit "the report, into $out" report.log "${options[@]}" "${extra[@]}" -- report "$@" --out "$out"
}
