# shellcheck shell=bash disable=SC2154
# A run is what made it, and nothing is destroyed before its successor exists.

# short_task: $work/task.cfg, two epochs of the plain loss on vectors, and `task RUN ARGUMENT...` to train it.
short_task() {
    vectors offsets 120
    printf '@include "offsets.cfg"\negp = { mode = "off"; align = false; }; threads = 1;
        model = { feature_hidden = [8]; }; train = { epochs = 2; };\n' >"$work/task.cfg"
}
task() { nesy 0 train "$work/task.cfg" --out "$work/$1" "${@:2}"; }

# Swaps the pictures of two objects of different examples, which keeps the file valid.
edit_manifest() { sed -i '3s/npy,1,/npy,3,/; 5s/npy,3,/npy,1,/' "$1"; }

unchanged() { diff -r "$work/$1" "$work/$2"; }

test_limits_are_never_lowered_under_a_run() {
    short_task
    task run --set train.epochs=4
    cp -r "$work/run" "$work/before"
    for lower in train.epochs=3 train.max_steps=2 train.patience=1; do
        fails 2 "cannot resume with ${lower%=*}" task run --resume --set train.epochs=4 --set $lower
        unchanged run before
    done
    sed -i 's/^seed = 1/seed = 2/' "$work/run/config.cfg"
    refuses 'seed (1, now 2)' train "$work/run/config.cfg" --out "$work/run" --resume
    refuses 'seed: has been edited' eval "$work/run"
    sed -i 's/rate = 0.002/rate = 0.5/' "$work/run/config.cfg"
    nesy 0 report "$work/run" "$work/before"
    grep -q '2 runs in 1 cell' "$work/out"
    task run --resume --set train.epochs=5
    holds "$(metric run train.steps)" '>' "$(metric before train.steps)"
    grep -q '"new_limits":"train.epochs (4, now 5)"' "$work/run/attempts.jsonl"
    [[ ! -e $work/run/replaced-run && $(wc -l <"$work/run/log.csv") == 6 ]]
    events_match_log run
}

test_a_finished_run_and_a_sweep_cell_notice_changed_data() {
    short_task
    printf 'image,row,z\noffsets-train.npy,0,1\n' >"$work/labels.csv"
    echo 'configs = ["task.cfg"]; seeds = [1, 2]; set = { data = { concept_labels = "labels.csv"; }; };' >"$work/sweep.cfg"
    local sweep=(sweep "$work/sweep.cfg" --out "$work/runs") cell=$work/runs/task/seed=1
    nesy 0 "${sweep[@]}"
    cp -r "$work/runs" "$work/before"
    for file in offsets-train.csv offsets-test.csv labels.csv; do
        cp "$work/$file" "$work/kept"
        if [[ $file == labels.csv ]]; then sed -i 's/0,1$/0,2/' "$work/$file"; else edit_manifest "$work/$file"; fi
        refuses 'changed' train "$cell/config.cfg" --out "$cell" --resume
        nesy 0 "${sweep[@]}" --pending
        [[ $(<"$work/out") == 0-1 ]]
        fails 1 '2 of 2 cells failed' nesy 0 "${sweep[@]}"
        cp "$work/kept" "$work/$file"
    done
    nesy 0 "${sweep[@]}" --pending
    [[ -z $(<"$work/out") ]]
    unchanged runs before
}

test_a_finished_neurorule_run_notices_changed_rules() {
    local run=(train conf/neurorule-planted.cfg --out "$work/run" --resume --set threads=1 --set train.max_steps=2
        --set 'data={ train_scenes = 16; validation_scenes = 2; test_scenes = 2; }' --set rules.count=12)
    nesy 0 "${run[@]}"
    nesy 0 rules "$work/run"
    cp "$work/out" "$work/rules.txt"
    run=("${run[@]}" --out "$work/written" --set rules.file="$work/rules.txt")
    nesy 0 "${run[@]}"
    mv "$work/rules.txt" "$work/moved.txt"
    nesy 0 "${run[@]}" --set rules.file="$work/moved.txt"
    grep -q 'finished already' "$work/err"
    grep -m 1 ' <- ' "$work/moved.txt" >"$work/rules.txt"
    refuses 'the data has changed' "${run[@]}"
}

