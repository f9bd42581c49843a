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

# The cluster allows arrays of 3, so the four cells need two.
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
        # Held, so that it cannot finish before the warning has been passed on.
        scancel --signal=STOP 1.0
        scancel --batch --signal=USR1 1
        eventually grep -q 'asking the ranks to stop' "$log"
        scancel --signal=CONT 1.0
        eventually queue_is_empty
        [[ $(grep -oE 'start [0-9]|stopped by SIGUSR1|requeueing|resumed at|finished$' "$log" | paste -sd,) == \
            'start 1,stopped by SIGUSR1,requeueing,start 2,resumed at,finished' ]]
        train_tiny 2 unbroken "${long[@]}"
        same_files unbroken run model.safetensors log.csv
    }
    on_slurm requeued
}

test_slurm_runs_a_scaling_study_and_reports_it() {
    study() {
        slurm/scaling.sh "$half" --out "$work/study" --ranks 1,4 --batch 8 --rank-batch 8 --steps 6 \
            "${tiny[@]}" --set data.train_examples=64
        eventually queue_is_empty
        [[ $(grep -cE '^(Strong|Weak) scaling of' "$work/study/report.md") == 2 ]]
        grep -qE '^\| 4 \| 1 \| 8 \|' "$work/study/report.md"
        grep -qE '^\| 4 \| 1 \| 32 \|' "$work/study/report.md"
        [[ $(metric study/ranks4-batch32 proxy.cached) == true && $(metric study/ranks4-batch32 traffic.exchange.calls) == 6 ]]
    }
    on_slurm study
}

test_the_slurm_scripts_take_neurorule() {
    export NESY=$build/nesy
    for study in psg:4 vg150:4 psg-open:9; do
        slurm/neurorule.sh "${study%:*}" --out "$work/runs" --dry-run --ranks 8 >"$work/out"
        grep -q -- "--array=0-${study#*:} .*--nodes=2" "$work/out"
    done
    slurm/scaling.sh "$scenes" "${small_scenes[@]}" --set data.train_scenes=8 --out "$work/study" --ranks 1,2 --batch 4 \
        --rank-batch 4 --steps 2 --dry-run >"$work/out"
    [[ $(grep -c phases.perception=0 "$work/out") == 3 ]]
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
    mistake 'fill only' scaling "$half" --batch 2048
    echo 'NESY_ACCOUNT="lab' >"$NESY_SITE"
    mistake 'site.sh: line 1' train "$half"
}
