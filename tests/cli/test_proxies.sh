# shellcheck shell=bash disable=SC2154
# The proxies' encoders, and their binding to concepts.

few_solids=(conf/objectmath.cfg --set threads=1 --set 'model.channels=[4]' --set train.epochs=1
    --set 'data={ train_examples = 21; validation_examples = 5; test_examples = 5; size = [12]; }'
    --set 'egp.proxy={ channels = [4]; epochs = 2; batch = 10; cutout = 8; umap_epochs = 10; neighbours = 8; }')

few_figures=(conf/kand-logic.cfg --set threads=1 --set 'model.channels=[4]' --set train.epochs=1
    --set 'data={ train_examples = 300; validation_examples = 5; test_examples = 5; }'
    --set 'egp.proxy={ sample = 1500; epochs = 3; }')

last_proxy_loss() { grep ^proxy "$work/$1/log.csv" | tail -n 1 | cut -d, -f4; }

test_proxies_learn_alike_on_any_number_of_ranks() {
    for encoder in split colour-shape; do
        nesy 0 train "${few_solids[@]}" --out "$work/$encoder-1" --set egp.proxy.encoder=$encoder
        nesy 3 train "${few_solids[@]}" --out "$work/$encoder-3" --set egp.proxy.encoder=$encoder
    done
    train_tiny 0 simclr-1 --set egp.proxy.encoder=simclr --set train.epochs=1
    train_tiny 3 simclr-3 --set egp.proxy.encoder=simclr --set train.epochs=1
    for encoder in split colour-shape simclr; do
        local alone together
        alone=$(last_proxy_loss $encoder-1) together=$(last_proxy_loss $encoder-3)
        holds "$alone" '>' 0
        holds "$(awk "BEGIN { print ($together / $alone - 1) ^ 2 }")" '<' 1e-5
    done
}

test_proxies_of_several_concepts_survive_resuming() {
    nesy 0 train "${few_solids[@]}" --out "$work/whole" --set train.batch=4
    nesy 0 train "${few_solids[@]}" --out "$work/broken" --set train.batch=4 --set train.max_steps=2
    nesy 0 train "${few_solids[@]}" --out "$work/broken" --set train.batch=4 --resume
    same_files whole broken model.safetensors checkpoint.safetensors
}

test_proxies_must_be_bound_or_one_concept_known_where_the_rules_cannot_tell_them_apart() {
    local task=("${few_figures[@]}" --set egp.cache="$work/cache")
    nesy 0 train "${task[@]}" --out "$work/bound"
    [[ $(metric bound naming.tied) == 1 && $(metric bound naming.rare_labels) == 10 ]]
    # So small a proxy puts a few objects in a hundred into a wrong cluster, and a label has nine.
    holds "$(metric bound naming.lost_rare_labels)" '<' 3
    nesy 0 train "${task[@]}" --out "$work/unbound" --set 'egp.proxy.bind={}'
    [[ $(metric unbound naming.tied) == 2 && $(metric unbound naming.tied_bindings) == 2 ]]
    nesy 0 check "${task[@]}" --out "$work/pictures"
    # The other binding would read this one as the third shape.
    awk -F, 'BEGIN { print "image,shape" } $9 == "square" && $10 == "red" { print NR - 2 ",square"; exit }' \
        "$work/pictures/train.csv" >"$work/known.csv"
    nesy 0 train "${task[@]}" --out "$work/answered" --set 'egp.proxy.bind={}' --set data.concept_labels="$work/known.csv"
    [[ $(metric answered naming.tied_bindings) == 1 && $(metric answered proxy.concepts.shape.encoder) == shape ]]
}

test_proxies_that_cannot_serve_are_refused() {
    local task=(check "${few_solids[@]}")
    refuses 'shap is no concept; did you mean shape?' "${task[@]}" --set 'egp.proxy.bind={ shap = "shape"; }'
    refuses 'shape is "split"; expected n2d' "${task[@]}" --set 'egp.proxy.bind={ shape = "split"; }'
    refuses 'both have colour' "${task[@]}" --set 'egp.proxy.bind={ shape = "colour"; colour = "colour"; }'
    refuses 'n2d gives clusters for 1 concept, but egp.proxy.bind leaves 2' "${task[@]/cutout = 8;/}" --set egp.proxy.encoder=n2d
    refuses 'egp.proxy.batch: simclr compares' check "$half" --set egp.proxy.encoder=simclr --set egp.proxy.batch=1
}
