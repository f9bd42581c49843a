# shellcheck shell=bash disable=SC2154
# model.pretrained, on tiny backbones with random weights, and feature vectors.

backbones=tests/fixtures/backbones

# with_backbone RANKS RUN NAME ARGUMENT...: on the digits, with the cache of its own test.
with_backbone() {
    sgd "$1" "$2" --set model.pretrained="$backbones/$3" --set data.cache="$work/cache" --set egp.mode=off \
        --set egp.align=false --set train.rate=0.02 "${@:4}"
}

computed() { sed -n 's/^features: .* in the cache, \([0-9]*\) to compute$/\1/p' "$work/err"; }
feature_files() { find "$work/cache" -name '*.features' | sort; }

test_pretrained_features_are_computed_once_for_any_seed_and_rebuilt_when_damaged() {
    pairs
    local settings=("$work/pairs.cfg" --overwrite --set model.pretrained="$backbones/dinov2" --set data.cache="$work/cache")
    nesy 0 train "${settings[@]}" --out "$work/first"
    local all entry
    all=$(computed)
    ((all > 50))
    grep -q 'DINOv2 at 32 x 32' "$work/err"
    grep -q '"height": 28' "$work/first/input.json"
    holds "$(metric first test.acc_y)" '>' 0.7
    nesy 0 train "${settings[@]}" --out "$work/other" --set seed=5
    [[ $(computed) == 0 ]]
    entry=$(feature_files)
    for damage in 'truncate -s 500' 'sed -i s/pictures/pixtures/'; do
        $damage "$entry"
        nesy 0 train "${settings[@]}" --out "$work/again"
        grep -q 'which is damaged' "$work/err"
        [[ $(computed) == "$all" ]]
        same_files first again model.safetensors
    done

    # Other sizes, statistics and weights have features of their own.
    nesy 0 train "${settings[@]}" --out "$work/other" --set 'data.size=[15, 40]'
    [[ $(computed) == "$all" ]]
    grep -q 'at 15 x 40' "$work/err"
    cp -r $backbones/dinov2 "$work/changed"
    nesy 0 train "${settings[@]}" --out "$work/other" --set model.pretrained="$work/changed"
    [[ $(computed) == 0 ]]
    sed -i 's/0\.4,/0.45,/' "$work/changed/preprocessor_config.json"
    nesy 0 train "${settings[@]}" --out "$work/other" --set model.pretrained="$work/changed"
    [[ $(computed) == "$all" ]]
    change_last_weight "$work/changed"
    nesy 0 train "${settings[@]}" --out "$work/other" --set model.pretrained="$work/changed"
    [[ $(computed) == "$all" ]]
}

change_last_weight() {
    truncate -s -2 "$1/model.safetensors"
    printf '\x01\x40' >>"$1/model.safetensors"
}

test_pretrained_features_are_the_same_on_1_and_3_ranks_and_for_jobs_that_start_together() {
    local large=(--set 'data.size=[100]')
    with_backbone 0 alone vit "${large[@]}"
    grep -q 'train.shift has no effect' "$work/err"
    mv "$(feature_files)" "$work/alone.features"
    with_backbone 3 shared vit "${large[@]}"
    cmp "$(feature_files)" "$work/alone.features"
    holds "$(distance alone shared)" '<' 1e-4
    with_backbone 3 cached vit "${large[@]}"
    [[ $(computed) == 0 ]]
    same_files shared cached model.safetensors

    rm -r "$work/cache"
    with_backbone 0 one vit "${large[@]}" &
    with_backbone 0 two vit "${large[@]}"
    wait $!
    same_files alone one model.safetensors
    same_files alone two model.safetensors
    [[ $(find "$work/cache" -type f) == "$(feature_files)" ]]

    touch "$work/file"
    with_backbone 0 uncached vit "${large[@]}" --set data.cache="$work/file"
    grep -q 'warning: features will not be kept' "$work/err"
    same_files alone uncached model.safetensors
}

test_pretrained_runs_stop_and_resume_during_extraction_and_training() {
    cp -r $backbones/dinov2 "$work/model"
    local settings=(--set 'data.size=[100]' --set model.pretrained="$work/model" --resume) before
    with_backbone 0 unbroken dinov2 "${settings[@]}" --set data.cache="$work/other-cache"
    fails 75 'stopped by train.max_seconds' with_backbone 0 broken dinov2 "${settings[@]}" --set train.max_seconds=1e-6
    before=$(computed)
    with_backbone 0 broken dinov2 "${settings[@]}" --set train.max_steps=9
    ((0 < $(computed) && $(computed) < before))
    with_backbone 0 broken dinov2 "${settings[@]}"
    same_files unbroken broken model.safetensors
    grep -qa backbone.layernorm "$work/broken/model.safetensors"
    # Only the head is trained: 12 features, 256, 256 and 5 outputs, and the 24 statistics.
    nesy 0 check "$work/broken/config.cfg" --json
    [[ $(shown picture_size.0) == 100 ]]
    [[ $(shown parameters) == $((13 * 256 + 257 * 256 + 257 * 5 + 24)) ]]
    change_last_weight "$work/model"
    fails 2 'has changed since it was trained' with_backbone 0 broken dinov2 "${settings[@]}" --set train.max_steps=21
}

