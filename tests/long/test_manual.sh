# shellcheck shell=bash disable=SC2154,SC2317
# tests/run.sh build "" tests/long/test_manual.sh
# A test for README.md and for each page that has sh blocks, such as test_manual_guide_clusters. It runs
# them as one script, but for those after a line <!-- not run: REASON -->. These need a git checkout.

# blocks_of PAGE [all]: each line of the blocks keeps its number in the page.
blocks_of() {
    awk -v all="${2:-}" '
        !fenced && /^ *```/ {
            if (/```(bash|shell|console)/) { print FILENAME ":" NR ": tag a block of commands sh" >"/dev/stderr"; exit 1 }
            fenced = 1; indent = index($0, "`")
            wanted = /```sh *$/ && (all || before !~ /^ *<!-- not run: .+ -->$/)
            print ""; next
        }
        /^ *``` *$/ { fenced = wanted = 0 }
        NF { before = $0 }
        { print wanted ? substr($0, indent) : "" }' "$1"
}

# A page's make. What .ci/run makes anyway need only be a target; the rest runs, on the programs as they are.
make_in_page() {
    local argument goals=() options=() built=(all setup build/*) left=()
    for argument; do
        if [[ $argument == -* || $argument == *=* ]]; then options+=("$argument"); else goals+=("$argument"); fi
    done
    for argument in "${goals[@]:-all}"; do
        if [[ " ${built[*]} " != *" $argument "* ]] && ! grep -qE "^ *(nice )?make( [^ ]+)* $argument( |\$)" .ci/run; then
            left+=("$argument")
        elif [[ -z $(command make --silent --dry-run "${options[@]}" "$argument") ]]; then
            echo "$argument is not a target" >&2
            return 2
        fi
    done
    ((${#left[@]} == 0)) || command make "${built[@]/#/--old-file=}" "${options[@]}" "${left[@]}"
}

# A copy of the sources with links to the programs, so that a page writes nothing into the real ones.
copy_checkout() {
    mkdir -p "$work/checkout/build"
    git ls-files -z --cached --others --exclude-standard | tar --null --ignore-failed-read -T - -c | tar -x -C "$work/checkout"
    find "$build" -maxdepth 1 -type f -executable -exec ln -s -t "$work/checkout/build" {} +
    cp -P "$build"/{libnesy.so,mpi-flags} "$work/checkout/build"
}

# run_page PAGE: in $work/checkout. The output goes to $work/out and $work/err.
run_page() {
    blocks_of "$1" all >"$work/page.sh"
    bash -n "$work/page.sh"
    blocks_of "$1" >"$work/page.sh"
    copy_checkout
    mkdir "$work/home"
    {
        declare -f make_in_page
        # head reads to the end, since a closed pipe would fail the command before it.
        printf '%s\n' 'make() { make_in_page "$@"; }' 'head() { command head "$@" && cat >/dev/null; }' \
            "trap 'echo \"$1:\$LINENO: failed: \$BASH_COMMAND\" >&2' ERR"
    } >"$work/prelude.sh"
    env -C "$work/checkout" -u MAKEFLAGS -u VARIANT HOME="$work/home" PATH="$work/home/.local/bin:$PATH" \
        timeout 280 bash -eo pipefail -c 'source ../prelude.sh; source ../page.sh' >"$work/out" 2>"$work/err" </dev/null
}

test_manual_guide_getting_started() {
    run_page docs/guide/getting-started.md
    local tutorial=checkout/tutorial
    grep -q 'shape ring as stroke, stroke as ring' "$work/out"
    grep -q 'No further examples would' "$work/out"
    [[ $(metric $tutorial/first naming.verdict) == ambiguous && $(metric $tutorial/second naming.verdict) == identified ]]
    holds "$(metric $tutorial/first test.acc_y)" '>=' 0.95
    diff <(tail -n +2 "$work/$tutorial/new.csv" | sed 's/.*,0$/"ring"/; s/.*,1$/"stroke"/') \
        <(tail -n +2 "$work/$tutorial/predictions.csv" | cut -d, -f7)
    [[ -x $work/home/.local/bin/nesy ]]
}

test_manual_guide_clusters() {
    submitted_jobs_succeed() {
        run_page docs/guide/clusters.md
        eventually queue_is_empty
        scontrol --oneliner show job >"$work/jobs"
        grep -q BatchFlag=1 "$work/jobs"
        if grep -v 'JobState=COMPLETED .* ExitCode=0:0 ' "$work/jobs"; then false; fi
    }
    on_slurm submitted_jobs_succeed
}

test_manual_check_fails_on_a_broken_page() {
    # page_gives STATUS LINE...
    page_gives() {
        local status=0
        printf '%s\n' "${@:2}" | tr '~' '\140' >"$work/page.md"
        rm -rf "${work:?}"/{checkout,home}
        bash -ec "$(in_new_shell); run_page \"\$work/page.md\"" || status=$?
        ((status == $1))
    }
    page_gives 0 '<!-- not run: it fails -->' '~~~sh' false '~~~' '~~~text' false '~~~' '~~~sh' 'make demo' 'echo ran' '~~~'
    [[ $(<"$work/out") == ran && ! -e $work/checkout/build/demo ]]
    page_gives 2 '~~~sh' true '~~~' '- A list' '  ~~~sh' '  build/nesy trian | head' '  true' '  ~~~'
    grep -q 'page.md:6: failed' "$work/err"
    page_gives 2 '~~~sh' 'make dmeo' '~~~'
    page_gives 2 '<!-- not run: it is cut off -->' '~~~sh' 'echo "' '~~~'
    page_gives 1 '~~~bash' true '~~~'
}

# Python's tests run guide/python.md.
define_page_tests() {
    local page name
    while IFS= read -r page; do
        name=${page#docs/} && name=${name%.md} && name=test_manual_${name//[^A-Za-z0-9]/_}
        declare -F "${name,,}" >/dev/null || eval "${name,,}() { run_page ${page@Q}; }"
    done < <(grep -rlE --include='*.md' '^ *`{3}(sh|bash|shell|console)' README.md docs | grep -vx docs/guide/python.md)
}
define_page_tests
