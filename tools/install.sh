#!/usr/bin/env bash
# usage: [PREFIX=/usr/local] [DESTDIR=] [MODULES=] tools/install.sh BUILD | --uninstall
# Behind `make install` and `make uninstall`. It lists what it installs, and removes only that.
set -euo pipefail
umask 022
cd "$(dirname "$0")/.."
prefix=${PREFIX:-/usr/local}
prefix=${prefix/#\~\//$HOME/}
[[ $prefix == /* ]] || prefix=$PWD/$prefix
root=${DESTDIR:-}${prefix%/}
list=$root/share/nesy/installed-files
site=share/nesy/slurm/site.sh

# Folders go only if they are nesy's own and empty. A site.sh that has been filled in stays.
remove_listed() {
    local file folder
    [[ -f $list ]] || return 0
    ! cmp -s "$root/$site" "$root/$site.default" || rm -- "$root/$site"
    while IFS= read -r file; do rm -f -- "$root/$file"; done <"$list"
    rm -- "$list"
    for folder in "$root"/{lib,share,share/doc,share/modulefiles}/nesy; do
        [[ ! -d $folder ]] || find "$folder" -type d -empty -delete
    done
}

# put FILE PLACE
put() {
    local mode=644
    [[ ! -x $1 ]] || mode=755
    echo "$2" >>"$list"
    install -D -m $mode -- "$1" "$root/$2"
}

# link TARGET PLACE
link() {
    echo "$2" >>"$list"
    ln -sfnr -- "$root/$1" "$root/$2"
}

release() { sed -n 's/^#define NS_RELEASE "\(.*\)"$/\1/p' src/core/version.h; }
mpi_package() { cut -d' ' -f1 "$build/mpi-flags"; }

# For Environment Modules and Lmod. The modules that are loaded now are taken to be the build's.
describe_module() {
    local module loaded
    cat <<END
#%Module
module-whatis "nesy $(release): a multi-node neurosymbolic trainer, built with $(mpi_package)"
conflict nesy
END
    IFS=: read -ra loaded <<<"${LOADEDMODULES:-}"
    # shellcheck disable=SC2086
    for module in ${MODULES-${loaded[*]}}; do
        [[ ${module%%/*} == nesy ]] || echo "if {![is-loaded {$module}]} { module load {$module} }"
    done
    cat <<'END'
# This file is ROOT/share/modulefiles/nesy/RELEASE, wherever ROOT has been moved or linked from.
set root [file normalize $ModulesCurrentModulefile/resolved]
for {set level 0} {$level < 5} {incr level} { set root [file dirname $root] }
setenv NESY_ROOT $root
prepend-path PATH $root/bin
prepend-path MANPATH $root/share/man
append-path MANPATH {}
prepend-path PKG_CONFIG_PATH $root/lib/pkgconfig
END
}

# Outside /usr, the loader would not find the library by itself.
describe_library() {
    local rpath=" -Wl,-rpath,\${libdir}"
    [[ ${prefix%/} != /usr ]] || rpath=
    cat <<END
prefix=\${pcfiledir}/../..
libdir=\${prefix}/lib
includedir=\${prefix}/include
mpi=$(mpi_package)

Name: nesy
Description: A multi-node neurosymbolic trainer
Version: $(release)
Cflags: -I\${includedir}
Libs: -L\${libdir}$rpath -lnesy
END
}

# put_all FOLDER FILE_OR_FOLDER...
put_all() {
    local file
    while IFS= read -r file; do put "$file" "$1/$file"; done < <(find "${@:2}" -type f | sort)
}

# The sources are not installed, so a link to one becomes its path.
put_manual() {
    local page
    put_all share/doc/nesy "$@"
    while IFS= read -r page; do
        # shellcheck disable=SC2016
        sed -i -E 's#\[([^][]*)\]\((\.\./)*((src|cuda|mpi|python|conf|slurm|tools|tests)(/[^)]*)?)\)#\1 (`\3`)#g' "$root/share/doc/nesy/$page"
    done < <(find "$@" -name '*.md')
}

if [[ $1 == --uninstall ]]; then
    [[ -f $list ]] || { echo "nesy is not installed in $root" >&2 && exit 0; }
    remove_listed
    echo "removed nesy from $root"
    exit 0
fi

build=$1
library=$(readlink "$build/libnesy.so")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
page=$scratch/nesy.1
tools/man_page.sh "$build/nesy" "${prefix%/}" >"$page"
remove_listed
if ! mkdir -p "$root/share/nesy" "$root/bin" || ! : >"$list"; then
    echo "cannot install into $root; use sudo, or another PREFIX such as ~/.local" >&2
    exit 1
fi

# The program and the library look for plug-ins beside their real files, so bin/ and lib/ get links.
for file in "$build/nesy" "$build/$library" "$build"/libnesy-{cuda,hdf5}.so; do
    [[ ! -f $file ]] || put "$file" "lib/nesy/${file##*/}"
done
link lib/nesy/nesy bin/nesy
link "lib/nesy/$library" "lib/$library"
link "lib/nesy/$library" lib/libnesy.so
put src/api/nesy.h include/nesy.h
describe_library >"$scratch/nesy.pc"
put "$scratch/nesy.pc" lib/pkgconfig/nesy.pc
describe_module >"$scratch/module"
put "$scratch/module" "share/modulefiles/nesy/$(release)"
put "$page" share/man/man1/nesy.1
put_all share/nesy conf data/mnist-sample data/README.md tools/{download_mnist.sh,download_model.sh,mpi_env.sh,embed_names.py,make_hwf.py}
for file in slurm/*; do
    [[ $file == slurm/site.sh ]] || put "$file" "share/nesy/$file"
done
put slurm/site.sh "$site.default"
[[ -e $root/$site ]] || install -m 644 slurm/site.sh "$root/$site"
put_manual README.md CHANGELOG.md docs results data/README.md
echo "installed $root/bin/nesy; configs are in $root/share/nesy/conf"
