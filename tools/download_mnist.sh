#!/usr/bin/env bash
# usage: tools/download_mnist.sh [FOLDER]      (default data/mnist)
# Downloads full MNIST and checks it. Files that are there and right are kept, so it also verifies.
# MNIST_URL names another mirror, which may be a file:// folder.
set -euo pipefail
folder=${1:-$(dirname "$0")/../data/mnist}
url=${MNIST_URL:-https://ossci-datasets.s3.amazonaws.com/mnist}

# The sums are of the uncompressed files, since mirrors compress differently.
sum_of() { [[ -f $1 ]] && gzip -dc <"$1" 2>/dev/null | md5sum; }

is_intact() {
    local sum
    sum=$(sum_of "$1") && [[ $sum == "$2  -" ]]
}

fetch() {
    local target=$folder/$1.gz
    if ! is_intact "$target" "$2"; then
        # Fashion-MNIST and the sample have the same file names.
        ! sum_of "$target" >/dev/null ||
            { echo "$target: holds other data than MNIST's; name another folder" >&2 && exit 1; }
        part=$target.$$.part
        trap 'rm -f "$part"; rmdir --ignore-fail-on-non-empty "$folder"' EXIT
        curl --fail --silent --show-error --location --retry 2 --output "$part" "$url/$1.gz" ||
            { echo "$url/$1.gz: cannot download; MNIST_URL names another mirror" >&2 && exit 1; }
        is_intact "$part" "$2" || { echo "$url/$1.gz: wrong checksum" >&2 && exit 1; }
        mv "$part" "$target"
    fi
    echo "$target: ok"
}

mkdir -p "$folder"
fetch train-images-idx3-ubyte 6bbc9ace898e44ae57da46a324031adb
fetch train-labels-idx1-ubyte a25bea736e30d166cdddb491f175f624
fetch t10k-images-idx3-ubyte 2646ac647ad5339dbf082846283269ea
fetch t10k-labels-idx1-ubyte 27ae3e4e09519cfbb04c329615203637
