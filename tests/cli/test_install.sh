# shellcheck shell=bash disable=SC2154

test_the_man_page_says_all_that_the_help_says() {
    tools/man_page.sh "$build/nesy" >"$work/nesy.1"
    # Without its requests and escapes, as one line.
    sed -E -e "s/^\.(TP|PP|br|SS|B)\b//; s/\\\\(f[BIR]|&)//g; s/\\\\-/-/g; s/\\\\\(aq/'/g; s/\\\\e/\\\\/g" "$work/nesy.1" |
        tr -s ' \n' '  ' >"$work/page"
    local commands command
    commands=$("$build/nesy" --help | awk '/^  [a-z]/ { print $1 }')
    [[ $commands == train*selftest* ]]
    for command in $commands; do
        grep -qF -- "$("$build/nesy" "$command" --help | sed 's/^usage: //' | tr -s ' \n' '  ')" "$work/page"
    done
    grep -q 'EXIT STATUS 0 done, .* 75 stopped' "$work/page"
}

test_the_version_has_the_commit_and_the_release() {
    [[ $("$build/nesy" --version) =~ ^nesy\ [^\ ]+\ \(release\ [0-9]+\.[0-9]+\.[0-9]+\)$ ]]
}

test_a_staged_installation_moves_and_uninstalls_all_but_the_users_files() {
    export DESTDIR="$work/a stage" PREFIX=/opt/tools
    tools/install.sh "$build"
    local root=$work/moved
    mv "$DESTDIR$PREFIX" "$root"
    ln -s "$root/bin/nesy" "$work/link"
    (cd / && "$work/link" check "$root/share/nesy/conf/mnadd-half.cfg" >"$work/out")
    grep -qF "$root/share/nesy/data/mnist-sample/train-images" "$work/out"
    grep -q '^.I /opt/tools/share/nesy/conf' "$root/share/man/man1/nesy.1"
    NESY='' "$root/share/nesy/slurm/train.sh" "$root/share/nesy/conf/mnadd-half.cfg" --out "$work/run" --dry-run >"$work/out"
    grep -qE "$root/(bin|lib/nesy)/nesy train" "$work/out"

    export DESTDIR='' PREFIX=$root
    echo 'NESY_ACCOUNT=mine' >>"$root/share/nesy/slurm/site.sh"
    touch "$root/share/nesy/conf/mine.cfg"
    tools/install.sh "$build"
    tools/install.sh --uninstall
    grep -q mine "$root/share/nesy/slurm/site.sh"
    [[ $(find "$root" ! -type d -printf '%f\n' | sort | xargs) == 'mine.cfg site.sh' ]]
}
