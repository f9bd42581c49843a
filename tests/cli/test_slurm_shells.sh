# shellcheck shell=bash disable=SC2154,SC2317,SC2016
# Commands in the shells of a Slurm step, which inherit the step's variables.

# at_a_prompt COMMANDS SRUN_OPTION...: in the interactive shell of `srun --pty`, until one fails.
at_a_prompt() {
    printf '%s\nset -ex\n%s\ntouch "$work/typed"\nexit\n' "$(in_new_shell)" "$1" >"$work/rc"
    script -qc "$(printf '%q ' srun "${@:2}" --pty bash --rcfile "$work/rc")" /dev/null
    rm "$work/typed"
}

# in_each_task COMMANDS SRUN_OPTION...: as a script, whose output goes to $work/out and $work/err.
in_each_task() {
    srun "${@:2}" bash -ec "$(in_new_shell); $1" >"$work/out" 2>"$work/err"
}

train_briefly() {
    "$NESY" train "$half" "${few[@]}" "${narrow[@]}" "${plain[@]}" --set train.max_steps=2 --out "$work/$1" --overwrite
}

ask_for_texts() {
    [[ $("$NESY" --version) == nesy\ * && $("$NESY" --help) == usage:* && $("$NESY" train --help) == usage:* ]]
    printf 'configs = ["%s"];\nseeds = [1, 2];\n' "$PWD/$half" >"$work/sweep$SLURM_PROCID.cfg"
    [[ $("$NESY" sweep "$work/sweep$SLURM_PROCID.cfg" --count) == 2 ]]
    "$NESY" check "$half" "${few[@]}" >/dev/null
}

work_alone() {
    ask_for_texts
    slurm/train.sh "$half" --out "$work/planned" --dry-run | grep -q sbatch
    for _ in 1 2; do
        train_briefly alone
        [[ $(metric alone ranks) == 1 ]]
    done
}

shells_of_one_task() {
    in_each_task work_alone --mpi=pmi2 -n1
    in_each_task work_alone --mpi=pmix -n1
}

prompts_of_four_tasks() {
    at_a_prompt work_alone --mpi=none -n4
    at_a_prompt 'work_alone
        setsid -f "$NESY" eval "$work/alone" 2>&1 | grep acc_z' --mpi=pmi2 -n4
    at_a_prompt 'work_alone
        srun --overlap -n2 bash -c "$(in_new_shell); train_briefly by_srun; true"
        mpirun -np 2 bash -c "$(in_new_shell); train_briefly by_mpirun; true"' --mpi=pmix -n4
    [[ $(metric by_srun ranks) == 2 && $(metric by_mpirun ranks) == 2 ]]
}

scripts_of_four_tasks() {
    in_each_task 'ask_for_texts; "$NESY" check "$half" "${few[@]}"' --mpi=none -n4
    in_each_task 'train_briefly first; train_briefly second; exec "$NESY" eval "$work/second"' --mpi=pmix -N2 --ntasks-per-node=2
    [[ $(metric first ranks) == 4 && $(metric second ranks) == 4 ]]
    [[ $(srun --mpi=pmi2 -n4 "$NESY" --version | wc -l) == 1 ]]

    # With a terminal too, since only its prompt makes a shell interactive.
    script -qc "$(printf '%q ' srun --mpi=pmix -n2 --pty bash -c "$(in_new_shell); train_briefly terminal; true")" /dev/null
    [[ $(metric terminal ranks) == 2 ]]
}

tasks_that_cannot_connect() {
    fails 2 'use srun --mpi=pmix' in_each_task 'train_briefly refused; true' --mpi=pmi2 -n2
    typed_to_all() { srun -n2 bash --norc -i <<<"$(in_new_shell); train_briefly refused 2>>'$work/err'"; }
    : >"$work/err"
    fails 2 'NESY_ALONE=1' typed_to_all
    [[ ! -e $work/refused ]]
    in_each_task 'NESY_ALONE=1 train_briefly "task$SLURM_PROCID"' --mpi=pmix -n2
    [[ $(metric task0 ranks) == 1 && $(metric task1 ranks) == 1 ]]
}

# The job inherits the variables of the step that submits it.
batch_scripts() {
    printf '#!/bin/bash -e\n%s\nwork_alone\nfails 2 "use srun" in_each_task "train_briefly refused" --mpi=none -n2\n%s\n' \
        "$(in_new_shell)" 'exec "$NESY" eval "$work/alone" >"$work/evaluated"' >"$work/batch.sh"
    in_each_task '((SLURM_PROCID > 0)) || sbatch -n2 --output="$work/batch.log" "$work/batch.sh"' --mpi=pmix -n2
    eventually queue_is_empty
    [[ -s $work/evaluated ]]
    salloc -n4 bash -ec "$(in_new_shell); work_alone"
}

test_slurm_shells_run_commands_alone_and_launches_together() {
    on_slurm 'shells_of_one_task; prompts_of_four_tasks; scripts_of_four_tasks; tasks_that_cannot_connect; batch_scripts'
}