test_data_that_moved_resumes_and_its_runs_stay_one_cell() {
    mkdir "$work/scratch"
    cp -r "$sample" "$work/scratch/1"
    train_tiny 0 runs/a "${plain[@]}" --set data.dir="$work/scratch/1" --set train.max_steps=3
    mv "$work/scratch/1" "$work/scratch/2"
    train_tiny 0 runs/a "${plain[@]}" --set data.dir="$work/scratch/2" --resume
    grep -q 'resumed at step 3' "$work/err"
    train_tiny 0 runs/b "${plain[@]}" --set seed=2
    nesy 0 report "$work/runs"
    grep -q '2 runs in 1 cell' "$work/out"

    short_task
    task others/a
    edit_manifest "$work/offsets-train.csv"
    task others/b --set seed=2
    nesy 0 report "$work/others"
    [[ $(grep -c '^task data=[0-9a-f]\{8\} ' "$work/out") == 2 ]]
}

test_an_earlier_release_and_its_rerun_are_one_cell() {
    for fixture in run-1-finished neurorule-1-finished; do
        cp -r "tests/fixtures/$fixture" "$work/old"
        sed -i "s|@DATA@|$PWD/$sample|" "$work/old/config.cfg"
        nesy 0 train "$work/old/config.cfg" --out "$work/new" --overwrite --set seed=2 --set threads=1
        nesy 0 report "$work/old" "$work/new"
        grep -q '2 runs in 1 cell' "$work/out"
        rm -r "$work/old"
    done
}

test_a_provenance_of_version_1_still_knows_its_data() {
    cp -r tests/fixtures/provenance-1 "$work/run"
    cp tests/fixtures/defaults-1/offsets-train.{csv,npy} "$work"
    sed -i "s|@DATA@|$work|" "$work/run/config.cfg"
    nesy 0 eval "$work/run" --json
    same "$(shown test.acc_z)" "$(metric run test.acc_z)"
    refuses 'was trained on' eval "$work/run" --set data.test_share=0.5
    nesy 0 train "$work/run/config.cfg" --out "$work/run" --resume
    grep -q 'finished already' "$work/err"

    cp -r tests/fixtures/provenance-1-pictures "$work/digits"
    sed -i "s|@DATA@|$PWD/$sample|" "$work/digits/config.cfg"
    nesy 0 train "$work/digits/config.cfg" --out "$work/digits" --resume
    grep -q 'finished already' "$work/err"
    refuses 'was trained on' eval "$work/digits" --set seed=2
}

test_eval_and_init_never_score_what_trained_the_model() {
    short_task
    task run --set data.test=
    nesy 0 eval "$work/run" --set data.test="$work/offsets-test.csv" --json
    [[ $(shown test.examples) == 300 ]]
    refuses 'was trained on' eval "$work/run" --set data.test_share=0.5
    fails 2 'train.init: ' task next --set data.test= --set data.test_share=0.5 --set train.init="$work/run"
    sed -i '2,$s/^/7/' "$work/offsets-train.csv"
    refuses 'validation split has changed' eval "$work/run"
    refuses 'validation split has changed' eval "$work/run" --set seed=2 --set data.split_rows=true
    refuses 'was trained on' eval "$work/run" --set data.train="$work/offsets-train.csv"
    refuses 'was trained on' audit "$work/run"
    rm "$work/run/provenance.safetensors"
    refuses 'its training data has changed' eval "$work/run"
    refuses 'its training data has changed' eval "$work/run" --set data.skip_unsatisfiable=true
    sed -i '2,$s/^7//' "$work/offsets-train.csv"
    nesy 2 eval "$work/run" --set data.test="$work/offsets-test.csv"
    refuses 'its training data has changed' eval "$work/run" --set data.test_share=0.5
}

