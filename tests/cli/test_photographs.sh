# shellcheck shell=bash disable=SC2154
# Photographs for runs without vision, through the tiny random DETR of tests/fixtures.

detr=tests/fixtures/detr
with_detr=(--set "detector.weights=$detr")

# train_on_boxes RUN ARGUMENT...: the street, without features, and with a sofa for the hood.
train_on_boxes() {
    mkdir -p "$work/street"
    local split
    for split in a:train v:validation t:test; do
        street_scenes "${split%:*}" 2 | sed 's/"features": [^,]*,//; s/hood/sofa/' >"$work/street/${split#*:}.json"
    done
    echo 'family = "neurorule"; name = "boxes"; threads = 1; data = { format = "coco"; dir = "street"; };
        model = { embedding = 8; hidden = [16]; }; rules = { count = 4; }; train = { epochs = 8; };' >"$work/boxes.cfg"
    nesy 0 train "$work/boxes.cfg" --out "$work/$1" "${@:2}"
}

classes_found() { grep -o '"class":"[^"]*"' "$work/out" | cut -d'"' -f4 | paste -sd,; }
has_picture() { grep -q 'href="data:image/png' "$work/why.svg"; }

test_a_photograph_gets_the_detections_of_transformers_under_the_names_of_the_run() {
    train_on_boxes run
    nesy 0 predict "$work/run" $detr/colour.png "${with_detr[@]}" --set detector.threshold=0.5
    same "$(classes_found)" 'sofa,sofa,sofa,person,rain coat'
    # Each score, and each box clipped to the 51 x 37 pixels.
    paste <(grep -E 'couch|person|Rain' $detr/colour.txt | head -n 5) \
        <(grep -oE '"score":[^,]*,"box":\[[^]]*' "$work/out" | sed 's/"[a-z]*":\[\?//g; s/,/ /g') |
        awk '{ for (i = 1; i <= 5; i++) {
                   limit = i % 2 ? 37 : 51; wanted = $i < 0 ? 0 : $i > limit ? limit : $i
                   bad += (wanted - $(i + 6)) ^ 2 > 1e-5 } } END { exit bad || NR != 5 }'
    holds "$(shown triplets.0.score)" '>' 0
    diff - "$work/err" <<'END'
detector: renames: Rain_Coat to rain coat, couch to sofa
detector: no class in the run, and none in detector.aliases, for 2 labels: zebra, <kite> & co
dropped: detections without a class in the run: zebra (1)
END

    sed 's/"source":.*"width"/"width"/' "$work/out" >"$work/expected"
    "$build/library-client" detect "$work/run" "detector={ weights = \"$detr\"; threshold = 0.5; }" 20 $detr/colour.png |
        sed -n 's/"source":.*"width"/"width"/p' | diff - "$work/expected"

    printf 'detector,run\nzebra,person\ncouch,\n' >"$work/aliases.csv"
    nesy 0 predict "$work/run" $detr/colour.png "${with_detr[@]}" --set detector.threshold=0.4 \
        --set detector.aliases="$work/aliases.csv" --set data.max_detections=3
    same "$(classes_found)" 'person,rain coat,person'
    grep -qx 'dropped: detections past data.max_detections = 3: 1' "$work/err"
    grep -qx 'detector: ignores, by empty aliases: couch' "$work/err"

    mkdir "$work/new" && cp $detr/*.png "$work/new" && echo words >"$work/new/broken.jpg"
    fails 2 'broken.jpg: not a PNG' nesy 0 predict "$work/run" "$work/new" "${with_detr[@]}"
    nesy 0 predict "$work/run" "$work/new" $detr/grey.png "${with_detr[@]}" --set data.skip_bad_pictures=true
    same "$(wc -l <"$work/out") $(grep -c '^detector: renames' "$work/err")" '3 1'
    same "$(sed -n '2s/.*"width"//p' "$work/out")" "$(sed -n '3s/.*"width"//p' "$work/out")"
}

test_an_explanation_is_drawn_over_any_picture_that_there_is() {
    train_on_boxes run "${with_detr[@]}"
    local threshold
    for threshold in 0.7:3 0.9:1 1:0; do
        nesy 0 explain "$work/run" $detr/colour.png --out "$work/why.svg" --set detector.threshold="${threshold%:*}"
        grep -q "51 × 37, with ${threshold#*:} detected entit" "$work/out"
        has_picture
    done
    grep -q '^noted: pictures with fewer than two entities' "$work/err"

    # A file of scenes names the picture: first one that is absent, then one of another shape.
    echo '{"image_id": 1, "width": 102, "height": 74, "file_name": "a.png", "category": "person", "bbox": [5, 5, 60, 60], "score": 1}
        {"image_id": 1, "category": "sofa", "bbox": [30, 30, 60, 40], "score": 1}' >"$work/found.jsonl"
    nesy 0 explain "$work/run" "$work/found.jsonl" --out "$work/why.svg"
    if has_picture || [[ -s $work/err ]]; then false; fi
    cp $detr/grey.png "$work/a.png"
    nesy 0 explain "$work/run" "$work/found.jsonl" --out "$work/why.svg"
    if has_picture; then false; fi
    grep -q '^warning: drawn without the picture: .*a.png: is 61 x 227, but annotated as 102 x 74' "$work/err"
    cp $detr/colour.png "$work/a.png"
    nesy 0 explain "$work/run" "$work/found.jsonl" --out "$work/why.svg"
    has_picture
    sed -i 's|"id": "t1", "width": 200, "height": 100|"file_name": "../a.png", "id": "t1", "width": 138, "height": 100|' "$work/street/test.json"
    nesy 0 explain "$work/run" --image t1 --out "$work/why.svg"
    has_picture
}

test_a_detector_is_refused_where_it_cannot_serve_and_is_no_part_of_an_experiment() {
    train_on_boxes run
    refuses 'give its folder with --set detector.weights=FOLDER' predict "$work/run" $detr/colour.png
    refuses 'needs detector.weights' predict "$work/run" $detr/colour.png --set detector.threshold=0.5
    refuses 'model_type is vit, but nesy needs detr' predict "$work/run" $detr/colour.png --set detector.weights=tests/fixtures/backbones/vit
    refuses 'no INPUT is a picture' predict "$work/run" "$work/street/test.json" "${with_detr[@]}"
    refuses 'no INPUT is a picture' explain "$work/run" --image t0 "${with_detr[@]}"
    refuses 'only predict and explain read it' eval "$work/run" "${with_detr[@]}"
    refuses 'vision.model also needs its features' predict tests/fixtures/vision-1-model $detr/colour.png "${with_detr[@]}"
    refuses 'also reads the evidence' predict tests/fixtures/neurorule-1-finished $detr/colour.png "${with_detr[@]}"

    # A run from before these keys, beside one that has a detector.
    sed -i '/^detector = {/,/^};/d' "$work/run/config.cfg"
    nesy 0 predict "$work/run" $detr/colour.png "${with_detr[@]}"
    train_on_boxes run --resume "${with_detr[@]}" --set detector.threshold=0.2
    train_on_boxes other --set seed=2 "${with_detr[@]}" --set detector.threshold=0.3
    nesy 0 report "$work/run" "$work/other" --format json
    same "$(grep -c '"name": "boxes' "$work/out")" 1

    train_street features --set train.epochs=4
    refuses 'also reads features of each entity' predict "$work/features" $detr/colour.png "${with_detr[@]}"
}
