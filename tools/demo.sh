#!/usr/bin/env bash
# usage: tools/demo.sh NESY FOLDER
# Trains MNAdd-Half on two ranks, from sums alone and after the search, and prints the results side by side.
set -euo pipefail
nesy=$1 folder=$2
root=$(dirname "$0")/..
# shellcheck source=tools/mpi_env.sh
source "$root/tools/mpi_env.sh"
mkdir -p "$folder"

train() {
    local name=$1 title=$2
    shift 2
    printf '\n== %s\n' "$title" >&2
    {
        printf '%s\n\n' "$title"
        mpirun -np 2 "$nesy" train "$root/conf/mnadd-half.cfg" --out "$folder/$name" --overwrite "$@"
    } >"$folder/$name.txt"
}

train plain "Sums alone" --set egp.mode=off --set egp.align=false
train egp "Sums with the search and the EGP term"

echo
scores() { sed '/^naming/,$d' "$folder/$1.txt"; }
pr --merge --omit-header --width=100 <(scores plain) <(scores egp) | expand
for name in plain egp; do
    sed -n '1h; /^naming/ { x; G; s/\nnaming//p; }' "$folder/$name.txt" | fold --spaces --width=100
done
cat <<END

acc_y is the share of right sums, and acc_z of right digits, which training never saw.
ood1 holds the pairs of digits that training never showed. The runs are in $folder.
END
