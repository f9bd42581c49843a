# shellcheck shell=bash disable=SC2154

test_the_download_script_keeps_nothing_that_fails_its_checksum() {
    mkdir "$work/bin"
    # A stand-in for curl that serves the sample, whose sums are not full MNIST's.
    cat >"$work/bin/curl" <<END
#!/bin/bash
cp "$PWD/$sample/\$(basename "\${@: -1}")" "\${@: -2:1}"
END
    chmod +x "$work/bin/curl"
    if PATH=$work/bin:$PATH tools/download_mnist.sh "$work/mnist" 2>"$work/err"; then false; fi
    grep -q 'train-images-idx3-ubyte.gz: wrong checksum' "$work/err"
    [[ ! -e $work/mnist ]]
}

test_setup_names_the_missing_packages() {
    if PKG_CONFIG=false tools/setup.sh --check 2>"$work/err"; then false; fi
    grep -q 'libopenmpi-dev libopenblas-dev libconfig-dev' "$work/err"
}

test_the_layer_check_catches_an_upward_include_and_stray_mpi() {
    mkdir -p "$work/src/nn"
    printf '#include "core/log.h"\n#include "train/loop.h"\n#include <mpi.h>\n' >"$work/src/nn/a.c"
    if tools/check_layers.sh "$work" 2>"$work/err"; then false; fi
    [[ $(cut -d: -f2 "$work/err" | xargs) == '2 3' ]]
}

test_no_files_use_each_other_in_a_circle() {
    tools/check_cycles.sh "$build" src mpi

    local tools=$PWD/tools
    mkdir -p "$work"/{src,obj/src}
    cd "$work" || return
    touch src/{a,b}.h
    printf '#include "b.h"\nvoid ns_a(void) {}\n' >src/a.c
    printf 'void ns_a(void);\nvoid ns_b(void) { ns_a(); }\n' >src/b.c
    cc -c src/a.c -o obj/src/a.o
    "$tools/check_cycles.sh" . src
    cc -c src/b.c -o obj/src/b.o
    if "$tools/check_cycles.sh" . src 2>"$work/err"; then false; fi
    grep -q 'tsort: b$' "$work/err"
}

test_the_mnist_script_replaces_no_other_data() {
    cp -r "$sample" "$work/mnist"
    if MNIST_URL=file://$work/nowhere tools/download_mnist.sh "$work/mnist" 2>"$work/err"; then false; fi
    grep -q "train-images-idx3-ubyte.gz: holds other data than MNIST's" "$work/err"
    echo '<html>' >"$work/mnist/train-images-idx3-ubyte.gz"
    touch "$work/mnist/mine.part"
    if MNIST_URL=file://$work/nowhere tools/download_mnist.sh "$work/mnist" 2>"$work/err"; then false; fi
    grep -q 'cannot download' "$work/err"
    [[ -e $work/mnist/mine.part ]]
}

# main is the small ViT, and refs/pr/2 the small DINOv2 without its preprocessing.
make_hub() {
    hub=$work/hub/an/example/resolve
    mkdir -p "$hub/refs/pr"
    cp -r tests/fixtures/backbones/vit "$hub/main"
    cp -r tests/fixtures/backbones/dinov2 "$hub/refs/pr/2"
    rm -f "$hub/refs/pr/2/preprocessor_config.json"
}

