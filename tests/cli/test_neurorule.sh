# shellcheck shell=bash disable=SC2154
# Training and scoring NeuroRule.

test_neurorule_recovers_the_planted_rules_and_one_with_a_rival() {
    nesy 0 train conf/neurorule-planted-rival.cfg --out "$work/run" --set threads=1
    grep -q '^test: 500 scenes with relations; predcls, singlempo protocol' "$work/out"
    recovers_planted_rules run "$planted_rival" >"$work/figures"
    for baseline in neural_only rules_only frequency chance; do
        holds "$(metric run test.recall_50)" '>' "$(metric run baselines.$baseline.recall_50) + 0.05"
    done
}

test_neurorule_agrees_over_ranks_threads_and_micro_batches() {
    local deep=(--set rules.depth=2 --set rules.detach=false --set rules.max_pairs=30 --set loss.class_weights=true)
    train_scenes 0 alone "${deep[@]}"
    train_scenes 3 shared "${deep[@]}"
    train_scenes 2 cut "${deep[@]}" --set train.micro_batch=2
    train_scenes 0 threaded "${deep[@]}" --set threads=2
    for run in shared cut threaded; do
        holds "$(distance alone $run)" '<' 1e-4
        same "$(metric alone test.recall_50)" "$(metric $run test.recall_50)"
    done
    train_scenes 0 other "${deep[@]}" --set seed=2
    holds "$(distance alone other)" '>' 1e-1
}

test_neurorule_resumes_after_every_step_of_every_phase() {
    local best=(--set train.keep=best --set train.optimizer=adamw --resume) stops=0 status
    train_scenes 0 unbroken "${best[@]}"
    [[ $(cut -d, -f1 "$work/unbroken/log.csv" | uniq | xargs) == 'phase perceive joint refine hardened' ]]
    while status=0 && train_scenes 0 broken "${best[@]}" --set train.max_seconds=1e-6 || status=$? && ((status == 75)); do
        ((++stops < 15))
    done
    ((status == 0 && stops == 14))
    same_files unbroken broken model.safetensors log.csv vocabulary.json

    train_scenes 0 broken "${best[@]}" --set train.epochs=6
    [[ $(cut -d, -f1 "$work/broken/log.csv" | uniq | xargs) == 'phase perceive joint refine hardened' ]]
    [[ $(metric broken train.steps) == 30 ]]
    fails 2 'cannot resume' train_scenes 0 broken "${best[@]}" --set train.epochs=7 --set rules.depth=2
}

test_neurorule_is_hardened_when_cut_short_and_eval_repeats_its_scores() {
    train_scenes 0 run --set train.max_steps=6
    holds "$(metric run rules.kept)" '>' 0
    nesy 2 eval "$work/run" --json
    for key in test.mean_recall_50 before_hardening.ng_recall_50 validation.baselines.rules_only.recall_20 dropped.test.overlapping; do
        same "$(shown $key)" "$(metric run $key)"
    done
    refuses 'predicate 6 is "b6" in the data, but "h0" in the model' eval "$work/run" --set data.base_predicates=7
    refuses 'only a model that was trained for sgcls' eval "$work/run" --set task=sgcls --set data.planted_features=4
}

test_neurorule_learns_classes_and_works_from_detections() {
    local settings=(--set threads=1 --set 'data={ train_scenes = 300; validation_scenes = 20; test_scenes = 50; planted_features = 8;
        planted_detections = true; }' --set train.epochs=3 --set rules.count=24)
    for task in sgcls sgdet; do
        nesy 0 train "$planted" --out "$work/$task" "${settings[@]}" --set task=$task
        holds "$(metric $task test.ap50)" '>' 0.6
        holds "$(metric $task test.recall_50)" '>' "3 * $(metric $task baselines.frequency.recall_50)"
        [[ $(metric $task test.protocol) == "$task, "* ]]
    done
    nesy 0 eval "$work/sgdet" --set task=predcls --json
    holds "$(shown test.recall_50)" '>' "$(metric sgdet test.recall_50)"
}

test_each_literal_equation_is_an_option_that_changes_the_model() {
    train_scenes 0 usual
    for option in rules.exists=literal rules.bias=false loss.sparsity=sum loss.negatives=false loss.semantic=0 \
        rules.mine=false rules.detach=false loss.choice=1 train.schedule=constant; do
        train_scenes 0 changed --set $option --overwrite
        holds "$(distance usual changed)" '>' 1e-6
    done
    nesy 0 train "$planted" --out "$work/linear" "${few_planted[@]}" --set 'model.hidden=[]' --set rules.max_atoms=2
    holds "$(metric linear test.recall_50)" '>' "$(metric linear baselines.chance.recall_50)"
}

test_a_fixed_fusion_keeps_its_gain_and_templates_can_follow_frequency() {
    train_scenes 0 run --set rules.trust=0.25 --set rules.learn_fusion=false --set rules.count=50 --set rules.by_frequency=true
    [[ $(metric run rules.templates) == 50 ]]
    nesy 0 rules "$work/run"
    [[ $(sed -n 's/^# .*: gain //p' "$work/out" | sort -u) == 0.25 ]]
    train_scenes 0 even --set rules.count=50 --set train.max_steps=1
    [[ $(metric even rules.templates) == 48 ]]
}

