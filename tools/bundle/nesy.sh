#!/bin/sh
# The bundle's nesy. It runs on the node's glibc if that is new enough for it, since the node's
# own libraries may need it, and otherwise on the bundle's.
here=$(dirname "$(readlink -f "$0")")
path=$here/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
if getconf GNU_LIBC_VERSION | cat "$here/glibc/version" - | sort -VC; then
    LD_LIBRARY_PATH=$path exec "$here/bin/nesy" "$@"
fi
# The loader lies in bin, since nesy looks for its plug-ins beside /proc/self/exe.
exec "$here/bin/ld.so" --library-path "$here/glibc:$path" "$here/bin/nesy" "$@"
