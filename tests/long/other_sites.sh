# shellcheck shell=bash disable=SC2154,SC2317
# nesy as other sites build it. It needs MPICH beside Open MPI, micromamba and Environment Modules.

# trains_on_two RUN COMMAND...: as this build does on one rank.
trains_on_two() {
    [[ -d $work/alone ]] || sgd 0 alone
    timeout 300 "${@:2}" train "$work/alone/config.cfg" --out "$work/$1" --set egp.cache="$work/cache"
    [[ $(metric "$1" ranks) == 2 ]]
    holds "$(distance alone "$1")" '<' 1e-4
}

logged() { timeout 300 "$@" >"$work/out" 2>"$work/err"; }

test_a_build_with_mpich_trains_under_its_own_launchers_only() {
    type mpirun.mpich >/dev/null || skip "needs the packages mpich and libmpich-dev"
    # As a user who changes the MPI of a build folder, which compiles only what sees mpi.h.
    local other=$work/build
    mkdir -p "$other/obj"
    cp -a "$build"/obj/{src,mpi} "$other/obj"
    cp -a "$build/mpi-flags" "$other"
    make -s BUILD="$other" MPI_PACKAGE=mpich HDF5=no "$other/nesy" "$other/libnesy.so.0"

    trains_on_two hydra mpirun.mpich -np 2 "$other/nesy"
    grep -q '"mpi": "MPICH[^\\]*\(\\t\)\?[0-9.]*"' "$work/hydra/metrics.json"
    fails 2 "built with MPICH, but Open MPI's mpirun" logged mpirun -np 2 "$other/nesy" check "$half"
    fails 2 "built with Open MPI, but MPICH's mpirun" logged mpirun.mpich -np 2 "$build/nesy" check "$half"

    cat >"$work/handles.c" <<'END'
#include <mpi.h>
#include <nesy.h>
#include <stdio.h>
int main(void)
{
    nesy_session *session;
    MPI_Init(NULL, NULL);
    for (int valid = 0; valid < 2; valid++) {
        nesy_status status = nesy_session_open_fortran(&session, valid ? MPI_Comm_c2f(MPI_COMM_WORLD) : 12345);
        puts(status == NESY_OK ? "opened" : nesy_error());
        nesy_session_close(session);
    }
    return MPI_Finalize();
}
END
    for mpi in mpich openmpi; do
        "mpicc.$mpi" -Isrc/api "$work/handles.c" -o "$work/handles" -L"$other" -Wl,-rpath,"$other" -lnesy
        "mpirun.$mpi" -np 1 "$work/handles" >"$work/$mpi"
    done
    [[ $(<"$work/mpich") == *'communicator is null'*opened && $(grep -c 'another MPI' "$work/openmpi") == 2 ]]

    under_srun() {
        local nesy=$work/build/nesy
        trains_on_two pmi2 srun --mpi=pmi2 -N2 --ntasks-per-node=1 "$nesy"
        fails 2 'use srun --mpi=pmi2' logged srun --mpi=pmix -n2 "$nesy" check "$half"
        # shellcheck disable=SC2016
        fails 2 'only once' logged srun --mpi=pmi2 -n2 bash -ec '"$0" check "$1"; "$0" eval "$2"; "$0" eval "$2"' "$nesy" "$half" "$work/pmi2"
        grep -q acc_z "$work/out"
    }
    on_slurm under_srun
}

test_a_build_on_conda_forge_trains_and_runs_on_the_glibc_of_rhel_8() {
    type micromamba >/dev/null || skip "needs micromamba"
    local env=$work/env other=$work/build prefix=$work/prefix
    micromamba create -q -y -p "$env" -f environment.yml
    # Unoptimised, which compiles in a quarter of the time.
    micromamba run -p "$env" make -s BUILD="$other" CFLAGS=-O0 CUDA=no PREFIX="$prefix" install
    ldd "$prefix"/lib/nesy/* | awk '$2 == "=>" && $1 !~ /^lib(c|m|dl|rt|util|pthread|resolv)\.so/' >"$work/libraries"
    grep -q libhdf5 "$work/libraries"
    if grep -vF "=> $env/" "$work/libraries"; then false; fi

    local old=("$env"/*/sysroot/lib64)
    "${old[0]}/ld-2.28.so" "${old[0]}/libc.so.6" | grep -q 'version 2\.28'
    trains_on_two conda "$env/bin/mpirun" -np 2 "$prefix/bin/nesy"
    grep -q '"mpi": "Open MPI v[5-9]' "$work/conda/metrics.json"
    LD_BIND_NOW=1 trains_on_two rhel8 "$env/bin/mpirun" -np 2 "${old[0]}/ld-2.28.so" --library-path "${old[0]}" "$prefix/lib/nesy/nesy"
}

test_the_module_file_follows_a_moved_installation_and_loads_the_builds_modules() {
    type modulecmd >/dev/null || skip "needs the package environment-modules"
    mkdir -p "$work/site/"{mpi,nesy}
    printf '#%%Module\nsetenv SITE_MPI 4\n' >"$work/site/mpi/4"
    LOADEDMODULES=mpi/4:nesy/0.0.1 PREFIX=$work/prefix tools/install.sh "$build"
    mv "$work/prefix" "$work/moved"
    ln -s "$work"/moved/share/modulefiles/nesy/* "$work/site/nesy"
    local before=$PATH
    unset LOADEDMODULES _LMFILES_
    export MODULEPATH=$work/site
    eval "$(modulecmd bash load nesy)"
    [[ $(type -P nesy) -ef $work/moved/bin/nesy && $SITE_MPI == 4 && -f $NESY_ROOT/share/nesy/conf/mnadd-half.cfg ]]
    [[ $(pkg-config --variable=mpi nesy) == ompi-c ]]
    eval "$(modulecmd bash unload nesy)"
    [[ $PATH == "$before" ]]
}
