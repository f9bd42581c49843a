# shellcheck shell=bash disable=SC2154
# The CUDA back end's own sources under tests/emulator, and what the real libraries can do without a GPU.

test_the_real_cudnn_plans_every_shipped_convolution() {
    ASAN_OPTIONS=detect_leaks=0:protect_shadow_gap=0 "$build/plan-convolutions" conf/mnadd*.cfg
}

test_no_files_of_the_plugin_use_each_other_in_a_circle() { tools/check_cycles.sh "$build" cuda; }

test_the_library_finds_the_plugin_beside_itself_and_gives_each_half_its_own_gpus() {
    build_example two_models mpicc
    cp "$build/emulated/libnesy-cuda.so" "$work/prefix/lib/nesy"
    # Something for nesy's look for a driver to find.
    cc -shared -x c /dev/null -o "$work/libcuda.so.1"
    unset CUDA_VISIBLE_DEVICES
    without_set "${few[@]}" "${narrow[@]}" "${plain[@]}"
    LD_LIBRARY_PATH=$work two_models 2 "${keys[@]}" device=cuda train.max_steps=1
    [[ $(grep -o 'with a GPU.*' "$work/err" | sort -u | wc -l) == 2 ]]
    [[ $(metric second environment.libraries.cudnn) =~ ^[0-9] ]]
}

test_the_real_plugin_loads_and_auto_says_why_it_takes_the_cpu() {
    export NESY_CUDA_PLUGIN=$build/libnesy-cuda.so ASAN_OPTIONS=detect_leaks=0
    train_tiny 0 run --set train.max_steps=1
    grep -Eq 'on the CPU.*no GPU: (no NVIDIA driver|CUDA_VISIBLE_DEVICES)' "$work/err"
    NESY_CUDA_PLUGIN=$work/none.so refuses 'cuda needs a GPU' selftest --set device=cuda
}

test_selftest_passes_on_1_and_3_emulated_gpus() {
    emulate
    for n in 0 3; do
        nesy $n selftest --set device=cuda
        grep -q emulated "$work/out"
        grep -q '^graphs .* ok' "$work/out"
    done
}

test_cunit_passes_on_emulated_gpus() {
    emulate
    for suite in cpu tensor nn train vision grounding neurorule/{test_scene_ops,rules/test_rule_ops,vision/test_regions}; do
        timeout 300 "$build/unit-tests" "tests/$suite" 1 cuda
    done
    ranks 3 "$build/rank-tests" "" 1 cuda
}

# Wide enough for the gradients to leave in two buckets.
wide=(--set 'model.channels=[4, 8]' --set 'model.hidden=[192]')

test_egp_training_on_1_and_3_emulated_gpus_matches_the_cpu() {
    emulate
    sgd 0 cpu "${wide[@]}" --set device=cpu
    for n in 0 3; do
        sgd $n "gpu$n" "${wide[@]}"
        [[ $(metric "gpu$n" device) == cuda ]]
        holds "$(distance cpu "gpu$n")" '<' 1e-4
    done
    sgd 2 moved "${wide[@]}" --set train.max_steps=9 --set train.micro_batch=3
    sgd 0 moved "${wide[@]}" --resume --set device=cpu
    holds "$(distance cpu moved)" '<' 1e-4
}

test_the_search_on_1_and_3_emulated_gpus_chooses_the_cpus_candidate() {
    emulate
    vectors evenodd 200
    train_on 0 evenodd cpu --set train.max_steps=1 --set search.rounds=1 --set device=cpu
    for n in 0 3; do
        train_on $n evenodd "gpu$n" --set train.max_steps=1 --set search.rounds=1
        [[ $(metric "gpu$n" device) == cuda ]]
        same_choice cpu "gpu$n"
    done
}

