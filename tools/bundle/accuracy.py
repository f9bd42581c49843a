"""The last stage: trainings in each mode of the GPU, against the CPU's."""

from __future__ import annotations

import json
import os
import shutil
from dataclasses import dataclass

from stage import (
    BUNDLE,
    FAILED,
    INCOMPLETE,
    MODES,
    NO_TIME,
    PASSED,
    SKIPPED,
    Stage,
    mode_settings,
    sets,
    table,
)


@dataclass(frozen=True)
class Task:
    score: str  # on the test split
    tolerance: float  # by which a mode may fall short of the CPU
    floor: float  # below which the CPU has learned too little to compare with


# The tolerances are over twice the range that rounding gives on the CPU
# (docs/develop/architecture.md).
TASKS = {"scenes": Task("recall_50", 0.05, 0.3), "half": Task("acc_z", 0.025, 0.9)}
CPU = "cpu"
MOST_THREADS = 8


def train(stage: Stage, task: str, mode: str) -> float | str:
    """The score, or the problem."""
    item = f"{task} {mode}"
    folder = stage.scratch / f"run of {item}"
    settings = [*mode_settings(mode), *sets("threads=1")] if mode != CPU else []
    if mode == CPU and task == "scenes":
        # Each of the GPU's runs keeps a core busy. Without them there is nothing to wait for.
        threads = min(MOST_THREADS, max(1, len(os.sched_getaffinity(0)) - len(MODES)))
        settings = sets(f"threads={threads}" if stage.options.on_gpu else "train.max_steps=10")
    elif mode == CPU:
        settings = sets("threads=1")
    arguments = ["train", str(BUNDLE / f"check/{task}.cfg"), "--out", str(folder), *settings]
    outcome = stage.nesy(item, arguments, device=CPU if mode == CPU else "")
    for name in ("metrics.json", "log.csv"):
        if (folder / name).exists():
            shutil.copy(folder / name, stage.logs / f"{task}-{mode}-{name}")
    if outcome.problem:
        return outcome.problem
    metrics = json.loads((folder / "metrics.json").read_text())
    if mode != CPU or not stage.options.on_gpu:
        stage.card = metrics["device_detail"]
    score = metrics["test"][TASKS[task].score]
    return "it has no score" if score is None else float(score)


def judge(task: Task, score: float | str, reference: float | str) -> str:
    if isinstance(score, str):
        return INCOMPLETE if score == NO_TIME else FAILED
    if isinstance(reference, str) or reference < task.floor:
        return INCOMPLETE
    return PASSED if score >= reference - task.tolerance else FAILED


def check_accuracy(stage: Stage) -> None:
    modes = stage.usable_modes() if stage.options.on_gpu else []
    if stage.options.on_gpu and not modes:
        return
    runs = [(task, mode) for mode in modes for task in TASKS if stage.wants(f"{task} {mode}")]
    tasks = [t for t in TASKS if stage.wants(f"{t} {CPU}") or any(t == run[0] for run in runs)]
    runs = [(task, CPU) for task in tasks] + runs
    if not runs:
        stage.note("NESY_ONLY leaves nothing to train", SKIPPED)
        return
    scores = dict(stage.side_by_side(lambda run: (run, train(stage, *run)), runs))
    verdicts = stage.figures["verdicts"] = {}
    rows = []
    for mode in dict.fromkeys(mode for _, mode in runs):
        own = [scores.get((task, mode), NO_TIME) for task in TASKS]
        if mode != CPU:
            found = {
                judge(task, scores[name, mode], scores[name, CPU])
                for name, task in TASKS.items()
                if (name, mode) in scores
            }
            verdicts[mode] = next(v for v in (FAILED, INCOMPLETE, PASSED) if v in found)
            stage.worsen(verdicts[mode])
        cells = ["" if isinstance(score, str) else f"{score:.3f}" for score in own]
        rows.append([mode, *cells, verdicts.get(mode, "")])
    stage.lines += table(["", *(f"{n}, {task.score}" for n, task in TASKS.items()), "Result"], rows)
    stage.note_problems({" ".join(run): s for run, s in scores.items() if isinstance(s, str)})
    if not modes:
        stage.note("Without a GPU nothing is compared, and the scenes stop after 10 steps")
    for name in tasks if modes else ():
        task, reference = TASKS[name], scores[name, CPU]
        if not isinstance(reference, str) and reference < task.floor:
            stage.note(f"{name}: the CPU's score is below {task.floor}, too low to compare with")
        else:
            stage.note(f"{name}: a mode passes if it is at most {task.tolerance} below the CPU")
