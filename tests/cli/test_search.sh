# shellcheck shell=bash disable=SC2154
# The default recipe, on configs that name only data and knowledge.

plainly=(--set egp.mode=off --set egp.align=false)
briefly=(--set train.epochs=8 --set train.batch=16 --set 'model={ channels = [16, 32]; dropout = 0.1; }')

# digits NAME EXAMPLES KNOWLEDGE DIGITS=LABEL...: a task on the sample's pictures, with their digits as z.
digits() {
    "$build/sample-manifest" "$sample" train "$work/$1-train.csv" "$2" "${@:4}"
    "$build/sample-manifest" "$sample" test "$work/$1-test.csv" 200 "${@:4}"
    sed -i '1s/digit/z/' "$work/$1"-{train,test}.csv
    echo "data = { format = \"manifest\"; train = \"$1-train.csv\"; test = \"$1-test.csv\"; }; knowledge = { $3 };" >"$work/$1.cfg"
}

half_of_digits() {
    digits half "$1" 'objects = 2; concepts = { z = 5; }; label = "sum(z)";' 0,0=0 0,1=1 1,0=1 2,3=5 3,2=5 2,4=6 4,2=6
}

test_the_search_passes_the_shortcut_on_vectors_of_any_kind() {
    for kind in repeats lengths offsets; do
        vectors $kind 600
        train_on 0 $kind $kind
        holds "$(metric $kind test.acc_z)" '>=' 0.98
        [[ $(metric $kind naming.verdict) == identified && $(metric $kind search.chosen) == mixture ]]
    done
    grep -q '^named,1,[0-9]*,[^,]*,-\?[0-9]' "$work/offsets/log.csv"
    holds "$(metric offsets train.steps)" '>=' 300
}

test_the_search_passes_the_shortcut_on_pictures_though_one_label_in_seven_is_wrong() {
    half_of_digits 420
    awk -F, -v OFS=, 'NR > 1 && int(NR / 2) % 7 == int(NR / 14) % 7 { $3 = ($3 + 5) % 7 } 1' "$work/half-train.csv" >"$work/noisy.csv"
    train_on 2 half run "${briefly[@]}" --set data.train="$work/noisy.csv"
    holds "$(metric run test.acc_z)" '>' 0.85
    holds "$(metric run traffic.exchange.calls)" '>' 0
}

# successes RUN ARGUMENT...: on how many of eight seeds the task `offsets` ends past the shortcut.
successes() {
    local seed count=0
    for seed in {1..8}; do
        train_on 0 offsets "$1$seed" --set seed="$seed" --set 'model={ feature_hidden = [32]; dropout = 0; }' "${@:2}"
        count=$(awk "BEGIN { print $count + ($(metric "$1$seed" test.acc_z) > 0.9) }")
    done
    echo "$count"
}

test_the_egp_term_alone_escapes_the_shortcut_with_naming_and_search_off() {
    vectors offsets 300
    local chains=(--set 'method={ name = "a2g"; a2g = { heat = 6; }; }' --set egp.align=false --set train.keep=last)
    holds "$(successes without "${chains[@]}" --set egp.mode=off)" '<=' 2
    holds "$(successes with "${chains[@]}" --set egp.weight=0.3 --set egp.proxy.encoder=autoencoder)" '>=' 6
    [[ $(metric with1 naming.explained) == other ]]
}

test_the_label_prior_alone_escapes_the_shortcut() {
    vectors offsets 300
    local alone=(--set egp.warm_start=0 --set egp.mode=off)
    holds "$(successes without "${alone[@]}" --set search.label_prior=false)" '<=' 2
    holds "$(successes with "${alone[@]}")" == 8
}

