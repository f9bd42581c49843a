# shellcheck shell=bash disable=SC2154,SC2317
# tests/run.sh build "" tests/long/test_slurm.sh

test_slurm_does_not_revive_a_cancelled_job_and_requeues_without_scancel() {
    waiting() {
        slurm/train.sh "$half" --out "$work/$1" --ranks 1
        eventually grep -qs waiting "$work/$1/slurm.log"
    }
    faults() {
        stand_in
        waiting cancelled
        scancel 1
        eventually grep -q 'Slurm is ending' "$work/cancelled/slurm.log"

        time_out scontrol 99
        waiting unanswered
        scancel 2
        eventually grep -q 'does not say that the job still runs' "$work/unanswered/slurm.log"

        # It is cancelled between two tries.
        time_out scontrol 2 requeue
        waiting late
        scancel --batch --signal=USR1 3
        eventually grep -q 'timed out' "$work/late/slurm.log"
        scancel 3
        eventually queue_is_empty
        for job in 1 2 3; do
            job_has "$job" JobState=CANCELLED
            job_has "$job" Restarts=0
        done

        time_out scontrol 1 requeue
        time_out scancel 99
        waiting busy
        scancel --batch --signal=USR1 4
        eventually job_has 4 Restarts=1
        [[ $(grep -c '^scontrol: .*timed out' "$work/busy/slurm.log") == 1 ]]

        time_out squeue 99
        if slurm/train.sh "$half" --out "$work/busy" --ranks 1 2>"$work/err"; then false; fi
        grep -q 'cannot tell whether a job is working' "$work/err"
    }
    on_slurm faults
}

test_slurm_refuses_a_job_that_no_node_has_the_memory_for() {
    small_nodes() {
        local status=0
        slurm/train.sh "$half" --out "$work/run" 2>"$work/err" || status=$?
        [[ $status == 2 && ! -e $work/run ]]
        grep -q 'on a node, and the largest has 50 MB' "$work/err"
        NESY_SBATCH_OPTIONS='--hold --mem-per-cpu=20' slurm/train.sh "$half" --out "$work/run"
        job_has 1 MinMemoryCPU=20M
    }
    NODE_MB=50 on_slurm small_nodes
}

test_slurm_times_a_scaling_study_to_an_accuracy() {
    study() {
        slurm/scaling.sh "$half" --out "$work/study" --ranks 1,2 --batch 16 --rank-batch 16 --repeats 1 --seconds 1 --steps 2 \
            "${few[@]}" "${narrow[@]}" "${plain[@]}" --set data.train_examples=64
        eventually queue_is_empty
        [[ $(grep -cE '^(Strong|Weak) scaling of' "$work/study/report.md") == 2 ]]
        [[ $(grep -c '^Time to a validation accuracy' "$work/study/report.md") == 2 ]]
        grep -q '^| 1 | 16 | 1 of 1 |' "$work/study/report.md"
        holds "$(metric study/ranks2-batch32 timing.train_s)" '>=' 1
        grep -q 'reference_batch = 11;' "$work/study/ranks2-batch32-accuracy/config.cfg"
    }
    on_slurm study
}
