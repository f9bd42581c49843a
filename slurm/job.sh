#!/usr/bin/env bash
# usage: sbatch [OPTION]... job.sh PROGRAM ARGUMENT...
# The batch script of every job: one step, which is warned of the time limit and requeued when it
# stops with a checkpoint. sbatch runs a spooled copy, so it reads no file beside it; its settings
# and the modules come with the environment.
warned=false terminated=false
trap 'warned=true' USR1
# Slurm sends TERM to the ranks too. If this shell ended first, they would be killed as they save.
trap 'terminated=true' TERM

readonly STOPPED=75 REPEAT_S=3 STRAGGLER_S=30 PATIENCE_S=900 MOST_REFUSALS=4

# A profile's filters would make scancel miss this job, and its other clusters do not know it.
unset "${!SCANCEL_@}" "${!SCONTROL_@}" SLURM_CLUSTERS NESY_ALONE

# One task of an array has the id of the whole array, so SLURM_JOB_ID could hit all of them.
job=$SLURM_JOB_ID
if [[ -n ${SLURM_ARRAY_TASK_ID:-} ]]; then
    job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID
    [[ -z ${NESY_FIRST_CELL:-} ]] || set -- "$@" --index $((NESY_FIRST_CELL + SLURM_ARRAY_TASK_ID))
fi
restarts=${SLURM_RESTART_COUNT:-0}

say() { printf '%(%F %T)T job %s: %s\n' -1 "$job" "$1"; }

# A signal is lost if the step has not started yet, so it is repeated until the step has ended.
watch_step() {
    local next_signal=0
    while kill -0 "$1" 2>/dev/null; do
        if $warned && ((SECONDS >= next_signal)); then
            ((next_signal > 0)) || say "warned; asking the ranks to stop"
            # srun passes it on too, and needs no controller for that.
            scancel --quiet --signal=USR1 "$job" || kill -USR1 "$1" 2>/dev/null
            next_signal=$((SECONDS + REPEAT_S))
        fi
        sleep 0.5 &
        wait $!
    done
    wait "$1"
}

# Empty if Slurm does not answer. Not from squeue, which users filter and sites cache.
job_state() {
    local record
    record=$(scontrol show job "$job") && [[ $record =~ [[:space:]]JobState=([A-Z_]+) ]] && echo "${BASH_REMATCH[1]}"
}

# scontrol would also revive a job that has been cancelled, so each try needs a fresh word that it runs.
requeue() {
    local refusals=0 pause=1 until=$((SECONDS + PATIENCE_S))
    if ((restarts >= NESY_MAX_REQUEUES)); then
        say "stopped; NESY_MAX_REQUEUES is $NESY_MAX_REQUEUES, so submit it again to go on"
        return
    fi
    while true; do
        case $(job_state) in
        RUNNING | STOPPED)
            say "stopped; requeueing"
            scontrol requeue "$job" && return
            ((++refusals < MOST_REFUSALS)) || { say "Slurm refused to requeue it; submit it again to go on" && return; }
            ;;
        '' | SIGNALING | SUSPENDED | RESIZING | CONFIGURING)
            if $terminated || ((SECONDS >= until)); then
                say "stopped; Slurm does not say that the job still runs; unless it is queued, submit it again to go on"
                return
            fi
            ;;
        *) say "stopped; Slurm is ending or requeueing the job" && return ;;
        esac
        sleep $pause &
        wait $!
        pause=$((pause < 16 ? 2 * pause : pause))
    done
}

say "start $((restarts + 1)) on $SLURM_JOB_NODELIST"
export OMP_NUM_THREADS=$SLURM_CPUS_PER_TASK
# srun does not inherit --cpus-per-task. Killing on a bad exit would turn one rank's 75 into the
# others' SIGKILL, so --wait ends those that outlive the first.
srun --mpi="$NESY_MPI" --cpus-per-task="$SLURM_CPUS_PER_TASK" --export=ALL --kill-on-bad-exit=0 \
    --wait=$STRAGGLER_S "$@" &
watch_step $!
status=$?

# The warning kills a rank that is still loading, which has nothing to save.
if $warned && ((status > 128)); then status=$STOPPED; fi
case $status in
0) say "finished" ;;
"$STOPPED") requeue ;;
*) say "failed with status $status; not requeued" ;;
esac
exit $status
