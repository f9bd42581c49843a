#!/usr/bin/env bash
# usage: tools/bundle.sh BUILD ARCHIVE
# Packs nesy with its plug-ins, sample, peer and libraries, but for glibc's and NVIDIA's.
set -euo pipefail
build=$1 archive=$2 root=$(dirname "$0")/..
largest=$((50 * 1000 * 1000))
[[ -f $build/libnesy-cuda.so ]] || { echo "$build/libnesy-cuda.so is missing; see docs/gpu.md" >&2 && exit 1; }

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
bundle=$scratch/nesy-bundle
mkdir -p "$bundle"/{bin,lib,data}
programs=("$build/nesy")
[[ ! -f $build/libnesy-hdf5.so ]] || programs+=("$build/libnesy-hdf5.so")
cp "${programs[@]}" "$build/libnesy-cuda.so" "$bundle/bin"
strip --strip-debug "$bundle"/bin/*
cp -r "$root/conf" "$root/docs" "$root/tests/bench/peer" "$bundle"
cp -r "$root/data/mnist-sample" "$root/data/README.md" "$bundle/data"
install "$root/tools/bundle_check.sh" "$bundle/check.sh"
ldd "${programs[@]}" | awk '$2 == "=>" && $1 !~ /^lib(c|m|dl|rt|util|pthread|resolv)\.so/ { print $3 }' |
    sort -u | xargs -d '\n' cp -L -t "$bundle/lib"

cat >"$bundle/nesy" <<'END'
#!/bin/sh
here=$(dirname "$(readlink -f "$0")")
LD_LIBRARY_PATH=$here/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} exec "$here/bin/nesy" "$@"
END
chmod +x "$bundle/nesy"

tar -C "$scratch" -czf "$scratch/archive" nesy-bundle
size=$(stat -c %s "$scratch/archive")
echo "$archive: $((size / 1000000)) MB"
((size < largest)) || { echo "that is past the limit of $((largest / 1000000)) MB" >&2 && exit 1; }
mv "$scratch/archive" "$archive"
