# shellcheck shell=bash disable=SC2154
# What users see of a NeuroRule run: its rules, its reasoning and its predictions.

test_printed_rules_train_again_and_faulty_ones_are_refused() {
    train_street learned --set rules.count=16 --set rules.min_cost=0
    rm -r "$work/street" "$work/cache"
    nesy 0 rules "$work/learned" --json
    grep -qF '"class": "rain coat"' "$work/out"
    local count
    count=$(grep -c '"text"' "$work/out")
    nesy 2 rules "$work/learned"
    [[ $(grep -c '^[ -][0-9.e-]* .* <- .* # support' "$work/out") == "$count" ]] && ((count > 1))
    grep -qE ' wear\(x, y\) <- wear\(x, z\), "rain coat"\(z\), has\(z, y\) +# support [12]\.[0-9], precision' "$work/out"
    cp "$work/out" "$work/printed.txt"
    train_street again --set rules.file="$work/printed.txt" --set rules.drop_below=0
    nesy 0 rules "$work/again"
    bodies() { sed -n 's/^[^#][^ ]* *\(.*[^ ]\) *# support.*/\1/p' "$1" | sort; }
    diff <(bodies "$work/printed.txt") <(bodies "$work/out")
    echo 'wear(x, y) <- rain_coat(y)' >"$work/rules.txt"
    fails 2 'rules.txt:1:15: unknown class rain_coat; did you mean "rain coat"?' nesy 0 check "$work/street.cfg"
}

test_an_explanation_names_the_entity_on_the_way_and_adds_up() {
    train_street run
    nesy 0 explain "$work/run" --image t1 --triplet person,wear,hood --json --out "$work/why.svg"
    [[ $(shown source) == test && $(shown triplets.0.annotated) == true ]]
    [[ $(shown "entities.$(shown triplets.0.rules.0.path.1).class") == 'rain coat' ]]
    terms_add_up
    grep -qF '>rain coat#1</text>' "$work/why.svg"
    nesy 2 explain "$work/run" --image a3 --top 6
    [[ $(grep -c '^Image a3 (train)' "$work/out") == 1 && $(grep -c ', annotated$' "$work/out") == 3 ]]
    [[ $(grep -c ', not annotated$' "$work/out") == 3 ]]
    fails 2 'no image v11; did you mean v1?' nesy 2 explain "$work/run" --image v11
    refuses '--triplet: the image has no entity hat' explain "$work/run" --image v1 --triplet 0,wear,hat
    refuses '--top is 0' explain "$work/run" --image v1 --top 0
    refuses 'ends in .svg' explain "$work/run" --image v1 --out "$work/why.png"
    refuses 'explain needs --image ID' explain "$work/run"

    train_street deep --set rules.count=16 --set rules.depth=2 --set task=sgcls
    nesy 0 explain "$work/deep" --image t0 --json
    terms_add_up

    # Under SGDet the entities are the detections, here in another order than the annotations.
    echo '{"image_id": "t0", "category": "hood", "score": 0.9, "bbox": [27, 12, 30, 24], "features": [1]}
        {"image_id": "t0", "category": "person", "score": 0.8, "bbox": [9, 4, 70, 74], "features": [-1]}' >"$work/found.jsonl"
    nesy 0 explain "$work/run" --image t0 --set task=sgdet --set data.detections="$work/found.jsonl"
    grep -q '^wear(person#1, hood#0): .*, annotated$' "$work/out"
}

test_predictions_need_only_the_run_and_agree_in_every_form() {
    train_street run
    nesy 0 explain "$work/run" --image t1 --json
    local probability
    probability=$(shown triplets.0.probability)
    mv "$work/street/test.json" "$work/new.json" && rm -r "$work/street" "$work/cache" "$work/rules.txt"
    detection() { echo "{\"image_id\": \"$1\", \"category\": \"$2\", \"score\": $3, \"bbox\": [$4], \"width\": 200, \"height\": 100}"; }
    { detection d person 0.5 '9, 4, 70, 74' && detection d 'rain coat' 0.8 '18, 8, 50, 49' &&
        detection d dog 0.9 '0, 0, 5, 5' && detection alone hood 1 '0, 0, 5, 5'; } >"$work/found.jsonl"

    refuses 'found.jsonl: the model reads 1 features' predict "$work/run" "$work/found.jsonl"
    printf '\x93NUMPY\x01\x00\x76\x00%-117s\n\x00\x00\x80\xbf%b' "{'descr': '<f4', 'fortran_order': False, 'shape': (4, 1)}" \
        '\0\0\0\0\0\0\0\0\0\0\0\0' >"$work/found.npy"
    nesy 0 predict "$work/run" "$work/found.jsonl" --features "$work/found.npy"
    mv "$work/out" "$work/by-rows"
    sed -i '1s/}/, "features": [-1]}/; 2,$s/}/, "features": [0]}/' "$work/found.jsonl"

    nesy 2 predict "$work/run" "$work/new.json" "$work/found.jsonl" --threshold 0.2 --json --out "$work/graphs"
    grep -q '^dropped: entities outside the vocabulary: 1; the first is .*dog' "$work/err"
    local lines=$work/graphs/graphs.jsonl
    cmp "$work/out" "$lines"
    [[ $(wc -l <"$lines") == 4 ]]
    sed -n 2p "$lines" >"$work/out"
    [[ $(shown image) == t1 && $(shown triplets.0.probability) == "$probability" ]]
    grep -q '"image":"alone".*"triplets":\[\]' "$lines"
    [[ $(grep -c -- ' -> ' "$work/graphs/graphs.dot") == 7 && $(wc -l <"$work/graphs/triples.csv") == 8 ]]
    grep -qE '"d",1,"person","wear",0,"rain coat",[.0-9]+,0\.[34][0-9]*,9,4,79,78,18,8,68,57$' "$work/graphs/triples.csv"
    nesy 0 predict "$work/run" "$work/found.jsonl"
    cmp "$work/out" "$work/by-rows"
    nesy 0 predict "$work/run" "$work/found.jsonl" --format csv --set eval.graph_constraint=false
    [[ $(wc -l <"$work/out") == 5 ]]
    nesy 0 explain "$work/run" "$work/found.jsonl" --image d
    grep -q '^wear(person#1, rain coat#0): .*, score .*without annotated relations$' "$work/out"

    echo '[]' >"$work/nothing.json"
    nesy 0 predict "$work/run" "$work/nothing.json"
    [[ ! -s $work/out ]]

    echo '[{"image_id": 1, "bbox"' >"$work/cut.json"
    fails 2 cut.json nesy 0 predict "$work/run" "$work/new.json" "$work/cut.json" --out "$work/graphs"
    [[ $(wc -l <"$lines") == 4 && $(find "$work/graphs" -type f | wc -l) == 3 ]]
    refuses 'none.json: No such file' predict "$work/run" "$work/new.json" "$work/none.json"
    refuses 'expected json, csv or dot' predict "$work/run" "$work/new.json" --format xml
}

test_a_grounding_run_has_no_rules_or_explanations() {
    local run=tests/fixtures/run-1-finished
    refuses 'is a grounding run, and nesy rules needs a NeuroRule run' rules $run
    refuses 'nesy explain needs a NeuroRule run' explain $run --image 1
    refuses 'not a run folder' rules "$work"
}
