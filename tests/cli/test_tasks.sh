# shellcheck shell=bash disable=SC2154

few_scenes=(--set data.train_examples=41 --set data.validation_examples=1 --set data.test_examples=5
    --set 'data.size=[12]' --set threads=1)

test_tasks_have_their_known_shortcuts() {
    audit_counts 6 2 conf/mnadd-evenodd-five.cfg
    audit_counts 1 1 conf/mnlogic.cfg
    audit_counts 1 1 conf/objectmath.cfg "${few_scenes[@]}"
    audit_counts 1 1 conf/kand-logic.cfg "${few_scenes[@]}" --set data.train_examples=1000
    audit_counts 36 36 conf/kand-logic.cfg "${few_scenes[@]}" --set data.train_examples=1000 --set data.extra_label_examples=0
}

test_tasks_are_drawn_alike_on_any_number_of_ranks() {
    local quick=(conf/monumai-generated.cfg "${few_scenes[@]}" --set data.train= --set 'model.channels=[4]'
        --set 'egp={ mode = "off"; align = false; }' --set train.epochs=2)
    nesy 0 train "${quick[@]}" --out "$work/run" --set train.max_steps=2
    fails 2 'the data has changed' nesy 0 train "${quick[@]}" --out "$work/run" --resume \
        --set data.concept_labels="$(printf 'image,element\n0,fronton\n' >"$work/known.csv" && echo "$work/known.csv")"
    # Resuming compares every training pixel with the checkpoint's fingerprint.
    nesy 3 train "${quick[@]}" --out "$work/run" --resume
    grep -q resum "$work/err"
}

test_tasks_export_pictures_that_a_run_can_predict() {
    local task=(conf/objectmath.cfg "${few_scenes[@]}" --set 'egp={ mode = "off"; align = false; }')
    nesy 0 check "${task[@]}" --out "$work/pictures"
    [[ -s $work/pictures/scenes.png ]]
    refuses 'is not empty' check "${task[@]}" --out "$work/pictures"
    refuses 'for grounding tasks' check conf/neurorule-planted.cfg --out "$work/scenes"
    nesy 0 train "${task[@]}" --out "$work/run" --set 'model.channels=[4]' --set train.epochs=1
    nesy 0 predict "$work/run" "$work/pictures/test.csv" --format csv
    [[ $(wc -l <"$work/out") == 16 ]]
}

test_tasks_take_the_answers_that_the_audit_asks_for() {
    local task=(conf/monumai-generated.cfg "${few_scenes[@]}" --set data.train= --set 'model.channels=[8, 16]'
        --set 'knowledge={ objects = 3; concepts = { element = ["fronton", "ojo-de-buey"]; }; values = { label = 2; }; }'
        --set 'knowledge.label=distinct(element) == 1' --set train.epochs=12 --set train.batch=8 --set train.rate=0.003
        --set data.train_examples=100 --set data.validation_examples=40 --set 'egp.proxy={ channels = [4, 8]; epochs = 8; batch = 16; umap_epochs = 30; neighbours = 10; }')
    nesy 0 train "${task[@]}" --out "$work/run"
    [[ $(metric run naming.verdict) == ambiguous ]]
    nesy 0 audit "$work/run" --format csv
    sed '2s/$/fronton/' "$work/out" >"$work/known.csv"
    nesy 0 train "${task[@]}" --out "$work/answered" --set data.concept_labels="$work/known.csv" --set train.init="$work/run"
    [[ $(metric answered naming.verdict) == identified ]]
}
