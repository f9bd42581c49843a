# shellcheck shell=bash disable=SC2154
# Reports, mostly over written-out runs whose statistics are known.

# write_run FOLDER CONFIG [METRICS]: without metrics it is unfinished.
write_run() {
    mkdir -p "$work/runs/$1"
    printf '%s\n' "$2" >"$work/runs/$1/config.cfg"
    [[ -z ${3:-} ]] || printf '{"format_version": 1, "device": "cpu", %s}\n' "$3" >"$work/runs/$1/metrics.json"
}

# write_scored NAME SEED ACC_Z [MORE_CONFIG]
write_scored() {
    write_run "$1$2$3" "name = \"$1\"; seed = $2; ${4:-}" "\"ranks\": 1, \"test\": {\"acc_z\": $3}"
}

report() { nesy 0 report "$work/runs" "$@"; }
reported() { "$build/test-tool" get "$work/out" "$1"; }

test_a_report_gives_each_cell_its_mean_deviation_and_successes() {
    write_scored a 1 0.7 && write_scored a 2 0.9 && write_scored a 3 0.98 'threads = 4;'
    write_run failed 'name = "a"; seed = 4;' && echo 'the loss is not finite' >"$work/runs/failed/failure.txt"
    write_run queued 'name = "a"; seed = 5;'
    write_scored a 1 0.5 'train = { rate = 0.1; };'
    report --format markdown
    # The squared distances from 0.86 sum to 0.0416, and the root of half that is 0.144.
    grep -qF '| a | 5 | 3 | 50% (2/4) | 0.860 ± 0.144 |' "$work/out"
    grep -qF '| a train.rate=0.1 | 1 | 1 | 0% (0/1) | 0.500 |' "$work/out"
    grep -qF '| failed | the loss is not finite |' "$work/out"
    report --format csv --success 'test.acc_z>0.6,test.acc_z!=0.9'
    grep -qF ',5,3,1,1,2,0.5,0.86,0.1442221,3,' "$work/out"
    report --json --success finished
    [[ $(reported cells.0.succeeded_share) == 0.75 && $(reported problems.1.state) == unfinished ]]
}

test_a_report_sets_scene_graph_runs_beside_their_baselines_and_protocols() {
    recalls() { echo "\"recall_50\": $1, \"mean_recall_50\": $2, \"zero_shot_recall_50\": $3"; }
    scenes() {
        write_run "$1$2" "name = \"$1\"; family = \"neurorule\"; seed = $2;" \
            "\"test\": {$(recalls "$3" 0.2 0.1), \"protocol\": \"$4\"}, \"baselines\": {
            \"frequency\": {$(recalls 0.4 0.11 0)}, \"neural_only\": {$(recalls 0.45 0.12 0.02)},
            \"rules_only\": {$(recalls "$3" 0.13 null)}}"
    }
    scenes g 1 0.5 'PredCls, boxes' && scenes g 2 0.7 'PredCls, boxes' && scenes h 1 0.3 SGDet
    write_scored digits 1 0.95
    report --format markdown
    grep -qF '| digits | 1 | 1 | 100% (1/1) | 0.950 |' "$work/out"
    grep -qF '| g | 2 | 2 | 100% (2/2) | 0.600 ± 0.141 | 0.200 ± 0.000 | 0.100 ± 0.000 | 1 |' "$work/out"
    grep -qF '| h | 1 | 1 | 100% (1/1) | 0.300 | 0.200 | 0.100 | 2 |' "$work/out"
    grep -qF '| neural_only | 0.450 | 0.120 | 0.020 |' "$work/out"
    grep -qF '| rules_only | 0.600 ± 0.141 | 0.130 ± 0.000 | - |' "$work/out"
    [[ $(grep -c '^Protocol' "$work/out") == 2 ]]
    grep -qx 'Protocol 2: SGDet' "$work/out"
    report --format csv
    grep -qF 'baselines.frequency.zero_shot_recall_50' "$work/out"
    grep -qF ',"PredCls, boxes",' "$work/out"
    report --metrics baselines.frequency.recall_50
    grep -q '^g .* 0.400 ± 0.000 *1$' "$work/out"
    if grep -q neural_only "$work/out"; then false; fi
}

test_a_report_finds_strong_and_weak_scaling_and_marks_shared_cores() {
    point() {
        write_run "$1-$2" "name = \"a\"; seed = 1; train = { batch = $2; };" \
            "\"ranks\": $1, \"timing\": {\"train_items_per_s\": $3}, \"environment\": {\"oversubscribed\": $4}"
    }
    point 1 8 100 false && point 2 8 180 false && point 4 8 160 true && point 2 16 190 false
    report --json
    [[ $(reported scaling.0.kind) == strong && $(reported scaling.0.points.1.speed_up) == 1.8 ]]
    [[ $(reported scaling.0.points.2.efficiency) == 0.4 ]]
    [[ $(reported scaling.1.kind) == weak && $(reported scaling.1.points.1.efficiency) == 0.95 ]]
    report
    [[ $(awk '/ oversubscribed$/ { print $1 }' "$work/out") == 4 ]]
    report --format html
    grep -q '<svg.*[Ee]fficiency' "$work/out"
}

