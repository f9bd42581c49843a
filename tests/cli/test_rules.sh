# shellcheck shell=bash disable=SC2154
# Rules that matter: rivals, pruning, ranking, and rules on a finished run.

# quay_scenes PREFIX COUNT BOATS [SED]: boats lie in a row, 8 to 40 apart. Each is moored to its nearer neighbour,
# and beside the other. No pair tells that alone.
quay_scenes() {
    awk -v prefix="$1" -v count="$2" -v n="$3" 'BEGIN {
        state = length(prefix) * 7919 + count
        for (i = 0; i < count; i++) {
            id = "\"" prefix i "\""
            for (b = 0; b < n; b++) {
                state = state * 16807 % 2147483647
                at[b] = (b ? at[b - 1] : 0) + 18 + state % 3200 / 100
                entities = entities sprintf(", {\"id\": %d, \"image_id\": %s, \"category_id\": %d, \"bbox\": [%s, 20, 10, 60]}", b, id, b % 2, at[b])
            }
            for (b = 0; b < n; b++) {
                near = b == 0 ? 1 : b == n - 1 || at[b] - at[b - 1] < at[b + 1] - at[b] ? b - 1 : b + 1
                link = ", {\"image_id\": " id ", \"subject_id\": " b ", \"object_id\": %d, \"predicate_id\": %d}"
                relations = relations sprintf(link, near, 1) (b > 0 && b < n - 1 ? sprintf(link, 2 * b - near, 2) : "")
            }
            images = images sprintf(", {\"id\": %s, \"width\": %d, \"height\": 100}", id, 52 * n + 20)
        }
        print "{\"categories\": [{\"id\": 0, \"name\": \"boat\"}, {\"id\": 1, \"name\": \"ship\"}], \"rel_categories\": [",
            "{\"id\": 3, \"name\": \"holds\"}, {\"id\": 1, \"name\": \"moored to\"}, {\"id\": 2, \"name\": \"beside\"}], \"images\": [",
            substr(images, 2), "], \"annotations\": [", substr(entities, 2), "], \"rel_annotations\": [", substr(relations, 2), "]}"
    }' | sed "${4:-}"
}

# quay_data FOLDER [SED]
quay_data() {
    mkdir -p "$work/$1"
    quay_scenes a 220 6 "${2:-}" >"$work/$1/train.json"
    quay_scenes vv 30 6 "${2:-}" >"$work/$1/validation.json"
    quay_scenes ttt 30 6 "${2:-}" >"$work/$1/test.json"
}

# train_quay RANKS RUN ARGUMENT...
train_quay() {
    [[ -d $work/quay ]] || quay_data quay
    echo 'family = "neurorule"; threads = 1; data = { format = "coco"; dir = "quay"; cache = "cache"; };
        model = { embedding = 4; hidden = [24]; }; rules = { count = 6; max_atoms = 2; induced = 8; }; loss = { choice = 4; };
        phases = { perception = 0.5; hardened = 0.2; }; train = { epochs = 11; batch = 8; rate = 0.02; keep = "last"; };' >"$work/quay.cfg"
    nesy "$1" train "$work/quay.cfg" --out "$work/$2" "${@:3}"
}

test_rules_with_rivals_add_recall_and_act_on_the_finished_run() {
    train_quay 0 run
    [[ $(cut -d, -f1 "$work/run/log.csv" | uniq | xargs) == 'phase perceive joint refine hardened induced' ]]
    ! grep -q '^Too ' "$work/out" || false
    local recall
    recall=$(metric run test.recall_50)
    holds "$recall" '>' "$(metric run baselines.neural_only.recall_50) + 0.1"
    train_quay 0 none --set rules.count=0
    same "$(metric none rules.kept) $(metric none test.recall_50)" "0 $(metric none baselines.neural_only.recall_50)"
    holds "$recall" '>' "$(metric none test.recall_50) + 0.1"

    nesy 0 rules "$work/run"
    cp "$work/out" "$work/rules.txt"
    grep -v '^#' "$work/rules.txt" | head -n 1 | grep -qE '\(_,|, _\)|best '
    sed -n 's/.*, cost //p' "$work/rules.txt" | sort -grc
    holds "$(tail -n 1 "$work/rules.txt" | sed 's/.*, cost //')" '>=' 1
    nesy 2 eval "$work/run" --set rules.file="$work/rules.txt" --json
    same "$(shown test.recall_50)" "$recall"
    grep '^#' "$work/rules.txt" >"$work/no-rules.txt"
    nesy 0 eval "$work/run" --set rules.file="$work/no-rules.txt" --json
    same "$(shown test.recall_50) $(shown rules.kept)" "$(metric run baselines.neural_only.recall_50) 0"

    # What an explanation says of a rule's absence is what a file without it gives.
    nesy 0 explain "$work/run" --image ttt3 --top 1 --triplet '2,moored to,' --json
    local text without triplet
    text=$(shown triplets.0.rules.0.text) without=$(shown triplets.0.rules.0.without.probability)
    triplet="2,moored to,$(shown triplets.0.object)"
    grep -vF "  $text  " "$work/rules.txt" >"$work/less.txt"
    nesy 0 explain "$work/run" --image ttt3 --triplet "$triplet" --json --set rules.file="$work/less.txt"
    holds "$(awk "BEGIN { print ($(shown triplets.0.probability) - $without) ^ 2 }")" '<' 1e-10
    echo '30 beside(x, y) <- ship(x), "moored to"(x, best y)' >"$work/odd.txt"
    nesy 0 explain "$work/run" --image ttt3 --triplet 5,beside,4 --set rules.file="$work/odd.txt"
    grep -q 'without it: probability 0.[0-4].*, no longer predicted; "moored to" wins the pair$' "$work/out"
    echo '0.01 beside(x, y) <- ship(x), "moored to"(x, best y)' >"$work/odd.txt"
    nesy 0 explain "$work/run" --image ttt3 --triplet 5,beside,4 --set rules.file="$work/odd.txt"
    grep -q 'not predicted either way; "moored to" wins the pair$' "$work/out"
    echo '-9 beside(x, y) <- true' >>"$work/odd.txt"
    nesy 0 explain "$work/run" --image ttt3 --triplet 5,beside,4 --set rules.file="$work/odd.txt" --set eval.graph_constraint=false
    grep -q 'not predicted either way; others rank higher$' "$work/out"
    echo 'beside(x, y) <- barge(x)' >"$work/odd.txt"
    fails 2 'odd.txt:1:17: unknown class barge' nesy 2 eval "$work/run" --set rules.file="$work/odd.txt"
}