test_neurorule_on_1_and_3_emulated_gpus_matches_the_cpu() {
    emulate
    local settings=(--set rules.count=96 --set rules.max_pairs=40 --set rules.detach=false --set loss.choice=1
        --set data.train_scenes=8 --set data.test_scenes=3 --set data.validation_scenes=2)
    train_scenes 0 cpu "${settings[@]}" --set device=cpu
    for n in 0 3; do
        train_scenes $n "gpu$n" "${settings[@]}"
        [[ $(metric "gpu$n" device) == cuda ]]
        same "$(metric "gpu$n" test.recall_50)" "$(metric cpu test.recall_50)"
        holds "$(distance cpu "gpu$n")" '<' 1e-4
    done
    nesy 0 explain "$work/gpu3" --image test-1
}

two_scenes=(--set 'data={ train_scenes = 2; validation_scenes = 1; test_scenes = 1; }' --set train.epochs=3
    --set 'phases={ perception = 0.3; refine = 0.3; hardened = 0; }' --set 'vision={ size = [20]; heads = 1; query_layers = 1; }')

test_vision_on_two_emulated_gpus_matches_the_cpu() {
    emulate
    train_vision 0 cpu "${two_scenes[@]}" --set device=cpu
    train_vision 2 gpus "${two_scenes[@]}"
    [[ $(metric gpus device) == cuda ]]
    holds "$(loss_gap cpu gpus)" '<' 5e-3
}

test_steps_on_a_gpu_neither_wait_nor_allocate_and_a_graph_is_one_launch() {
    emulate
    sgd 0 proxy --set device=cpu
    for graphs in false true; do
        for steps in 3 6; do
            EMULATOR_COUNTS=$work/$graphs sgd 0 "$graphs$steps" --set train.max_steps=$steps --set egp.warm_start=0 \
                --set method.warm_up=0 --set gpu.graphs=$graphs
        done
    done
    added() { grep -o "$2=[0-9]*" "$work/$1" | awk -F= '{ gap = $2 - last; last = $2 } END { print gap }'; }
    for graphs in false true; do
        for what in waits events_awaited mallocs bytes_to_host; do holds "$(added $graphs $what)" == 0; done
    done
    holds "$(added false launches)" '>' 60
    holds "$(added true launches)" == 6 # a step is an upload and a graph
}

# The ranks' scenes differ in size, so their steps recur at different times.
test_graphs_change_no_bit_of_training_on_scenes() {
    emulate
    for n in 0 2; do
        for graphs in false true; do
            train_scenes $n "$graphs$n" --set gpu.graphs=$graphs --set data.train_scenes=8 --set data.test_scenes=3
        done
        holds "$(distance false$n true$n)" == 0
    done
}

test_tensor_cores_round_differently_and_keep_their_own_proxies() {
    emulate
    for precision in fp32 tf32 bf16; do
        sgd 0 $precision --set gpu.precision=$precision --set egp.align=false --set train.max_steps=4
        [[ $(metric $precision proxy.cached) == false ]]
        local settings=(--set "gpu.precision=$precision" --set egp.align=false --set egp.mode=off --set method.name=semantic)
        sgd 0 plain-$precision "${settings[@]}"
        sgd 0 once-$precision "${settings[@]}" --set train.max_steps=1
    done
    # After more steps, flipped ReLUs outweigh the size of the rounding.
    holds "$(distance once-fp32 once-tf32)" '>' 0
    holds "$(distance once-fp32 once-tf32)" '<' "$(distance once-fp32 once-bf16)"
    holds "$(distance plain-fp32 plain-tf32)" '<' 0.05
    holds "$(distance plain-fp32 plain-bf16)" '<' 0.05
}

# in_both NAME COMMAND ARGUMENT...: the two precisions end much nearer each other than where they began.
in_both() {
    for precision in fp32 bf16; do "$2" 0 "$1-$precision" "${@:3}" --set gpu.precision=$precision; done
    "$2" 0 "$1-still" "${@:3}" --set device=cpu --set train.rate=1e-9
    gap_to() { "$build/test-tool" gap "$work/$1"-{fp32,"$2"}/model.safetensors; }
    holds "$(gap_to "$1" bf16)" '>' 0
    holds "$(gap_to "$1" bf16)" '<' "0.3 * $(gap_to "$1" still)"
    holds "$(loss_gap "$1-fp32" "$1-bf16")" '<' 0.05
}

