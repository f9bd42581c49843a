# shellcheck shell=bash disable=SC2154,SC2317
# The scripts of slurm/, on a real Slurm of two nodes with two ranks each.

test_slurm_runs_a_job_on_two_nodes_and_four_ranks() {
    two_nodes() {
        # shellcheck disable=SC2016
        local run='50% of $(it)'
        slurm/train.sh "$half" --out "$work/$run" --nodes 2 "${tiny[@]}"
        eventually queue_is_empty
        grep -q ': finished$' "$work/$run/slurm.log"
        [[ $(metric "$run" ranks) == 4 && $(metric "$run" environment.slurm_job) == 1 ]]
        [[ $(grep -c '^ *"n[12]"' "$work/$run/metrics.json") == 2 ]]
        sgd 0 alone
        srun --mpi=pmix -N2 --ntasks-per-node=2 "$NESY" train "$work/alone/config.cfg" --out "$work/four"
        holds "$(distance alone four)" '<' 1e-4

        if srun -N2 --ntasks-per-node=1 "$NESY" check "$half" 2>"$work/err"; then false; fi
        [[ $(grep -c '^nesy: .*--mpi=pmix' "$work/err") == 1 ]]
        slurm/train.sh "$half" --out "$work/alone" --ranks 2 "${tiny[@]}"
        eventually queue_is_empty
        grep -q 'failed with status 2; not requeued' "$work/alone/slurm.log"
    }
    on_slurm two_nodes
}

# The cluster allows arrays of 3, so one task takes two of the four cells.
test_slurm_runs_an_array_over_two_data_sets_and_reports_it() {
    array() {
        "$build/test-tool" idx "$work/bars" 12 12 1
        printf '@include "%s"\ndata = { dir = "bars"; };\n' "$PWD/$half" >"$work/bars.cfg"
        printf 'configs = ["%s", "bars.cfg"];\nseeds = [1, 2];\n' "$PWD/$half" >"$work/sweep.cfg"
        local submit=(slurm/sweep.sh "$work/sweep.cfg" --out "$work/runs" --ranks 2 "${tiny[@]}")
        "${submit[@]}" --throttle 2
        if "${submit[@]}" 2>"$work/err"; then false; fi
        grep -q 'is working on it' "$work/err"
        eventually queue_is_empty
        [[ $(grep -cE '^\| (bars|mnadd-half) \| 2 \| 2 \|' "$work/runs/report.md") == 2 ]]
        [[ $(metric runs/bars/seed=2 ranks) == 2 && -s $work/runs/report.html ]]
        rm -r "$work/runs/mnadd-half/seed=2"
        "${submit[@]}" --dry-run >"$work/out"
        [[ $(grep -o -- '--array=[^ ]*' "$work/out") == --array=1 ]]
    }
    on_slurm array
}

test_slurm_requeues_a_warned_job_which_then_finishes_unchanged() {
    requeued() {
        local long=(--set train.epochs=200 --set train.patience=0) log=$work/run/slurm.log
        slurm/train.sh "$half" --out "$work/run" --ranks 2 "${tiny[@]}" "${long[@]}"
        eventually grep -qs 'val acc_y' "$log"
        warn_first_job "$log"
        eventually queue_is_empty
        # Slurm's TERM may reach scontrol before it exits. The script then adds that Slurm is requeueing the job.
        same "$(grep -oE 'start [0-9]|stopped by SIGUSR1|requeueing$|resumed at|finished$' "$log" | paste -sd,)" \
            'start 1,stopped by SIGUSR1,requeueing,start 2,resumed at,finished'
        train_tiny 2 unbroken "${long[@]}"
        same_files unbroken run model.safetensors log.csv
    }
    on_slurm requeued
}

test_slurm_runs_a_scaling_study_and_reports_it() {
    study() {
        slurm/scaling.sh "$half" --out "$work/study" --ranks 1,4 --batch 8 --rank-batch 8 --steps 6 \
            --seconds 0 --warm-up 3 --repeats 1 --target none "${tiny[@]}" --set data.train_examples=64
        eventually queue_is_empty
        [[ $(grep -cE '^(Strong|Weak) scaling of' "$work/study/report.md") == 2 ]]
        grep -qE '^\| 4 \| 1 \| 8 \|' "$work/study/report.md"
        grep -qE '^\| 4 \| 1 \| 32 \|' "$work/study/report.md"
        [[ $(metric study/ranks4-batch32 proxy.cached) == true && $(metric study/ranks4-batch32 traffic.exchange.calls) == 6 ]]
        [[ $(metric study/ranks4-batch32 train.steps) == 9 ]]
        scontrol show job 1 | grep -q 'NumCPUs=32 '
    }
    on_slurm study
}

