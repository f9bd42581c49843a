# shellcheck shell=bash disable=SC2154
# nesy keys, the page that it generates, and the keys that the other pages name.

key_page=docs/reference/keys.md

# nesy keys itself fails on a key that has no meaning, or no section.
test_the_key_reference_is_what_make_docs_writes() {
    nesy 0 keys --format markdown
    sed '1,/^<!-- Below this line/d' $key_page | diff - "$work/out"
    awk -F'|' '/^\|/ && NF != 6 { print "not four cells: " $0; bad = 1 } END { exit bad }' "$work/out"
}

# keys_off_default RUN FAMILY: the keys that the run's config.cfg and the family's rows of the page
# do not both have with one value.
keys_off_default() {
    {
        awk '/= \{$/ { path[++depth] = $1; next } /^ *\};/ { depth--; next }
             { for (i = 1; i <= depth; i++) printf "%s.", path[i]; sub(/^ */, ""); sub(/;$/, ""); print }' "$work/$1/config.cfg"
        awk -F' [|] ' -v family="$2" '/^## / { own = /^## Both/ || index(tolower($0), "## " family ":") }
            own && /^\| \140/ { sub(".*" family ": ", "", $2); split($1, name, "\140"); split($2, value, "\140"); print name[2] " = " value[2] }' $key_page
    } | LC_ALL=C sort | uniq -u | cut -d' ' -f1 | uniq | xargs
}

test_the_key_reference_has_the_keys_and_defaults_of_a_run() {
    echo "data = { dir = \"$PWD/$sample\"; train_examples = 40; validation_examples = 10; test_examples = 10; };
        knowledge = { concepts = { digit = 2; }; label = \"digit[0] + digit[1]\"; };
        train = { max_steps = 1; }; threads = 1;" >"$work/digits.cfg"
    nesy 0 train "$work/digits.cfg" --out "$work/digits"
    same "$(keys_off_default digits grounding)" \
        "data.dir data.test_examples data.train_examples data.validation_examples knowledge.concepts knowledge.label name threads train.max_steps"

    echo 'family = "neurorule"; data = { format = "planted"; train_scenes = 4; validation_scenes = 2; test_scenes = 2; };
        train = { max_steps = 1; }; threads = 1;' >"$work/scenes.cfg"
    nesy 0 train "$work/scenes.cfg" --out "$work/scenes"
    same "$(keys_off_default scenes neurorule)" \
        "data.format data.test_scenes data.train_scenes data.validation_scenes family name threads train.max_steps"
}

keys_found() { nesy 0 keys "$@" && grep '^[a-z]' "$work/out" | xargs; }

test_keys_are_found_by_name_or_else_by_meaning() {
    same "$(keys_found train.rate)" "train.rate train.rate_decay"
    same "$(keys_found 'egp.*UMAP')" "egp.proxy.umap_dims egp.proxy.umap_epochs"
    same "$(keys_found 'gradient accumulation')" train.micro_batch
    same "$(keys_found dropout)" "model.dropout model.dropout"
    nesy 2 keys train.rate --json
    same "$("$build/test-tool" get "$work/out" keys.0.default.grounding)" 0.002
    same "$("$build/test-tool" get "$work/out" keys.0.default.neurorule)" 0.001
    same "$("$build/test-tool" get "$work/out" keys.0.edition_1.grounding)" 0.001
    refuses 'did you mean train.epochs?' keys train.epocs
    refuses 'expected text or markdown' keys --format html
    refuses 'not both' keys --format text --json
}

# unknown_keys_in PAGE...: the dotted names in backticks that begin like a key and are none. Groups,
# members of a key, files, and fields that the sources write to JSON pass.
unknown_keys_in() {
    nesy 0 keys
    grep -rh 'ns_json_' src | grep -oE '"[a-z_0-9]+"' | tr -d '"' >"$work/fields"
    grep -HoE $'\140[^\140]+\140' "$@" | awk -v keys="$work/out" -v fields="$work/fields" '
        function add(name) { do known[name]; while (sub(/\.[^.]*$/, "", name)) }
        function begins(name,  other) { for (other in known) if (index(other, name) == 1) return 1 }
        function is_member(name) { sub(/\.[^.]*$/, "", name); return name in has_members }
        BEGIN {
            while ((getline <keys) > 0) {
                if (/^[a-z]/) add(key = $0)
                if (/^ *takes: group/) has_members[key]
            }
            while ((getline <fields) > 0) is_field[$0]
        }
        {
            page = substr($0, 1, index($0, ":")); text = substr($0, length(page) + 2)
            sub(/^--set \047?/, "", text)
            if (!match(text, /^[a-z]+(\.[a-z_0-9]+)+[*\140 =]/)) next
            name = substr(text, 1, RLENGTH - 1); split(name, part, ".")
            if (!begins(part[1] ".") || name in known || is_member(name)) next
            if (!((part[1] "." part[2]) in known) && part[2] in is_field) next
            if (substr(text, RLENGTH, 1) == "*" && begins(name)) next
            if (name !~ /\.(c|h|cfg|csv|html|json|log|md|npy|onnx|png|pt|py|safetensors|sh|svg|txt)$/) print page " " name
        }'
}

test_the_manual_names_no_key_that_does_not_exist() {
    tr '~' '\140' >"$work/page.md" <<<'~train.rate~ ~train.lr~ ~--set egp.mdoe=off~ ~egp.proxy~ ~train.timed_*~ ~knowledge.concepts.digit=3~
        ~train.kept_step~ ~model.safetensors~ ~torch.save~ ~rules.cuont = 3~'
    same "$(unknown_keys_in "$work/page.md" | cut -d' ' -f2 | xargs)" "train.lr egp.mdoe rules.cuont"
    mapfile -t pages < <(find README.md docs -name '*.md')
    unknown_keys_in "${pages[@]}" >"$work/unknown"
    diff /dev/null "$work/unknown"
}