test_every_network_learns_in_bfloat16_nearly_as_in_float32() {
    emulate
    local short=(--set train.rate=0.003 --set train.max_steps=3 --set 'data={ validation_examples = 3; test_examples = 3; }')
    for method in "${methods[@]}"; do
        slim "$method"
        in_both "$method" sgd "${settings[@]}" "${short[@]}" "${plain[@]}"
    done
    in_both dinov2 sgd "${short[@]}" "${plain[@]}" --set model.pretrained=tests/fixtures/backbones/dinov2 \
        --set model.pretrained_rate_scale=0.1 --set 'data.size=[15]' --set 'model.feature_hidden=[8]' --set model.standardise=false
    in_both scenes train_scenes --set data.train_scenes=8 --set data.test_scenes=3
    in_both vision train_vision "${two_scenes[@]}"
}

# bound VISIBLE VISIBLE: two ranks, each with its CUDA_VISIBLE_DEVICES; "all" leaves it unset.
bound() {
    local command=("$build/nesy" selftest --only add) programs=()
    for visible in "$@"; do
        if [[ $visible == all ]]; then programs+=(: -np 1 env); else programs+=(: -np 1 env "CUDA_VISIBLE_DEVICES=$visible"); fi
        programs+=("${command[@]}")
    done
    ranks "${programs[@]:2}" >"$work/out" 2>"$work/err"
}

# The emulator's NCCL refuses two ranks on one GPU, so passing means that each took its own.
test_ranks_take_distinct_gpus_under_each_slurm_binding() {
    emulate
    for binding in '0,1 0,1' '0 1' '2,3 2,3' 'all all'; do
        # shellcheck disable=SC2086
        bound $binding
        grep -q '2 ranks with a GPU' "$work/err"
    done
    fails 2 'would share GPU' bound 0 0
    grep -q -- '--ntasks-per-node equal to --gpus-per-node' "$work/err"
    fails 2 'rank 1 on' bound '' 0
    grep -q 'has none (CUDA_VISIBLE_DEVICES="" shows none)' "$work/err"
    EMULATOR_GPUS=0 bound all all
    grep -q '2 ranks on the CPU.*no GPU: ' "$work/err"
}

test_running_out_of_gpu_memory_names_the_size_and_a_key_that_helps() {
    emulate
    # cuBLAS's workspace takes 32 MB of the 48.
    local large=(--set egp.mode=off --set egp.align=false --set train.batch=1000 --set data.train_examples=1000
        --set train.max_steps=1 --set 'model.channels=[8]')
    EMULATOR_MEMORY_MB=48 fails 1 'set a lower train.micro_batch' train_tiny 0 run "${large[@]}"
    grep -Eq 'wanted [0-9.]+ MB' "$work/err"
    EMULATOR_MEMORY_MB=48 train_tiny 0 run "${large[@]}" --overwrite --set train.micro_batch=50
}

test_a_stalled_or_failed_collective_ends_the_job_naming_rank_and_host() {
    emulate
    local plain=(--set egp.mode=off --set egp.align=false --overwrite) status=0
    EMULATOR_NCCL_FAULT=1:5:stall train_tiny 2 run "${plain[@]}" --set comm.timeout=3 || status=$?
    [[ $status == 1 ]]
    grep -q "NCCL: a collective has not finished in 3 s.*(on rank [01], host $(hostname))" "$work/err"
    EMULATOR_NCCL_FAULT=1:5:error fails 1 "(on rank 1, host $(hostname))" train_tiny 2 run "${plain[@]}"
}

