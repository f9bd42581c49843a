# shellcheck shell=bash disable=SC2154,SC2034
# Small NeuroRule runs, for the command-line tests.

planted=conf/neurorule-planted.cfg
planted_rival='h6(x, y) <- b0(x, y), not b1(_, y)'

few_planted=(--set threads=1 --set 'data={ train_scenes = 29; validation_scenes = 7; test_scenes = 9; }' --set 'rules={ count = 48; min_cost = 0.0; }'
    --set 'train={ epochs = 3; batch = 7; optimizer = "sgd"; rate = 0.05; keep = "last"; }')

# train_scenes RANKS RUN ARGUMENT...: 15 SGD steps through all four phases. The last batch of an epoch
# has 1 scene, so ranks are idle.
train_scenes() {
    nesy "$1" train $planted --out "$work/$2" "${few_planted[@]}" --set model.dropout=0.2 --set 'model.hidden=[16]' "${@:3}"
}

street_categories='"categories": [{"id": 1, "name": "person"}, {"id": 2, "name": "rain coat"}, {"id": 3, "name": "hood"}]'

declare -gA street_tops=([a]=1 [v]=2 [t]=0) # so that no two splits show one picture

# street_scenes PREFIX COUNT: in each, a person wears a coat that has a hood, and so wears the hood.
street_scenes() {
    local i part top=${street_tops[$1]} images='' entities='' relations=''
    for ((i = 0; i < $2; i++)); do
        images+=", {\"id\": \"$1$i\", \"width\": 200, \"height\": 100}"
        for part in 1 2 3; do
            entities+=", {\"id\": $part, \"image_id\": \"$1$i\", \"category_id\": $part, \"features\": [$((part - 2))],
                \"bbox\": [$((i + 9 * part)), $((top + 4 * part)), $((90 - 20 * part)), $((99 - 25 * part))]}"
        done
        for part in 121 232 131; do
            relations+=", {\"image_id\": \"$1$i\", \"subject_id\": ${part:0:1}, \"object_id\": ${part:1:1},
                \"predicate_id\": ${part:2:1}}"
        done
    done
    echo "{$street_categories, \"rel_categories\": [{\"id\": 1, \"name\": \"wear\"}, {\"id\": 2, \"name\": \"has\"}],
        \"images\": [${images#,}], \"annotations\": [${entities#,}], \"rel_annotations\": [${relations#,}]}"
}

# train_street RUN ARGUMENT...: with one written rule, unless an argument says otherwise.
train_street() {
    mkdir -p "$work/street"
    street_scenes a 8 >"$work/street/train.json"
    street_scenes v 2 >"$work/street/validation.json"
    street_scenes t 2 >"$work/street/test.json"
    echo '2 wear(A, C) :- has(B, C), wear(A, B), "rain coat"(B).' >"$work/rules.txt"
    echo 'family = "neurorule"; threads = 1; data = { format = "coco"; dir = "street"; cache = "cache"; };
        model = { embedding = 8; hidden = [16]; }; rules = { count = 0; file = "rules.txt"; };
        train = { epochs = 30; batch = 4; rate = 0.05; };' >"$work/street.cfg"
    nesy 0 train "$work/street.cfg" --out "$work/$1" "${@:2}"
}

shown() { "$build/test-tool" get "$work/out" "$1"; }

# The terms of the first triplet, as its JSON gives them, make its logit.
terms_add_up() {
    local r term sum
    sum="$(shown triplets.0.perception.contribution) + $(shown triplets.0.biases)"
    sum+=" + $(shown triplets.0.other_rules.contribution) - ($(shown triplets.0.logit))"
    for ((r = 0; ; r++)); do
        term=$(shown "triplets.0.rules.$r.contribution") || break
        sum+=" + $term"
    done
    ((r > 0)) && holds "$(awk "BEGIN { print ($sum) ^ 2 }")" '<' 1e-9
}

# recovers_planted_rules RUN [RULE OF h6]: each head's first rule is the planted one, and the random head is at chance.
recovers_planted_rules() {
    nesy 0 rules "$work/$1"
    awk '$2 ~ /^h[0-46]\(/ && !seen[$2]++ && $1 > 0 { sub(/ *#.*/, ""); $1 = ""; print }' "$work/out" | sort | diff - <(printf ' %s\n' \
        'h0(x, y) <- b0(y, x)' 'h1(x, y) <- b1(x, y), b2(x, y)' 'h2(x, y) <- class0(x), b2(x, y)' \
        'h3(x, y) <- b0(x, z), b3(z, y)' 'h4(x, y) <- b1(x, z), b4(w, z), b5(w, y)' "${@:2}")
    local name precision share heads=0
    while read -r name precision share; do
        if [[ $name == h5 ]]; then holds "$precision" '<' "1.2 * $share"; else holds "$precision" '>=' 0.99; fi
        echo "Figure: $1, $name: average precision $precision, on $share of the pairs"
        ((++heads))
    done < <("$build/test-tool" precision "$work/$1" | grep '^h')
    ((heads == 5 + $#))
}

scenes=tests/cli/small_scenes.cfg
small_scenes=(--set threads=1)

# train_vision RANKS RUN ARGUMENT...: 8 SGD steps through all four phases. The last batch of an epoch has 1 scene.
train_vision() {
    nesy "$1" train $scenes --out "$work/$2" "${small_scenes[@]}" --set rules.count=12 \
        --set 'phases={ perception = 0.5; refine = 0.125; hardened = 0.125; }' \
        --set 'train={ epochs = 4; batch = 6; optimizer = "sgd"; rate = 0.02; keep = "last"; warm_up_steps = 2; mirror = true; }' "${@:3}"
}

# loss_gap RUN RUN: the largest relative difference between the losses of their logs.
loss_gap() {
    awk -F, 'FNR == 1 { for (i = 1; i <= NF; i++) if ($i == "loss") at = i; next }
        NR == FNR { first[FNR] = $at; next }
        { gap = $at / first[FNR] - 1; gap = gap < 0 ? -gap : gap; worst = gap > worst ? gap : worst }
        END { print worst + 0 }' "$work/$1/log.csv" "$work/$2/log.csv"
}
