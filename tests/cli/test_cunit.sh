# shellcheck shell=bash disable=SC2154

# With and without SIMD, side by side.
test_cunit() {
    timeout 300 "$build/unit-tests" "" 1 baseline >"$work/err" 2>&1 &
    local baseline=$!
    timeout 300 "$build/unit-tests" "" 1
    wait $baseline
}
test_cunit_on_three_threads() { OMP_WAIT_POLICY=passive timeout 300 "$build/unit-tests" "" 3; }
test_collectives_on_1_to_4_ranks() { for n in 1 2 3 4; do ranks $n "$build/rank-tests"; done; }
