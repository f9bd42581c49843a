#!/usr/bin/env bash
# usage: check.sh [FOLDER [BENCH_OPTION]...]      (default ./nesy-check)
# In an unpacked bundle: runs selftest, bench, a training and the PyTorch peer on this machine's GPU,
# and saves what they print. NESY_DEVICE=cpu checks the bundle itself on a machine without one.
set -uo pipefail
here=$(dirname "$(readlink -f "$0")") out=${1:-nesy-check} device=${NESY_DEVICE:-cuda}
mkdir -p "$out" || exit 1
failed=0

record() {
    echo "== $1"
    "${@:2}" 2>&1 | tee "$out/$1.txt" || failed=1
}

torch_libraries() {
    python3 -c 'import glob, os, torch
print(":".join(glob.glob(os.path.dirname(torch.__path__[0]) + "/nvidia/*/lib")))' 2>/dev/null
}

# PyTorch brings cuBLAS, cuDNN and NCCL, which serve if the node has no others.
if libraries=$(torch_libraries); then has_torch=true; else has_torch=false; fi
if [[ -n $libraries && $(ldd "$here/bin/libnesy-cuda.so") == *'not found'* ]]; then
    export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$libraries
fi

[[ $device == cpu ]] || record gpu nvidia-smi
record selftest "$here/nesy" selftest --set "device=$device"
record bench "$here/nesy" bench --set "device=$device" "${@:2}"
record train "$here/nesy" train "$here/conf/mnadd-half.cfg" --out "$out/run" --overwrite --set "device=$device"
if $has_torch; then
    for work in step autoencoder pair rules; do
        record "peer-$work" python3 "$here/peer" $work --device "$device" --threads "$(nproc)"
    done
else
    echo "python3 has no PyTorch, so the peer was skipped" | tee "$out/peer.txt"
fi
((failed == 0)) && echo "all passed; the output is in $out" || echo "FAILED; the output is in $out"
exit $failed
