#!/usr/bin/env bash
# usage: tools/download_model.sh NAME [FOLDER]      (default data/models/NAME)
# Downloads a Hugging Face model, such as timm/resnet18.a1_in1k, for nodes without a network.
# HF_ENDPOINT names a mirror, which may be a file:// folder.
set -euo pipefail
[[ $# == [12] && $1 =~ ^[[:alnum:]][[:alnum:]._-]*/[[:alnum:]][[:alnum:]._-]*$ ]] ||
    { echo "usage: $0 OWNER/MODEL [FOLDER]" >&2 && exit 2; }
folder=${2:-$(dirname "$0")/../data/models/$1}
url=${HF_ENDPOINT:-https://huggingface.co}/$1/resolve/main
files=(model.safetensors config.json)

mkdir -p -- "$folder"
trap 'for file in "${files[@]}"; do rm -f -- "$folder/$file.part"; done' EXIT
for file in "${files[@]}"; do
    [[ -f $folder/$file ]] || curl --fail --silent --show-error --location --retry 2 --output "$folder/$file.part" "$url/$file" ||
        { echo "$url/$file: cannot download; nesy needs a public model with that file" >&2 && exit 1; }
done
for file in "${files[@]}"; do
    [[ -f $folder/$file ]] || mv -- "$folder/$file.part" "$folder/$file"
done
echo "$folder"
