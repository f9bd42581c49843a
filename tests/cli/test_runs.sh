# shellcheck shell=bash disable=SC2154
# The run folder, resuming, and what the commands print.

test_the_search_escapes_the_shortcut_that_sums_alone_fall_into() {
    local quick=(--set train.epochs=6 --set train.shift=0 --set 'model.channels=[16, 16]')
    nesy 2 train "$half" --out "$work/plain" "${quick[@]}" --set method.name=semantic \
        --set egp.mode=off --set egp.align=false
    holds "$(metric plain test.acc_y)" '>' 0.7
    holds "$(metric plain test.acc_z)" '<' 0.5
    nesy 2 train "$half" --out "$work/egp" "${quick[@]}"
    holds "$(metric egp test.acc_z)" '>' 0.9
    holds "$(metric egp ood1.acc_z)" '>' 0.9
    [[ $(metric egp naming.verdict) == identified ]]
    grep -q 'test confusion' "$work/out"
}

test_a_run_holds_its_files_and_its_config_reruns_it_from_anywhere() {
    train_tiny 2 "a run" --json
    cmp "$work/out" "$work/a run/metrics.json"
    for key in format_version ranks device timing.total_s timing.train_items_per_s naming.verdict \
        naming.explained {test,ood1}.{acc_y,acc_z,acc_z_renamed}; do
        metric "a run" "$key"
    done
    [[ $(cd "$work/a run" && echo * | sed -E 's/\.[0-9]{10}\./.TIME./') == 'attempts.jsonl checkpoint.previous.safetensors checkpoint.safetensors clusters.csv config.cfg events.out.tfevents.TIME.nesy gallery.json gallery.png input.json log.csv metrics.json model.safetensors provenance.safetensors to-label.png' ]]
    [[ $(grep -c $'[\r\033]' "$work/err") == 0 && $(grep -c ' epoch  1/3' "$work/err") == 2 ]]
    cd "$work" || return
    nesy 2 train "a run/config.cfg" --out rerun
    same_files "a run" rerun model.safetensors config.cfg
}

test_eval_repeats_the_scores_and_refuses_a_model_that_does_not_fit() {
    train_tiny 0 run
    nesy 3 eval "$work/run" --json
    for key in {test,ood1,validation}.{acc_y,acc_z}; do
        same "$("$build/test-tool" get "$work/out" "$key")" "$(metric run "$key")"
    done
    refuses 'layers.3.weight is F32 [5, ' eval "$work/run" --set knowledge.concepts.digit=6
    refuses 'not a run folder' eval "$work"
    truncate -s -10 "$work/run/model.safetensors"
    refuses 'model.safetensors: damaged or cut off' eval "$work/run"
}

test_a_run_is_replaced_only_on_request() {
    train_tiny 0 run
    cp -r "$work/run" "$work/copy"
    echo mine >"$work/run/notes.txt"
    fails 2 'holds a run already' train_tiny 2 run --set seed=2
    fails 2 'other settings: seed (1, now 2)' train_tiny 0 run --set seed=2 --resume
    fails 2 'unknown key' train_tiny 0 run --overwrite --set sead=2
    fails 2 'another job' flock "$work/run/log.csv" bash -c "$(in_new_shell); train_tiny 0 run --overwrite"
    train_tiny 0 run --resume
    grep -q 'finished already' "$work/err"
    same_files run copy config.cfg log.csv metrics.json model.safetensors checkpoint.safetensors
    train_tiny 0 run --overwrite --set seed=2
    holds "$(distance run copy)" '>' 1e-1
    [[ -f $work/run/notes.txt && $(wc -l <"$work/run/log.csv") == $(wc -l <"$work/copy/log.csv") ]]
    events_match_log run
}

test_a_resumed_run_equals_an_unbroken_one() {
    train_tiny 2 unbroken
    for cut in 3 7 12 19; do
        train_tiny 2 broken --resume --set train.max_steps=$cut
    done
    train_tiny 2 broken --resume
    grep -q 'resumed at step 19' "$work/err"
    same_files unbroken broken model.safetensors checkpoint.safetensors log.csv
}

test_a_closed_pipe_stops_a_run_while_fitting_the_proxy_and_it_resumes() {
    local settings=(--set egp.proxy.epochs=150 --set train.checkpoint_steps=0)
    train_tiny 0 unbroken "${settings[@]}"
    env --default-signal=PIPE "$build/nesy" train "$half" --out "$work/broken" "${tiny[@]}" "${settings[@]}" 2>&1 |
        head -n 5 || echo "${PIPESTATUS[0]}" >"$work/status"
    [[ $(<"$work/status") == 75 ]]
    grep -q 'stopped by a closed output pipe' "$work/broken/attempts.jsonl"
    train_tiny 0 broken "${settings[@]}" --resume
    grep -q 'resumed at step' "$work/err"
    same_files unbroken broken model.safetensors log.csv
}

