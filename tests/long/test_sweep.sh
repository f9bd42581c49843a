# shellcheck shell=bash disable=SC2154,SC2317
# Sweeps on the private Slurm: packed into one job, within a site's limits, and with halving.

submit_sweep() { slurm/sweep.sh "$work/sweep.cfg" --out "$work/runs" "$@" >"$work/out" 2>"$work/err"; }
count_in() { find "$work/runs" -name "$1" | wc -l; }

# Whether so many cells have finished, each in one attempt, and no step of any was taken again.
ran_once() {
    local cell
    [[ $(count_in metrics.json) == "$1" ]]
    find "$work/runs" -name attempts.jsonl | while read -r cell; do
        [[ $(grep -c '"exit_status":0' "$cell") == 1 && $(grep -vc '"exit_status":75' "$cell") == 1 ]]
        [[ $(grep -o '"steps":[0-9]*' "$cell" | awk -F: '{ sum += $2 } END { print sum }') == "$2" ]]
    done
}

test_slurm_runs_200_cells_in_one_job_on_two_nodes_across_a_requeue_and_none_twice() {
    packed() {
        small_sweep 'grid = { train = { rate = [0.01, 0.02, 0.03, 0.04]; }; };' "seeds = [$(seq -s, 50)];"
        local log=$work/runs/logs/cells.log
        submit_sweep --nodes 2
        [[ $(grep -c '^job ' "$work/out") == 2 ]] # with the report
        eventually grep -qs '^\[20\] finished' "$log"
        warn_first_job "$log"
        eventually queue_is_empty
        [[ $(grep -oE ': start [0-9]|^nesy: stopped by SIGUSR1$|requeueing$|: finished$' "$log" | paste -sd,) == \
            ': start 1,nesy: stopped by SIGUSR1,requeueing,: start 2,: finished' ]]
        sweep_into 0 alone --index 199
        ran_once 200 "$(metric alone/small/train.rate=0.04/seed=50 train.steps)"
        [[ $(grep -o '^\[[0-9]*\] finished' "$log" | sort | uniq -u | wc -l) == 200 ]]
        [[ $(grep -rhoE --include=metrics.json '^ *"n[12]"' "$work/runs" | sort -u | wc -l) == 2 ]]
        grep -q '200 runs in 4 cells: 200 finished' "$work/runs/report.md"
        same_files {alone,runs}/small/train.rate=0.04/seed=50 model.safetensors log.csv
    }
    on_slurm packed
}

# Of 12 jobs, 5 are taken, and half of the rest is left to others.
test_slurm_gets_no_more_tasks_than_its_job_count_and_a_users_limit_allow() {
    limited() {
        small_sweep "seeds = [$(seq -s, 30)];"
        sbatch --hold --array=0-4 --output=/dev/null --wrap=true
        SQUEUE_PARTITION=elsewhere submit_sweep
        grep -q '30 of 30 cells in turn, in tasks 0-1 of 2' "$work/out"
        scancel 1
        eventually queue_is_empty
        ran_once 30 "$(metric runs/small/seed=1 train.steps)"
        grep -q '30 finished' "$work/runs/report.md"

        # This Slurm has no accounting.
        mkdir "$work/bin"
        cat >"$work/bin/sacctmgr" <<'END'
#!/bin/sh
case $* in
*association*) printf '%s\n' '|||50|' 'elsewhere|||1|' ;;
*'qos where name=normal '*) echo "$SUBMIT_LIMIT||" ;;
esac
END
        chmod +x "$work/bin/sacctmgr"
        rm -r "$work"/runs/small/seed={3,4,30}
        sbatch --hold --output=/dev/null --wrap=true
        PATH=$work/bin:$PATH SUBMIT_LIMIT=3 submit_sweep --dry-run
        grep -q -- '--array=0 .* --tasks 1$' "$work/out"
        if PATH=$work/bin:$PATH SUBMIT_LIMIT=2 submit_sweep; then false; fi
        grep -q 'you may have 2 jobs (MaxSubmitJobs), and have 1' "$work/err"
        submit_sweep --dry-run --tasks 3
        grep -qF -- '--array=2-3\,29 ' "$work/out"
    }
    ARRAY_SIZE=100 JOB_COUNT=12 on_slurm limited
}

test_slurm_halves_a_sweep_in_rounds_of_arrays_from_inside_an_array_task() {
    halved() {
        small_sweep 'grid = { train = { rate = [1e-6, 0.02, 1e-4, 0.002]; }; };' 'seeds = [1, 2];' 'halving = { epochs = [2, 4]; };'
        printf '#!/bin/sh\nexec "$@"\n' >"$work/outer.sh"
        sbatch --array=2 --output="$work/outer.log" "$work/outer.sh" slurm/sweep.sh "$work/sweep.cfg" --out "$work/runs"
        eventually queue_is_empty
        [[ $(grep -o 'round . of 3, in tasks [0-9-]*' "$work/outer.log" | cut -d' ' -f7 | xargs) == '0-2 0-2 0-1' ]]
        grep -q '2 finished, 6 dropped' "$work/runs/report.md"
        sweep_into 0 turn
        cmp "$work"/{turn,runs}/halving.csv
        submit_sweep --dry-run
        grep -q 'all 8 cells are finished or dropped' "$work/err"
    }
    on_slurm halved
}
