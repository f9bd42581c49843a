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
