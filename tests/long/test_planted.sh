# shellcheck shell=bash disable=SC2154
# tests/run.sh build "" tests/long/test_planted.sh

test_the_planted_rules_are_recovered_on_five_seeds() {
    for seed in 1 2 3 4 5; do
        nesy 0 train "$planted" --out "$work/seed-$seed" --set seed=$seed --set threads=1
        recovers_planted_rules "seed-$seed"
        nesy 0 train conf/neurorule-planted-rival.cfg --out "$work/rival-$seed" --set seed=$seed --set threads=1
        recovers_planted_rules "rival-$seed" "$planted_rival"
    done
}
