# shellcheck shell=bash disable=SC2154

# own_pictures FOLDER: Half as PNG files, with its config.
own_pictures() {
    "$build/sample-manifest" "$sample" train "$1/train.csv" 70 0,0=0 0,1=1 1,0=1 2,3=5 3,2=5 2,4=6 4,2=6
    cat >"$1/own.cfg" <<'END'
data = { format = "manifest"; train = "train.csv"; };
knowledge = { objects = 2; concepts = { digit = 5; }; label = "digit[0] + digit[1]"; };
model = { channels = [8, 16, 16]; };
egp = { mode = "off"; align = false; };
train = { batch = 11; epochs = 2; };
threads = 1;
END
}

test_a_manifest_trains_and_resumes_after_it_has_moved() {
    own_pictures "$work/own data"
    sed -i 's/train = "train.csv";/& concept_labels = "known.csv";/' "$work/own data/own.cfg"
    printf 'image,digit\npictures/train-00000.png,0\n' >"$work/own data/known.csv"
    nesy 0 train "$work/own data/own.cfg" --out "$work/whole"
    nesy 0 train "$work/own data/own.cfg" --out "$work/run" --set train.max_steps=3
    mv "$work/own data" "$work/moved"
    cp -r "$work/moved" "$work/changed"
    cp "$work/changed/pictures/"train-0000{0,1}.png
    refuses 'the data has changed' train "$work/changed/own.cfg" --out "$work/run" --resume
    refuses 'the data has changed' train "$work/moved/own.cfg" --out "$work/run" --resume --set data.concept_labels=
    nesy 0 train "$work/moved/own.cfg" --out "$work/run" --resume
    grep -q resum "$work/err"
    same_files whole run model.safetensors
    holds "$(metric whole test.acc_z)" == "$(metric run test.acc_z)"
}

test_a_damaged_picture_ends_all_ranks_with_one_message() {
    own_pictures "$work"
    for row in 139 60; do
        truncate -s 100 "$work/$(sed -n ${row}p "$work/train.csv" | cut -d, -f2)"
    done
    for count in 0 3; do
        fails 2 'train.csv: row 60: ' nesy $count check "$work/own.cfg" --set data.cache="$work/cache"
    done
    [[ $(grep -c '^/.*: row \(60\|139\): .*png' "$work/err") == 2 ]]
    [[ $(ls "$work/cache") == inspected-*.safetensors ]]
    nesy 2 check "$work/own.cfg" --set data.cache="$work/cache" --set data.skip_bad_pictures=true --json
    [[ $(($(shown dropped.train.bad_picture) + $(shown dropped.validation.bad_picture))) == 2 ]]
}

test_a_job_waits_for_another_that_writes_the_same_pictures() {
    own_pictures "$work"
    nesy 0 check "$work/own.cfg" --set data.cache="$work/first"
    local entry job
    entry=$(cd "$work/first" && echo train-*)
    mkdir "$work/cache"
    exec 9>"$work/cache/$entry.lock"
    flock 9
    nesy 2 check "$work/own.cfg" --set data.cache="$work/cache" 9>&- &
    job=$!
    eventually grep -q 'waiting for another job' "$work/err"
    ln "$work"/first/*.pictures "$work/cache"
    exec 9>&-
    wait $job
    [[ $work/first/$entry -ef $work/cache/$entry && ! -e $work/cache/$entry.lock ]]
}
