#!/usr/bin/env bash
# usage: tools/download_model.sh [--revision REVISION] NAME [FOLDER]
# Downloads and checks a Hugging Face model, such as timm/resnet18.a1_in1k, for nodes without a network.
# REVISION is a branch, tag or commit. FOLDER is data/models/NAME, or NAME@REVISION but for main.
# HF_TOKEN opens gated models. HF_ENDPOINT names a mirror, which may be a file:// folder.
set +x # a trace would show the token
set -euo pipefail
export LC_ALL=C

fail() { echo "$1" >&2 && exit "${2:-1}"; }

revision=main words=()
while (($# > 0)); do
    case $1 in
    --revision) revision=${2:-} && shift $(($# > 1)) ;;
    --revision=*) revision=${1#*=} ;;
    *) words+=("$1") ;;
    esac
    shift
done
word='[[:alnum:]][[:alnum:]._+-]*'
[[ ${#words[@]} == [12] && ${words[0]} =~ ^$word/$word$ && ${words[1]:-} != -* && $revision =~ ^$word(/$word)*$ ]] ||
    fail "usage: $0 [--revision REVISION] OWNER/MODEL [FOLDER]" 2
token=${HF_TOKEN:-}
token=${token//[[:space:]]/}
[[ $token =~ ^[[:alnum:]._~+/=-]*$ ]] || fail "HF_TOKEN has characters that no token has" 2

name=${words[0]} suffix=@${revision//\//-}
folder=${words[1]:-$(dirname "$0")/../data/models/$name${suffix%@main}}
endpoint=${HF_ENDPOINT:-https://huggingface.co}
url=${endpoint%/}/$name/resolve/${revision//\//%2F}
weights=model.safetensors optional=preprocessor_config.json
files=("$weights" config.json "$optional")
# Its first line is this title; then come the commit, and the files as sha256sum lists them.
record=$folder/download.sha256 title="# $name at $revision"

sum_of() { sha256sum <"$1" | cut -d' ' -f1; }

# The file's length is 8, the header's, and the end of the last tensor.
is_safetensors() {
    local size header end
    size=$(stat -Lc %s -- "$1") header=$(od -An -tu8 -N8 <"$1" | tr -d ' ')
    [[ $header =~ ^[0-9]{1,8}$ ]] || return
    end=$(head -c $((8 + header)) <"$1" | tail -c +9 | tr -d '[:space:]' |
        grep -aoE '"data_offsets":\[[0-9]+,[0-9]+\]' | sed 's/.*,//; s/]//' | sort -n | tail -n 1) &&
        [[ $((size - 8 - header)) == "$end" ]]
}

# One object whose braces close, and no server's report of an error.
is_json() {
    local text braces
    text=$(head -c 50000000 <"$1" | tr -d '[:space:]' | tr '\0' ' ')
    braces=$(sed -E 's/\\.//g; s/"[^"]*"//g' <<<"$text" | tr -cd '{}')
    local opening=${braces//\}/}
    [[ $text == \{*\} && $text != '{"error":'* ]] && ((2 * ${#opening} == ${#braces}))
}

is_sound() {
    [[ -f $1 ]] || return
    if [[ $1 == *.json ]]; then is_json "$1"; else is_safetensors "$1"; fi
}

fault_of() {
    case $(head -c 200 <"$1" | tr -d '[:space:]\0') in
    '<'*) echo "an HTML page" ;;
    versionhttps://git-lfs*) echo "a Git LFS pointer" ;;
    *) echo "cut off or of another format" ;;
    esac
}

is_recorded() { [[ -f $record ]] && grep -qxF "$(sum_of "$folder/$1")  $1" -- "$record"; }

# The first value of a response header, over all redirects.
header() { sed -nE "/^$1:/I { s/^[^:]*: *(W\/)?//; s/[\"\r]//g; p; q; }" "$stage/headers"; }

# Into the stage. curl drops the Authorization header when a redirect leaves the host.
fetch() {
    local file=$1 status=0 code its_commit sum
    : >"$stage/headers"
    code=$(curl --config - --fail --silent --show-error --no-verbose --no-location-trusted --location --retry 2 \
        --connect-timeout 30 --speed-limit 1 --speed-time 120 --write-out '%{http_code}' --dump-header "$stage/headers" \
        --output "$stage/$file" "$url/$file" 2>"$stage/cause" \
        < <([[ -z $token ]] || echo "header = \"Authorization: Bearer $token\"")) || status=$?
    if ((status != 0)); then
        rm -f -- "$stage/$file"
        # A model may lack that file, but no other failure may pass: it holds the pixels' mean and deviation.
        [[ $file != "$optional" || ($code != 404 && $status != 37) ]] || return 0 # 37: no such file under file://
        problem="$url/$file: cannot download: $(tail -n 1 "$stage/cause")"
        [[ $code != 40[13] ]] || problem+="; a gated or private model needs an HF_TOKEN that has access to it"
        return 1
    fi
    problem="$url/$file: what came is $(fault_of "$stage/$file")"
    is_sound "$stage/$file" || return
    its_commit=$(header x-repo-commit) sum=$(header x-linked-etag)
    commit=${commit:-$its_commit}
    problem="$url/$file: what came is of commit $its_commit, not $commit"
    [[ ${its_commit:-$commit} == "$commit" ]] || return
    # The hub names large files by their SHA-256.
    [[ -n $sum || -z $its_commit ]] || sum=$(header etag)
    problem="$url/$file: wrong checksum"
    [[ ! $sum =~ ^[0-9a-f]{64}$ || $(sum_of "$stage/$file") == "$sum" ]]
}

# A whole folder without a record stays usable without a network, though never as a named revision.
give_up() {
    if [[ $revision != main || -e $record ]] || ! is_sound "$folder/$weights" || ! is_sound "$folder/config.json" ||
        { [[ -e $folder/$optional ]] && ! is_sound "$folder/$optional"; }; then
        fail "$problem"
    fi
    echo "$problem; $folder is whole, but could not be compared with it" >&2
    echo "$folder"
    exit 0
}

if [[ -f $record && $(head -n 1 -- "$record") == "$title" ]] && (cd -- "$folder" && sha256sum --check --status "${record##*/}") &>/dev/null &&
    { [[ ! -e $folder/$optional ]] || is_sound "$folder/$optional"; }; then
    echo "$folder"
    exit 0
fi

mkdir -p -- "$folder"
stage=$(mktemp -d -- "$folder/.download.XXXXXX")
trap 'rm -rf -- "$stage"; rmdir -- "$folder" 2>/dev/null || true' EXIT
commit=
[[ ! $revision =~ ^[0-9a-f]{40}$ ]] || commit=$revision
for file in "${files[@]}"; do fetch "$file" || give_up; done

# Only what is broken or was downloaded here is replaced.
fetched=() stale=()
for file in "${files[@]}"; do
    if ! is_sound "$folder/$file" || is_recorded "$file"; then
        [[ -f $stage/$file ]] || stale+=("$folder/$file")
    elif [[ -f $stage/$file ]] && ! cmp -s -- "$folder/$file" "$stage/$file"; then
        fail "$folder/$file: is not that of $name at $revision, and would be lost; move it away, or name another folder"
    fi
    [[ ! -f $stage/$file ]] || fetched+=("$file")
done

(cd -- "$stage" && echo "$title" && echo "# commit ${commit:-unknown}" && sha256sum "${fetched[@]}") >"$stage/record"
# While the files change places, the record owns the old and the new and claims no revision.
{ echo "# incomplete" && cat -- "$stage/record" && { [[ ! -f $record ]] || cat -- "$record"; }; } >"$stage/both"
mv -- "$stage/both" "$record"
rm -f -- "${stale[@]}"
for file in "${fetched[@]}"; do mv -T -- "$stage/$file" "$folder/$file"; done
mv -- "$stage/record" "$record"
echo "$folder"