test_mirroring_swaps_the_named_predicates() {
    # In these scenes every part is off centre, so the model can tell a mirrored scene from a real one.
    train_street plain --set train.epochs=2
    train_street flipped --set train.epochs=2 --set train.mirror=true
    train_street swapped --set train.epochs=2 --set train.mirror=true --set 'train.mirror_swaps=has, wear'
    holds "$(distance plain flipped)" '>' 1e-3
    holds "$(distance flipped swapped)" '>' 1e-3
    train_street long --set train.mirror=true --set 'train.mirror_swaps=has, wear'
    [[ $(metric long baselines.neural_only.recall_50) == 1 ]]
    refuses 'expected predicates in twos' check "$work/street.cfg" --set train.mirror=true --set train.mirror_swaps=has
    refuses 'wears' check "$work/street.cfg" --set train.mirror=true --set 'train.mirror_swaps=has, wears'
}

# open_street RUN SPLIT_LINE EDIT ARGUMENT...: the sed script EDIT changes the training and validation scenes.
open_street() {
    [[ -d $work/street ]] || train_street closed --set train.max_steps=1
    echo "$2" >"$work/split.txt"
    echo '{"classes": {"person": [1, 0, 0], "rain coat": [0, 1, 0], "hood": [0, 1, 1]},
        "predicates": {"wear": [1, 0, 1], "has": [1, 1, 0]}}' >"$work/embeddings.json"
    street_scenes a 8 | sed -z "$3" >"$work/street/train.json"
    street_scenes v 2 | sed -z "$3" >"$work/street/validation.json"
    nesy 0 train "$work/street.cfg" --out "$work/$1" --set open.split="$work/split.txt" --set rules.count=8 \
        --set open.embeddings="$work/embeddings.json" --set train.epochs=8 "${@:4}"
}

test_training_sees_nothing_of_held_out_names() {
    local reversed='s/"subject_id": 2, "object_id": 3/"subject_id": 3, "object_id": 2/g'
    weights() { nesy 0 rules "$work/$1" && sed 's/ *# support.*//' "$work/out"; }
    for line in 'predicate: has' 'class: hood'; do
        open_street first "$line" '' --overwrite --set task=sgcls
        open_street second "$line" "$reversed" --overwrite --set task=sgcls
        same_files first second log.csv
        same "$(weights first)" "$(weights second)"
        [[ $(metric first test.unseen.recall_50) == [01]* ]]
    done
    open_street third 'class: hood' 's/"subject_id": 1, "object_id": 2/"subject_id": 2, "object_id": 1/g' --set task=sgcls
    ! cmp -s "$work/first/log.csv" "$work/third/log.csv" || false
}

test_an_unseen_predicate_keeps_its_written_rule() {
    train_street closed --set train.max_steps=1
    echo '9 has(x, y) <- "rain coat"(x), hood(y)' >"$work/has.txt"
    open_street run 'predicate: has' '' --set rules.file="$work/has.txt" --set train.epochs=30
    nesy 0 rules "$work/run"
    grep -qE '^ 9 +has\(x, y\) <- "rain coat"\(x\), hood\(y\) +# support 2.0, precision 1.00; a definition' "$work/out"
    [[ $(metric run test.unseen.recall_50) == 1 && $(metric run test.seen.recall_50) == 1 ]]
    [[ $(metric run baselines.rules_only.unseen.recall_50) == 1 && $(metric run baselines.frequency.unseen.recall_50) == 0 ]]
    nesy 0 eval "$work/run" --json
    [[ $(shown baselines.rules_only.unseen.recall_50) == 1 ]]
}

test_train_and_eval_say_what_was_dropped() {
    train_street run --set train.max_steps=1 --set data.max_entities=2
    grep -q '^dropped from test: relations of a dropped entity: 4$' "$work/out"
    same "$(metric run dropped.train.surplus_entity)" 8
    holds "$(metric run test.ng_recall_50)" '<' 0.34
    street_scenes a 3 | sed 's/"a2"/"new"/g; s/\[11, 5,/[11, 6,/' >"$work/other.json"
    nesy 2 eval "$work/run" --set data.test="$work/other.json"
    grep -q '^The test figures are of the clean part: 1 of 3 images' "$work/out"
}

test_neurorule_refuses_settings_that_cannot_work() {
    refuses 'task: sgdet needs detections' check "$planted" --set task=sgdet
    refuses 'task: sgcls tells classes from features' check "$planted" --set task=sgcls
    refuses 'fewer than one rule for each of the 12 predicates' check "$planted" --set rules.count=11
    refuses 'rules.count' check "$planted" --set rules.count=1001
    refuses 'makes 1.1 of the steps' check "$planted" --set phases.perception=0.8
    refuses 'the rules would never count' check "$planted" --set rules.learn_fusion=false
    refuses 'train.rate: must be above 0' check "$planted" --set train.rate=0
    fails 2 'conf/../data/vrd' nesy 3 check conf/neurorule-vrd.cfg
    fails 1 'stopped being finite' train_scenes 2 wild --set train.rate=1e30
}
