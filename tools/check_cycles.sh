#!/usr/bin/env bash
# usage: tools/check_cycles.sh BUILD FOLDER...
# Fails if modules use each other in a circle, by includes or by the symbols of their objects in
# BUILD. A module is X.c with X.h.
set -euo pipefail
build=$1

facts() {
    local file module object
    while IFS= read -r file; do
        module=${file#src/} && module=${module%.*}
        sed -nE "s|^#include \"(.*)\.[a-z]+\"|$module includes \1|p" "$file"
        for object in "$build/obj/${file%.c}.o" "$build/obj/$file.o"; do
            [[ ! -f $object ]] || nm -gP "$object" | sed -nE "s|^(ns_\w+) (.).*|$module \2 \1|p"
        done
    done < <(find "$@" -name '*.[ch]' -o -name '*.cu' -o -name '*.cuh')
}

facts "${@:2}" | awk '$2 == "includes" { print $1, $3; next }
    $2 == "U" { uses[$1 " " $3]; next }
    { home[$3] = $1 }
    END { for (use in uses) { split(use, part); if (part[2] in home) print part[1], home[part[2]] } }' | tsort >/dev/null