test_runs_of_earlier_releases_open() {
    for fixture in tests/fixtures/run-*; do
        local name=${fixture##*/}
        cp -r "$fixture" "$work/$name"
        sed -i "s|@DATA@|$PWD/$sample|" "$work/$name/config.cfg"
        if [[ $name == *-finished ]]; then
            nesy 0 eval "$work/$name" --json
            same "$("$build/test-tool" get "$work/out" test.acc_z)" "$(metric "$name" test.acc_z)"
            nesy 0 audit "$work/$name" --json
            [[ $(shown naming.verdict) == unreliable ]]
            nesy 0 train "$work/$name/config.cfg" --out "$work/next" --set train.init="$work/$name" --set train.max_steps=1
        fi
        nesy 2 train "$work/$name/config.cfg" --out "$work/$name" --resume --set train.max_steps=0 \
            --set train.max_seconds=0
        grep -q 'classifier: resumed at step' "$work/err"
        [[ $(metric "$name" train.steps) == 12 ]]
        events_match_log "$name"
    done
    nesy 0 report tests/fixtures/run-* --format html
    [[ ! -s $work/err && $(grep -c '<svg' "$work/out") -ge 7 ]]
}

test_neurorule_runs_of_earlier_releases_open() {
    for fixture in tests/fixtures/neurorule-*; do
        local name=${fixture##*/}
        cp -r "$fixture" "$work/$name"
        if [[ $name == *-finished ]]; then
            nesy 0 eval "$work/$name" --json
            same "$(shown test.recall_50)" "$(metric "$name" test.recall_50)"
            nesy 0 rules "$work/$name"
            [[ $(grep -c ' <- .* # support' "$work/out") == $(metric "$name" rules.kept) ]]
        fi
        nesy 2 train "$work/$name/config.cfg" --out "$work/$name" --resume --set train.epochs=4 --set train.max_seconds=0
        grep -q 'model: resumed at step' "$work/err"
        [[ $(metric "$name" train.steps) == 8 ]]
        events_match_log "$name"
    done
    nesy 0 report tests/fixtures/neurorule-* --format html
    [[ ! -s $work/err && $(grep -c '<svg' "$work/out") -ge 1 ]]
}

test_the_cache_is_shared_by_equal_proxies_and_survives_damage() {
    local cache=(--set egp.cache="$work/cache" --set train.max_steps=2)
    train_tiny 0 first "${cache[@]}"
    train_tiny 0 second "${cache[@]}"
    [[ $(metric first proxy.cached) == false && $(metric second proxy.cached) == true ]]
    same_files first second model.safetensors
    truncate -s 100 "$work"/cache/*
    train_tiny 0 third "${cache[@]}"
    grep -q 'fitting the proxy again' "$work/err"
    same_files first third model.safetensors
    train_tiny 0 other "${cache[@]}" --set egp.proxy.neighbours=9
    [[ $(metric other proxy.cached) == false ]]
}

test_softensg_cools_and_the_source_schedule_learns_every_tenth_epoch() {
    local plain=(--set egp.mode=off --set egp.align=false --set 'method={ warm_up = 0; stage2 = 0; }')
    column() { tail -n +2 "$work/$1/log.csv" | cut -d, -f"$2" | xargs; }
    train_tiny 0 log "${plain[@]}"
    [[ $(column log 9) == '1 1.4427 0.910239' ]]
    train_tiny 0 linear "${plain[@]}" --set method.cooling=linear
    [[ $(column linear 9) == '1 0.95 0.914645' ]]
    train_tiny 0 source "${plain[@]}" --set method.schedule=source --set train.epochs=20 --set method.cooling=exp
    [[ $(column source 2) == '10 20' && $(column source 9) == '1 0.95' ]]
}

test_a_stalled_autoencoder_is_reported() {
    train_tiny 0 run --set egp.proxy.rate=0 --set train.max_steps=1
    grep -q "warning: the autoencoder's error" "$work/err"
}

test_a_terminal_gets_a_progress_line_also_through_mpirun() {
    for launcher in '' 'mpirun -np 2'; do
        SHELL=$BASH ASAN_OPTIONS=detect_leaks=0 script -qec \
            "$launcher ${build@Q}/nesy train $half --out ${work@Q}/run --overwrite ${tiny[*]@Q}" /dev/null >"$work/screen"
        grep -q $'step 1/21 .* pictures/s .* left\r\033\\[K' "$work/screen"
    done
}

test_bench_measures_everything() {
    nesy 2 bench --json --set train.batch=8 --set 'bench={ steps = 2; instances = 100; points = 300; entities = 3; side = 32; }' \
        --set 'vision={ swin = { width = 24; }; width = 32; queries = 12; points = 16; }'
    for key in gemm.gflops {step,autoencoder,mask2former}.pictures_per_s {pair,pair_sure,pair_pm,clusters}.seconds \
        reasoning.example_us rules.step_ms {soft,hard}_rules.forward_ms peak_memory_mb; do
        holds "$("$build/test-tool" get "$work/out" "$key")" '>' 0
    done
    refuses 'no such benchmark' bench --only stop

    figure() { "$build/test-tool" get "$work/out" "$1"; }
    nesy 0 bench --json --only gemm --set 'bench={ gemm_side = 40; entries = true; seconds = 0.05; }'
    holds "$(figure sizes.seconds)" == 0.05
    holds "$(figure entries.gemm.gemm.calls)" == 1
    holds "$(figure entries.gemm.gemm.ms)" '>' 0
    local small
    small=$(figure peak_memory_mb)
    nesy 0 bench --json --only gemm --set 'bench={ gemm_side = 2000; seconds = 0.05; }'
    holds "$(figure peak_memory_mb)" '>' "$small + 32" # three matrices of 16 MB
    nesy 0 bench --only step --set train.batch=4 --set 'bench={ steps = 1; entries = true; }'
    grep -Eq '^ +conv +3 calls +[0-9.]+ ms' "$work/out"
    grep -Eq '^ +adam +1 calls' "$work/out"
    refuses 'bench.gemm_side: 0 is out of range' bench --set bench.gemm_side=0
    refuses 'bench.seconds: -1 is out of range' bench --set bench.seconds=-1
}

test_every_shipped_grounding_config_checks() {
    for config in conf/mnadd*.cfg conf/mnlogic.cfg; do
        nesy 0 check "$config" --set data.dir="$sample" --json
        holds "$("$build/test-tool" get "$work/out" train.examples)" '>' 0
    done
}