test_pretrained_runs_predict_and_evaluate_without_the_folder() {
    pairs
    for scale in 0 0.1; do
        cp -r $backbones/swin "$work/model"
        nesy 0 train "$work/pairs.cfg" --out "$work/run" --overwrite --set model.pretrained="$work/model" \
            --set model.pretrained_rate_scale=$scale --set data.cache="$work/cache" --set data.test="$work/pairs.csv" \
            --set data.overlap=keep --set 'data.size=[12, 20]' --set train.epochs=2
        rm -r "$work/model" "$work/cache"
        nesy 2 eval "$work/run" --json
        same "$(shown test.acc_z)" "$(metric run test.acc_z)"
        holds "1 * ($(shown test.ece_z) - $(metric run test.ece_z))^2" '<' 1e-8
        nesy 0 predict "$work/run" "$work/pairs.csv"
        local right
        right=$(paste -d, <(cut -d, -f4 "$work/pairs.csv") <(cut -d, -f7 "$work/out") | tr -d '"' | awk -F, 'NR > 1 && $1 == $2 { n++ } END { print n + 0 }')
        holds "1 * ($right / 240 - $(metric run test.acc_z))^2" '<' 1e-8
    done
}

test_pretrained_backbones_are_fine_tuned_alike_on_1_and_3_ranks_and_resume() {
    local tuned=(--set model.pretrained_rate_scale=0.1 --set train.max_steps=6 --set train.shift=1 --set train.rate=0.002)
    for name in vit dinov2 swin; do
        with_backbone 0 "$name" $name "${tuned[@]}"
        with_backbone 3 "$name-shared" $name "${tuned[@]}" --set train.micro_batch=3
        with_backbone 0 "$name-slow" $name "${tuned[@]}" --set model.pretrained_rate_scale=1e-9
        holds "$(distance "$name" "$name-shared")" '<' 1e-4
        holds "$(distance "$name" "$name-slow")" '>' "10 * $(distance "$name" "$name-shared")"
    done
    with_backbone 0 broken swin "${tuned[@]}" --set train.max_steps=2
    with_backbone 0 broken swin "${tuned[@]}" --resume
    same_files swin broken model.safetensors
}

test_pretrained_resnets_and_runs_serve_as_backbones_on_drawn_pictures() {
    "$build/test-tool" resnet "$work/resnet"
    local settings=(conf/kand-logic.cfg --set 'data={ train_examples = 4; validation_examples = 2; test_examples = 2; size = [20]; }'
        --set train.max_steps=2 --set egp.mode=off --set egp.align=false --set threads=1 --set data.cache="$work/cache")
    nesy 0 train "${settings[@]}" --out "$work/first" --set model.pretrained="$work/resnet"
    grep -q 'ResNet-18 at 20 x 20' "$work/err"
    nesy 0 train "${settings[@]}" --out "$work/second" --set model.pretrained="$work/first"
    [[ $(computed) == 0 ]]
    same_files first second model.safetensors
}

