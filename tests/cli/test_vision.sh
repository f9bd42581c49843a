# shellcheck shell=bash disable=SC2154
# NeuroRule from pixels, and pretrained folders.

pretrained=tests/fixtures/mask2former

# Products of other sizes round differently, and one ReLU that flips changes so small a model's gradient by a percent.
singly=(--set train.micro_batch=1)

# own_scenes: the rendered folder as a PSG data set in $work/psg, which a test may damage.
own_scenes() {
    nesy 0 check "$scenes" "${small_scenes[@]}" --set data.cache="$work/cache"
    mv "$work"/cache/rendered-*/ "$work/psg"
    as_psg=(--set data.format=psg --set data.dir="$work/psg" --set data.validation_share=0.2)
}

test_vision_agrees_over_ranks_threads_micro_batches_and_recomputing() {
    train_vision 0 alone "${singly[@]}"
    train_vision 3 shared "${singly[@]}"
    train_vision 2 recomputed "${singly[@]}" --set vision.recompute=true
    for run in shared recomputed; do
        holds "$(distance alone $run)" '<' 1e-3
    done
    train_vision 0 first "${singly[@]}" --set train.max_steps=1
    train_vision 0 whole --set threads=2 --set train.max_steps=1
    holds "$(loss_gap first whole)" '<' 1e-3
    for option in seed=2 vision.drop_path=0 vision.backbone_rate_scale=0 vision.rate_scale=0.5 train.clip=0 train.mirror=false \
        train.warm_up_steps=0; do
        train_vision 0 other "${singly[@]}" --set $option --overwrite
        holds "$(distance alone other)" '>' 2e-2
    done
}

test_vision_resumes_after_every_step_of_every_phase() {
    local best=(--set train.keep=best --set train.optimizer=adamw --set train.rate=0.002 --resume)
    train_vision 0 unbroken "${best[@]}"
    [[ $(cut -d, -f1 "$work/unbroken/log.csv" | uniq | xargs) == 'phase perceive joint refine hardened' ]]
    # The stop after step 6 comes while the features are cached, so the step after that is cut off instead.
    for step in 1 2 3 4 5 6 6; do
        fails 75 "after step $step of 8" train_vision 0 broken "${best[@]}" --set train.max_seconds=1e-6
    done
    train_vision 0 broken "${best[@]}" --set train.max_steps=7
    train_vision 0 broken "${best[@]}"
    same_files unbroken broken model.safetensors
}

test_vision_predicts_masks_and_explains_over_the_picture() {
    train_vision 0 run --set 'train={ optimizer = "adamw"; rate = 0.003; epochs = 60; batch = 7; patience = 0; }'
    holds "$(metric run test.ap50)" '>' 0.1
    nesy 2 eval "$work/run" --json
    same "$(shown test.ap50)" "$(metric run test.ap50)"
    [[ $(shown test.protocol) == *masks* ]]
    nesy 0 eval "$work/run" --json --set vision.threshold=1
    [[ $(shown test.recall_50) == 0 ]]
    own_scenes
    mkdir "$work/new" && cp "$work"/psg/coco/pictures/test-[01].png "$work/new"
    nesy 0 predict "$work/run" "$work/new/test-0.png"
    [[ $(shown width) == 32 && $(shown entities.0.mask.size.1) == 32 ]]
    # Every mask covers the picture with its runs, and no pixel is in two.
    grep -o '"counts":[^]]*' "$work/out" | tr -c '0-9\n' ' ' |
        awk '{ at = 0; for (i = 1; i <= NF; i++) for (n = 0; n < $i; n++) if (++at && i % 2 == 0 && taken[at]++) exit 1; if (at != 1024) exit 1 }'
    nesy 0 predict "$work/run" "$work/new" "$work/new/test-1.png"
    [[ $(wc -l <"$work/out") == 3 ]]
    echo '{"images": [{"id": 1, "file_name": "test-0.png"}], "annotations": [], "categories": []}' >"$work/new/list.json"
    nesy 0 predict "$work/run" "$work/new/list.json"
    [[ $(shown entities.0.mask.size.1) == 32 ]]
    nesy 0 explain "$work/run" "$work/new/test-0.png" --out "$work/why.svg"
    [[ $(grep -c 'data:image/png' "$work/why.svg") == 1 ]]
    grep -q 'class="mask"' "$work/why.svg"
    nesy 0 explain "$work/run" --image test-1

    refuses 'choose one with --image' explain "$work/run" "$work/new"
    echo words >"$work/new/broken.jpg"
    head -c 200 "$work/new/test-0.png" >"$work/new/cut.png"
    echo GIF89a >"$work/new/other.gif"
    refuses 'broken.jpg: not a PNG' predict "$work/run" "$work/new"
    grep -q 'cut.png: .*other.gif: ' "$work/err"
    nesy 0 predict "$work/run" "$work/new" --set data.skip_bad_pictures=true
    [[ $(wc -l <"$work/out") == 2 ]]
    grep -q '^dropped: images whose picture cannot be read: 3' "$work/err"
    refuses 'trained for sgdet' eval "$work/run" --set task=predcls
    sed -i 's/"mask2former"/"none"/' "$work/run/config.cfg"
    refuses 'vision.model: has been edited' predict "$work/run" "$work/new/test-0.png"
    rm "$work/run/provenance.safetensors"
    refuses 'was trained with vision' predict "$work/run" "$work/new/test-0.png"
    train_scenes 0 blind --set train.max_steps=1
    refuses 'also reads the evidence of planted scenes' predict "$work/blind" "$work/new/test-0.png"
}

