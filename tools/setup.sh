#!/usr/bin/env bash
# Installs the system packages that nesy needs and this machine lacks.
#   tools/setup.sh [--check] [PACKAGE:COMMAND]...
# --check only reports what building lacks. Each extra pair names a package and a command it brings.
set -euo pipefail
unset PREFIX # conda's pkg-config would search there

check_only=false
if [[ ${1:-} == --check ]]; then
    check_only=true
    shift
fi

read -ra compiler <<<"${CC:-cc}"
missing=()
need_command() { command -v "$2" >/dev/null || missing+=("$1"); }
need_library() { "${PKG_CONFIG:-pkg-config}" --exists "$2" 2>/dev/null || missing+=("$1"); }
mpi=$("$(dirname "$0")/find_mpi.sh")
case $mpi in
ompi*) mpi_library=libopenmpi-dev mpi_launcher=openmpi-bin ;;
*) mpi_library=libmpich-dev mpi_launcher=mpich ;;
esac

need_command build-essential "${compiler[0]}"
need_command pkg-config "${PKG_CONFIG:-pkg-config}"
need_library $mpi_library "$mpi"
need_library libopenblas-dev openblas
need_library libconfig-dev libconfig
need_library libyajl-dev yajl
need_library zlib1g-dev zlib
need_library libpng-dev libpng
need_library libjpeg-dev libjpeg
need_library libtiff-dev libtiff-4
need_library libwebp-dev libwebpdemux
need_library libexpat1-dev expat
if ! $check_only; then
    need_command $mpi_launcher mpirun
    need_library libcunit1-dev cunit
    [[ ${HDF5:-} == no ]] || need_library libhdf5-dev "${HDF5_PACKAGE:-hdf5}"
fi
for pair in "$@"; do
    need_command "${pair%%:*}" "${pair#*:}"
done
((${#missing[@]} > 0)) || exit 0

give_up() {
    if [[ ${missing[*]} == libhdf5-dev ]]; then
        echo "going on without libhdf5-dev, which only VG150 needs. $1" >&2
        exit 0
    fi
    cat >&2 <<END
nesy needs these Debian or Ubuntu packages: ${missing[*]}
$1
Without root, environment.yml has them all from conda-forge. Or load the modules that provide them
(a C compiler, Open MPI or MPICH, OpenBLAS, libconfig, yajl, zlib, libpng, libjpeg-turbo, libtiff,
libwebp, expat; CUnit for the tests) so that pkg-config finds them. See docs/guide/getting-started.md.
END
    exit 1
}

$check_only && give_up "'make setup' installs them."
command -v apt-get >/dev/null || give_up "This machine has no apt-get."
as_root=()
if ((EUID != 0)); then
    # Without a terminal, sudo must not wait for a password.
    if [[ -t 0 ]]; then as_root=(sudo); else as_root=(sudo -n); fi
    "${as_root[@]}" true 2>/dev/null || give_up "Installing them needs root or sudo."
fi
echo "installing ${missing[*]}" >&2
apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
"${apt[@]}" update || echo "apt-get update failed; trying the package lists at hand" >&2
"${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null || give_up "apt-get failed."