test_a_finished_run_outlives_an_overwrite_until_that_finishes() {
    short_task
    task run
    cp -r "$work/run" "$work/before"
    fails 1 'stopped being finite' task run --overwrite --set train.rate=1e30 --set train.optimizer=sgd
    unchanged run before
    if [[ $build != */sanitize ]]; then # which cannot start under such a limit
        (
            ulimit -v 3000000
            fails 1 'memory' task run --overwrite --set 'model.feature_hidden=[30000, 30000]'
        )
        unchanged run before
    fi
    for seed in 2 3; do
        fails 75 'with a checkpoint' task run --overwrite --set seed=$seed --set train.max_seconds=1e-6
        unchanged run/replaced-run before
    done
    refuses 'the finished run before it is in' eval "$work/run"
    nesy 0 eval "$work/run/replaced-run" --json
    same "$(shown test.label_loss)" "$(metric before test.label_loss)"
    nesy 0 report "$work/run"
    grep -q '^1 run in' "$work/out"
    task run --resume --set seed=3
    task unbroken --set seed=3
    [[ ! -e $work/run/replaced-run ]]
    same_files run unbroken model.safetensors log.csv
    events_match_log run
    "$build/test-tool" points "$work/unbroken" | diff - "$work/points"
}

test_files_of_others_are_never_replaced() {
    short_task
    task run
    local file command
    while read -r file command; do
        mkdir "$work/mine"
        echo mine >"$work/mine/$file"
        # shellcheck disable=SC2086
        (cd "$work" && refuses "$file: nesy did not write this file" $command --out mine)
        [[ $(cd "$work/mine" && grep -r . .) == "./$file:mine" && $(ls "$work/mine") == "$file" ]]
        rm -r "$work/mine"
    done <<'END'
config.cfg train task.cfg --resume
log.csv train task.cfg --overwrite
model.safetensors train task.cfg --overwrite
gallery.png train task.cfg --resume
report.md report run
predictions.csv predict run offsets-test.csv
END
    for _ in 1 2; do
        nesy 0 report "$work/run" --out "$work/run"
        nesy 0 predict "$work/run" "$work/offsets-test.csv" --out "$work/run"
    done
    for file in trace.csv symbols.png failure.txt; do
        echo mine >"$work/run/$file"
        fails 2 "$file: nesy did not write" task run --overwrite
        rm "$work/run/$file"
    done
}

test_a_key_that_nothing_reads_is_refused() {
    short_task
    task run --set egp.cache="$work/cache" --set device=cpu
    for key in model.weights=x egp.weight=2 search.rounds=3 egp.proxy.epochs=2 method.a2g.steps=2 train.momentum=0.9 \
        data.dir=x data.test_share=0.3 'model.channels=[4]' train.shift=2 train.concept_weight=2; do
        refuses "--set ${key%=*}: would have no effect" check "$work/task.cfg" --set "$key"
    done
    for key in train.epochs=3 model.activation=tanh egp.mode=pm name=other; do
        refuses "--set ${key%=*}: would have no effect" eval "$work/run" --set "$key"
    done
    refuses 'data.test: would have no effect' predict "$work/run" "$work/offsets-test.csv" --set data.test=x
    nesy 0 predict "$work/run" "$work/offsets-test.csv" --set threads=2 --set data.cache=x --set train.epochs=2
    task run --resume --set egp.weight=1
    echo 'configs = ["task.cfg"]; grid = { train = { optimizer = ["adam", "sgd"]; }; };' >"$work/sweep.cfg"
    nesy 0 sweep "$work/sweep.cfg" --count --set train.momentum=0.9
    refuses 'egp.weight: would have no effect' sweep "$work/sweep.cfg" --count --set egp.weight=2
}

test_check_holds_the_formula_against_the_true_concepts() {
    short_task
    nesy 0 check "$work/task.cfg" --json
    [[ $(shown test.with_true_concepts) == 300 && $(shown test.contradicting) == 0 ]]
    sed -i -E '2,3s/,[0-9]+,([0-9])$/,8,\1/' "$work/offsets-test.csv"
    nesy 0 check "$work/task.cfg"
    grep -q 'of 420 examples with true concepts, 1 contradict' "$work/out"
    refuses 'contradict their label' check "$work/task.cfg" --set 'knowledge.label=(sum(z) + 1) % 9'
}

