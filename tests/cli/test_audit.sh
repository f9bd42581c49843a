# shellcheck shell=bash disable=SC2154

audit_counts() {
    nesy 0 audit "${@:3}" --json
    [[ $(shown consistent) == "$1" && $(shown injective) == "$2" ]]
    grep -q '"exact": true' "$work/out"
}

test_the_audit_of_a_config_counts_lists_and_suggests() {
    audit_counts 3 1 "$half"
    audit_counts 6 1 "$half" --set knowledge.concepts.digit=10
    audit_counts 1 1 "$half" --all-worlds --set data.dir=nowhere
    nesy 3 audit "$half"
    grep -q '^  digit 2 as 3, 3 as 2, 4 as 3$' "$work/out"
    grep -q '^  digit 2 as 4, 3 as 1, 4 as 2$' "$work/out"
    [[ $(grep -c 'With good clusters, the labels identify the concepts' "$work/out") == 1 ]]
    nesy 0 audit "$half" --set egp.naming_budget=1
    grep -q 'the identity included: at least 1' "$work/out"
    grep -q 'no shortcut was found within the budget' "$work/out"
}

test_the_audit_leaves_out_what_it_cannot_know_and_counts_given_labels() {
    pairs
    audit_counts 2 2 "$work/pairs.cfg"
    [[ $(shown remedies.injective.examples.kind) == impossible && $(shown remedies.injective.concept_labels.count) == 1 ]]
    sed -i '2s/,0$/,/; 4s/,0$/,1/' "$work/pairs.csv"
    audit_counts 2 2 "$work/pairs.cfg" --set data.test_share=0 --set data.validation="$work/pairs.csv"
    [[ $(shown examples_without_truth) == 1 && $(shown examples_mislabelled) == 1 ]]
    sed -i 's/,[^,]*$//' "$work/pairs.csv"
    audit_counts 2 2 "$work/pairs.cfg"
    [[ $(shown basis) == worlds ]]
    printf 'image,digit\n%s,0\n' "$(sed -n 2p "$work/pairs.csv" | cut -d, -f2)" >"$work/labels.csv"
    audit_counts 1 1 "$work/pairs.cfg" --set data.concept_labels="$work/labels.csv" --set data.test_share=0
}

test_an_ambiguous_run_asks_for_a_picture_and_the_answer_identifies_it() {
    pairs
    nesy 0 train "$work/pairs.cfg" --out "$work/first"
    [[ $(metric first naming.verdict) == ambiguous && $(metric first naming.labels_needed) == 1 ]]
    audit_counts 2 2 "$work/first"
    nesy 0 report "$work/first" --format html
    grep -q 'class="question" data-start="&quot;/.*/pictures/train-' "$work/out"
    grep -q 'id="to_label0".* href="data:image/png,%89%50%4e%47' "$work/out"
    nesy 0 predict "$work/first" "$work/first/to-label.png"
    grep -q 'naming is ambiguous' "$work/err"

    nesy 2 audit "$work/first" --format csv
    local picture digit
    picture=$(grep -o 'pictures/[^"]*' "$work/out")
    digit=$(grep -m1 "$picture" "$work/pairs.csv" | cut -d, -f4)
    sed "2s/\$/$digit/" "$work/out" >"$work/true.csv"
    sed "2s/\$/$((1 - digit))/" "$work/out" >"$work/false.csv"
    for answer in true false; do
        nesy 0 audit "$work/first" --json --set data.concept_labels="$work/$answer.csv"
        echo "$(shown naming.verdict) $(shown naming.contradicted_labels) $(shown injective)"
    done | sort | diff - <(printf 'identified 0 1\nunreliable 1 2\n')
    for answer in true false; do
        nesy 0 train "$work/pairs.cfg" --out "$work/$answer" --set data.concept_labels="$work/$answer.csv"
        [[ $(metric $answer naming.verdict) == identified && ! -e $work/$answer/to-label.png ]]
    done
    holds "$(metric true test.acc_z)" '>' 0.9
    holds "$(metric false test.acc_z)" '<' 0.1
    nesy 0 audit "$work/true" --format csv
    [[ $(tail -n +2 "$work/out") == *"$picture\",\"$digit\"" ]]

    sed 1d "$work/pairs.csv" | cut -d, -f4 | one_hot_npy "$work/digits.npy" 3
    refuses 'its clusters were fitted to other pictures, embeddings or settings' audit "$work/first"
}