download() { HF_ENDPOINT=file://$work/hub HF_TOKEN=${token:-} tools/download_model.sh an/example "$work/model" "$@" 2>"$work/err"; }

# download_fails WORDS [OPTION]...
download_fails() {
    if download "${@:2}"; then return 1; fi
    grep -qF -- "$1" "$work/err"
}

has_model() { cmp "$1/model.safetensors" "$work/model/model.safetensors" && cmp "$1/config.json" "$work/model/config.json"; }

test_a_download_keeps_no_bad_file_and_repairs_earlier_ones() {
    make_hub
    local good=tests/fixtures/backbones/vit file
    for file in model.safetensors config.json preprocessor_config.json; do
        echo '<!DOCTYPE html><style>p {}</style>' >"$hub/main/$file"
        download_fails "$file: what came is an HTML page"
        head -c -3 $good/$file >"$hub/main/$file"
        download_fails "$file: what came is cut off"
        cp $good/$file "$hub/main"
    done
    echo 'version https://git-lfs.github.com/spec/v1' >"$hub/main/model.safetensors"
    download_fails 'a Git LFS pointer'
    [[ ! -e $work/model ]]

    cp -r "$hub/main" "$work/model"
    printf '{"size": {"height": 8}' >"$work/model/preprocessor_config.json"
    cp $good/model.safetensors "$hub/main"
    download
    has_model $good
    cmp $good/preprocessor_config.json "$work/model/preprocessor_config.json"
    truncate -s -1 "$work/model/model.safetensors"
    download
    has_model $good
    rm -r "$work/hub"
    download
}

test_a_download_tells_revisions_apart_and_loses_no_good_file() {
    make_hub
    download
    download_fails 'cannot download' --revision v9
    has_model "$hub/main"
    download --revision refs/pr/2
    has_model "$hub/refs/pr/2"
    [[ ! -e $work/model/preprocessor_config.json ]]
    mv "$hub/main/config.json" "$work"
    download_fails 'config.json: cannot download'
    has_model "$hub/refs/pr/2"
    mv "$work/config.json" "$hub/main"
    rm "$work/model/download.sha256"
    download_fails 'model.safetensors: is not that of an/example at main'
    download_fails 'cannot download' --revision v9
    has_model "$hub/refs/pr/2"
}

test_a_download_hides_its_token_and_checks_the_hubs_sum_and_commit() {
    make_hub
    mkdir "$work/bin"
    # A stand-in for curl: a gated hub that answers with the headers in a file.
    cat >"$work/bin/curl" <<END
#!/bin/bash
echo "\$*" >>"$work/arguments"
grep -q 'Authorization: Bearer hf_madeup' || { printf 401 && exit 22; }
cp "$work/headers" "\${@: -4:1}"
url=\${@: -1}
cp "$hub/main/\${url##*/}" "\${@: -2:1}"
[[ \$url == *.safetensors ]] || : >"\${@: -4:1}"
END
    chmod +x "$work/bin/curl"
    local PATH=$work/bin:$PATH token=
    download_fails 'needs an HF_TOKEN'
    token=hf_madeup
    printf 'X-Repo-Commit: %040d\r\nX-Linked-ETag: "%064d"\r\n' 1 1 >"$work/headers"
    download_fails 'model.safetensors: wrong checksum'
    download_fails "of commit $(printf %040d 1), not" --revision "$(printf %040d 2)"
    printf 'x-repo-commit: %040d\r\netag: "%s"\r\n' 1 "$(sha256sum <"$hub/main/model.safetensors" | cut -c-64)" >"$work/headers"
    download
    has_model "$hub/main"
    if grep -r $token "$work/arguments" "$work/err" "$work/model"; then false; fi
}

test_ci_refuses_to_go_without_the_public_data_unasked() {
    mkdir -p "$work"/data/{scene_graphs,monumai} "$work/.ci"
    cp .ci/run "$work/.ci"
    if DATA=$work/data "$work/.ci/run" 2>"$work/err"; then false; fi
    grep -q 'lacks rsbench cnf.tar.gz; set DATA' "$work/err"
}

# most_blas_callers ALLOWED
most_blas_callers() {
    BLAS_CALLERS=$1 LD_PRELOAD=$build/unsafe-blas.so OMP_WAIT_POLICY=passive ASAN_OPTIONS=verify_asan_link_order=0 \
        "$build/nesy" train "$half" --out "$work/$1" "${few[@]}" "${narrow[@]}" "${plain[@]}" --set threads=4 --set train.epochs=1 \
        --set train.batch=64 --set 'model.hidden=[128]' >"$work/out" 2>"$work/err"
    sed -n 's/^most BLAS callers: //p' "$work/err"
}

test_threads_take_turns_in_a_blas_that_cannot_serve_them_all() {
    (($(most_blas_callers 64) > 2))
    (($(most_blas_callers 2) == 2))
    (($(most_blas_callers 1) == 1))
    cmp "$work/64/model.safetensors" "$work/1/model.safetensors"
}
