# shellcheck shell=bash disable=SC2154,SC2317
# Several cells at a time in one job.

# Stands in for a cluster's file system, on which flock succeeds and keeps no other node out.
without_locks() {
    echo 'int flock(int file, int how) { return 0; }' | cc -shared -fPIC -x c - -o "$work/flock.so"
    LD_PRELOAD=$work/flock.so ASAN_OPTIONS=verify_asan_link_order=0 "$@"
}

test_packed_cells_run_once_without_locks_and_equal_lone_ones_and_failures_stop_no_other() {
    small_sweep 'grid = { train = { rate = [0.01, 1e30, 0.03]; }; };' 'seeds = [1, 2, 3, 4];'
    sweep_into 2 alone --index 9
    SLURM_ARRAY_TASK_ID=1 fails 1 '4 of 12 cells failed' without_locks sweep_into 4 packed --ranks-per-cell 2
    [[ $(grep -c ' finished ' "$work/out") == 8 && $(grep -c ' failed .*stopped being finite' "$work/out") == 4 ]]
    [[ $(cat "$work"/packed/*/*/*/attempts.jsonl | wc -l) == 12 && $(ls -A "$work/packed") == small ]]
    [[ $(grep -cvE '^\[[0-9]+\] ' <(sed '/^nesy: /,$d' "$work/err")) == 1 ]]
    grep -qxF '[9] == small/train.rate=0.03/seed=2' "$work/err"
    same_files {alone,packed}/small/train.rate=0.03/seed=2 model.safetensors log.csv
    [[ $(metric packed/small/train.rate=0.03/seed=2 ranks) == 2 ]]
    fails 2 '--ranks-per-cell 2: the job has 1 rank' sweep_into 0 none --ranks-per-cell 2
}

# The second cell is endless, so the other group is idle when it gets the signal.
test_an_idle_group_sleeps_without_a_deadline_and_its_signal_stops_the_busy_one() {
    small_sweep 'grid = { train = { epochs = [1, 10000000]; }; };' 'set = { threads = 0; };'
    : >"$work/err"
    # shellcheck disable=SC2016
    ranks 2 sh -c 'echo $$ >"$0.${OMPI_COMM_WORLD_RANK:-$PMI_RANK}"; exec "$@"' "$work/pid" \
        "$build/nesy" sweep "$work/sweep.cfg" --out "$work/runs" --ranks-per-cell 1 >"$work/out" 2>"$work/err" &
    local job=$! pid sleeper=''
    eventually grep -q '^\[0\] finished' "$work/err"
    has_slept() {
        for pid in "$(<"$work/pid.0")" "$(<"$work/pid.1")"; do
            [[ -n $(find "/proc/$pid/fd" -lname '*/log.csv' 2>/dev/null) ]] ||
                (($(sed -n 's/^voluntary_ctxt_switches:\s*//p' "/proc/$pid/status") < naps)) || sleeper=$pid
        done
        [[ -n $sleeper ]]
    }
    eventually grep -q '^\[1\] .* epoch' "$work/err"
    local naps=0
    eventually has_slept
    naps=$(($(sed -n 's/^voluntary_ctxt_switches:\s*//p' "/proc/$sleeper/status") + 60)) sleeper=''
    eventually has_slept
    kill -USR1 "$sleeper"
    fails 75 'stopped by SIGUSR1' wait $job
    [[ $(cut -c8-17 "$work/out" | xargs) == 'finished broken off' ]]
    grep -q '"exit_status":75' "$work/runs/small/train.epochs=10000000/attempts.jsonl"
    (($(metric runs/small/train.epochs=1 threads) <= ($(nproc) + 1) / 2))
}

test_the_tasks_of_a_sweep_take_every_nth_cell() {
    small_sweep 'seeds = [1, 2, 3, 4, 5];'
    SLURM_ARRAY_TASK_ID=1 sweep_into 0 runs --tasks 3
    sweep_into 0 runs --pending
    [[ $(<"$work/out") == 0,2-3 ]]
    fails 2 '--index 3: --tasks has the numbers 0 to 2' sweep_into 0 runs --tasks 3 --index 3
    fails 2 '--tasks is for training' sweep_into 0 runs --tasks 3
}

test_a_sweep_checks_the_data_batch_and_memory_of_its_unfinished_cells() {
    small_sweep 'grid = { model = { hidden = ([4], [4000, 4000]); }; train = { batch = [11, 3]; }; };'
    sweep_into 0 runs --check --ranks 3 --json
    (($("$build/test-tool" get "$work/out" memory.rank_mb) > 16 * 4 * 4))
    refuses 'cannot feed 4 ranks' sweep "$work/sweep.cfg" --check --ranks 4
    grep -qF '(in cell 1, small/model.hidden=4/train.batch=3)' "$work/err"
    echo 'configs = ["small.cfg"]; seeds = [1, 2];' >"$work/sweep.cfg"
    sweep_into 0 runs
    rm "$work/toys.npy"
    sweep_into 0 runs --check
    refuses toys.npy sweep "$work/sweep.cfg" --out "$work/other" --check
}