test_vision_takes_given_regions_boxes_and_held_out_names() {
    for task in predcls sgcls; do
        train_vision 0 $task --set task=$task "${singly[@]}"
        train_vision 2 shared --set task=$task "${singly[@]}" --overwrite
        holds "$(distance $task shared)" '<' 2e-3
    done
    holds "$(metric predcls test.recall_50)" '>' 0
    refuses 'finds no entities in pictures' predict "$work/predcls" tests/fixtures/detr/colour.png
    own_scenes
    rm -r "$work/psg/coco/panoptic"
    train_vision 0 boxes "${as_psg[@]}"
    [[ $(metric boxes test.protocol) == *boxes* ]]
    echo '{"classes": {"block": [1, 0, 0], "ball": [0, 1, 0], "cone": [0, 1, 1], "cross": [1, 0, 1], "wall": [0, 0, 1], "floor": [1, 1, 1]},
        "predicates": {"on": [1, 0, 1], "left of": [1, 1, 0], "same colour as": [0, 1, 0], "echoes": [0, 1, 1]}}' >"$work/names.json"
    echo 'class: cone' >"$work/split.txt"
    train_vision 0 open --set open.embeddings="$work/names.json" --set open.split="$work/split.txt"
    nesy 0 eval "$work/open" --json
    [[ $(shown test.unseen.recall_50) == [01]* ]]
    same "$(shown test.ap50)" "$(metric open test.ap50)"
}

test_a_damaged_picture_is_named_and_training_goes_on_once_it_is_mended() {
    own_scenes
    as_psg+=("${singly[@]}" --set train.batch=2 --set train.epochs=100000)
    local picture=$work/psg/coco/pictures/train-3.png step
    cp "$picture" "$work/whole.png"
    fails 2 train-3.png train_vision 2 broken "${as_psg[@]}" &
    eventually grep -qs ^perceive "$work/broken/log.csv"
    truncate -s 200 "$picture"
    wait $!
    step=$(sed -n 's/.* after step \([0-9]*\) of .*with a checkpoint.*/\1/p' "$work/err")
    cp "$work/whole.png" "$picture"
    # The sound run changes its ranks at the same step, so both round alike.
    train_vision 2 sound "${as_psg[@]}" --set train.max_steps="$step"
    for run in sound broken; do train_vision 0 $run "${as_psg[@]}" --set train.max_steps=$((step + 3)) --resume; done
    same_files sound broken model.safetensors
    truncate -s 200 "$picture"
    fails 2 "$picture" nesy 0 check "$scenes" "${small_scenes[@]}" "${as_psg[@]}"
    cp "$work/whole.png" "$picture"
    sed -i '/"train-[12]"/s/"height": 32/"height": 40/' "$work/psg/psg.json"
    fails 2 'is 32 x 32, but annotated as 32 x 40 (the first of 2' train_vision 2 never "${as_psg[@]}"
    sed -i 's/"height": 40/"height": 32/' "$work/psg/psg.json"
    rm "$picture" "$work/psg/coco/panoptic/test-2.png"
    fails 2 "$picture: No such file" train_vision 3 never "${as_psg[@]}" --set train.batch=3
    grep -qF 'panoptic/test-2.png: No such file' "$work/err"
    [[ ! -e $work/never ]]
}

