# shellcheck shell=bash disable=SC2154
# What keeps a rank's memory and the proxy's work bounded, at tiny sizes.

# in_files RANKS RUN ARGUMENT...: trains with every set in a file, and then in memory.
in_files() {
    mkdir -p "$work/tmp"
    TMPDIR=$work/tmp NESY_SET_MEGABYTES=0 nesy "$1" train --out "$work/$2" --set data.cache="$work/cache" "${@:3}"
    [[ -z $(find "$work/tmp" -name 'nesy-*') ]]
    nesy "$1" train --out "$work/$2-held" --set data.cache="$work/cache" "${@:3}"
    same_files "$2" "$2-held" model.safetensors checkpoint.safetensors log.csv
    same "$(metric "$2" test.acc_y)" "$(metric "$2-held" test.acc_y)"
}

test_sets_in_files_train_to_the_same_bytes_as_in_memory() {
    in_files 3 digits "$half" "${tiny[@]}" --set egp.trace=true
    in_files 2 features "$half" "${few[@]}" --set model.pretrained=tests/fixtures/backbones/dinov2 \
        --set search.baselines=always --set search.rounds=1
    in_files 0 solids "${few_solids[@]}"
    "$build/vector-task" "$work/task" offsets 60
    in_files 0 vectors "$work/task.cfg" --set threads=1 --set train.epochs=1 --set egp.proxy.umap_epochs=10
    slim vael
    in_files 0 vael "$half" "${few[@]}" "${plain[@]}" "${settings[@]}" --set train.epochs=1
    NESY_SET_MEGABYTES=0 nesy 0 audit "$work/digits"
}

test_a_set_stays_in_memory_where_its_file_cannot_be_made() {
    train_tiny 0 usual "${plain[@]}"
    TMPDIR=$work/absent NESY_SET_MEGABYTES=0 train_tiny 0 held "${plain[@]}"
    grep -q "warning: $work/absent: cannot write .* each rank holds them in memory" "$work/err"
    same_files usual held model.safetensors
    NESY_SET_MEGABYTES=lots fails 1 'NESY_SET_MEGABYTES is "lots"' train_tiny 0 refused "${plain[@]}"
}

test_the_proxy_takes_no_more_steps_on_more_data() {
    for examples in 100 400; do
        train_tiny 0 "on$examples" --set egp.proxy.epoch_size=100 --set data.train_examples=$examples --set train.max_steps=1
        same "$(grep ^proxy "$work/on$examples/log.csv" | tail -n 1 | cut -d, -f3)" 21
    done
}

test_the_features_of_frozen_vision_are_the_same_from_a_file() {
    train_vision 2 held
    NESY_SET_MEGABYTES=0 train_vision 2 mapped
    same_files held mapped model.safetensors log.csv
}

test_a_run_resumes_with_a_reference_batch_only_if_that_scales_nothing() {
    train_tiny 0 run "${plain[@]}" --set train.max_steps=2
    local further=(train_tiny 0 run "${plain[@]}" --set train.max_steps=4 --resume)
    fails 2 train.reference_batch "${further[@]}" --set train.reference_batch=5
    "${further[@]}" --set train.reference_batch=11
}
