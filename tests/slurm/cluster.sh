#!/usr/bin/env bash
# usage: tests/slurm/cluster.sh COMMAND... | --check
# Runs the command beside a private Slurm of two nodes. The daemons listen on every interface, so
# they get a network namespace with only loopback. They also get a process namespace, whose end
# kills whatever is left. Exits with 77 if Slurm is missing or it may not make namespaces.
# With NODE_MB the nodes have so much memory, and Slurm schedules it. ARRAY_SIZE and JOB_COUNT set its limits.
set -euo pipefail
root=$(realpath "$(dirname "$0")/../..")
PATH=$PATH:/usr/sbin:/sbin
isolated=(unshare --net --pid --mount-proc --fork --kill-child)

# The nodes claim more cores than the machine has, and four GPUs that are /dev/null. The short
# intervals and credential life (a requeued job waits it out) only make tests quick.
configure() {
    mkdir -p "$dir"/{state,n1,n2,tmp/n1,tmp/n2}
    cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=16817
SlurmUser=root
AuthInfo=socket=$dir/munge.sock,cred_expire=5
StateSaveLocation=$dir/state
SlurmctldPidFile=$dir/controller.pid
SlurmctldLogFile=$dir/controller.log
SlurmdSpoolDir=$dir/%n
SlurmdPidFile=$dir/%n.pid
SlurmdLogFile=$dir/%n.log
TmpFS=$dir/tmp/%n
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU${NODE_MB:+_Memory}
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
MaxArraySize=${ARRAY_SIZE:-3}
MaxJobCount=${JOB_COUNT:-10000}
MinJobAge=3600
ReturnToService=2
KillWait=20
GresTypes=gpu
NodeName=n[1-2] NodeHostname=localhost NodeAddr=127.0.0.1 Port=[17001-17002] CPUs=32 Gres=gpu:4 RealMemory=${NODE_MB:-1}
PartitionName=main Nodes=ALL Default=YES
PartitionName=other Nodes=ALL
END
    echo CgroupPlugin=cgroup/v1 >"$dir/cgroup.conf"
    echo "Name=gpu File=$dir/gpu[0-3] Flags=nvidia_gpu_env" >"$dir/gres.conf"
    for gpu in 0 1 2 3; do mknod "$dir/gpu$gpu" c 1 3; done
}

start() {
    ip link set lo up
    ip address add 127.0.0.2/8 dev lo # getaddrinfo fails with 127.0.0.1 alone
    mungekey --create --keyfile="$dir/key"
    munged --force --key-file="$dir/key" --socket="$dir/munge.sock" --pid-file="$dir/munge.pid" \
        --log-file="$dir/munge.log" --seed-file="$dir/seed"
    slurmctld -c
    # Under one host name, the ranks of both nodes would collide in shared memory.
    for node in n1 n2; do unshare --uts sh -c "hostname $node && exec slurmd -N $node"; done
    for ((try = 0; try < 300; try++)); do
        [[ $(sinfo --noheader --format='%D %t' 2>/dev/null) != '2 idle' ]] || return 0
        sleep 0.2
    done
    echo "the private Slurm did not start:" >&2
    tail -n 10 "$dir"/*.log >&2
    return 1
}

if [[ ${1:-} == --inside ]]; then
    dir=$2
    # Neither a real cluster's job nor its site settings may reach this one.
    unset "${!SLURM_@}" "${!SBATCH_@}" "${!SRUN_@}" "${!SQUEUE_@}" "${!SCANCEL_@}" "${!SINFO_@}" "${!SCONTROL_@}" "${!NESY@}"
    export SLURM_CONF=$dir/slurm.conf NESY_SITE=$root/tests/slurm/site.sh TMPDIR=$dir/tmp
    export OMPI_MCA_btl=self,vader,tcp OMPI_MCA_btl_tcp_if_include=lo UCX_TLS=self,sm,tcp # between the nodes
    mount -t tmpfs tmpfs /dev/shm # killed ranks leave their segments behind
    configure
    start
    "${@:3}" || { tail -n 8 "$dir/controller.log" && exit 1; }
    exit
fi

cannot() { echo "a private Slurm needs $1" >&2 && exit 77; }
type slurmctld slurmd sbatch munged ip &>/dev/null || cannot "the packages slurm-wlm, munge and iproute2"
{ ((EUID == 0)) && "${isolated[@]}" true 2>/dev/null; } || cannot "root and the right to make namespaces"
[[ $1 != --check ]] || exit 0
dir=$(mktemp -d /tmp/slurm.XXXXXX) # short, since it holds sockets
"${isolated[@]}" "$0" --inside "$dir" "$@" &
cluster=$!
trap 'kill -KILL $cluster 2>/dev/null && wait $cluster 2>/dev/null; rm -rf "$dir"' EXIT
wait $cluster