test_pretrained_folders_and_settings_that_cannot_work_are_refused() {
    # damaged NAME FILE SCRIPT WORDS
    damaged() {
        rm -rf "$work/model"
        cp -r "$backbones/$1" "$work/model"
        LC_ALL=C sed -i "$3" "$work/model/$2"
        refuses "$4" check "$half" --set model.pretrained="$work/model"
    }
    damaged dinov2 config.json 's/"use_swiglu_ffn": false/"use_swiglu_ffn": true/' 'config.json: use_swiglu_ffn is true'
    damaged dinov2 config.json 's/"dinov2"/"dinov2_with_registers"/' 'model_type is dinov2_with_registers, but nesy needs'
    damaged dinov2 config.json '/"model_type"/d' 'config.json: has no model_type'
    damaged dinov2 config.json 's/"num_hidden_layers": 2/"num_hidden_layers": 3/' 'has no array encoder.layer.2.norm1.weight'
    damaged dinov2 config.json 's/"num_attention_heads": 2/"num_attention_heads": 5/' 'does not divide among 5 heads'
    damaged dinov2 config.json 's/"image_size": 35/"image_size": 42/' 'position_embeddings is F16 [1, 26, 12]'
    damaged dinov2 config.json "\$d" 'config.json'
    damaged vit config.json 's/"gelu"/"quick_gelu"/' 'hidden_act is quick_gelu'
    damaged vit config.json 's/"num_channels": 3/"num_channels": 1/' 'num_channels is 1'
    damaged vit config.json 's/"patch_size": 7/"patch_size": 29/' 'image_size / patch_size is 0'
    damaged swin config.json 's/1e-05/1e-06/' 'layer_norm_eps is 1e-06'
    damaged swin preprocessor_config.json 's/0\.3,/0,/' 'preprocessor_config.json: image_std must be 3 numbers above 0'
    damaged swin preprocessor_config.json 's/32/{"longest_edge": 32}/' 'preprocessor_config.json: size must be'
    cp $backbones/swin/*.json "$work/model"
    truncate -s 30000 "$work/model/model.safetensors"
    fails 2 'may be cut off' nesy 2 train "$half" --out "$work/never" --set model.pretrained="$work/model"
    [[ ! -e $work/never/config.cfg ]]
    rm "$work/model/model.safetensors"
    refuses 'has no model.safetensors' check "$half" --set model.pretrained="$work/model"
    refuses 'does not exist' check "$half" --set model.pretrained="$work/none"
    refuses 'trained without model.pretrained' check "$half" --set model.pretrained=tests/fixtures/run-1-finished

    local vit=(--set model.pretrained="$backbones/vit") tuned=(--set model.pretrained_rate_scale=1)
    refuses 'at least one patch' check "$half" "${vit[@]}" --set 'data.size=[6]'
    refuses 'names the backbone already' check "$half" "${vit[@]}" --set model.resnet=resnet18
    refuses 'needs model.pretrained' check "$half" "${tuned[@]}"
    for method in vael protonesy gedi decoder; do
        refuses "$method needs pixels" check "$half" "${vit[@]}" --set method.name=$method
    done
    refuses 'has a network of its own' check "$half" "${vit[@]}" "${tuned[@]}" --set method.name=vael
    refuses 'gradients of the pixels' check "$half" "${vit[@]}" "${tuned[@]}" --set method.name=gedi
    toys
    refuses 'the data has feature vectors' check "$work/toys.cfg" "${vit[@]}"
}

test_pretrained_models_and_features_of_the_first_format_are_still_read() {
    local run=tests/fixtures/pretrained-1-finished
    cp -r $run/cache "$work/cache"
    nesy 0 eval $run --json --set data.cache="$work/cache"
    [[ $(computed) == 0 ]]
    holds "1 * ($(shown test.ece_z) - $("$build/test-tool" get $run/scores.json test.ece_z))^2" '<' 1e-8
    nesy 0 eval $run --json --set data.cache="$work/empty"
    (($(computed) > 0))
    holds "1 * ($(shown test.ece_z) - $("$build/test-tool" get $run/scores.json test.ece_z))^2" '<' 1e-8
}

test_pretrained_preprocessing_is_downloaded_where_a_model_has_it() {
    mkdir -p "$work/hub/an/example/resolve"
    cp -r $backbones/vit "$work/hub/an/example/resolve/main"
    HF_ENDPOINT=file://$work/hub tools/download_model.sh an/example "$work/model"
    cmp $backbones/vit/preprocessor_config.json "$work/model/preprocessor_config.json"
}

# Two columns near 1024 that differ by 1/128 at most, whose signs give the class by XOR, and a constant one.
test_feature_vectors_with_offsets_and_no_linear_boundary_are_fitted_by_default() {
    printf '\x93NUMPY\x01\x00\x76\x00%-117s\n' "{'descr': '<f4', 'fortran_order': False, 'shape': (200, 3), }" >"$work/x.npy"
    echo image,row,label,z >"$work/x.csv"
    local row a b
    for row in {0..199}; do
        a=$((row % 2)) b=$((row / 2 % 2))
        printf '%b' "\\x$((a * 3))$((row % 7))\\x00\\x80\\x44\\x$((b * 3))$((row % 5))\\x00\\x80\\x44\\x00\\x00\\x80\\x44" >>"$work/x.npy"
        echo "x.npy,$row,$((a ^ b)),$((a ^ b))" >>"$work/x.csv"
    done
    echo 'data = { format = "manifest"; train = "x.csv"; validation = "x.csv"; test = "x.csv"; overlap = "keep"; };
          knowledge = { objects = 1; concepts = { z = 2; }; label = "z[0]"; };
          egp = { mode = "off"; align = false; }; train = { epochs = 30; }; threads = 1;' >"$work/x.cfg"
    nesy 0 train "$work/x.cfg" --out "$work/run"
    nesy 0 eval "$work/run" --json
    [[ $(shown test.acc_z) == 1 ]]
    for key in model.standardise=false 'model.feature_hidden=[]'; do
        nesy 0 train "$work/x.cfg" --out "$work/worse" --overwrite --set "$key"
        holds "$(metric worse test.acc_z)" '<' 0.9
    done
}
