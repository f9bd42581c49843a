# shellcheck shell=bash disable=SC2154
# tests/run.sh build "" tests/long/test_size.sh

# peak_megabytes RANKS ARGUMENT...: the resident memory of the largest rank.
peak_megabytes() {
    rm -f "$work/peaks"
    ranks "$1" "$build/test-tool" peak "$work/peaks" "$build/nesy" "${@:2}" >"$work/out" 2>"$work/err" || return
    echo $(($(sort -n "$work/peaks" | tail -n 1) * 1048576 / 1000000))
}

# random_vectors ROWS: of 512 numbers, which the cache holds as floats.
random_vectors() {
    printf '\x93NUMPY\x01\x00\x76\x00%-117s\n' "{'descr': '|u1', 'fortran_order': False, 'shape': ($1, 512), }" >"$work/x.npy"
    awk -v n=$(($1 * 64)) 'BEGIN { srand(1); while (n--) printf "%08x", rand() * 2 ^ 31 }' >>"$work/x.npy"
    awk -v n="$1" 'BEGIN { print "example,label,image,row"
        for (i = 0; i < n; i++) print int(i / 2) "," int(i / 2) % 9 ",x.npy," i }' >"$work/train.csv"
    cat >"$work/task.cfg" <<'END'
threads = 1;
data = { format = "manifest"; train = "train.csv"; cache = "cache"; };
knowledge = { objects = 2; concepts = { digit = 5; }; label = "digit[0] + digit[1]"; };
END
}

# The vectors take 123 MB. `make bench-memory` has the whole recipes.
test_no_rank_of_8_holds_the_vectors_of_60000_pictures() {
    random_vectors 60000
    holds "$(peak_megabytes 8 train "$work/task.cfg" --out "$work/run" --set train.max_steps=20 \
        --set 'egp.proxy={ umap_epochs = 6; restarts = 1; sample = 3000; }')" '<' 100
}

test_a_resumed_rank_peaks_within_a_tenth_of_a_fresh_one() {
    random_vectors 400
    local wide=(train "$work/task.cfg" --out "$work/run" --resume "${plain[@]}" --set 'model.hidden=[3000, 3000]') fresh
    fresh=$(peak_megabytes 2 "${wide[@]}" --set train.max_steps=2)
    holds "$(peak_megabytes 2 "${wide[@]}" --set train.max_steps=4)" '<' $((fresh * 11 / 10))
    grep -q 'resumed at step 2' "$work/err"
}

test_64_ranks_agree_with_one() {
    local settings=(--set data.train_examples=300 --set train.batch=100 --set train.max_steps=6)
    sgd 0 alone "${settings[@]}"
    sgd 64 spread "${settings[@]}"
    same "$(metric spread ranks)" 64
    holds "$(distance alone spread)" '<' 1e-4
}

# monitored RUN STEPS: trains on 16 ranks, while Open MPI counts each one's messages.
monitored() {
    OMPI_MCA_pml=ob1,monitoring OMPI_MCA_pml_monitoring_enable=1 OMPI_MCA_pml_monitoring_enable_output=3 \
        OMPI_MCA_pml_monitoring_filename=$work/$1-sent \
        sgd 16 "$1" --set data.train_examples=1500 --set train.batch=64 --set train.max_steps="$2"
}

counted() { awk '$1 == "E" || $1 == "I" { bytes += $4 } END { print bytes }' "$work/$1-sent.$2.prof"; }
sent_in_steps() { echo $(($(metric "$1" traffic.all_reduce.sent_bytes) + $(metric "$1" traffic.exchange.sent_bytes))); }
within_a_tenth() { holds $((10 * $1)) '<' $((11 * $2)) && holds $((10 * $1)) '>' $((9 * $2)); }

test_the_reported_bytes_are_those_that_mpi_counts_on_16_ranks() {
    sgd 0 proxy --set data.train_examples=1500 --set train.max_steps=1
    monitored short 2
    monitored long 22
    for rank in 0 7 15; do
        within_a_tenth $(($(sent_in_steps long) - $(sent_in_steps short))) $(($(counted long $rank) - $(counted short $rank)))
    done
    within_a_tenth "$("$build/test-tool" get "$work/long/attempts.jsonl" mpi_sent_bytes)" "$(counted long 0)"
}