test_a_pretrained_folder_sets_the_sizes_and_its_faults_are_named() {
    local weights=$work/weights
    cp -r $pretrained "$weights"
    local from=(--set vision.weights="$weights" --set data.max_entities=6)
    train_vision 2 run "${from[@]}" --set train.max_steps=2
    grep -q 'with a new classifier' "$work/err"
    sed -i 's/"0": "LABEL_0"/"0": "cone"/; s/"2": "LABEL_2"/"2": "Block"/' "$weights/config.json"
    train_vision 0 named "${from[@]}" --set train.max_steps=1
    grep -q 'whose classifier has 2 of the' "$work/err"
    mv "$weights" "$work/gone"
    nesy 0 eval "$work/run"
    broken() { rm -rf "$weights" && cp -r $pretrained "$weights" && sed -i "$2" "$weights/$1"; }
    refused() { fails 2 "$1" train_vision 0 never "${from[@]}" "${@:2}"; }
    fails 2 'does not exist, and should hold config.json' train_vision 2 never "${from[@]}"
    broken model.safetensors 's/mask_projection.bias/mask_projection.oops/'
    refused 'has no array model.pixel_level_module.decoder.mask_projection.bias'
    broken config.json 's/"num_queries": 6/"num_queries": 7/'
    refused 'queries_features.weight is F16 [6, 32], but the config and data need F16 [7, 32]'
    broken config.json 's/"model_type": "swin"/"model_type": "resnet"/'
    refused 'backbone_config.model_type is resnet, but nesy needs swin'
    broken config.json 's/"window_size": 3/"window_size": "3"/'
    refused 'window_size must be a whole number'
    broken config.json '' && truncate -s 100000 "$weights/model.safetensors"
    refused 'may be cut off'
    refused "more than the model's 6 queries" --set data.max_entities=7
    [[ ! -e $work/never ]]
    refuses 'does not divide among 5 heads' train "$scenes" "${small_scenes[@]}" --out "$work/never" --set vision.heads=5
    refuses 'needs vision.model' check "$planted" --set vision.weights=$pretrained
    refuses 'names no picture' train "$planted" --out "$work/never" --set vision.model=mask2former
}

test_a_resnet_serves_as_proxy_and_as_a_frozen_or_tuned_classifier() {
    "$build/test-tool" resnet "$work/resnet"
    local resnet=(--set model.resnet=resnet18 --set model.weights="$work/resnet" --set egp.proxy.encoder=resnet
        --set egp.proxy.weights="$work/resnet" --set train.max_steps=2 --set data.test_examples=7 --set data.train_examples=21
        --set data.validation_examples=7)
    sgd 0 frozen "${resnet[@]}"
    sgd 0 tuned "${resnet[@]}" --set model.resnet_rate_scale=0.1
    grep -q 'proxy: read from' "$work/err"
    sgd 2 shared "${resnet[@]}" --set model.resnet_rate_scale=0.1
    holds "$(distance tuned shared)" '<' 1e-3
    holds "$(distance frozen tuned)" '>' "10 * $(distance tuned shared)"
    refuses 'holds resnet18, not resnet50' check "$half" "${resnet[@]}" --set model.resnet=resnet50
    refuses 'has a network of its own' check "$half" "${resnet[@]}" --set method.name=vael
    refuses 'gradients of the pixels' check "$half" "${resnet[@]}" --set method.name=gedi
    refuses 'give the folder of a pretrained ResNet' check "$half" --set egp.proxy.encoder=resnet
    rm -r "$work/resnet"
    nesy 0 eval "$work/tuned" --json
    same "$(shown test.acc_z)" "$(metric tuned test.acc_z)"
}

test_a_model_is_downloaded_whole_or_not_at_all() {
    mkdir -p "$work/hub/an/example/resolve"
    cp -r $pretrained "$work/hub/an/example/resolve/main"
    HF_ENDPOINT=file://$work/hub tools/download_model.sh an/example "$work/model"
    cmp $pretrained/model.safetensors "$work/model/model.safetensors"
    rm "$work/hub/an/example/resolve/main/model.safetensors"
    if HF_ENDPOINT=file://$work/hub tools/download_model.sh an/example "$work/other" 2>"$work/err"; then false; fi
    grep -q 'model.safetensors: cannot download' "$work/err"
    [[ ! -e $work/other/config.json ]]
}

test_a_released_model_with_vision_still_finds_its_entities() {
    local run=tests/fixtures/vision-1-model
    nesy 0 predict $run $run/picture.png
    for key in entities.0.class entities.0.box.3 entities.1.class; do
        same "$(shown $key)" "$("$build/test-tool" get $run/prediction.json $key)"
    done
    holds "1 * ($(shown triplets.0.score) / $("$build/test-tool" get $run/prediction.json triplets.0.score) - 1)^2" '<' 1e-6
}

test_a_run_can_start_from_another_and_leave_its_vision_frozen() {
    train_vision 0 first
    train_vision 2 second --set train.init="$work/first" --set vision.frozen=true --set train.weight_decay=0.1 --set rules.induced=2
    train_vision 0 third --set train.init="$work/first"
    # Vision's arrays come first, behind the header and its length.
    vision() { od -An -j $(($(od -An -t u8 -N 8 "$work/$1/model.safetensors") + 8)) -N 200000 "$work/$1/model.safetensors" | cksum; }
    same "$(vision second)" "$(vision first)"
    [[ $(vision third) != "$(vision first)" ]]
    holds "$(metric second train.steps)" '>' 0
    refuses 'needs trained weights' check "$scenes" --set vision.frozen=true
    refuses 'was trained without vision' check "$scenes" --set train.init=tests/fixtures/neurorule-1-finished
}
