# shellcheck shell=bash disable=SC2154
# Signals, deadlines, kills and damaged files lose no work and leave no rank waiting.

# start_tiny RANKS RUN ARGUMENT...: in the background, as $job. rank_pid N gives a rank's process.
start_tiny() {
    local launcher=() sizes
    choose_tiny "${@:3}"
    (($1 == 0)) || launcher=(ranks "$1")
    rm -f "$work"/pid.*
    : >"$work/err"
    # shellcheck disable=SC2016
    "${launcher[@]}" sh -c 'echo $$ >"$0.${OMPI_COMM_WORLD_RANK:-0}"; exec "$@"' "$work/pid" \
        "$build/nesy" train "$half" --out "$work/$2" "${sizes[@]}" "${@:3}" >"$work/out" 2>"$work/err" &
    job=$!
}
rank_pid() { cat "$work/pid.$1"; }

await_line() {
    for _ in {1..6000}; do
        grep -q -- "$1" "$work/err" && return
        sleep 0.01
    done
    false
}

saved_step() { "$build/test-tool" step "$work/$1"; }

test_a_signal_to_any_rank_stops_all_with_a_checkpoint_and_changes_no_result() {
    local long=(--set train.epochs=150 --set train.patience=0 --resume) rank=0
    train_tiny 3 unbroken "${long[@]}"
    for signal in USR1:SIGUSR1 TERM:SIGTERM INT:Ctrl-C; do
        start_tiny 3 broken "${long[@]}"
        await_line 'val acc_y'
        kill -s "${signal%:*}" "$(rank_pid $((rank++)))"
        fails 75 "stopped by ${signal#*:} after step" wait $job
        grep -q "after step $(saved_step broken) of 1050" "$work/err"
        [[ ! -e $work/broken/metrics.json && ! -e $work/broken/failure.txt ]]
    done
    train_tiny 3 broken "${long[@]}"
    same_files unbroken broken model.safetensors checkpoint.safetensors log.csv
    events_match_log broken
    [[ $(grep -o '"exit_status":[0-9]*' "$work/broken/attempts.jsonl" | cut -d: -f2 | xargs) == '75 75 75 0' ]]
}

test_a_spent_time_budget_stops_after_every_step_of_every_phase() {
    local short=(--set train.epochs=2 --set egp.proxy.epochs=1 --resume) stops=0 status
    train_tiny 0 unbroken "${short[@]}"
    while status=0 && train_tiny 0 broken "${short[@]}" --set train.max_seconds=1e-6 || status=$? && ((status == 75)); do
        grep -q 'stopped by train.max_seconds' "$work/err"
        ((++stops < 40))
    done
    ((status == 0 && stops > 13))
    same_files unbroken broken model.safetensors log.csv clusters.csv
    events_match_log broken
}

test_a_run_resumed_on_other_ranks_agrees() {
    sgd 2 whole
    sgd 3 moved --set train.max_steps=4
    sgd 0 moved --resume --set train.max_steps=11
    sgd 4 moved --resume
    grep -q 'resumed at step 11' "$work/err"
    events_match_log moved
    holds "$(distance whole moved)" '<' 1e-4
}