test_the_search_finds_a_rare_value_in_bags_of_varying_size() {
    digits bags 240 'objects = 4; fewest_objects = 2; concepts = { z = 2; }; label = "any(z)";' \
        0,2=0 3,4,5=0 6,2=0 1,6=1 7,8,9,0=0 2,1,3=1 4,5,6,1=1
    sed -i '2,$s/,[02-9]$/,0/' "$work"/bags-{train,test}.csv
    train_on 0 bags run "${briefly[@]}"
    holds "$(metric run proxy.purity)" '>' 0.97
    holds "$(metric run test.f1_z)" '>' 0.92
}

test_several_concepts_of_one_vector_train_by_default() {
    toys
    sed -i '/^egp/d; /^model/d; /^train/d' "$work/toys.cfg"
    train_on 3 toys toys
    holds "$(metric toys test.acc_z)" '>=' 0.98
    vectors drive 600
    train_on 0 drive drive
    holds "$(metric drive test.acc_y)" '>' 0.95
    [[ $(metric drive naming.verdict) == ambiguous ]]
}

test_groundings_that_tie_are_ambiguous_until_the_asked_label_is_given() {
    vectors evenodd 1000
    train_on 0 evenodd first
    holds "$(metric first test.acc_z_renamed)" '>' 0.98
    [[ $(metric first naming.verdict) == ambiguous && $(metric first naming.labels_needed) == 1 ]]
    nesy 0 audit "$work/first" --format csv
    local row value
    row=$(tail -n 1 "$work/out" | cut -d, -f2)
    value=$(sed -n "$((row + 2))s/.*,//p" "$work/evenodd-train.csv")
    # The other grounding reads each value as five more, and follows a label that says so.
    for shift in 0 5; do
        printf 'image,row,z\nevenodd-train.npy,%d,%d\n' "$row" $(((value + shift) % 10)) >"$work/labels.csv"
        train_on 0 evenodd "labelled$shift" --set data.concept_labels="$work/labels.csv"
        [[ $(metric "labelled$shift" naming.verdict) == identified ]]
    done
    holds "$(metric labelled0 test.acc_z)" '>' 0.98
    holds "$(metric labelled5 test.acc_z)" '<' 0.02
}

test_1_and_3_ranks_choose_the_same_candidate_also_between_groundings_that_tie() {
    vectors evenodd 500
    half_of_digits 210
    for task in evenodd half; do
        train_on 0 $task ${task}1 --set train.max_steps=1
        train_on 3 $task ${task}3 --set train.max_steps=1
        same_choice ${task}1 ${task}3
    done
}

test_where_the_features_show_nothing_the_default_is_the_plain_semantic_loss() {
    vectors noise 300
    train_on 0 noise default
    [[ $(metric default search.chosen) == plain && $(metric default naming.verdict) == unreliable ]]
    holds "$(metric default search.egp_share)" == 0
    holds "$(metric default search.information.clusters)" '<' 0.05
    train_on 0 noise plain "${plainly[@]}"
    same_files default plain model.safetensors
}

test_named_embeddings_are_a_candidate_and_win_where_the_features_show_nothing() {
    vectors noise 300
    tail -n +2 "$work/noise-train.csv" | cut -d, -f5 | one_hot_npy "$work/hints.npy" 5
    local hints=(--set egp.proxy.embeddings="$work/hints.npy" --set egp.proxy.encoder=autoencoder --set train.max_steps=1)
    train_on 0 noise searched "${hints[@]}" --set egp.search=true
    [[ $(metric searched search.chosen) == clusters && $(metric searched naming.tied) == 1 ]]
    # The clusters are right, but the model sees only noise.
    [[ $(metric searched naming.verdict) == unreliable ]]
    train_on 0 noise named "${hints[@]}"
    [[ $(metric named proxy.encoder) == imported ]]
}

test_the_search_reads_no_true_concept() {
    vectors evenodd 300
    train_on 0 evenodd true --set search.baselines=always --set train.epochs=4
    awk -F, -v OFS=, 'NR > 1 { $5 = NR % 10 } 1' "$work/evenodd-train.csv" >"$work/false.csv"
    train_on 0 evenodd false --set search.baselines=always --set train.epochs=4 --set data.train="$work/false.csv"
    same_files true false model.safetensors log.csv
}

