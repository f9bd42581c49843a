# shellcheck shell=bash disable=SC2154
# tests/run.sh build "" tests/long/pip.sh
# These need a git checkout and PyPI. Two compile the library anew, which CC="ccache cc" shortens.

pip_install() {
    python3 -m venv "$work/venv"
    env -u MAKEFLAGS -u VARIANT "$work/venv/bin/pip" install --quiet --no-compile "$1" >"$work/out" 2>"$work/err"
}

# ten_lines_work COMMIT
ten_lines_work() {
    cp docs/examples/train_on_arrays.py "$work"
    cd "$work" || return
    unset PYTHONPATH
    holds "$(grep -c . train_on_arrays.py)" '<=' 10
    read -r verdict accuracy < <(venv/bin/python train_on_arrays.py)
    same "$verdict" identified
    holds "$accuracy" '>' 0.95
    [[ $(venv/bin/nesy --version) == "nesy $1 (release "* ]]
    ranks 2 venv/bin/nesy eval run --json >out
    same "$(shown ranks)" 2
    ls venv/lib/python*/site-packages/nesy/py.typed
}

test_pip_installs_from_a_git_url() {
    git clone -q . "$work/clone"
    CUDA=no pip_install "git+file://$work/clone"
    rm -rf "$work/clone"
    ten_lines_work "$(git describe --always --abbrev=12)"
}

test_pip_installs_from_an_archive() {
    make -s dist BUILD="$work/dist"
    CUDA=no pip_install "$work"/dist/nesy-*.tar.gz
    rm -rf "$work/dist"
    ten_lines_work "$(git describe --always --dirty --abbrev=12)"
}

test_pip_installs_from_the_checkout_with_its_plug_ins() {
    pip_install .
    local file
    for file in "$build"/libnesy-*.so; do
        cmp "$file" "$work"/venv/lib/python*/site-packages/nesy/native/"${file##*/}"
    done
    ten_lines_work "$(tools/commit.sh)"
}

test_pip_names_a_missing_system_package() {
    # shellcheck disable=SC2016
    printf '#!/bin/sh\n[ "$2" != yajl ] && exec pkg-config "$@"\n' >"$work/pkg-config"
    chmod +x "$work/pkg-config"
    if PKG_CONFIG=$work/pkg-config pip_install .; then false; fi
    grep -q 'nesy needs these Debian or Ubuntu packages: libyajl-dev$' "$work/err"
}