test_check_also_judges_examples_whose_concepts_are_partly_known() {
    short_task
    sed -i -E '3~2s/,[0-9]$/,/' "$work"/offsets-t*.csv
    nesy 0 check "$work/task.cfg"
    grep -q 'of 420 examples with true concepts, 0 contradict' "$work/out"
    sed -i -E '2~2s/,[0-9]+,[0-9]$/,0,4/; 3~2s/,[0-9]+,$/,,/' "$work/offsets-test.csv"
    refuses 'of 420 examples with true concepts, 300 contradict' check "$work/task.cfg"
}

test_what_was_left_out_is_printed_and_kept() {
    short_task
    sed -n '2,21s/^/seen/p' "$work/offsets-train.csv" >>"$work/offsets-test.csv"
    task run
    for _ in train eval; do
        grep -q '^test: skipped 10 examples with a picture that training has seen; its figures are of the clean part' "$work/out"
        nesy 0 eval "$work/run"
    done
    [[ $(metric run test.examples) == 300 && $(metric run dropped.test.overlapping) == 10 ]]
}

test_a_pool_is_divided_alike_on_one_and_three_ranks() {
    short_task
    awk 'BEGIN { print "example,image,row,label"
        for (at = 0; at < 1200; at++) { state = (state * 75 + 74) % 65537; print int(at / 2) ",offsets-train.npy," state % 240 ",4" } }' >"$work/pool.csv"
    for count in 0 3; do
        nesy $count train "$work/task.cfg" --out "$work/on$count" --set data.train="$work/pool.csv" --set data.test= \
            --set data.cache="$work/cache$count" --set train.optimizer=sgd
    done
    holds "$(metric on0 dropped.train.spans_splits)" '>' 0
    for key in dropped.train.spans_splits {validation,test}.examples; do same "$(metric on0 "$key")" "$(metric on3 "$key")"; done
    holds "$(distance on0 on3)" '<' 1e-5
}

test_a_few_repeated_vectors_are_symbols_and_no_copies() {
    vectors repeats 100
    nesy 0 check "$work/repeats.cfg" --json
    [[ $(shown repeated_symbols) == 15 && $(shown test.examples) == 300 ]]
}

test_ranks_that_were_started_differently_are_refused() {
    short_task
    local one=("$build/nesy" train "$work/task.cfg" --out "$work/run")
    both() { ranks 1 "${one[@]}" : -np 1 "${one[@]}" "$@" >"$work/out" 2>"$work/err"; }
    fails 2 'differ from those of rank 0: train.rate (0.002, now 0.1) (on rank 1)' both --set train.rate=0.1
    fails 2 'the command differs between the ranks' both --out "$work/other"
    fails 2 'train.init: only some of the ranks have it' both --set train.init="$work/other"
    cp "$work/offsets-train.csv" "$work/edited.csv"
    edit_manifest "$work/edited.csv"
    fails 2 'from what rank 0 read' both --set data.train="$work/edited.csv"
    [[ ! -e $work/run ]]
    cp "$work/offsets-test.csv" "$work/copy.csv"
    both --set threads=2 --set data.test="$work/copy.csv"
}

test_a_run_whose_paths_and_name_are_not_utf8_is_scored_and_resumed() {
    local folder=$work/$'caf\xe9' latin
    cp -r "$sample" "$folder"
    latin=("${plain[@]}" --set "data.dir=$folder" --set name=$'\xe9t\xe9')
    train_tiny 0 run "${latin[@]}" --set train.max_steps=2
    iconv -f UTF-8 -t UTF-8 "$work/run/config.cfg" >/dev/null
    train_tiny 0 run "${latin[@]}" --resume
    nesy 0 eval "$work/run" --json
    same "$(shown test.label_loss)" "$(metric run test.label_loss)"
}
