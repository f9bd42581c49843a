# shellcheck shell=bash
# This cluster's settings. Write each value after the "=". A variable of the same name in the
# environment wins, and NESY_SITE names a file like this one to be read first.

: "${NESY_ACCOUNT=}"   # empty: your default account
: "${NESY_PARTITION=}" # empty: the default partition
: "${NESY_MODULES=}"   # for `module load`, such as "gcc openmpi cuda cudnn nccl"

: "${NESY_GPUS_PER_NODE=4}"  # each gets one rank; 0 on a CPU cluster
: "${NESY_RANKS_PER_NODE=1}" # on a CPU cluster
: "${NESY_CPUS_PER_TASK=4}"  # cores a rank
: "${NESY_MPI=pmix}"         # one of `srun --mpi=list`

: "${NESY_TIME=4:00:00}"    # the limit of one allocation, as sbatch writes it
: "${NESY_WARNING=300}"     # seconds before the limit at which a job checkpoints and requeues
: "${NESY_MAX_REQUEUES=20}" # restarts after which a job no longer requeues itself

: "${NESY_MEMORY_PERCENT=100}" # of nesy's estimate, to ask for; 0 where the site forbids --mem

# More sbatch options, separated by spaces, such as "--qos=long --mem-per-cpu=4G". They come last,
# so they win. The report job needs no GPU, so it may want "--partition=cpu".
: "${NESY_SBATCH_OPTIONS=}"
: "${NESY_REPORT_OPTIONS=$NESY_SBATCH_OPTIONS}"
