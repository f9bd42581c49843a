# shellcheck shell=bash disable=SC2154
# Successive halving.

# in_state STATE: the cells of $work/out that are in it.
in_state() { awk -v state="$1" '$2 == state { print $1 }' "$work/out" | xargs; }

rates='grid = { train = { rate = [1e-6, 0.02, 1e-4, 0.002]; }; }; seeds = [1, 2];'

test_halving_decides_alike_in_turn_packed_and_interrupted_and_changes_no_survivor() {
    small_sweep "$rates" 'halving = { epochs = [2, 4]; figure = "validation_loss"; };'
    sweep_into 0 turn
    [[ $(in_state finished) == '2 3' && $(in_state dropped) == '0 1 4 5 6 7' ]]
    grep -q '^ *7  dropped .*: after epoch 4, in place 2 of 2' "$work/out"
    [[ $(tail -qn 1 "$work"/turn/small/train.rate={1e-06,0.002,0.02}/seed=1/log.csv | cut -d, -f2 | xargs) == '2 4 6' ]]
    cp "$work/out" "$work/listed"
    sweep_into 0 turn --list
    cmp "$work/out" "$work/listed"
    sweep_into 0 turn --pending
    [[ -z $(<"$work/out") ]]

    sweep_into 3 packed --ranks-per-cell 1
    cmp "$work/out" "$work/listed"
    for cell in 7 6 5 4 3 2 1; do
        fails 75 max_seconds sweep_into 0 broken --index $cell --set train.max_seconds=1e-6
        sweep_into 0 broken --index $cell
        [[ $(in_state paused) == "$cell" ]]
    done
    [[ ! -e $work/broken/halving.csv ]]
    for round in 1:0 2:0-3 3:0-1; do
        sweep_into 0 broken --pending --round "${round%:*}"
        [[ $(<"$work/out") == "${round#*:}" ]]
        for task in 1 0; do sweep_into 0 broken --round "${round%:*}" --tasks 2 --index $task; done
    done
    sweep_into 2 wide
    cmp <(cut -d, -f1,2,7- "$work/turn/halving.csv") <(cut -d, -f1,2,7- "$work/wide/halving.csv")

    nesy 0 report "$work/broken"
    grep -q '8 runs in 4 cells: 2 finished, 6 dropped' "$work/out"
    grep -qE 'train.rate=0.002 +2 +0 +2 +- +-' "$work/out"
    sed -i '/^halving/d' "$work/sweep.cfg"
    sweep_into 0 whole --index 3
    for run in turn packed broken; do
        cmp "$work/turn/halving.csv" "$work/$run/halving.csv"
        same_files {whole,$run}/small/train.rate=0.02/seed=2 model.safetensors log.csv
        events_match_log $run/small/train.rate=0.02/seed=2
    done
    sweep_into 0 turn --index 0
    [[ $(in_state finished) == 0 && ! -e $work/turn/small/train.rate=1e-06/seed=1/dropped.txt ]]
}

test_halving_compares_only_on_one_data_set_and_goes_on_past_failures() {
    small_sweep 'grid = { data = { validation_share = [0.1, 0.3]; }; train = { rate = [1e30, 1e-6, 0.02]; }; };' \
        'halving = { epochs = 3; factor = 3; };'
    fails 1 '2 of 6 cells failed' sweep_into 0 runs
    [[ $(in_state failed) == '0 3' && $(in_state dropped) == '1 4' && $(in_state finished) == '2 5' ]]

    # The best setting fails for a reason that passes, and its rival was kept in its place.
    local best=$work/again/small/data.validation_share=0.1/train.rate=0.02
    mkdir -p "$best" && echo mine >"$best/model.safetensors"
    fails 1 '3 of 6 cells failed' sweep_into 0 again
    rm "$best/model.safetensors"
    fails 1 '2 of 6 cells failed' sweep_into 0 again
    cmp "$work"/{runs,again}/halving.csv
}

test_halving_pauses_neurorule_and_changes_no_survivor() {
    printf '%s\n' "configs = [\"$PWD/$planted\"];" 'grid = { model = { hidden = ([2], [16]); }; };' >"$work/sweep.cfg"
    sweep_into 0 whole "${few_planted[@]}"
    echo 'halving = { epochs = [1, 2]; figure = "validation.recall_50"; };' >>"$work/sweep.cfg"
    sweep_into 0 halved "${few_planted[@]}"
    [[ $(in_state dropped | wc -w) == 1 ]]
    local kept
    kept=$(awk '$2 == "finished" { print $3 }' "$work/out")
    same_files {whole,halved}/"$kept" model.safetensors log.csv
    events_match_log "halved/$kept"
    # Cells that had finished before the rule was added are judged by the same epochs, and stay.
    sweep_into 0 whole "${few_planted[@]}"
    [[ $(in_state finished) == '0 1' ]]
    cmp "$work"/{whole,halved}/halving.csv
    fails 1 'halving needs validation data' sweep_into 0 blind "${few_planted[@]}" --set data.validation_scenes=0
}

test_mistakes_in_halving_show_before_anything_runs() {
    small_sweep
    mistake() {
        printf '%s\n' 'configs = ["small.cfg"];' "${3:-$rates}" "halving = $1;" >"$work/sweep.cfg"
        refuses "$2" sweep "$work/sweep.cfg" --out "$work/runs"
        [[ ! -e $work/runs ]]
    }
    for figure in test.acc_y validation.acc_z validation_recall_50; do
        mistake "{ epochs = [1]; figure = \"$figure\"; }" "sweep.cfg:3: halving.figure: \"$figure\" is not validation_acc_y or"
    done
    for epochs in '[2, 2]' '[0]' '[0.5]' '["2"]'; do mistake "{ epochs = $epochs; }" 'halving.epochs: expected rising'; done
    mistake '{ epoch = [2]; }' 'did you mean epochs?'
    mistake '{ epochs = [2]; factor = 0.5; }' 'halving.factor: expected a number above 1'
    mistake true 'sweep.cfg:3: halving: expected a group'
    mistake '{ epochs = [2]; }' 'no two settings to compare' 'variants = { a = { seed = 1; }; b = { seed = 2; }; };'
    mistake '{ epochs = [2]; }' 'no two settings to compare' 'grid = { data = { test_share = [0.1, 0.2]; }; };'
}
