# shellcheck shell=bash disable=SC2154
# Several concepts, varying objects, concept labels and predictions.

test_several_concepts_of_varying_objects_are_named_learned_and_predicted() {
    toys
    nesy 0 train "$work/toys.cfg" --out "$work/run"
    [[ $(metric run naming.verdict) == identified && $(metric run proxy.concepts.colour.purity) == 1 ]]
    for key in acc_y f1_z concepts.shape.acc_z concepts.colour.acc_z; do
        [[ $(metric run test.$key) == 1 ]]
    done
    mkdir "$work/elsewhere"
    mv "$work"/{toys.csv,toys.npy} "$work/elsewhere"
    rm -r "$work/embeddings" "$work/toys.cfg"
    nesy 0 predict "$work/run" "$work/elsewhere/toys.csv" --out "$work/predicted"
    [[ $(head -n1 "$work/predicted/predictions.csv") == example,image,row,shape,shape_confidence,colour,colour_confidence,label,label_probability ]]
    diff <(cut -d, -f1,3,5,6 "$work/elsewhere/toys.csv") <(cut -d, -f1,3,4,6 "$work/predicted/predictions.csv" | tr -d '"')
    diff <(tail -n +2 "$work/elsewhere/toys.csv" | cut -d, -f4 | grep .) \
        <(sed 's/.*"label":"\([0-9]*\)".*/\1/' "$work/predicted/predictions.jsonl")
}

test_own_tasks_agree_over_ranks_and_never_read_true_concepts() {
    toys
    printf 'image,row,shape,colour\n' >"$work/labels.csv"
    sed -n 2,21p "$work/toys.csv" | cut -d, -f2,3,5,6 | sed '1~2s/,[a-z]*$/,/' >>"$work/labels.csv"
    local settings=(--set 'train={ optimizer = "sgd"; rate = 0.1; epochs = 2; keep = "last"; }' --set data.test_share=0
        --set data.validation="$work/toys.csv" --set data.concept_labels="$work/labels.csv")
    nesy 0 train "$work/toys.cfg" --out "$work/alone" "${settings[@]}"
    nesy 3 train "$work/toys.cfg" --out "$work/shared" "${settings[@]}" --set train.micro_batch=2
    holds "$(distance alone shared)" '<' 1e-5
    nesy 0 train "$work/toys.cfg" --out "$work/unweighted" "${settings[@]}" --set train.concept_weight=0
    holds "$(distance alone unweighted)" '>' 1e-3

    sed -i 's/,[^,]*,[^,]*$//' "$work/toys.csv"
    nesy 0 train "$work/toys.cfg" --out "$work/blind" "${settings[@]}"
    same_files alone blind model.safetensors log.csv
    grep -q '"acc_z": null' "$work/blind/metrics.json"
    nesy 0 report "$work/blind" "$work/alone" --format html
}

test_embeddings_must_fit_the_manifest() {
    toys
    refuses 'several concepts need a folder with a file for each' check "$work/toys.cfg" --set egp.proxy.embeddings="$work/toys.npy"
    seq 0 3 | one_hot_npy "$work/embeddings/colour.npy" 4
    refuses "colour.npy: has 4 rows, but $work/toys.csv has 300 rows of data" check "$work/toys.cfg"
    rm "$work/embeddings/colour.npy"
    fails 2 'colour.npy' nesy 2 train "$work/toys.cfg" --out "$work/run"
    nesy 0 train "$work/toys.cfg" --out "$work/run" --set 'egp={ mode = "off"; align = false; }' --set train.max_steps=2
}

test_predict_takes_pictures_folders_and_runs_of_the_first_release() {
    pairs
    nesy 0 train "$work/pairs.cfg" --out "$work/run" --set train.max_steps=2 --set 'data.size=[90, 40]'
    nesy 0 check "$work/run/config.cfg"
    grep -q '90 x 40 x 1 pictures, 5 layers' "$work/out"
    cp "$work/pictures/train-00000.png" "$work/=cmd, \"x\".png"
    (cd "$work" && nesy 0 predict run '=cmd, "x".png' pictures)
    [[ $(sed -n 2p "$work/out") == "\"'=cmd, \"\"x\"\".png\","*,, && $(wc -l <"$work/out") == 242 ]]
    refuses 'missing.png' predict "$work/run" "$work/missing.png"
    refuses 'expected csv or json' predict "$work/run" "$work/pictures" --format dot
    refuses "are NeuroRule's" predict "$work/run" "$work/pictures" --top 3

    nesy 0 predict tests/fixtures/run-1-finished "$work/pairs.csv" --set "data.dir=$sample" --json
    grep -q 'saved without a verdict' "$work/err"
    [[ $(grep -c '"label_probability"' "$work/out") == 120 ]]
    refuses "has no input.json, so data.dir must give the pictures' size" predict tests/fixtures/run-1-finished "$work/pictures"
}
