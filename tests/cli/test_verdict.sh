# shellcheck shell=bash disable=SC2154
# The verdict on a trained model, and the loop of questions and answers.

small=(--set 'model={ feature_hidden = [32]; dropout = 0; }')

# answer TASK RUN: $work/RUN.csv, the run's questions answered from the true concepts.
answer() {
    nesy 0 audit "$work/$2" --format csv
    awk -F, -v OFS=, 'NR == FNR { truth[$3] = $5; next } $3 == "" { $3 = truth[$2] } 1' "$work/$1-train.csv" "$work/out" >"$work/$2.csv"
}

# continue_with RANKS TASK RUN NEXT ARGUMENT...
continue_with() {
    train_on "$1" "$2" "$4" "${small[@]}" --set data.concept_labels="$work/$3.csv" --set train.init="$work/$3" "${@:5}"
}

verdict_of() { sed -n '/^  "naming": {/,/^  },/p' "$1" | grep . || echo "$1 has no verdict"; }

test_one_round_of_answers_identifies_what_coarse_labels_cannot() {
    vectors coarse 800
    train_on 0 coarse first "${small[@]}"
    [[ $(metric first naming.verdict) == ambiguous && $(metric first naming.estimate.by) == none ]]
    grep -q 'The labels cannot measure its concept accuracy' "$work/out"
    answer coarse first
    continue_with 3 coarse first second
    [[ $(metric second naming.verdict) == identified && $(metric second naming.estimate.by) == concept_labels ]]
    [[ $(metric second naming.concept_labels) == 108 && $(metric second naming.withheld_labels) == 54 ]]
    [[ $(metric second naming.values.5.pinned_by) == concept_labels ]]
    holds "$(metric second test.acc_z)" '>' 0.97
    holds "$(metric second test.acc_z)" '>=' "$(metric second naming.estimate.low)"

    nesy 0 audit "$work/second" --json
    diff <(verdict_of "$work/out") <(verdict_of "$work/second/metrics.json" | sed '$s/,$//' && echo '}')
    answer coarse second
    [[ $(wc -l <"$work/second.csv") == 109 ]]
}

test_withheld_labels_never_reach_the_model() {
    vectors coarse 200
    train_on 0 coarse first "${small[@]}"
    answer coarse first
    # The questions that measure come last.
    awk -F, -v OFS=, 'NR > 100 { $3 = ($3 + 1) % 6 } 1' "$work/first.csv" >"$work/wrong.csv"
    for labels in first wrong; do train_on 0 coarse "by-$labels" "${small[@]}" --set data.concept_labels="$work/$labels.csv"; done
    [[ $(distance by-first by-wrong) == 0 ]]
    holds "$(metric by-wrong naming.contradicted_labels)" '>' "$(metric by-first naming.contradicted_labels)"
}

test_the_plain_loss_is_judged_too_and_its_shortcut_is_named() {
    vectors offsets 400
    train_on 0 offsets plain "${small[@]}" "${plain[@]}"
    holds "$(metric plain test.acc_z)" '<' 0.5
    [[ $(metric plain naming.verdict) == unreliable && $(metric plain naming.cause) == merged ]]
    grep -q 'seems to hold two things' "$work/out"
    grep -q 'never read, but may hide in another value' "$work/out"
    answer offsets plain
    continue_with 0 offsets plain answered
    [[ $(metric answered naming.verdict) == identified ]]
    holds "$(metric answered test.acc_z)" '>' 0.98

    train_on 0 offsets spare "${small[@]}" --set knowledge.concepts.z=6
    [[ $(metric spare naming.verdict) == identified && $(metric spare naming.values.5.state) == absent ]]
}

test_train_init_keeps_the_weights_and_takes_the_names_of_the_concept_labels() {
    vectors evenodd 1000
    train_on 0 evenodd first "${small[@]}"
    answer evenodd first
    for shift in 0 5; do
        awk -F, -v OFS=, -v shift=$shift 'NR > 1 { $3 = ($3 + shift) % 10 } 1' "$work/first.csv" >"$work/shifted.csv"
        continue_with 0 evenodd first "next$shift" "${plain[@]}" --set train.max_steps=1 \
            --set data.concept_labels="$work/shifted.csv"
        [[ $(metric "next$shift" naming.verdict) == identified ]]
    done
    holds "$(metric next0 test.acc_z)" '>' 0.98
    holds "$(metric next5 test.acc_z)" '<' 0.02

    continue_with 0 evenodd first whole --set train.epochs=2
    continue_with 0 evenodd first broken --set train.epochs=2 --set train.max_steps=5
    continue_with 0 evenodd first broken --set train.epochs=2 --resume
    same_files whole broken model.safetensors gallery.json
    local again=(train "$work/evenodd.cfg" --overwrite --set train.init="$work/first")
    refuses 'train.init: is the folder to write' "${again[@]}" --out "$work/first/"
    refuses 'but the config and data need' "${again[@]}" --out "$work/other"
    refuses 'is no finished run' "${again[@]}" --out "$work/other" --set train.init="$work"
    rm -r "$work/first"
    nesy 0 eval "$work/whole"
}

