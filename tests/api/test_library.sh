# shellcheck shell=bash disable=SC2154
# libnesy.so through nesy.h, beside the program. Without MPI, the sanitizers also look for leaks.

client() { timeout 300 "$build/library-client" "$@" >"$work/out" 2>"$work/err"; }

# A locale of the test's own, in which one half is 0,5.
use_decimal_comma() {
    mkdir "$work/locales"
    printf '<code_set_name> ASCII\n<escape_char> /\nCHARMAP\n<U0000>..<U007F> /x00\nEND CHARMAP\n' >"$work/charmap"
    printf 'LC_NUMERIC\ndecimal_point ","\nthousands_sep "."\ngrouping 3\nEND LC_NUMERIC\n' >"$work/comma"
    # It warns of the other categories, and then exits with 1.
    localedef -c -f "$work/charmap" -i "$work/comma" "$work/locales/comma" 2>/dev/null || true
    in_comma=(env -u LC_ALL LOCPATH="$work/locales" LC_NUMERIC=comma timeout 300 "$build/library-client")
}

# Each example or graph on a line, without what names it.
items() { sed -E -e '/"(examples|graphs)":\[$|^\]\}$/d; s/^,//' -e 's/"(example|image|source)":"[^"]*",//g; s/"row":[0-9]+,//g' "$work/out"; }

test_the_library_exports_the_names_of_its_header_and_no_other() {
    diff <(nm -D --defined-only "$build/libnesy.so" | awk '{ print $3 }' | sort) \
        <(grep -E '^(nesy_status|void|const char) ' src/api/nesy.h | grep -oE 'nesy_[a-z_]+\(' | tr -d '(' | sort)
    [[ $(nm -D --defined-only "$build/libnesy.so" | wc -l) -gt 15 ]]
}

test_the_library_trains_stops_scores_and_audits_as_the_program_does_in_any_locale() {
    train_tiny 0 program --set threads=2
    use_decimal_comma
    without_set "${tiny[@]}" --set threads=2
    "${in_comma[@]}" stop "$half" "$work/library" "${keys[@]}" >"$work/out" 2>"$work/err"
    grep -q 'one half is 0,5' "$work/err"
    grep -q '^first: 75 stopped by the caller after step 7 of 21' "$work/err"
    grep -q '^log: .*resumed at step 7' "$work/err"
    cmp "$work/out" "$work/library/metrics.json"
    same_files program library model.safetensors log.csv config.cfg
    events_match_log library

    "${in_comma[@]}" evaluate "$work/library" >"$work/out" 2>"$work/err"
    same "$(shown test.label_loss)" "$(metric program test.label_loss)"
    [[ $(wc -l <"$work/err") == 1 ]]
    for pair in "audit audit $half" "verdict audit $work/library" "check check $half"; do
        read -r own command operand <<<"$pair"
        nesy 0 "$command" "$operand" --json
        "${in_comma[@]}" "$own" "$operand" 2>"$work/err" | cmp - "$work/out"
    done
}

test_the_library_counts_the_time_limit_from_the_call() {
    without_set "${few[@]}" "${narrow[@]}" "${plain[@]}"
    client train "$half" "$work/long" "${keys[@]}" train.max_seconds=290
    fails 75 'stopped by train.max_seconds after step 1 ' client train "$half" "$work/short" "${keys[@]}" train.max_seconds=1e-6
}

test_the_library_returns_the_error_of_a_bad_config_and_leaks_nothing() {
    echo 'seed = ;' >"$work/syntax.cfg"
    fails 2 'syntax.cfg:1: syntax error' client train "$work/syntax.cfg" "$work/run"
    echo 'seed = 1;' >"$work/bare.cfg"
    fails 2 'bare.cfg: the key knowledge' client train "$work/bare.cfg" "$work/run"
    fails 2 'none.cfg: No such file' client check "$work/none.cfg"
    local assignment words
    while IFS='|' read -r assignment words; do
        fails 2 "$words" client train "$half" "$work/run" "$assignment"
    done <<'END'
train.batch=0|train.batch
model.channel=[3]|did you mean model.channels?
knowledge.label=digit[0] +|knowledge.label
data.dir=/nowhere|/nowhere
data.combinations=([0, 7])|data.combinations
model.pretrained=/nowhere|/nowhere
train.init=/nowhere|/nowhere
method.name=protonesy|needs labelled pictures
method.gedi.steps=3|would have no effect
device=cuda|cuda needs a GPU
END
    fails 2 '/nowhere: No such file' client train "$planted" "$work/run" rules.file=/nowhere
    fails 2 'vision.weights' client train "$scenes" "$work/run" vision.weights=/nowhere
    [[ ! -e $work/run ]]
}

