# shellcheck shell=bash disable=SC2154
# The rank count changes speed, not results.

test_1_to_4_ranks_agree_and_a_local_exchange_does_not() {
    sgd 0 alone
    for n in 1 2 3 4; do
        sgd $n "on$n"
        [[ $(metric "on$n" ranks) == "$n" && $(metric "on$n" proxy.cached) == true ]]
        holds "$(distance alone "on$n")" '<' 1e-4
    done
    sgd 0 untrained --set train.rate=0
    holds "$(distance alone untrained)" '>' 1e-1
    sgd 3 local --set egp.exchange=local
    holds "$(distance alone local)" '>' 1e-3
}

test_ranks_threads_and_micro_batches_agree_for_every_method() {
    local i=0
    for method in '{ name = "semantic"; }' '{ name = "softensg"; }'; do
        for mode in direct pm; do
            local settings=(--set "method=$method" --set "egp.mode=$mode" --set egp.align=false --overwrite)
            sgd 0 whole "${settings[@]}"
            sgd $((2 + i++ % 3)) cut "${settings[@]}" --set train.micro_batch=2
            holds "$(distance whole cut)" '<' 1e-4
        done
    done
    sgd 0 threaded "${settings[@]}" --set threads=2
    holds "$(distance whole threaded)" '<' 1e-4
}

test_the_autoencoder_learns_alike_on_3_ranks() {
    train_tiny 0 alone --set train.max_steps=1
    train_tiny 3 shared --set train.max_steps=1
    loss() { grep '^proxy,3,' "$work/$1/log.csv" | cut -d, -f4; }
    holds "$(awk "BEGIN { print ($(loss alone) / $(loss shared) - 1) ^ 2 }")" '<' 1e-8
}

test_the_same_command_gives_the_same_bytes() {
    train_tiny 3 first
    train_tiny 3 second
    same_files first second model.safetensors checkpoint.safetensors log.csv config.cfg
    train_tiny 0 threaded --set threads=2
    train_tiny 0 again --set threads=2
    same_files threaded again model.safetensors
    train_tiny 0 other --set seed=2
    holds "$(distance first other)" '>' 1e-1
}