test_slurm_gives_each_of_four_ranks_on_two_nodes_an_emulated_gpu() {
    # shellcheck disable=SC2317
    on_gpus() {
        sgd 0 cpu --set device=cpu
        emulate
        NESY_GPUS_PER_NODE=2 slurm/train.sh "$work/cpu/config.cfg" --out "$work/gpus" --nodes 2
        eventually queue_is_empty
        [[ $(metric gpus device) == cuda && $(metric gpus ranks) == 4 ]]
        holds "$(distance cpu gpus)" '<' 1e-4
    }
    on_slurm on_gpus
}

test_pretrained_backbones_on_emulated_gpus_match_the_cpu() {
    emulate
    for scale in 0 0.1; do
        local settings=(--set model.pretrained=tests/fixtures/backbones/dinov2 --set model.pretrained_rate_scale="$scale"
            --set 'data={ size = [15]; train_examples = 22; validation_examples = 3; test_examples = 3; }' --overwrite
            --set 'model.feature_hidden=[8]' --set train.rate=0.002 --set egp.mode=off --set egp.align=false)
        sgd 0 cpu "${settings[@]}" --set data.cache="$work/cpu$scale" --set device=cpu
        sgd 2 gpus "${settings[@]}" --set data.cache="$work/gpus$scale"
        [[ $(metric gpus device) == cuda ]]
        holds "$(distance cpu gpus)" '<' 1e-4
    done
}

test_packed_groups_outlive_a_cell_that_exhausts_its_gpu_and_share_no_gpu() {
    emulate
    small_sweep 'grid = { model = { hidden = ([2000, 2000], [4], [5], [6]); }; };' 'set = { train = { max_steps = 1; }; };'
    EMULATOR_GPUS=1 fails 2 'ranks 0 and 1 on' sweep_into 2 packed --ranks-per-cell 1
    EMULATOR_MEMORY_MB=60 fails 1 '1 of 4 cells failed' sweep_into 2 packed --ranks-per-cell 1
    [[ $(grep -c ' finished ' "$work/out") == 3 && $(grep -o 'with a GPU.*' "$work/err" | sort -u | wc -l) == 2 ]]
    grep -q memory "$work/packed/small/model.hidden=2000_2000/failure.txt"

    # In a group of two it ends the job, and the next one leaves that cell to the last.
    for _ in 1 2; do
        if EMULATOR_MEMORY_MB=60 sweep_into 4 pairs --ranks-per-cell 2; then false; fi
        grep -q '^nesy: .*model.hidden=2000_2000: .*memory' "$work/err"
        # mpirun may return before the killed ranks have let go of their cells, which then count as running.
        find "$work/pairs" -name log.csv -exec flock --timeout 60 {} true \;
    done
    sweep_into 0 pairs --pending
    [[ $(<"$work/out") == 0 && $(metric pairs/small/model.hidden=6 device) == cuda ]]
    holds "$(distance {packed,pairs}/small/model.hidden=6)" '<' 1e-4
}

# The private Slurm has no cgroups, so the second step numbers its GPUs as one with them would.
test_slurm_gpus_per_task_is_recognised_with_and_without_cgroups() {
    # shellcheck disable=SC2317,SC2016
    per_task() {
        emulate
        step() { srun --mpi=pmix -N1 -n2 "$@" "$NESY" selftest --only add --set device=cuda 2>"$work/err"; }
        step --gpus-per-task=1
        [[ $(grep -c "^warning: .* do not see each other's GPUs.*--gpus-per-node" "$work/err") == 1 ]]
        step --gpus-per-task=1 sh -c 'EMULATOR_FENCED=$CUDA_VISIBLE_DEVICES CUDA_VISIBLE_DEVICES=0 exec "$@"' sh
        [[ $(grep -c '^warning: .* fenced off .*NCCL_P2P_DISABLE is 1' "$work/err") == 1 ]]
        step --gpus-per-node=2
        if grep "each other's GPUs" "$work/err"; then false; fi
    }
    on_slurm per_task
}
