# shellcheck shell=bash disable=SC2154
# For tests that run beside the private Slurm.

# From here on NESY checks as ever, but its training only waits for a signal, and stops with 75.
stand_in() {
    cat >"$work/stand-in" <<END
#!/usr/bin/env bash
[[ \$1 == train ]] || exec $(printf %q "$NESY") "\$@"
[[ -z \${NESY_ALONE:-} ]] || exit 1
trap 'exit 75' USR1 TERM
echo waiting
while true; do sleep 0.1; done
END
    chmod +x "$work/stand-in"
    NESY=$work/stand-in
}

# time_out COMMAND TIMES [WORD]: its first calls fail as when the controller is busy. Those of sinfo and
# squeue anywhere, others only inside a job; with WORD, only those that begin with it.
time_out() {
    mkdir -p "$work/bin"
    cat >"$work/bin/$1" <<END
#!/usr/bin/env bash
if [[ ($1 == sinfo || $1 == squeue || -n \${SLURM_JOB_ID:-}) && \$1 == ${3:-*} ]] && ((\$(echo >>"\$0.calls" && wc -l <"\$0.calls") <= $2)); then
    echo "$1: error: Socket timed out on send/recv operation" >&2
    exit 1
fi
exec $(PATH=${PATH#"$work/bin:"} command -v "$1") "\$@"
END
    chmod +x "$work/bin/$1"
    rm -f "$work/bin/$1.calls"
    PATH=$work/bin:${PATH#"$work/bin:"}
}

job_has() { [[ $(scontrol show job "$1") == *" $2"* ]]; }