# Each outer job leaves variables that would misplace, bind or misnumber the inner one's ranks.
test_slurm_takes_jobs_from_inside_an_array_task_and_a_step() {
    nested() {
        local train=(slurm/train.sh "$half" --ranks 2 "${few[@]}" "${narrow[@]}" "${plain[@]}" --out)
        printf '#!/bin/sh\nexec "$@"\n' >"$work/outer.sh"
        SBATCH_ARRAY_INX=2 sbatch -N2 -n3 --mem-per-cpu=100 --output="$work/outer.log" "$work/outer.sh" "${train[@]}" "$work/array"
        SBATCH_PARTITION=other NESY_PARTITION='' srun --mpi=pmi2 -n1 --cpu-bind=mask_cpu:1 --gpus=1 --mem=100 "${train[@]}" "$work/pmi2"
        srun --mpi=pmix -N2 -n4 --mem=100 bash -c '((SLURM_PROCID != 3)) || exec "$@"' - "${train[@]}" "$work/pmix"
        eventually queue_is_empty
        for run in array pmi2 pmix; do
            [[ $(metric "$run" ranks) == 2 && $(grep -c ': finished$' "$work/$run/slurm.log") == 1 ]]
            if grep -q 'job [0-9]*_' "$work/$run/slurm.log"; then false; fi
        done
        scontrol show job "$(metric pmi2 environment.slurm_job)" >"$work/out"
        grep -q Partition=other "$work/out"
        "$NESY" check "$work/pmi2/config.cfg" --quick --ranks 2 --json >"$work/pmi2/metrics.json"
        grep -q "MinMemoryNode=$((2 * $(metric pmi2 memory.rank_mb) + 32))M" "$work/out"
    }
    NODE_MB=4000 on_slurm nested
}

test_slurm_requeues_whatever_the_profile_filters_and_after_time_outs() {
    filtered() {
        stand_in
        time_out sinfo 1
        time_out squeue 1
        time_out scontrol 1
        export SQUEUE_PARTITION=other SQUEUE_STATES=F SCANCEL_PARTITION=other SCANCEL_BATCH=1 SINFO_PARTITION=none SLURM_GRES=gpu:1
        slurm/train.sh "$half" --out "$work/run" --ranks 1
        eventually grep -qs waiting "$work/run/slurm.log"
        if slurm/train.sh "$half" --out "$work/run" --ranks 1 2>"$work/err"; then false; fi
        grep -q 'job 1 is working on it' "$work/err"
        unset "${!SQUEUE_@}" "${!SCANCEL_@}"
        scancel --batch --signal=USR1 1
        eventually job_has 1 Restarts=1
        [[ $(grep -c 'timed out' "$work/run/slurm.log") == 1 ]]
    }
    on_slurm filtered
}

