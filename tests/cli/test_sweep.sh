# shellcheck shell=bash disable=SC2154
# Grids of runs.

# write_sweep LINE...: over two configs, one of which has an awkward name.
write_sweep() {
    printf '@include "%s"\n' "$PWD/$half" >"$work/half.cfg"
    printf '@include "half.cfg"\ndata = { combinations = (); };\n' >"$work/all \$(pairs).cfg"
    # shellcheck disable=SC2016
    printf '%s\n' 'configs = ["half.cfg", "all $(pairs).cfg"];' "$@" >"$work/sweep.cfg"
}

sweep() { nesy "$1" sweep "$work/sweep.cfg" --out "$work/runs" "${tiny[@]}" "${@:2}"; }
states() { cut -c8-18 "$work/out" | sed 's/ *$//' | paste -sd,; }

test_a_sweep_names_its_cells_and_gives_them_their_settings() {
    write_sweep 'seeds = [3, 1];' 'set = { train = { rate = 0.5; max_steps = 1; }; };' \
        'variants = { plain = { egp = { mode = "off"; align = false; }; }; egp = {}; };' \
        'grid = { model = { hidden = ([], [4, 4]); }; train = { rate = [0.01, 1e-8]; }; };'
    nesy 0 sweep "$work/sweep.cfg" --count
    [[ $(<"$work/out") == 32 ]]
    sweep 0 --list
    [[ $(awk '{ print $NF }' "$work/out" | sort -u | wc -l) == 32 && ! -e $work/runs ]]
    local cell=all_pairs/plain/model.hidden=4_4/train.rate=1e-08/seed=3
    SLURM_ARRAY_TASK_ID=22 sweep 2
    [[ $(xargs <"$work/out") == "22 finished $cell" && $(metric "runs/$cell" ranks) == 2 ]]
    # shellcheck disable=SC2016
    for line in 'name = "all $(pairs) plain model.hidden=[4,4] train.rate=1e-08";' 'seed = 3;' 'rate = 1e-08;' \
        'hidden = [4, 4];' 'mode = "off";' 'combinations = ();' 'max_steps = 1;' 'batch = 11;'; do
        grep -qF -- "$line" "$work/runs/$cell/config.cfg"
    done
    SLURM_ARRAY_TASK_ID=22 sweep 0 --index 1
    sweep 0 --pending
    [[ $(<"$work/out") == 0,2-21,23-31 ]]
}

test_a_sweep_skips_finished_cells_resumes_broken_ones_and_lists_failed_ones() {
    write_sweep 'seeds = [1, 2];'
    echo 'data = { dir = "gone"; };' >"$work/astray.cfg"
    echo '@include "astray.cfg"' >>"$work/all \$(pairs).cfg"
    fails 75 'stopped by train.max_seconds' sweep 2 --set train.max_seconds=1e-6
    [[ $(states) == 'broken off' ]]
    fails 1 '2 of 4 cells failed' sweep 2
    grep -q 'resumed at step 1' "$work/err"
    sweep 0 --list
    [[ $(states) == finished,finished,failed,failed && $(grep -c 'gone: no such folder' "$work/out") == 2 ]]
    fails 2 'gone: no such folder' sweep 0 --index 3
    train_tiny 2 alone
    same_files alone runs/half/seed=1 model.safetensors

    cp -r "$work/runs/half" "$work/before"
    write_sweep 'seeds = [3, 1, 2];'
    sweep 0
    [[ $(states) == finished,finished,finished,finished,finished,finished && $(grep -c '^== ' "$work/err") == 4 ]]
    same_files before/seed=2 runs/half/seed=2 metrics.json attempts.jsonl
    fails 1 '6 of 6 cells failed' sweep 0 --set train.rate=0.3
    grep -q 'other settings: train.rate (0.002, now 0.3)' "$work/out"
    sweep 0 --set train.rate=0.3 --index 0 --overwrite
    sweep 0 --pending
    [[ $(<"$work/out") == 0 ]]
}

test_sweeps_that_race_share_cells_and_one_sound_proxy() {
    printf 'configs = ["%s"];\ngrid = { egp = { weight = [1, 2, 3, 4, 5, 6]; }; };\n' "$PWD/$half" >"$work/sweep.cfg"
    local jobs=()
    for i in 1 2 3; do
        "$build/nesy" sweep "$work/sweep.cfg" --out "$work/runs" "${tiny[@]}" >"$work/out$i" 2>&1 &
        jobs+=($!)
    done
    for job in "${jobs[@]}"; do wait "$job"; done
    [[ $(cat "$work"/runs/*/*/attempts.jsonl | wc -l) == 6 && $(find "$work/runs/cache" -type f | wc -l) == 1 ]]
    train_tiny 0 cached --set egp.cache="$work/runs/cache"
    train_tiny 0 fresh
    [[ $(metric cached proxy.cached) == true ]]
    same_files fresh cached model.safetensors
    same_files fresh runs/mnadd-half/egp.weight=1 model.safetensors
}

test_mistakes_in_a_sweep_show_before_anything_runs() {
    mistake() {
        write_sweep "$1"
        refuses "$2" sweep "$work/sweep.cfg" --out "$work/runs" "${@:3}"
        [[ ! -e $work/runs ]]
    }
    mistake 'seed = [1];' 'sweep.cfg:2: a sweep has no key seed; did you mean seeds?'
    mistake 'seeds = 3;' 'seeds: expected a list of values'
    mistake 'seeds = [];' 'seeds is empty'
    mistake 'seeds = [1, 2, 1.0];' 'seed=1 is listed twice'
    mistake 'seeds = [1]; grid = { seed = [2]; };' 'the grid varies seed already'
    mistake 'grid = { egp = { mode = ["pm", "of"]; }; };' 'sweep.cfg:2: egp.mode: "of" is not one of'
    mistake 'grid = { train = { epoch = [1]; }; };' 'did you mean train.epochs?'
    mistake 'variants = { a = 1; };' 'variants.a: expected a group'
    mistake 'set = 1;' 'set: expected a group'
    mistake "seeds = [$(seq -s, 400)]; grid = { train = { batch = [$(seq -s, 400)]; }; };" 'past the limit'
    mistake 'seeds = [1];' 'varies this key' --set seed=2
    mistake 'seeds = [1];' 'has the cells 0 to 1' --index 2
    mistake 'seeds = [1];' 'give one of them' --count --index 0
    SLURM_ARRAY_TASK_ID=2 mistake 'seeds = [1];' 'SLURM_ARRAY_TASK_ID 2'
    refuses 'a sweep has no key' sweep "$half" --count
    refuses 'sweep needs --out' sweep "$work/sweep.cfg"
    rm "$work/half.cfg"
    refuses 'half.cfg: No such file' sweep "$work/sweep.cfg" --count
    for file in conf/sweeps/*.cfg; do nesy 0 sweep "$file" --count; done
}
