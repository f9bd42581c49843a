# shellcheck shell=bash disable=SC2154,SC2034
# For the tests of libnesy.

# without_set OPTION...: sets `keys` to the assignments among options of the program.
without_set() { mapfile -t keys < <(printf '%s\n' "$@" | grep -vx -- --set); }

# build_example NAME COMPILER: against an installation in $work/prefix, with nothing but pkg-config.
build_example() {
    [[ -d $work/prefix ]] || PREFIX=$work/prefix tools/install.sh "$build"
    local flags checks=()
    [[ $build != *sanitize* ]] || checks=('-fsanitize=address,undefined')
    read -ra flags < <(PKG_CONFIG_PATH=$work/prefix/lib/pkgconfig pkg-config --cflags --libs nesy)
    "$2" -std=c99 -Wall -Wextra -Wpedantic -Werror "${checks[@]}" "$work/prefix/share/doc/nesy/docs/examples/$1.c" "${flags[@]}" -o "$work/$1"
}

# two_models RANKS ASSIGNMENT...
two_models() { ranks "$1" "$work/two_models" "$half" "$work/first" "$work/second" "${@:2}" >"$work/out" 2>"$work/err"; }