test_a_rule_defines_a_predicate_without_examples_or_a_new_one() {
    echo 'holds(x, y) <- "moored to"(y, x), ship(x)' >"$work/holds.txt"
    train_quay 0 run --set rules.file="$work/holds.txt" --set train.epochs=4
    nesy 0 explain "$work/run" --image ttt0 --triplet 1,holds,0 --json
    holds "$(awk "BEGIN { print ($(shown triplets.0.probability) - $(shown triplets.0.rules.0.atoms.1.truth)) ^ 2 }")" '<' 1e-10
    terms_add_up
    mv "$work/holds.txt" "$work/new.txt"
    nesy 0 eval "$work/run"

    echo '0.5 new "tied to"(x, y) <- "moored to"(x, y), "moored to"(y, x), not beside(_, x)' >>"$work/new.txt"
    quay_scenes n 1 2 >"$work/two.json"
    nesy 0 predict "$work/run" "$work/two.json" --set rules.file="$work/new.txt" --format csv
    [[ $(grep -c '"tied to"' "$work/out") == 2 && $(grep -c '"holds"' "$work/out") == 1 && $(wc -l <"$work/out") == 6 ]]
    nesy 0 explain "$work/run" --image ttt0 --triplet ',tied to,' --set rules.file="$work/new.txt" --json
    terms_add_up
    nesy 0 eval "$work/run" --set rules.file="$work/new.txt" --json
    grep -q 'cannot score 1 new predicate' "$work/err"
    refuses 'training takes no new predicate' check "$work/quay.cfg" --set rules.file="$work/new.txt"
}

test_induction_and_pruning_agree_over_ranks_and_resume() {
    local short=(--set 'train={ epochs = 2; batch = 44; optimizer = "sgd"; rate = 0.1; }' --set 'phases={ perception = 0.3; hardened = 0.4; }'
        --set 'rules={ prune_above = 0; pairs_per_entity = 2; rate = 0.1; }' --resume) stops=0 status
    train_quay 0 alone "${short[@]}"
    grep -q '^induced: [1-9]' "$work/err"
    train_quay 3 shared "${short[@]}" --set train.micro_batch=5
    holds "$(distance alone shared)" '<' 1e-3
    same "$(metric alone test.recall_50)" "$(metric shared test.recall_50)"
    while status=0 && train_quay 0 broken "${short[@]}" --set train.max_seconds=1e-6 || status=$? && ((status == 75)); do
        ((++stops < 10))
    done
    ((status == 0 && stops == 9))
    same_files alone broken model.safetensors log.csv
}

