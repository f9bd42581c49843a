# shellcheck shell=bash disable=SC2154
# What is asked before a job is queued, and what a scaling study records.

estimated() { "$build/test-tool" get "$work/out" "$1"; }

test_more_ranks_than_the_batch_can_feed_are_refused() {
    fails 2 'train.batch: a batch of 2 cannot feed 3 ranks' train_tiny 3 digits --set train.batch=2
    fails 2 'train.batch: a batch of 1 cannot feed 2 ranks' train_scenes 2 scenes --set train.batch=1
    [[ ! -e $work/digits && ! -e $work/scenes ]]
    refuses 'a batch of 64 cannot feed 65 ranks' check "$half" --ranks 65
    nesy 0 check "$half" --quick --ranks 64
}

test_a_quick_check_finds_missing_pictures_and_decodes_none() {
    pairs
    nesy 0 check "$work/pairs.cfg" --quick --json
    [[ ! -e $XDG_CACHE_HOME ]]
    local quick picture
    quick=$(estimated examples),$(estimated memory.rank_mb),$(estimated memory.shared_mb)
    nesy 0 check "$work/pairs.cfg" --json
    same "$quick" "$(estimated train.examples),$(estimated memory.rank_mb),$(estimated memory.shared_mb)"

    picture=$work/$(sed -n 9p "$work/pairs.csv" | cut -d, -f2)
    truncate --size=-30 "$picture"
    nesy 0 check "$work/pairs.cfg" --quick
    refuses "$picture" check "$work/pairs.cfg"
    rm "$picture"
    refuses "pairs.csv: row 9: $picture" check "$work/pairs.cfg" --quick
    nesy 0 check "$work/pairs.cfg" --quick --set data.skip_bad_pictures=true --set egp.proxy.embeddings=
    sed -i 1s/label/lable/ "$work/pairs.csv"
    refuses pairs.csv check "$work/pairs.cfg" --quick

    toys
    sed -i '2s/toys.npy,0,/toys.npy,999,/' "$work/toys.csv"
    refuses 'has no row 999' check "$work/toys.cfg" --quick
}

test_a_quick_check_of_scenes_renders_few_and_finds_missing_pictures() {
    nesy 0 check conf/neurorule-scenes.cfg --quick --json --set 'data={ render_side = 32; validation_scenes = 2; test_scenes = 2; }'
    local pictures=("$XDG_CACHE_HOME"/nesy/rendered-*/coco/pictures/*)
    [[ $(estimated examples) == 8000 && ${#pictures[@]} == 68 ]]
    rm "${pictures[5]}"
    fails 2 "${pictures[5]##*/}" nesy 0 check conf/neurorule-scenes.cfg --quick \
        --set 'data={ render_side = 32; validation_scenes = 2; test_scenes = 2; }'
}

test_the_memory_of_a_rank_grows_with_the_batch_and_falls_with_the_ranks() {
    rank_mb() { nesy 0 check "$1" --quick --json --set train.batch="$2" --ranks "$3" && estimated memory.rank_mb; }
    for config in "$half" "$planted"; do
        holds "$(rank_mb "$config" 2000 1)" '>' "2 * $(rank_mb "$config" 8 1)"
        holds "$(rank_mb "$config" 2000 1)" '>' "2 * $(rank_mb "$config" 2000 16)"
        nesy 0 check "$config" --ranks 4
        grep -qE '^memory +on 4 ranks, allow [0-9]+ MB a rank' "$work/out"
    done
}

test_the_time_to_accuracy_runs_on_across_resumes_and_changes_no_result() {
    local timed=(--set train.time_to_accuracy=true --set train.untimed_steps=2 --resume)
    train_scenes 0 plain --set train.epochs=8
    train_scenes 0 timed --set train.epochs=8 "${timed[@]}" --set train.max_steps=20
    local first_job early last=0
    first_job=$(metric timed timing.train_s) early=$(metric timed timing.bests.0.1)
    train_scenes 0 timed --set train.epochs=8 "${timed[@]}"
    same_files plain timed model.safetensors log.csv
    [[ $(metric timed timing.steps) == 18 && $(metric timed timing.untimed_steps) == 2 ]]
    same "$early" "$(metric timed timing.bests.0.1)"
    while metric timed timing.bests.$((last + 1)).0; do ((++last)); done
    holds "$(metric timed timing.bests.$last.0)" '>' 4
    holds "$(metric timed timing.bests.$last.1)" '>' "$first_job"
    if grep -q bests "$work/plain/metrics.json"; then false; fi
}

test_a_sweep_whose_data_only_the_nodes_have_is_submitted_on_request() {
    local submit=(env NESY="$build/nesy" slurm/sweep.sh conf/sweeps/mnadd.cfg --out "$work/sweep" --dry-run --set data.dir="$work/absent") status=0
    "${submit[@]}" >"$work/out" 2>"$work/err" || status=$?
    ((status == 2))
    grep -qF "$work/absent: no such folder" "$work/err"
    "${submit[@]}" --check settings >"$work/out"
    [[ $(<"$work/out") == *--array=0-* && $(<"$work/out") != *--mem* ]]
}
