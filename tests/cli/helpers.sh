# shellcheck shell=bash disable=SC2154,SC2034
# For the command-line tests. tests/run_one.sh sets $build, and $work for each test.

half=conf/mnadd-half.cfg
sample=data/mnist-sample
plain=(--set egp.mode=off --set egp.align=false)

# 7 steps an epoch. No rank count above 1 divides the batch of 11, and the last batch has 1 example.
few=(--set data.train_examples=67 --set data.validation_examples=21 --set data.test_examples=70
    --set train.batch=11 --set train.epochs=3 --set threads=1)
narrow=(--set 'model.channels=[8, 16, 16]')
quick_proxy=(--set 'egp.proxy={ channels = [4, 8]; epochs = 3; batch = 16; umap_epochs = 30; }')
tiny=("${few[@]}" "${narrow[@]}" "${quick_proxy[@]}")

# A hang becomes a failure. Open MPI leaks, so only runs without it look for leaks. After a failure,
# mpirun would wait seconds between signals to ranks that have ended already.
ranks() {
    ASAN_OPTIONS=${ASAN_OPTIONS:-}:detect_leaks=0 OMPI_MCA_odls_base_sigkill_timeout=0 timeout 300 mpirun -np "$@"
}

# nesy RANKS ARGUMENT...: 0 ranks means no launcher. The output goes to $work/out and $work/err.
nesy() {
    local count=$1 launcher=(timeout 300)
    shift
    ((count == 0)) || launcher=(ranks "$count")
    "${launcher[@]}" "$build/nesy" "$@" >"$work/out" 2>"$work/err"
}

# choose_tiny ARGUMENT...: sets `sizes` to the tiny settings that a run with these arguments reads.
choose_tiny() {
    sizes=("${few[@]}")
    [[ $* =~ model.(pretrained|resnet)=|method.name=(vael|protonesy) ]] || sizes+=("${narrow[@]}")
    [[ $* == *egp.mode=off* && $* == *egp.align=false* && $* != *egp.trace=true* ]] || sizes+=("${quick_proxy[@]}")
}

# train_tiny RANKS RUN ARGUMENT...
train_tiny() {
    local sizes
    choose_tiny "${@:3}"
    nesy "$1" train $half --out "$work/$2" "${sizes[@]}" "${@:3}"
}

# fails STATUS WORDS COMMAND...: that exit status, and one message, which has the words.
fails() {
    local status=0
    "${@:3}" || status=$?
    if ((status != $1)) || [[ $(grep -c '^nesy: ' "$work/err") != 1 ]] || ! grep -qF -- "$2" "$work/err"; then
        echo "expected exit $1 and one message with \"$2\", got exit $status"
        return 1
    fi
}

# refuses WORDS ARGUMENT...: alone, exit 2 and nothing but that line.
refuses() {
    fails 2 "$1" nesy 0 "${@:2}"
    [[ $(wc -l <"$work/err") == 1 && ! -s $work/out ]]
}

# Ends a test that this machine cannot run, visibly.
skip() {
    echo "$1" >"$work/skipped"
    exit 0
}

# in_new_shell: a command that gives another shell the tests' functions and settings. They go by a
# file, since one argument holds only 128 KiB.
in_new_shell() {
    { declare -p build work half sample tiny few narrow quick_proxy plain && declare -f; } >"$work/definitions.sh"
    printf 'source %q' "$work/definitions.sh"
}

# on_slurm FUNCTION: runs it beside a private Slurm.
on_slurm() {
    local reason
    reason=$(tests/slurm/cluster.sh --check 2>&1) || skip "$reason"
    tests/slurm/cluster.sh timeout 300 bash -eEc "$(in_new_shell)
        trap 'echo \"failed: \$BASH_COMMAND\"; find \"\$work\" -name \"*.log\" -exec tail -n 6 {} +' ERR
        export NESY=\$build/nesy ASAN_OPTIONS=detect_leaks=0; $1"
}

# eventually COMMAND...: within two minutes.
eventually() {
    local until=$((SECONDS + 120))
    until "$@"; do
        ((SECONDS < until)) || return
        sleep 0.1
    done
}

# warn_first_job LOG: its step is held, so that it cannot finish before the warning has been passed on.
warn_first_job() {
    scancel --signal=STOP 1.0
    scancel --batch --signal=USR1 1
    eventually grep -q 'asking the ranks to stop' "$1"
    scancel --signal=CONT 1.0
}

queue_is_empty() {
    local jobs
    jobs=$(squeue --noheader) && [[ -z $jobs ]]
}

metric() { "$build/test-tool" get "$work/$1/metrics.json" "$2"; }
distance() { "$build/test-tool" distance "$work/$1/model.safetensors" "$work/$2/model.safetensors"; }

# holds A OPERATOR B, for decimal numbers.
holds() {
    echo "checking $*"
    [[ $1 =~ ^[-0-9] && $3 =~ ^[-0-9] ]] && awk "BEGIN { exit !($1 $2 $3) }"
}

# same A B: equal, and no figure that is missing on both sides, or null, which the tool calls other.
same() {
    echo "comparing $1 with $2"
    [[ $1 == "$2" && -n $1 && $1 != other ]]
}

same_files() {
    for file in "${@:3}"; do cmp "$work/$1/$file" "$work/$2/$file"; done
}

# events_match_log RUN: the event files have each cell of log.csv once, the final scores at most once, and no other point.
events_match_log() {
    "$build/test-tool" points "$work/$1" >"$work/points"
    awk -F, 'NR == 1 { split($0, columns); next }
        { model = $1 ~ /^(proxy|plain)$/ ? $1 : "train"; count[model] += model != "train" && $2 == 1
          if (count[model] > 1) model = model "-" count[model]
          for (i = 2; i <= NF; i++) if (i != 3 && $i != "") print model "/" columns[i], $3, $i }' "$work/$1/log.csv" |
        diff - <(grep -v '^final_' "$work/points") &&
        [[ -s $work/points && -z $(sed -n 's/^\(final_.*\) .* .*/\1/p' "$work/points" | sort | uniq -d) ]]
}

# 20 SGD steps with dropout, across two epoch boundaries and every phase, on one shared proxy.
sgd() {
    train_tiny "$1" "$2" --set train.optimizer=sgd --set train.rate=0.1 --set train.max_steps=20 \
        --set train.keep=last --set egp.cache="$work/cache" "${@:3}"
}

methods=(a2g nesydm vael gedi decoder protonesy)

# slim METHOD: sets `settings` to that method at small sizes.
slim() {
    settings=(--set "method.name=$1" --set data.labelled_per_value=1)
    case $1 in
    # At VAEL's own weight, SGD on the absolute error magnifies rounding.
    vael) settings+=(--set 'method.vael={ channels = [4, 8]; pixel_weight = 0.003; }') ;;
    decoder) settings+=(--set 'method.decoder.channels=[4, 8]') ;;
    nesydm) settings+=(--set 'method.nesydm={ candidates = 8; samples = 8; test_samples = 20; }') ;;
    gedi) settings+=(--set 'method.gedi={ buffer = 50; steps = 2; }') ;;
    protonesy) settings+=(--set 'method.protonesy={ channels = 4; pool = 6; support = 3; episodes = 2; shots = 2; }') ;;
    esac
}

# What follows runs on the GPUs of tests/emulator.
emulate() {
    export NESY_CUDA_PLUGIN=$build/emulated/libnesy-cuda.so
    unset CUDA_VISIBLE_DEVICES
}
