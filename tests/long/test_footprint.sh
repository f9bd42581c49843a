# shellcheck shell=bash disable=SC2154
# tests/run.sh build "" tests/long/test_footprint.sh

# covers RANKS CONF SETTING...: the estimate is no less than the largest rank's peak, and not far above.
covers() {
    local count=$1 run=("$2" --set threads=1 --set train.max_steps=2) setting peak estimate
    for setting in "${@:3}"; do run+=(--set "$setting"); done
    nesy 0 check "${run[@]}" --quick --ranks "$count" --json
    estimate=$(($("$build/test-tool" get "$work/out" memory.rank_mb) + $("$build/test-tool" get "$work/out" memory.shared_mb)))
    rm -f "$work/peaks"
    ranks "$count" "$build/test-tool" peak "$work/peaks" "$build/nesy" train "${run[@]}" --out "$work/run" --overwrite >"$work/out" 2>"$work/err"
    peak=$(sort -n "$work/peaks" | tail -n 1)
    echo "Figure: $2 ${*:3} on $count ranks peaks at $peak MB, and is estimated at $estimate"
    ((peak <= estimate && estimate <= 3 * peak + 64))
}

test_the_estimated_memory_covers_the_peak_of_grounding() {
    local off='egp={ mode = "off"; align = false; }'
    covers 2 "$half" search.rounds=1
    covers 2 "$half" "$off" train.batch=2048 data.test_examples=100
    covers 1 conf/kand-logic.cfg "$off" 'data={ train_examples = 2000; validation_examples = 100; test_examples = 100; }'
}

test_the_estimated_memory_covers_the_peak_of_neurorule() {
    covers 2 "$planted" phases.perception=0 rules.count=1000 train.batch=64 \
        'data={ train_scenes = 128; validation_scenes = 50; test_scenes = 50; }'
    covers 1 conf/neurorule-scenes.cfg phases.perception=0 'data={ train_scenes = 32; validation_scenes = 16; test_scenes = 16; }'
}