test_the_true_concepts_change_no_verdict_estimate_or_question() {
    vectors evenodd 500
    cp "$work/evenodd-train.csv" "$work/true.csv"
    for run in true shuffled; do
        train_on 0 evenodd $run "${small[@]}"
        verdict_of "$work/$run/metrics.json" >"$work/$run/verdict"
        awk -F, -v OFS=, 'NR > 1 { $5 = NR % 10 } 1' "$work/true.csv" >"$work/evenodd-train.csv"
    done
    grep -q '"low"' "$work/true/verdict"
    grep -q '"to_label"' "$work/true/verdict"
    same_files true shuffled verdict gallery.json
    holds "$(metric true validation.acc_z_renamed)" '>' "$(metric shuffled validation.acc_z_renamed)"
}

test_the_model_keeps_its_verdict_and_predict_gives_whole_distributions() {
    vectors coarse 200
    train_on 0 coarse run "${small[@]}"
    mkdir "$work/copy" && cp "$work"/run/{config.cfg,input.json,model.safetensors} "$work/copy"
    nesy 0 predict "$work/copy" "$work/coarse-test.csv" --probabilities
    grep -q 'naming is ambiguous' "$work/err"
    [[ $(head -n 1 "$work/out") == *',label_probability,"z=0","z=1","z=2","z=3","z=4","z=5"' ]]
    awk -F, 'NR > 1 { sum = 0; for (i = 8; i <= 13; i++) sum += $i
                      if ((sum - 1) ^ 2 > 1e-8 || ($(8 + $4) - $5) ^ 2 > 1e-10) exit 1 } END { if (NR != 601) exit 1 }' "$work/out"
    nesy 0 predict "$work/copy" "$work/coarse-test.csv" --probabilities --json
    sed -i 1q "$work/out"
    [[ $(shown verdict) == ambiguous ]]
    holds "$(shown objects.1.concepts.z.probabilities.5)" '>=' 0
}

test_the_page_has_a_gallery_and_a_form_whose_script_alone_may_run() {
    pairs
    sed -i 's/digit = 2;/digit = ["+<i>", "-\\"one\\""];/' "$work/pairs.cfg"
    train_on 0 pairs run
    nesy 0 report "$work/run" --format html
    [[ $(grep -o 'href="#gallery0"' "$work/out" | wc -l) == 6 ]]
    grep -qF 'digit +&lt;i&gt;</td>' "$work/out"
    local hash cell
    hash=$(sed -n '/^<script>/,/^<\/script>/p' "$work/out" | sed '1s/<script>//; $d' | sha256sum | cut -c1-64 |
        sed 's/../\\x&/g' | xargs -0 printf | head -c 32 | base64)
    grep -qF "script-src 'sha256-$hash'" "$work/out"

    # What the form would save, as a spreadsheet must not run it, reads back.
    cell=$("$build/test-tool" get "$work/run/gallery.json" values.1.cell)
    nesy 0 audit "$work/run" --format csv
    sed "2s/\$/$cell/" "$work/out" >"$work/saved.csv"
    [[ $cell == "\"'-"* ]]
    nesy 0 audit "$work/run" --json --set data.concept_labels="$work/saved.csv"
    [[ $(shown naming.concept_labels) == 1 ]]
}

test_rows_of_one_matrix_are_held_out_one_by_one() {
    vectors drive 400
    sed -i 's/^[^,]*,//' "$work/drive-train.csv"
    nesy 0 check "$work/drive.cfg" --json
    holds "$(shown validation.examples)" '>' 20
    nesy 0 check "$work/drive.cfg" --json --set defaults=1 "${plain[@]}"
    [[ $(shown validation.examples) == 1 ]]
}
