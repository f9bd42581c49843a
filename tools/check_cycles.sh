#!/usr/bin/env bash
# usage: tools/check_cycles.sh BUILD FOLDER...
# Fails if modules use each other in a circle, by includes or by the symbols of their objects in
# BUILD. A module is X.c with X.h.
set -euo pipefail
mapfile -t files < <(find "${@:2}" -name '*.[ch]' -o -name '*.cu' -o -name '*.cuh')
objects=()
for file in "${files[@]}"; do
    for object in "$1/obj/${file%.c}.o" "$1/obj/$file.o"; do
        [[ ! -f $object ]] || objects+=("${object#"$1"/obj/}")
    done
done

# Both give lines of a file, a name and its kind.
{
    grep -H '^#include "' "${files[@]}" | sed -E 's/:#include "([^"]*)".*/ \1 include/'
    (cd "$1/obj" && nm -AgP "${objects[@]}")
} | awk 'function module(path) { sub(/^src\//, "", path); sub(/\..*/, "", path); return path }
    $3 == "include" { print module($1), module($2); next }
    $2 !~ /^ns_/ { next }
    $3 == "U" { uses[module($1) " " $2]; next }
    { home[$2] = module($1) }
    END { for (use in uses) { split(use, part); if (part[2] in home) print part[1], home[part[2]] } }' | tsort >/dev/null