# KILLS=100 is the long form. With a save after every step, many kills land inside one.
test_kills_at_random_moments_lose_only_the_steps_since_the_last_checkpoint() {
    local kills=${KILLS:-5} before=0 in_saves=0 after logged
    local long=("${plain[@]}" --set train.epochs=100000 --set train.patience=0 --set train.checkpoint_steps=1 --resume)
    RANDOM=1
    for ((kill = 0; kill < kills; kill++)); do
        start_tiny 0 killed "${long[@]}"
        await_line 'on the CPU'
        sleep "0.0$((RANDOM % 10))$((RANDOM % 10))"
        kill -s KILL $job
        wait $job || [[ $? == 137 ]]
        after=$(saved_step killed)
        logged=$(awk -F, 'NR > 1 { step = $3 } END { print step + 0 }' "$work/killed/log.csv")
        ((after >= before && after >= logged - 1))
        before=$after
        if compgen -G "$work/killed/checkpoint*.tmp" >/dev/null; then ((++in_saves)); fi
    done
    echo "Figure: $kills kills, $in_saves of them inside a save, $after steps"
    long+=(--set train.max_steps=$((after + 10)) --set train.checkpoint_steps=0)
    train_tiny 0 killed "${long[@]}"
    train_tiny 0 unbroken "${long[@]}"
    same_files unbroken killed model.safetensors checkpoint.safetensors log.csv
    events_match_log killed
    [[ -z $(find "$work/killed" -name '*.tmp') ]]
}

test_a_damaged_or_missing_checkpoint_gives_way_to_the_previous_one() {
    local often=(--set train.checkpoint_steps=5 --resume) last=$work/run/checkpoint.safetensors
    train_tiny 2 unbroken "${often[@]}"
    train_tiny 2 run "${often[@]}" --set train.max_steps=8
    printf 'xx' | dd of="$last" bs=1 seek=9000 conv=notrunc
    train_tiny 2 run "${often[@]}" --set train.max_steps=9
    grep -q 'checkpoint.safetensors: damaged.*resuming from the previous' "$work/err"
    grep -q 'resumed at step 5' "$work/err"
    # The damaged file has not become the previous one.
    rm "$last"
    train_tiny 2 run "${often[@]}"
    grep -q 'resumed at step 5' "$work/err"
    same_files unbroken run model.safetensors log.csv
    events_match_log run
    truncate -s 0 "$work"/run/checkpoint*
    fails 2 '--overwrite starts the run again' train_tiny 2 run "${often[@]}" --set train.epochs=4
    same_files unbroken run model.safetensors log.csv config.cfg
    [[ -e $work/run/metrics.json ]]
}

test_a_checkpoint_that_cannot_be_written_leaves_the_last_one() {
    local often=("${plain[@]}" --set train.checkpoint_steps=5 --resume)
    train_tiny 0 unbroken "${often[@]}"
    train_tiny 0 run "${often[@]}" --set train.max_steps=8
    (
        ulimit -f 20
        fails 1 'cannot write: File too large; the last checkpoint is intact' train_tiny 0 run "${often[@]}"
    )
    [[ $(saved_step run) == 8 && -z $(find "$work/run" -name '*.tmp') && -e $work/run/failure.txt ]]
    train_tiny 0 run "${often[@]}"
    same_files unbroken run model.safetensors log.csv
    [[ ! -e $work/run/failure.txt ]]
}

test_a_full_disk_leaves_the_last_checkpoint() {
    unshare -rm true || skip 'a small disk needs a mount namespace'
    mkdir "$work/disk"
    # shellcheck disable=SC2317
    on_a_small_disk() {
        local often=("${plain[@]}" --set train.checkpoint_steps=5 --resume)
        mount -t tmpfs -o size=1m none "$work/disk"
        train_tiny 2 disk/run "${often[@]}" --set train.max_steps=8
        head -c 1M /dev/zero >"$work/disk/filler" || true
        fails 1 'No space left on device' train_tiny 2 disk/run "${often[@]}"
        truncate -s -20K "$work/disk/filler"
        fails 1 'No space left on device; the last checkpoint is intact' train_tiny 2 disk/run "${often[@]}"
        rm "$work/disk/filler"
        train_tiny 2 disk/run "${often[@]}"
        grep -q 'resumed at step 8' "$work/err"
        events_match_log disk/run
    }
    unshare -rm bash -ec "$(in_new_shell); on_a_small_disk"
}