test_a_scene_of_500_entities_trains_and_is_scored_whole() {
    mkdir "$work/quay"
    quay_scenes a 2 500 >"$work/quay/train.json"
    quay_scenes vv 1 9 >"$work/quay/validation.json"
    quay_scenes ttt 1 500 's/"rel_annotations": \[/&{"image_id": "ttt0", "subject_id": 0, "object_id": 499, "predicate_id": 1},/' >"$work/quay/test.json"
    train_quay 0 run --set train.epochs=6 --set rules.induced=1
    grep -q '^Pruning left out the pairs of 1 relation, which count as missed' "$work/out"
    grep -q '^Too little data to learn rules: training has 1996 triplets' "$work/out"
    grep -q '^Too few steps to learn rules: 6 steps' "$work/out"
    same "$(metric run dropped.test.surplus_entity) $(metric run test.pruned_relations)" '0 1'
    echo '9 beside(x, y) <- "moored to"(x, z), "moored to"(z, w), "moored to"(w, y)' >"$work/chain.txt"
    nesy 0 explain "$work/run" --image ttt0 --triplet 499,beside, --set rules.file="$work/chain.txt" --json
    terms_add_up
    [[ $(shown warnings.0) == 'Too little data'* ]]
    refuses 'whose pair rules.pairs_per_entity keeps' explain "$work/run" --image ttt0 --triplet 0,,499
}

test_a_run_starts_from_a_finished_one_with_other_names_or_rules() {
    train_quay 0 first --set train.epochs=5
    local still=(--set train.init="$work/first" --set rules.count=0 --set train.epochs=1 --set train.rate=1e-12 --set rules.rate=0)
    # The lists are in another order, holds is gone, and a class is new.
    quay_data other 's/{"id": 0, "name": "boat"}, \({[^}]*}\)/{"id": -1, "name": "raft"}, \1, {"id": 0, "name": "boat"}/; s/{"id": 3, "name": "holds"}, //;
        s/"predicate_id": 1/"predicate_id": 5/g; s/"id": 1, "name": "moored to"/"id": 5, "name": "moored to"/'
    train_quay 2 second "${still[@]}" --set data.dir="$work/other"
    grep -q 'which has 2 of the 3 classes and 2 of the 2 predicates' "$work/err"
    for key in test.recall_50 baselines.neural_only.recall_50 rules.kept; do
        same "$(metric second $key)" "$(metric first $key)"
    done
    echo '-2 beside(x, y) <- beside(x, _)' >"$work/edited.txt"
    train_quay 0 third "${still[@]}" --set rules.file="$work/edited.txt"
    nesy 0 rules "$work/third"
    [[ $(grep -vc '^#' "$work/out") == 1 && $(tail -n 1 "$work/out") == '-2  beside(x, y) <- beside(x, _)  #'* ]]
    refuses "model.hidden must be that run's" check "$work/quay.cfg" --set train.init="$work/first" --set 'model.hidden=[8]'
    refuses 'has more layers than model.hidden' check "$work/quay.cfg" --set train.init="$work/first" --set 'model.hidden=[]'
    refuses 'is no finished NeuroRule run' check "$work/quay.cfg" --set train.init=tests/fixtures/run-1-finished
    fails 2 'was trained on' train_quay 0 leak --set train.init="$work/first" --set data.test="$work/quay/train.json" \
        --set data.train="$work/quay/test.json"
    rm -r "$work/first"
    nesy 0 eval "$work/second"
}

test_unseen_predicates_are_calibrated_without_their_annotations() {
    echo 'predicate: beside' >"$work/split.txt"
    echo '{"classes": {"boat": [1, 0, 0], "ship": [0, 1, 0]},
        "predicates": {"holds": [0, 0, 1], "moored to": [1, 0, 0], "beside": [1, 1, 0]}}' >"$work/embeddings.json"
    local open=(--set open.split="$work/split.txt" --set open.embeddings="$work/embeddings.json" --set train.epochs=4 --set loss.choice=1)
    train_quay 0 plain "${open[@]}" --set open.seen_cost=0
    train_quay 0 tight "${open[@]}" --set open.seen_cost=0.05
    train_quay 0 loose "${open[@]}" --set open.seen_cost=0.5
    same_files plain tight log.csv
    # An epoch has 28 steps, and the first two phases 72, so the rate is then at 28 / 72.
    train_quay 0 warm "${open[@]}" --set open.warm_up=1
    first_rate() { sed -n 2p "$work/$1/log.csv" | cut -d, -f7; }
    holds "$(awk "BEGIN { print ($(first_rate warm) / $(first_rate plain) - 28 / 72) ^ 2 }")" '<' 1e-4
    holds "$(metric tight validation.seen.recall_50)" '>=' 0.95
    holds "$(metric loose validation.seen.recall_50)" '>=' 0.5
    holds "$(metric loose validation.seen.recall_50)" '<' 0.95
    holds "$(metric tight test.unseen.recall_50)" '>' 0.3
    holds "$(metric loose test.unseen.recall_50)" '>' 0.5
    holds "$(metric loose test.unseen.recall_50)" '>' "$(metric tight test.unseen.recall_50)"
    quay_scenes vv 30 6 's/"predicate_id": 2/"predicate_id": 2, "object_id": 0/g; s/"object_id": [0-9]*, \("predicate_id": 2\)/\1/g' >"$work/quay/validation.json"
    train_quay 0 blind "${open[@]}" --set open.seen_cost=0.05
    same "$(metric blind test.unseen.recall_50)" "$(metric tight test.unseen.recall_50)"
}