test_a_run_stopped_at_every_step_of_its_search_equals_an_unbroken_one() {
    half_of_digits 70
    local settings=(--set 'search={ baselines = "always"; rounds = 1; plain_share = 0.5; }' --set train.epochs=2
        --set train.batch=32 --set 'model.channels=[4, 8]' --set egp.search=true --set egp.proxy.epochs=1) stops=''
    train_on 0 half unbroken "${settings[@]}"
    until train_on 0 half broken "${settings[@]}" --resume --set train.max_seconds=1e-6; do
        (($? == 75))
        stops+=$(grep -o 'of the [a-z]*,' "$work/err")
    done
    [[ $stops == *'of the plain,'*'of the autoencoder,'*'of the classifier,'* ]]
    same_files unbroken broken model.safetensors checkpoint.safetensors log.csv clusters.csv
    events_match_log broken
    nesy 0 report "$work/broken" --format html
}

test_the_search_takes_a_handful_of_examples_and_more_ranks_than_examples() {
    vectors offsets 12
    for examples in 1 2 12; do
        head -n $((2 * examples + 1)) "$work/offsets-train.csv" >"$work/few.csv"
        train_on 3 offsets "run$examples" --set data.train="$work/few.csv" --set data.validation="$work/offsets-test.csv" \
            --set train.epochs=1
        [[ $(metric "run$examples" naming.verdict) != identified ]]
    done
}

test_a_stopped_run_of_the_first_defaults_resumes_by_its_own_recipe() {
    cp -r tests/fixtures/defaults-1/. "$work"
    train_on 0 offsets stopped --resume --set train.max_steps=10
    grep -q 'classifier: resumed at step 6' "$work/err"
    train_on 0 offsets stopped --resume
    cut -d, -f1-3,8 "$work/stopped/log.csv" | diff - "$work/phases.csv"
    train_on 0 offsets again --set defaults=1
    holds "$(distance stopped again)" '<' 1e-3
    fails 2 'other settings: defaults (1, now 2)' train_on 0 offsets stopped --resume --set defaults=2
}

test_keys_of_softensg_or_of_the_papers_proxy_bring_their_recipe_with_them() {
    vectors offsets 40
    has() { grep -qx " *$2;" "$work/$1/config.cfg"; }
    train_on 0 offsets sampler --set train.max_steps=1 --set egp.mode=sampling
    train_on 0 offsets cooled --set train.max_steps=1 --set method.cooling=exp --set egp.proxy.restarts=2 --set train.rate_decay=0.9
    has sampler 'name = "softensg"'
    has sampler 'search = true'
    for setting in 'name = "softensg"' 'search = false' 'schedule = "constant"' 'weight = 1'; do has cooled "$setting"; done
    train_on 0 offsets mixed --set defaults=1 --set egp.search=true --set train.max_steps=1
    train_on 0 offsets mixed --set defaults=1 --set egp.search=true --resume
}

test_the_search_takes_constant_vectors_and_a_constant_label() {
    vectors offsets 60
    awk -F, -v OFS=, 'NR > 1 { $4 = 4 } 1' "$work/offsets-train.csv" >"$work/same-label.csv"
    printf '0\n%.0s' {1..120} | one_hot_npy "$work/flat.npy" 1
    truncate -s 128 "$work/flat.npy" && truncate -s $((128 + 4 * 120)) "$work/flat.npy"
    sed 's/offsets-train.npy/flat.npy/' "$work/offsets-train.csv" >"$work/same-vector.csv"
    for kind in label vector; do
        train_on 0 offsets $kind --set data.train="$work/same-$kind.csv" --set data.test= --set train.epochs=2
        [[ $(metric $kind naming.verdict) != identified ]]
        holds "$(metric $kind search.information.mixture)" '>' -0.1
    done
}