test_a_diverging_run_keeps_its_last_good_checkpoint() {
    local wild=("${plain[@]}" --set train.optimizer=sgd --set train.rate=1e4 --set train.checkpoint_steps=1
        --set method.name=semantic)
    fails 1 'stopped being finite' train_tiny 2 run "${wild[@]}"
    grep -q 'stopped being finite' "$work/run/failure.txt"
    holds "$(saved_step run)" '>' 0
    train_tiny 2 run "${wild[@]}" --resume --set train.max_steps="$(saved_step run)"
    [[ $(distance run run) == 0 ]]
}

test_changed_data_is_refused_on_resuming() {
    cp -r "$sample" "$work/data"
    train_tiny 0 run --set data.dir="$work/data" --set train.max_steps=2
    gzip -d "$work"/data/train-images*
    tr '\377' '\376' <"$work/data/train-images-idx3-ubyte" >"$work/darker"
    mv "$work/darker" "$work/data/train-images-idx3-ubyte"
    fails 2 'the data has changed' train_tiny 2 run --set data.dir="$work/data" --resume
}

test_a_stalled_rank_is_named_and_a_killed_one_ends_the_job() {
    local endless=("${plain[@]}" --set train.epochs=1000000 --set train.patience=0 --overwrite)
    for rank in 0 2; do
        start_tiny 3 run "${endless[@]}" --set comm.timeout=2
        await_line 'val acc_y'
        kill -s STOP "$(rank_pid $rank)"
        fails 1 "no answer in 2 s (comm.timeout) from rank $rank on $(hostname) (on rank" wait $job
    done
    start_tiny 3 run "${endless[@]}"
    await_line 'val acc_y'
    kill -s KILL "$(rank_pid 1)"
    wait $job || [[ $? == 137 ]]
}

test_a_rank_that_never_joins_ends_the_job() {
    # shellcheck disable=SC2317
    absent() { ranks 2 "$build/nesy" check "$half" : -np 1 sleep 1000 2>"$work/err"; }
    NESY_START_TIMEOUT=1 fails 1 'have not all met in 1 s' absent
    NESY_START_TIMEOUT=soon fails 2 'expected whole seconds' nesy 2 check "$half"
}

test_tasks_that_mpi_cannot_connect_are_refused_once() {
    SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=0 refuses '--mpi=pmix' check "$half"
    PMI_SIZE=2 PMI_RANK=0 ASAN_OPTIONS=detect_leaks=0 fails 2 '2 tasks were started' nesy 0 check "$half"
    SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=3 nesy 0 check "$half" || [[ $? == 2 ]]
    [[ ! -s $work/out && ! -s $work/err ]]
}

test_a_run_records_its_time_traffic_and_machine() {
    train_tiny 2 run --set egp.align=false
    local sum=0 part
    for part in data compute all_reduce exchange; do
        holds "$(metric run "timing.${part}_s")" '>' 0
        sum+=+$(metric run "timing.${part}_s")
    done
    holds "$sum" '<=' "$(metric run timing.train_s)"
    # 21 steps; 6 rows of 2 objects a rank; records of 5 + 5 + 1 floats.
    [[ $(metric run timing.steps) == 21 && $(metric run traffic.exchange.calls) == 21 ]]
    [[ $(metric run traffic.exchange.sent_bytes) == $((21 * 6 * 2 * 11 * 4)) ]]
    same "$(metric run traffic.all_reduce.sent_bytes)" "$(metric run traffic.all_reduce.payload_bytes)"
    [[ $("$build/nesy" --version) == "nesy $(metric run environment.commit) "* ]]
    [[ $(metric run environment.libraries.mpi) == 'Open MPI'* ]]
    grep -q "\"$(hostname)\"" "$work/run/metrics.json"
    train_tiny 0 alone --set train.max_steps=1
    train_tiny 0 crowded --set train.max_steps=1 --set threads=$(($(nproc --all) + 1))
    [[ $(metric alone environment.oversubscribed) == false && $(metric crowded environment.oversubscribed) == true ]]
}
