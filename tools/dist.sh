#!/usr/bin/env bash
# usage: tools/dist.sh FOLDER
# Packs the sources as FOLDER/nesy-RELEASE.tar.gz, with the commit in a file, so that they build
# without git.
set -euo pipefail
mkdir -p "$1"
out=$(realpath "$1")
cd "$(dirname "$0")/.."
name=nesy-$(sed -n 's/^#define NS_RELEASE "\(.*\)"$/\1/p' src/core/version.h)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

sources() {
    if [[ -e .git ]]; then
        git ls-files -z | grep -zvxFf <(git ls-files --deleted)
    else
        find Makefile README.md CHANGELOG.md environment.yml pyproject.toml .ci .clang-* .gitignore conf cuda data/mnist-sample data/README.md \
            docs mpi python results slurm src tests tools -name __pycache__ -prune -o ! -type d -print0
    fi
}

mkdir "$scratch/$name"
sources | xargs -0 cp -a --parents -t "$scratch/$name"
tools/commit.sh >"$scratch/$name/COMMIT"
tar -C "$scratch" --sort=name --owner=0 --group=0 --numeric-owner --mode=go-w,a+rX -czf "$scratch/archive" "$name"
mv "$scratch/archive" "$out/$name.tar.gz"
echo "$1/$name.tar.gz"