test_the_slurm_scripts_ask_for_memory_unless_the_user_does() {
    export NESY=$build/nesy NESY_GPUS_PER_NODE=0 NESY_RANKS_PER_NODE=4
    asked() { env "$@" slurm/train.sh "$half" --out "$work/run" --dry-run | grep -oE -- '--mem[^ ]*' | xargs; }
    local usual
    usual=$(asked)
    [[ $usual =~ ^--mem=([0-9]+)M$ && $(asked NESY_MEMORY_PERCENT=200) == --mem=$((2 * ${usual//[^0-9]/}))M ]]
    [[ $(asked NESY_SBATCH_OPTIONS='--qos=long --mem-per-cpu=2G') == --mem-per-cpu=2G ]]
    [[ $(asked NESY_SBATCH_OPTIONS='--mem 9G') == --mem && $(asked NESY_SBATCH_OPTIONS=--mem=0) == --mem=0 ]]
    [[ $(asked NESY_SBATCH_OPTIONS=--mem-bind=local) == "--mem-bind=local $usual" ]]
    [[ -z $(asked SBATCH_MEM_PER_GPU=8G)$(asked NESY_MEMORY_PERCENT=0) ]]
}

test_the_slurm_scripts_repeat_a_scaling_study_on_whole_nodes() {
    export NESY=$build/nesy
    slurm/scaling.sh "$half" --out "$work/study" --ranks 1,2 --batch 64 --target 0.9 --set seed=7 --set train.batch=32 \
        --dry-run >"$work/out"
    [[ $(wc -l <"$work/out") == 19 && $(grep -c -- '--exclusive .*--mem=' "$work/out") == 18 ]]
    [[ $(grep -o 'seed=[0-9]*$' "$work/out" | sort | uniq -c | xargs) == '6 seed=7 6 seed=8 6 seed=9' ]]
    [[ $(grep -c 'untimed_steps=20 .*timed_steps=200 .*timed_seconds=10 ' "$work/out") == 9 ]]
    [[ $(grep -c 'time_to_accuracy=true --set train.reference_batch=32 ' "$work/out") == 9 ]]
    [[ $(grep -o -- '--out [^ ]*' "$work/out" | sort -u | wc -l) == 19 ]]
    tail -n 1 "$work/out" | grep -q 'report .* --target 0.9'
}

test_the_slurm_scripts_take_neurorule() {
    export NESY=$build/nesy
    if slurm/neurorule.sh psg --out "$work/runs" --dry-run --set data.dir="$work/absent" 2>"$work/err"; then false; fi
    grep -qF "$work/absent" "$work/err"
    # The scripts check the data, so rendered scenes stand in for the benchmarks.
    echo '{"classes": {"block": [1, 0], "ball": [0, 1], "cone": [2, 1], "cross": [1, 2], "wall": [3, 1], "floor": [1, 1]},
        "predicates": {"on": [1, 0], "left of": [1, 1], "same colour as": [0, 1], "echoes": [2, 1]}}' >"$work/names.json"
    echo 'class: cone' >"$work/split.txt"
    local rendered=(--set 'data={ format = "rendered"; dir = ""; train_scenes = 8; validation_scenes = 2; test_scenes = 2; }'
        --set vision.weights= --set open.embeddings="$work/names.json" --set open.split="$work/split.txt")
    for study in psg:4 vg150:4 psg-open:9; do
        slurm/neurorule.sh "${study%:*}" --out "$work/runs" --dry-run --ranks 8 "${rendered[@]}" >"$work/out"
        grep -q -- "--array=0-${study#*:} .*--nodes=2" "$work/out"
    done
    slurm/scaling.sh "$scenes" "${small_scenes[@]}" --set data.train_scenes=8 --out "$work/study" --ranks 1,2 --batch 4 \
        --rank-batch 4 --steps 2 --repeats 2 --dry-run >"$work/out"
    [[ $(grep -c phases.perception=0 "$work/out") == 6 && $(grep -c time_to_accuracy=true "$work/out") == 6 ]]
}

test_the_slurm_scripts_check_everything_before_they_submit() {
    export NESY=$build/nesy NESY_SITE=$work/site.sh
    # shellcheck disable=SC2016
    printf '\xef\xbb\xbf: "${NESY_ACCOUNT=lab}"\r\n: "${NESY_GPUS_PER_NODE=8}"\r\n' >"$NESY_SITE"
    slurm/train.sh "$half" --out "$work/a; b" --nodes 2 --time 1-0 --dry-run >"$work/out"
    eval "words=($(<"$work/out"))"
    for word in --account=lab --nodes=2 --ntasks-per-node=8 --gpus-per-node=8 --time=1-0 --signal=B:USR1@300 \
        --open-mode=append "$work/a; b" device=cuda --resume; do
        printf '%s\n' "${words[@]}" | grep -qxF -- "$word"
    done
    mistake() {
        local status=0
        "slurm/$2.sh" "${@:3}" --out "$work/run" --dry-run >"$work/out" 2>"$work/err" || status=$?
        grep -qF -- "$1" "$work/err"
        [[ $status == 2 && $(wc -l <"$work/err") == 1 && ! -s $work/out && ! -e $work/run ]]
    }
    mistake '12 ranks do not fill whole nodes of 8' train "$half" --ranks 12
    mistake 'expected a whole number' train "$half" --nodes two
    mistake 'no option --node' train "$half" --node 2
    mistake 'leaves no time before the warning' train "$half" --time 5
    mistake 'did you mean seed' train "$half" --set sead=1
    mistake 'a sweep has no key' sweep "$half"
    mistake 'cannot feed 72 ranks' sweep conf/sweeps/mnadd.cfg --ranks 72
    mistake 'holds 8 ranks, which cells of 3 do not divide' sweep conf/sweeps/mnadd.cfg --nodes 1 --ranks 3
    mistake 'are for an array' sweep conf/sweeps/mnadd.cfg --pack 2 --throttle 2
    mistake 'train.batch: a batch of 64 cannot feed 72 ranks' train "$half" --nodes 9
    mistake 'train.batch: a batch of 4 cannot feed 8 ranks' scaling "$half" --batch 4
    mistake "$work/absent" train "$half" --set data.dir="$work/absent"
    mistake "$work/absent" scaling "$half" --set data.dir="$work/absent"
    mistake '--target is "95"' scaling "$half" --target 95
    mistake 'fill only' scaling "$half" --batch 2048
    echo 'NESY_ACCOUNT="lab' >"$NESY_SITE"
    mistake 'site.sh: line 1' train "$half"
}