test_the_audit_refuses_what_it_cannot_judge() {
    train_tiny 0 plain --set egp.mode=off --set egp.align=false --set train.max_steps=1
    mkdir "$work/begun" && cp "$work/plain/config.cfg" "$work/begun"
    refuses 'has no model.safetensors yet' audit "$work/begun"
    refuses 'not a run folder' audit "$work"
    refuses 'nesy audit is for grounding tasks' audit "$planted"
    refuses 'needs a run folder' audit "$half" --format csv
    refuses 'expected csv' audit "$work/plain" --format xml
    refuses '--all-worlds needs a config' audit "$work/plain" --all-worlds
    refuses 'the audit takes at most 512' audit "$half" --all-worlds --set 'knowledge.concepts={ digit = 5; a = 256; b = 256; }'
}

test_the_audit_covers_several_concepts_relations_and_second_rules() {
    local kand=(--all-worlds --set 'knowledge={ objects = 9; concepts = { shape = 3; colour = 3; }; }' --set 'knowledge.label=
        let pattern(c, figure) = distinct(c[3 * figure .. 3 * figure + 2]);
        let shared(c) = distinct(pattern(c, figure) for figure in 0..2) == 1; shared(shape) or shared(colour)')
    echo 'data = { format = "manifest"; };' >"$work/task.cfg"
    audit_counts 36 36 "$work/task.cfg" "${kand[@]}"
    [[ $(shown remedies.injective.concept_labels.count) == 4 && $(shown remedies.injective.examples.kind) == impossible ]]
    audit_counts 36 36 "$work/task.cfg" "${kand[@]}" \
        --set 'knowledge.extra_labels={ below = "any(shape[i] < colour[i] for i in objects)"; }'
    [[ $(shown remedies.injective.examples.kind) == fewest && $(shown remedies.injective.examples.count) == 1 ]]
    audit_counts 1 1 "$work/task.cfg" --all-worlds --set 'knowledge={ objects = 3; concepts = { shape = 3; colour = 3; }; }' \
        --set 'knowledge.label=sum((colour[i] + 1) * (shape[i] + 4) for i in objects)'

    # a and b belong to one style, c to the other, and d to both. So d stays, a and b may be a, b or d, and c may be c or d.
    audit_counts 18 2 "$work/task.cfg" --all-worlds --set 'knowledge={ objects = 12; fewest_objects = 1;
        concepts = { element = ["a", "b", "c", "d"]; }; values = { label = 2; }; }' \
        --set 'knowledge.label=all(e in [{a, b, d}, {c, d}][label] for e in element)'
    refuses 'need a manifest' check "$half" --set knowledge.fewest_objects=1 --set 'knowledge.label=sum(digit)'
}

test_the_audit_shows_a_person_read_as_a_red_light() {
    echo 'data = { format = "manifest"; };
          knowledge = { objects = 1; concepts = { red = 2; person = 2; }; label = "red[0] or person[0]"; };' >"$work/stop.cfg"
    audit_counts 1 1 "$work/stop.cfg" --all-worlds
    [[ $(shown joint.consistent) == 27 && $(shown joint.exact) == true && $(shown joint.remedies.concept_labels.count) == 3 ]]
    nesy 0 audit "$work/stop.cfg" --all-worlds
    grep -qx '  read red 0, person 1 as red 1, person 0' "$work/out"
    if grep identify "$work/out"; then false; fi

    local both=(audit "$work/stop.cfg" --all-worlds --set 'knowledge.label=[red[0], person[0]]')
    nesy 0 "${both[@]}"
    grep -q 'the labels identify the concepts' "$work/out"
    nesy 0 "${both[@]}" --set "knowledge.concepts={ red = 2; person = 2; a = 250; b = 250; }" \
        --set 'knowledge.label=[red[0], person[0], a[0], b[0]]' --set egp.naming_budget=100000
    grep -q 'Not checked: an object has 2.5e+05 joint values' "$work/out"
    if grep identify "$work/out"; then false; fi
}
