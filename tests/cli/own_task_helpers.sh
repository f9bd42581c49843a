# shellcheck shell=bash disable=SC2154
# A small task of one's own, on feature vectors.

# one_hot_npy FILE WIDTH: a float32 row for each line of the input, near 1 at the places it lists and near 0 elsewhere.
one_hot_npy() {
    local rows
    rows=$(cat)
    printf '\x93NUMPY\x01\x00\x76\x00%-117s\n' \
        "{'descr': '<f4', 'fortran_order': False, 'shape': ($(wc -l <<<"$rows"), $2), }" >"$1"
    LC_ALL=C awk -v width="$2" '{ split("", on); for (i = 1; i <= NF; i++) on[$i] = 1
        for (i = 0; i < width; i++) printf "%c%c%c%c", 1, 1 + NR * 89 % 251, 1 + (NR * 37 + i * NR % 53) % 127, i in on ? 63 : 61 }' \
        <<<"$rows" >>"$1"
}

# toys: 1 to 3 toys an example, each with a shape and a colour. The label is Σ (shape + 1) · (colour is blue ? 4 : 1).
toys() {
    awk 'BEGIN { split("ball cube cone", shapes); split("red blue", colours); print "example,image,row,label,shape,colour"
        for (example = 0; example < 150; example++) {
            for (label = toy = 0; toy <= example % 3; toy++) {
                state = (state * 75 + 74) % 65537; shape = state % 3; colour = int(state / 3) % 2
                label += (shape + 1) * (colour ? 4 : 1)
                print example ",toys.npy," row++ "," (toy == example % 3 ? label : "") "," shapes[shape + 1] "," colours[colour + 1]
            } } }' >"$work/toys.csv"
    local places
    places=$(tail -n +2 "$work/toys.csv" | cut -d, -f5,6 | sed 's/ball,/0 /; s/cube,/1 /; s/cone,/2 /; s/red/3/; s/blue/4/')
    mkdir "$work/embeddings"
    one_hot_npy "$work/toys.npy" 5 <<<"$places"
    cut -d' ' -f1 <<<"$places" | one_hot_npy "$work/embeddings/shape.npy" 5
    cut -d' ' -f2 <<<"$places" | one_hot_npy "$work/embeddings/colour.npy" 5
    cat >"$work/toys.cfg" <<'END'
data = { format = "manifest"; train = "toys.csv"; };
knowledge = { objects = 3; fewest_objects = 1; concepts = { shape = ["ball", "cube", "cone"]; colour = ["red", "blue"]; };
              label = "sum((shape[i] + 1) * (if colour[i] == blue then 4 else 1) for i in objects)"; };
model = { hidden = [16, 16]; dropout = 0.1; };
egp = { proxy = { embeddings = "embeddings"; umap_epochs = 50; }; };
train = { batch = 11; epochs = 12; rate = 0.02; };
threads = 1;
END
}

# pairs: PNG files of zeros and ones, labelled with whether they differ.
pairs() {
    "$build/sample-manifest" "$sample" train "$work/pairs.csv" 120 0,0=0 0,1=1 1,0=1 1,1=0
    tail -n +2 "$work/pairs.csv" | cut -d, -f4 | one_hot_npy "$work/digits.npy" 4
    cat >"$work/pairs.cfg" <<'END'
data = { format = "manifest"; train = "pairs.csv"; };
knowledge = { objects = 2; concepts = { digit = 2; }; label = "digit[0] xor digit[1]"; };
model = { channels = [8, 16, 16]; dropout = 0; };
egp = { proxy = { embeddings = "digits.npy"; umap_epochs = 50; }; };
train = { batch = 11; epochs = 6; rate = 0.005; };
threads = 1;
END
}

# vectors KIND EXAMPLES: $work/KIND.cfg, which names only data and knowledge (tests/cli/vector_task.c).
vectors() { "$build/vector-task" "$work/$1" "$@"; }

# train_on RANKS TASK RUN ARGUMENT...: that config, on one thread a rank.
train_on() { nesy "$1" train "$work/$2.cfg" --out "$work/$3" --set threads=1 "${@:4}"; }

# same_choice RUN RUN: their searches went the same way, and read every shown picture alike.
same_choice() {
    for key in search.{chosen,mixtures,rivals} naming.verdict; do
        same "$(metric "$1" "$key")" "$(metric "$2" "$key")"
    done
    holds "$(awk "BEGIN { print ($(metric "$1" search.information.mixture) - $(metric "$2" search.information.mixture)) ^ 2 }")" '<' 1e-6
    cmp <(cut -d, -f3 "$work/$1/clusters.csv") <(cut -d, -f3 "$work/$2/clusters.csv")
}

# small_sweep LINE...: over a task whose cells take a few hundredths of a second.
small_sweep() {
    toys
    echo 'egp = { mode = "off"; align = false; }; method = { name = "semantic"; }; train = { epochs = 6; patience = 0; };' >"$work/plain.part"
    printf '@include "%s"\n' toys.cfg plain.part >"$work/small.cfg"
    printf '%s\n' 'configs = ["small.cfg"];' "$@" >"$work/sweep.cfg"
}

# sweep_into RANKS FOLDER ARGUMENT...
sweep_into() { nesy "$1" sweep "$work/sweep.cfg" --out "$work/$2" "${@:3}"; }
