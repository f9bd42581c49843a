#!/usr/bin/env bash
# Fails if a folder includes one that comes after it, or if MPI or NCCL appear outside mpi/.
set -euo pipefail
cd "${1:-$(dirname "$0")/..}"

order=(core io kernels backend comm logic data cpu cuda tensor mpi nn cluster train vision
    render grounding neurorule report selftest bench api cli)
declare -A place
for i in "${!order[@]}"; do place[${order[i]}]=$i; done

faults=0
while IFS=: read -r file line text; do
    own=${file#src/} && own=${own%%/*}
    header=${text#*[\"<]} && header=${header%[\">]*}
    if [[ $header =~ ^(mpi|nccl)\.h$ && $own != mpi ]] ||
        [[ $text == *\"* && ${place[${header%%/*}]:-99} -gt ${place[$own]:--1} ]]; then
        echo "$file:$line: $own may not include $header" >&2
        faults=1
    fi
done < <(grep -rsn '^#include' src mpi cuda)
exit $faults