test_the_library_survives_a_lack_of_memory_and_then_refuses_work() {
    local limit='ulimit -v 3000000'
    [[ $build != *sanitize* ]] || limit=:
    without_set "${few[@]}" "${plain[@]}"
    (
        $limit
        export OPENBLAS_NUM_THREADS=1 ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:max_allocation_size_mb=2000
        fails 1 'cannot go on in this process after: out of memory' \
            client twice "$half" "$work/run" "${keys[@]}" 'model.hidden=[30000, 30000]'
    )
    grep -q '^first: 1 out of memory' "$work/err"
}

test_the_library_predicts_images_in_memory_as_the_program_predicts_their_files() {
    pairs
    nesy 0 train "$work/pairs.cfg" --out "$work/run"
    head -n 7 "$work/pairs.csv" | cut -d, -f1,2 >"$work/new.csv"
    mapfile -t files < <(tail -n +2 "$work/new.csv" | cut -d, -f2 | sed "s|^|$work/|")
    nesy 0 predict "$work/run" "$work/new.csv" --json --probabilities
    items >"$work/expected"
    client predict "$work/run" 2 "${files[@]}"
    items | diff - "$work/expected"
    same "$(shown examples.2.objects.1.image)" 5
    holds "$(shown examples.2.label_probability)" '>' 0

    local colour=tests/fixtures/vision-1-model/picture.png
    nesy 0 predict "$work/run" "$colour" --json --probabilities
    items >"$work/expected"
    client predict "$work/run" 1 "$colour"
    items | diff - "$work/expected"
    client describe "$work/run"
    same "$(shown input.height) $(shown max_objects) $(shown concepts.digit.1)" '28 2 1'
    client misuse "$work/pairs.cfg" "$work/run"
    grep -q '"examples":\[$' "$work/out"
}

test_a_handle_outlives_a_chdir_and_a_fork_but_not_its_run() {
    local sizes=("${few[@]}" "${narrow[@]}" "${plain[@]}" --set threads=2) config=$PWD/$half
    nesy 0 train "$half" --out "$work/run" "${sizes[@]}"
    without_set "${sizes[@]}"
    cd "$work" || return
    client outlive "$config" run "${keys[@]}"
}

test_ranks_that_call_differently_get_one_error_and_may_be_late() {
    without_set "${few[@]}" "${narrow[@]}" "${plain[@]}"
    ranks 2 "$build/library-ranks" "$half" "$work/run" "${keys[@]}" >"$work/out" 2>"$work/err"
    local line
    for line in 'null: 2 the communicator is null' 'no path: 2 nesy_config_load: .* (on rank 1)' \
        'no folder: 2 nesy_train: there is no folder (on rank 1)' 'two calls: 2 the call differs' 'train: 0 $' 'check: 0 $' 'late: 0 $' 'result: {'; do
        same "$(grep -c "^$line" "$work/out")" 2
    done
}

test_the_library_predicts_vectors_in_memory() {
    toys
    nesy 0 train "$work/toys.cfg" --out "$work/run" --set train.epochs=1
    nesy 0 predict "$work/run" "$work/toys.npy" --json --probabilities
    items >"$work/expected"
    client predict "$work/run" 1 "$work/toys.npy"
    items | diff - "$work/expected"
    client predict "$work/run" 2 "$work/toys.npy"
    same "$(shown examples.149.objects.1.image)" 299
    echo 1 | one_hot_npy "$work/huge.npy" 5
    truncate -s 128 "$work/huge.npy"
    printf '\x7f\x7f\x7f\x7f%.0s' 1 2 3 4 5 >>"$work/huge.npy"
    fails 2 'example 0: the model overflows' client predict "$work/run" 1 "$work/huge.npy"
    echo 1 | one_hot_npy "$work/short.npy" 4
    fails 2 'images[0]: the model takes feature vectors, which are 1 x 1 x 5' client predict "$work/run" 1 "$work/short.npy"
}

