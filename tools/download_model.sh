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
optional=preprocessor_config.json

mkdir -p -- "$folder"
trap 'for file in "${files[@]}" "$optional"; do rm -f -- "$folder/$file.part"; done' EXIT
for file in "${files[@]}"; do
    [[ -f $folder/$file ]] || curl --fail --silent --show-error --location --retry 2 --output "$folder/$file.part" "$url/$file" ||
        { echo "$url/$file: cannot download; nesy needs a public model with that file" >&2 && exit 1; }
done
# A model may lack that file. Any other failure must not pass, since it holds the pixels' mean and deviation.
if [[ ! -f $folder/$optional ]]; then
    status=0
    code=$(curl --fail --silent --location --retry 2 --write-out '%{http_code}' --output "$folder/$optional.part" "$url/$optional") || status=$?
    if ((status == 0)); then
        files+=("$optional")
    elif [[ $code != 404 && $status != 37 ]]; then # 37: no such file under file://
        # A folder that was whole before stays usable without a network.
        echo "$url/$optional: cannot download" >&2
        [[ -f $folder/config.json && -f $folder/model.safetensors ]] || exit 1
    fi
fi
for file in "${files[@]}"; do
    [[ -f $folder/$file ]] || mv -- "$folder/$file.part" "$folder/$file"
done
echo "$folder"
