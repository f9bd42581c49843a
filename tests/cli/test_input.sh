# shellcheck shell=bash disable=SC2154
# Bad input gets one line and exit 2; unusual input works.

copy_sample() {
    rm -rf "$work/data" && mkdir "$work/data"
    for file in "$sample"/*.gz; do gzip -dc "$file" >"$work/data/$(basename "$file" .gz)"; done
}

# on_all_ranks WORDS ARGUMENT...: alone and on three ranks, of which each must exit with 2.
on_all_ranks() {
    refuses "$@" --out "$work/run"
    rm -f "$work/statuses"
    # shellcheck disable=SC2016
    ranks 3 sh -c '"$@"; echo $? >>"$0"' "$work/statuses" "$build/nesy" "${@:2}" --out "$work/run" 2>"$work/err"
    [[ $(xargs <"$work/statuses") == '2 2 2' && $(wc -l <"$work/err") == 1 && ! -e $work/run ]]
    grep -qF -- "$1" "$work/err"
}

test_bad_data_files_are_named() {
    local data=$work/data use=(train "$half" --set data.dir="$work/data")
    on_all_ranks "$data: no such folder" "${use[@]}"
    copy_sample && rm "$data/t10k-labels-idx1-ubyte"
    on_all_ranks 't10k-labels-idx1-ubyte: no such file' "${use[@]}"
    copy_sample && truncate -s 5000 "$data/train-images-idx3-ubyte"
    on_all_ranks 'train-images-idx3-ubyte: cut off after 4984 of the 3136000' "${use[@]}"
    copy_sample && cp "$data/t10k-labels-idx1-ubyte" "$data/train-labels-idx1-ubyte"
    on_all_ranks 'train-labels-idx1-ubyte: 1000 labels, but' "${use[@]}"
    copy_sample && cp "$data/train-labels-idx1-ubyte" "$data/train-images-idx3-ubyte"
    on_all_ranks 'is it a label file?' "${use[@]}"
    copy_sample && "$build/test-tool" idx "$work/bars" 9 7 1 && cp "$work"/bars/t10k* "$data"
    on_all_ranks 't10k-images-idx3-ubyte: pictures are 9 x 7 x 1, but' "${use[@]}"
    on_all_ranks 'too few pictures of class 5' train conf/mnadd-half.cfg --set data.dir="$work/bars" \
        --set knowledge.concepts.digit=6 --set 'data.combinations=([0, 5])'
}

test_bad_configs_are_named() {
    printf '@include "%s"\n\ntrain = { epoch = 3; };\n' "$PWD/$half" >"$work/typo.cfg"
    on_all_ranks 'typo.cfg:3: unknown key train.epoch; did you mean train.epochs?' train "$work/typo.cfg"
    printf '@include "%s"\ntrain = { batch = "64"; };\n' "$PWD/$half" >"$work/type.cfg"
    on_all_ranks 'type.cfg:2: train.batch: expected a whole number, found text' train "$work/type.cfg"
    on_all_ranks 'mnadd-half.cfg: --set data.combinations: [4, 5] has the label 9, which no assignment satisfies' \
        train "$half" --set 'data.combinations=([4, 5])'
    on_all_ranks 'device: ' train "$half" --set device=cuda
    refuses 'missing.cfg: No such file' check "$work/missing.cfg"
    refuses 'conf: Is a directory' check conf
    : >"$work/empty.cfg"
    refuses 'empty.cfg: the key knowledge.' check "$work/empty.cfg"
    refuses 'data.dir: is missing' check "$half" --set data.dir=
    refuses 'knowledge.label: column 12: unknown concept digt' check "$half" --set 'knowledge.label=digit[0] + digt[1]'
    refuses 'egp.proxy.clusters: expected 2 to 5' check "$half" --set egp.proxy.clusters=6
}

test_a_file_missing_on_one_rank_ends_all() {
    # shellcheck disable=SC2317
    one_rank_astray() {
        ranks 2 "$build/nesy" check "$half" : -np 1 "$build/nesy" check "$half" --set data.dir="$work/gone" 2>"$work/err"
    }
    fails 2 'no such folder (on rank 2)' one_rank_astray
}

test_usage_errors_and_help() {
    refuses 'no command given'
    refuses 'did you mean train?' trian
    refuses 'train needs --out DIR' train "$half"
    refuses '--out needs DIR' train "$half" --out --json
    refuses 'did you mean --resume?' train "$half" --out x --resum
    refuses 'unexpected argument' check "$half" "$half"
    refuses 'not both' train "$half" --out x --resume --overwrite
    for command in train eval predict rules explain check audit sweep keys bench selftest; do
        nesy 0 --help
        grep -q "^  $command " "$work/out"
        nesy 2 "$command" --help
        [[ $(grep -c "^usage: nesy $command" "$work/out") == 1 ]]
    done
}

test_plain_files_and_other_spellings_read_like_the_gzipped_sample() {
    train_tiny 0 packed
    copy_sample && mv "$work/data/train-images-idx3-ubyte" "$work/data/train-images.idx3-ubyte"
    train_tiny 0 plain --set data.dir="$work/data"
    same_files packed plain model.safetensors
}

test_pictures_of_any_size_and_other_knowledge_train() {
    for size in '5 1 1' '13 31 1' '10 6 3'; do
        # shellcheck disable=SC2086
        "$build/test-tool" idx "$work/bars" $size
        nesy 0 train "$half" --out "$work/run" --overwrite --set data.dir="$work/bars" --set train.shift=0 \
            --set data.combinations='()' --set knowledge.objects=3 --set data.train_examples=600 \
            --set 'knowledge.label=[digit[0] + 2 * digit[1], digit[2] > digit[0]]' --set train.epochs=8 \
            --set 'model={ channels = [16, 16]; hidden = [16]; dropout = 0; }' --set train.batch=16 \
            --set egp.mode=off --set egp.align=false --set method.name=semantic
        holds "$(metric run test.acc_z)" '>' 0.9
        train_tiny 0 run --overwrite --set data.dir="$work/bars"
    done
}
