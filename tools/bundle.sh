#!/usr/bin/env bash
# usage: tools/bundle.sh BUILD ARCHIVE
# Packs nesy with its plug-ins, sample, peer, check and libraries, but for NVIDIA's.
set -euo pipefail
build=$1 archive=$2 root=$(dirname "$0")/..
largest=$((50 * 1000 * 1000))
[[ -f $build/libnesy-cuda.so ]] || { echo "$build/libnesy-cuda.so is missing; see docs/guide/clusters.md" >&2 && exit 1; }

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
bundle=$scratch/nesy-bundle
mkdir -p "$bundle"/{bin,lib,glibc,data,check,peer}
programs=("$build/nesy")
[[ ${HDF5:-} == no || ! -f $build/libnesy-hdf5.so ]] || programs+=("$build/libnesy-hdf5.so")
cp "${programs[@]}" "$build/libnesy-cuda.so" "$bundle/bin"
strip --strip-debug "$bundle"/bin/*
cp -r "$root/conf" "$root/docs" "$bundle"
cp -r "$root/data/mnist-sample" "$root/data/README.md" "$bundle/data"
cp "$root"/tests/bench/peer/*.py "$bundle/peer"
cp "$root"/tools/bundle/*.{py,cfg} "$bundle/check"
install "$root/tools/bundle/check.sh" "$bundle/check.sh"
install "$root/tools/bundle/nesy.sh" "$bundle/nesy"
"$root/tools/commit.sh" >"$bundle/commit"

ldd "${programs[@]}" >"$scratch/needed"
ldd "$build/libnesy-cuda.so" | awk '$1 ~ /^lib(stdc\+\+|gcc_s)\.so/' >>"$scratch/needed"
awk '$2 == "=>" && $1 !~ /^lib(c|m|dl|rt|util|pthread|resolv)\.so/ && !seen[$1]++ { print $3 }' "$scratch/needed" |
    xargs -d '\n' cp -L -t "$bundle/lib"
chmod u+w "$bundle"/lib/*
strip --strip-unneeded "$bundle"/lib/* # conda's come with their debugging data

# All parts of glibc must be of one version, also those that only NVIDIA's libraries ask for.
libc=$(awk '$1 == "libc.so.6" { print $3; exit }' "$scratch/needed")
cp -L "$(dirname "$libc")"/lib{c.so.6,m.so.6,dl.so.2,rt.so.1,util.so.1,pthread.so.0,resolv.so.2} "$bundle/glibc"
cp -L "$(awk '$1 ~ /^\/.*\/ld-/ { print $1; exit }' "$scratch/needed")" "$bundle/bin/ld.so"
# The oldest glibc that has all that is asked of it, which a build on a sysroot makes older than this one.
objdump -p "$bundle"/bin/{nesy,lib*} "$bundle"/lib/* | sed -n 's/^ .* GLIBC_\([0-9.]*\)$/glibc \1/p' | sort -V | tail -n 1 \
    >"$bundle/glibc/version"

tar -C "$scratch" -czf "$scratch/archive" nesy-bundle
size=$(stat -c %s "$scratch/archive")
if ((size >= largest && ${#programs[@]} > 1)); then
    echo "leaving out HDF5, which only VG150 needs, to stay below $((largest / 1000000)) MB" >&2
    HDF5=no "$0" "$@"
    exit
fi
echo "$archive: $((size / 1000000)) MB; on a node with less than $(<"$bundle/glibc/version") it uses its own"
((size < largest)) || { echo "that is past the limit of $((largest / 1000000)) MB" >&2 && exit 1; }
mv "$scratch/archive" "$archive"
