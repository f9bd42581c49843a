# shellcheck shell=bash disable=SC2154
# tests/run.sh build "" tests/long/test_install.sh
# These need a git checkout. The archive is compiled anew, which CC="ccache cc" shortens.

# installs_and_trains SOURCES COMMIT: deletes the sources before it uses the installation.
installs_and_trains() {
    local prefix="$work/my prefix"
    env -u MAKEFLAGS -u VARIANT make -s -C "$1" -j"$(nproc)" install CUDA=no PREFIX="$prefix"
    rm -rf "$1"
    mkdir "$work/bin" "$work/elsewhere"
    ln -s "$prefix/bin/nesy" "$work/bin/nesy"
    cd "$work/elsewhere" || return
    [[ $("$work/bin/nesy" --version) == "nesy $2 (release "* ]]
    ranks 2 "$work/bin/nesy" train "$prefix/share/nesy/conf/mnadd-half.cfg" --out run "${tiny[@]}"
    "$work/bin/nesy" eval run | grep -q '^test'
    [[ -s $prefix/share/man/man1/nesy.1 && -s $prefix/share/doc/nesy/docs/guide/grounding-data.md ]]
    if pkg-config --exists hdf5; then finds_the_hdf5_plug_in; fi
    cd - || return
    cp -r "$prefix/share/doc/nesy" "$work/manual"
    git -C "$work/manual" init -q
    git -C "$work/manual" add .
    python3 tools/check_links.py "$work/manual"
    make -s uninstall PREFIX="$prefix"
    [[ -z $(find "$prefix" ! -type d) ]]
}

# Only the plug-in can tell that a file is not HDF5.
finds_the_hdf5_plug_in() {
    echo 'family = "neurorule"; data = { format = "vg150"; dir = "."; };' >vg150.cfg
    echo '{"label_to_idx": {"man": 1}, "predicate_to_idx": {"on": 1}}' >VG-SGG-dicts.json
    echo '[{"image_id": 1, "width": 9, "height": 9}]' >image_data.json
    echo text >VG-SGG.h5
    if "$work/bin/nesy" check vg150.cfg 2>"$work/err"; then false; fi
    grep -q 'VG-SGG.h5: not an HDF5 file' "$work/err"
}

test_the_archive_installs_without_git_and_knows_its_commit() {
    make -s dist BUILD="$work/dist"
    # Inside another repository, whose commit it must not take.
    git init -q "$work/other"
    git -C "$work/other" -c user.name=test -c user.email=test@example.org commit -q --allow-empty -m Start
    tar -xzf "$work"/dist/nesy-*.tar.gz -C "$work/other"
    installs_and_trains "$work"/other/nesy-* "$(git describe --always --dirty --abbrev=12)"
}

test_a_clone_installs() {
    git clone -q . "$work/clone"
    mkdir "$work/clone/build"
    cp -r "$build/obj" "$work/clone/build"
    installs_and_trains "$work/clone" "$(git describe --always --abbrev=12)"
}
