# shellcheck shell=bash disable=SC2154
# The knowledge language, through configs, files, --set and sweeps.

test_a_run_keeps_its_names_and_the_text_of_its_formula_file() {
    printf '\xef\xbb\xbf# Their sum.\r\nlet total = sum(digit);\r\nif total %% 2 then "not even" else pair\r\n' >"$work/rule.txt"
    local own=(--set knowledge.file="$work/rule.txt" --set 'knowledge.values.label=["pair", "not even"]'
        --set 'knowledge.concepts.digit=["zéro", "un", "deux", "trois", "quatre"]'
        --set egp.mode=off --set egp.align=false --set train.epochs=1)
    train_tiny 0 run "${own[@]}"
    sed -i 's/total % 2/totl % 2/' "$work/rule.txt"
    refuses 'rule.txt: knowledge.label: line 3, column 4: unknown name totl; did you mean total?' check "$half" "${own[@]}"
    rm "$work/rule.txt"
    nesy 0 train "$work/run/config.cfg" --out "$work/again"
    same_files run again config.cfg model.safetensors
}

test_a_sweep_varies_names_and_formula_files() {
    echo 'digit[0] == a' >"$work/first.txt"
    echo 'digit[1] == e' >"$work/second.txt"
    cat >"$work/sweep.cfg" <<END
configs = ["$PWD/$half"];
grid = { knowledge = { file = ["first.txt", "second.txt"];
                       concepts = { digit = (["a", "b", "c", "d", "e"], ["e", "d", "c", "b", "a"]); }; }; };
END
    nesy 0 sweep "$work/sweep.cfg" --out "$work/sweep" --index 3 "${few[@]}" "${narrow[@]}" --set egp.mode=off --set egp.align=false
    find "$work/sweep" -name config.cfg -exec cat {} + >"$work/resolved"
    grep -qF 'concepts = { digit = ["e", "d", "c", "b", "a"]; };' "$work/resolved"
    grep -qF 'label = "digit[1] == e\n";' "$work/resolved"
}

test_dimacs_labels_examples_like_its_formula() {
    printf 'c one bit of two\np cnf 2 2\n1 2 0\n-1 -2 0\n%%\n0\n' >"$work/xor.cnf"
    local bits=(--set knowledge.concepts.digit=2 --set 'data.combinations=()' --set egp.mode=off --set egp.align=false
        --set method.name=semantic --set train.epochs=1)
    train_tiny 0 clauses "${bits[@]}" --set knowledge.file="$work/xor.cnf"
    train_tiny 0 formula "${bits[@]}" --set 'knowledge.label=digit[0] xor digit[1]'
    holds "$(distance clauses formula)" '<' 1e-6
    refuses 'xor.cnf: knowledge.label: line 2, column 6: DIMACS needs concepts of 2 values' \
        check "$half" --set knowledge.file="$work/xor.cnf"
}

test_the_shipped_long_sum_has_a_small_diagram() {
    nesy 0 check conf/mnadd-15-digits.cfg --json --set data.dir=data/mnist-sample
    holds "$("$build/test-tool" get "$work/out" knowledge.edges)" '<=' 2250
}
