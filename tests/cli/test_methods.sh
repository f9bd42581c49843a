# shellcheck shell=bash disable=SC2154
# Every grounding method through the command line.

test_every_method_resumes_exactly_and_its_model_scores_the_same_again() {
    train_tiny 0 proxy --set egp.cache="$work/cache" --set train.max_steps=1
    for method in "${methods[@]}"; do
        slim "$method"
        settings+=(--set egp.cache="$work/cache" --set egp.trace=true)
        train_tiny 0 "$method" "${settings[@]}"
        for steps in 1 10 0; do
            train_tiny 0 "$method-broken" "${settings[@]}" --resume --set train.max_steps=$steps
        done
        grep -q 'resumed at step 10' "$work/err"
        same_files "$method" "$method-broken" model.safetensors checkpoint.safetensors trace.csv
        nesy 0 eval "$work/$method" --json
        same "$("$build/test-tool" get "$work/out" test.label_loss)" "$(metric "$method" test.label_loss)"
    done
    [[ -s $work/decoder/symbols.png && -s $work/vael/symbols.png && ! -e $work/a2g/symbols.png ]]
}

test_gedi_sums_uniformity_over_the_five_values_and_a2g_takes_its_second_term() {
    step() { sgd 0 "$1" "${settings[@]}" --set egp.align=false --set train.max_steps=2 --set "$2"; }
    slim gedi
    step sum 'method.gedi.prior_weight=1'
    step mean 'method.gedi={ summed = false; prior_weight = 1; }'
    step fivefold 'method.gedi={ summed = false; prior_weight = 5; }'
    holds "$(distance sum fivefold)" '<' 1e-5
    holds "$(distance sum mean)" '>' 1e-4
    slim a2g
    step without method.a2g.alpha=0
    step with method.a2g.alpha=1
    holds "$(distance with without)" '>' 1e-4
}

# Three black pictures cost about 32.
test_vael_draws_better_than_black() {
    nesy 0 train conf/mnlogic.cfg --out "$work/vael" --set method.name=vael --set 'method.vael.channels=[16, 32]' \
        --set egp.mode=off --set egp.align=false --set 'train={ epochs = 5; batch = 30; rate = 0.003; }'
    holds "$(tail -n 1 "$work/vael/log.csv" | cut -d, -f4)" '<' 28
}

test_every_method_gives_the_same_model_after_moving_to_three_ranks() {
    for method in "${methods[@]}"; do
        slim "$method"
        settings+=(--set train.rate=0.003 --set egp.align=false)
        sgd 0 "$method" "${settings[@]}"
        sgd 0 "$method-moved" "${settings[@]}" --set train.max_steps=4
        sgd 3 "$method-moved" "${settings[@]}" --resume
        holds "$(distance "$method" "$method-moved")" '<' 1e-4
    done
}

test_one_step_of_vael_at_its_own_weight_is_the_same_on_three_ranks() {
    slim vael
    settings+=(--set method.vael.pixel_weight=0.1 --set egp.mode=off
        --set egp.align=false --set data.train_examples=11 --set 'train={ epochs = 1; rate = 0.003; }')
    sgd 0 whole "${settings[@]}"
    sgd 3 cut "${settings[@]}"
    holds "$(distance whole cut)" '<' 1e-4
}

test_methods_refuse_what_they_cannot_use() {
    refuses 'egp.mode: the method vael has no sampler' check "$half" --set method.name=vael --set egp.mode=sampling
    refuses 'protonesy needs labelled pictures' check "$half" --set method.name=protonesy
    slim protonesy
    refuses 'train.micro_batch: protonesy normalises' check "$half" "${settings[@]}" --set train.micro_batch=4
    refuses 'method.protonesy.pool: a step draws 75' check "$half" --set method.name=protonesy --set data.labelled_per_value=1 --set method.protonesy.pool=20
    refuses 'method.gedi.prior: expected 5 counts' check "$half" --set method.name=gedi --set 'method.gedi.prior=[1, 2]'
}

test_sizes_past_the_limits_of_the_lower_layers_are_refused_by_their_key() {
    refuses 'method.vael.channels: expected 1 to 16 layers' check "$half" --set method.name=vael \
        --set "method.vael.channels=[$(printf '1, %.0s' {1..5000})1]"
    refuses 'egp.proxy.neighbours: 257 is out of range' check "$half" --set egp.proxy.neighbours=257
    fails 2 'egp.proxy.neighbours: the neighbour graph of 10000000 points' \
        nesy 0 bench --only clusters --set bench.points=10000000 --set egp.proxy.sample=10000000 --set egp.proxy.neighbours=256
    fails 2 'protonesy needs labelled pictures' nesy 0 bench --only step --set method.name=protonesy
}

test_protonesy_reads_digits_from_one_picture_each_where_the_sums_alone_cannot() {
    nesy 0 train "$half" --out "$work/run" --set method.name=protonesy --set data.labelled_per_value=1 \
        --set 'egp={ mode = "off"; align = false; }' --set 'train={ epochs = 2; batch = 32; }' \
        --set 'data={ train_examples = 700; validation_examples = 70; test_examples = 350; }' \
        --set 'method.protonesy={ channels = 16; support = 4; episodes = 40; }'
    holds "$(metric run test.acc_z)" '>' 0.75
}
