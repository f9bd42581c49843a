#!/usr/bin/env bash
# Prints pkg-config's name for the MPI to build with: MPI_PACKAGE, or else that of the mpirun on
# PATH, since no other can start the program. Without either, Open MPI's.
unset PREFIX # conda's pkg-config would search there
names=(ompi-c mpich)
[[ $(readlink -f "$(command -v mpirun)") != *hydra* ]] || names=(mpich ompi-c)
[[ -z ${MPI_PACKAGE:-} ]] || { echo "$MPI_PACKAGE" && exit; }
for name in "${names[@]}"; do
    ! "${PKG_CONFIG:-pkg-config}" --exists "$name" 2>/dev/null || { echo "$name" && exit; }
done
echo "${names[0]}"