test_the_library_predicts_scenes_in_memory_as_the_program_predicts_their_files() {
    train_street run
    street_scenes t 1 >"$work/new.json"
    nesy 0 predict "$work/run" "$work/new.json" --top 4
    items >"$work/expected"
    local street=('person:9,4,79,78,-1' 'rain coat:18,8,68,57,0' 'hood:27,12,57,36,1')
    client graphs "$work/run" 4 200x100 "${street[@]}"
    items | diff - "$work/expected"
    fails 2 'entities[1]: the model has no class "coat"' client graphs "$work/run" 4 200x100 "${street[@]/rain /}"
    fails 2 'entities[0]: [9, 4, 79, 78] is no box' client graphs "$work/run" 4 20x10 "${street[@]}"
    fails 2 'look like fractions' client graphs "$work/run" 4 200x100 person:0,0,1,1,0
    fails 2 'has 0 features of an entity, but the model takes 1' client graphs "$work/run" 4 200x100 person:0,0,9,9
    nesy 0 rules "$work/run" --json
    "$build/library-client" rules "$work/run" | cmp - "$work/out"

    local vision=tests/fixtures/vision-1-model
    nesy 0 predict $vision $vision/picture.png
    items >"$work/expected"
    client graphs $vision 20 $vision/picture.png
    items | diff - "$work/expected"
    fails 2 'scenes[0]: has no image' client graphs $vision 20 200x100
    fails 2 'planted scenes' client graphs tests/fixtures/neurorule-1-finished 20 200x100
}

test_the_library_finds_the_hdf5_plug_in_beside_itself() {
    [[ -f $build/libnesy-hdf5.so ]] || skip 'built without HDF5'
    echo 'family = "neurorule"; data = { format = "vg150"; dir = "."; };' >"$work/vg150.cfg"
    echo '{"label_to_idx": {"man": 1}, "predicate_to_idx": {"on": 1}}' >"$work/VG-SGG-dicts.json"
    echo '[{"image_id": 1, "width": 9, "height": 9}]' >"$work/image_data.json"
    echo text >"$work/VG-SGG.h5"
    cp "$build/library-client" "$work"
    export LD_LIBRARY_PATH=$build
    ASAN_OPTIONS=detect_leaks=0 build=$work fails 2 'VG-SGG.h5: not an HDF5 file' client check "$work/vg150.cfg"
}

test_the_short_example_builds_against_the_installation_trains_and_predicts() {
    holds "$(wc -l <docs/examples/train_and_predict.c)" '<' 60
    build_example train_and_predict cc
    [[ $(ldd "$work/train_and_predict") == *"libnesy.so.0 => $work/prefix"* ]]
    "$work/train_and_predict" "$work/prefix/share/nesy/conf/mnadd-half-quick.cfg" "$work/run" threads=1 \
        data.dir="$sample" >"$work/out" 2>"$work/err"
    same "$(shown examples.0.objects.0.concepts.digit.name) $(shown examples.0.objects.1.concepts.digit.name) $(shown examples.0.label)" '0 1 1'
}

test_two_halves_of_a_communicator_train_what_two_jobs_would() {
    build_example two_models mpicc
    without_set "${tiny[@]}"
    two_models 4 "${keys[@]}"
    train_tiny 2 alone-first
    train_tiny 2 alone-second --set seed=2
    for run in first second; do
        same "$(metric $run ranks)" 2
        same_files $run alone-$run model.safetensors
    done

    # One half's failure leaves the other to finish.
    rm -r "$work/first"
    echo mine >"$work/second/config.cfg"
    if two_models 3 "${keys[@]}"; then false; fi
    [[ $(grep -c 'second/config.cfg' "$work/err") == 1 && -s $work/first/metrics.json ]]
}
