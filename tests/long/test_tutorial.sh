# shellcheck shell=bash disable=SC2154
# tests/run.sh build "" tests/long/test_tutorial.sh

test_the_tutorial_works_as_written() {
    sed -n '/^\x60\x60\x60sh$/,/^\x60\x60\x60$/{/^\x60/d; /^make /d; p}' docs/tutorial.md >"$work/tutorial.sh"
    ln -s "$build" "$work/build"
    ln -s "$PWD/data" "$work/data"
    (cd "$work" && bash -eo pipefail tutorial.sh >out 2>err)
    grep -q 'shape ring as stroke, stroke as ring' "$work/out"
    grep -q 'No further examples would' "$work/out"
    [[ $(metric tutorial/first naming.verdict) == ambiguous && $(metric tutorial/second naming.verdict) == identified ]]
    holds "$(metric tutorial/first test.acc_y)" '>=' 0.95
    diff <(tail -n +2 "$work/tutorial/new.csv" | sed 's/.*,0$/"ring"/; s/.*,1$/"stroke"/') \
        <(tail -n +2 "$work/tutorial/predictions.csv" | cut -d, -f7)
}