test_a_report_times_a_scaling_study_to_an_accuracy() {
    point() {
        write_run "$1-$2" "name = \"a\"; seed = $2; train = { batch = 8; time_to_accuracy = true; };" \
            "\"ranks\": $1, \"timing\": {\"train_items_per_s\": 100, \"bests\": $3}"
    }
    point 1 1 '[[1, 10, 0.5], [2, 20, 0.9], [5, 50, 1]]' && point 1 2 '[[1, 10, 0.7], [4, 40, 0.9]]'
    point 2 1 '[[2, 12, 0.89], [3, 18, 0.95]]' && point 2 2 '[[1, 6, 0.6], [3, 18, 0.92]]'
    point 4 1 '[[1, 4, 0.99]]' && point 4 2 '[[1, 4, 0.8]]'
    report --format markdown
    grep -q '^Time to a validation accuracy of 0.882 in strong scaling of a to accuracy' "$work/out"
    grep -qF '| 1 | 8 | 2 of 2 | 3.0 ± 1.4 | 30.0 ± 14.1 | 1.00 |' "$work/out"
    grep -qF '| 2 | 8 | 2 of 2 | 2.5 ± 0.7 | 15.0 ± 4.2 | 2.00 |' "$work/out"
    grep -qF '| 4 | 8 | 1 of 2 | 1.0 | 4.0 | - |' "$work/out"
    report --json --target 0.7
    [[ $(reported scaling.0.target) == 0.7 && $(reported scaling.0.points.0.to_target.seconds.mean) == 15 ]]
    [[ $(reported scaling.0.points.2.to_target.speed_up) == 3.75 ]]
    report --format csv --target 0.7
    grep -q 'strong_target,strong_reached,' "$work/out"
    grep -q ',0.7,2,1,0,4,0,3.75,' "$work/out"
    refuses '--target is 95' report "$work/runs" --target 95
}

test_names_stay_text_in_every_form_of_a_report() {
    train_tiny 0 runs/real --set 'name="=1+<script>|\"&"'
    write_run $'<b>\e[2J\xff' 'seed = 1;'
    report --out "$work/report"
    local page=$work/report/report.html
    grep -qF '=1+&lt;script&gt;|&quot;&amp;' "$page"
    grep -qF '=1+&lt;script>\|"&amp;' "$work/report/report.md"
    grep -qF "\"'=1+<script>|\"\"&\"," "$work/report/report.csv"
    grep -qF '<b>\x1b[2J\xff' "$work/out"
    if sed 's|<b>[A-Z][^<]*</b>||; s|href="data:image/png,[%0-9a-f]*"||' "$page" | grep -E '<b>|(src|href)="[^#]'; then false; fi
    [[ $(grep -c '<script' "$page") == 1 ]]
    iconv -f UTF-8 -t UTF-8 "$page" >/dev/null
    for plot in Validation 'Test confusion' 'Pictures by cluster'; do grep -q "<svg.*$plot" "$page"; done
}

test_a_report_lists_damaged_runs_and_refuses_bad_requests() {
    mkdir "$work/runs"
    refuses 'no runs in' report "$work/runs"
    write_run cut 'seed = 1;' '"test": {"acc'
    refuses 'no run can be read' report "$work/runs"
    write_scored a 1 0.95 && write_scored a 2 0.25
    sed -i 's/"format_version": 1/"format_version": 99/' "$work/runs/a20.25/metrics.json"
    printf 'phase,step\n"\n\0' | tee "$work/runs/a10.95/log.csv" >"$work/runs/a10.95/clusters.csv"
    ln -s .. "$work/runs/loop"
    report --json --out "$work/report"
    [[ $(reported finished) == 1 && $(reported unreadable) == 2 && -s $work/report/report.html ]]
    grep -q 'cut/metrics.json' "$work/err"
    grep -q 'needs a newer nesy' "$work/err"
    rm -r "$work/runs/cut" "$work/runs/a20.25"
    refuses 'test.acc_z' report "$work/runs" --metrics test.accz
    refuses 'is no condition' report "$work/runs" --success test.acc_z
    refuses 'expected table' report "$work/runs" --format pdf
}

test_a_run_succeeds_only_if_a_constant_answer_would_not() {
    scored() { write_run "$1" "name = \"$1\"; seed = 1;" "\"test\": {\"examples\": 600, \"constant_acc_y\": 0.6, $2}"; }
    scored constant '"acc_y": 0.6, "acc_z": 0.91, "constant_acc_z": 0.905'
    scored learned '"acc_y": 0.9, "acc_z": 0.97, "constant_acc_z": 0.905'
    scored unknown-constant '"acc_y": 0.61, "acc_z": null, "constant_acc_z": null'
    scored unknown-learned '"acc_y": 0.7, "acc_z": null, "constant_acc_z": null'
    successes() { report --json "$@" && for cell in 0 1 2 3; do reported "cells.$cell.succeeded_share"; done | paste -sd' '; }
    [[ $(successes) == '0 1 0 1' && $(successes --success 'test.acc_y>0.5') == '0 1 0 1' ]]
    [[ $(successes --success finished) == '1 1 1 1' && $(successes --success 'test.acc_y<0.65') == '1 0 1 0' ]]
}
