"""usage: check.sh [FOLDER [BENCH_OPTION]...]

Checks and times nesy on this machine's GPU. FOLDER (nesy-check) gets an archive for each stage, and
summary.md, which covers all archives that are there. See docs/guide/clusters.md.

NESY_STAGES   the stages to run, by number or name (all); "none" only writes the summary
NESY_DEVICE   cuda, or cpu to try the bundle without a GPU
NESY_ONLY     a regular expression for the checks, and for the pairs such as "step bf16+graphs"
NESY_PACE     a factor on every time limit (1)
"""

from __future__ import annotations

import argparse
import os
import re
import signal
import sys
import tarfile
import tempfile
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from accuracy import check_accuracy
from correctness import check_nccl, check_sanitizers, check_selftest
from node import check_node, library_path
from speed import comparison, time_nesy, time_peer
from stage import (
    BUNDLE,
    FAILED,
    INCOMPLETE,
    MODES,
    PASSED,
    SKIPPED,
    Json,
    Options,
    Stage,
    interrupted,
    read_record,
    table,
)

PACKING_SHARE = 0.03  # of a stage's limit


@dataclass(frozen=True)
class Plan:
    number: int
    name: str
    limit: int  # seconds
    work: Callable[[Stage], None]

    def archive(self, folder: Path) -> Path:
        return folder / f"{self.number}-{self.name}.tar.gz"


PLANS = [
    Plan(1, "node", 60, check_node),
    Plan(2, "selftest", 210, check_selftest),
    Plan(3, "bench", 300, time_nesy),
    Plan(4, "nccl", 75, check_nccl),
    Plan(5, "sanitizer", 300, check_sanitizers),
    Plan(6, "peer", 520, time_peer),
    Plan(7, "train", 520, check_accuracy),
]


def refuse(message: str) -> NoReturn:
    print(f"check.sh: {message}", file=sys.stderr)
    sys.exit(2)


def chosen_plans() -> list[Plan]:
    named = {word: plan for plan in PLANS for word in (str(plan.number), plan.name)}
    words = os.environ.get("NESY_STAGES", "").replace(",", " ").split()
    if words == ["none"]:
        return []
    if unknown := [word for word in words if word not in named]:
        names = ", ".join(plan.name for plan in PLANS)
        refuse(f"NESY_STAGES: {unknown[0]} is no stage; they are 1 to {len(PLANS)}, or {names}")
    return [named[word] for word in words] or PLANS


def read_options() -> Options:
    device, pace = os.environ.get("NESY_DEVICE") or "cuda", os.environ.get("NESY_PACE") or "1"
    if device not in ("cuda", "cpu"):
        refuse(f"NESY_DEVICE: expected cuda or cpu, not {device}")
    if not re.fullmatch(r"\d*\.?\d+", pace) or float(pace) == 0:
        refuse(f"NESY_PACE: expected a number above 0, not {pace}")
    try:
        only = re.compile(os.environ.get("NESY_ONLY", ""))
    except re.error as error:
        refuse(f"NESY_ONLY: {error}")
    parser = argparse.ArgumentParser("check.sh", add_help=False, allow_abbrev=False)
    parser.add_argument("--only", default="")
    own, bench = parser.parse_known_args(sys.argv[2:])
    return Options(device, bench, own.only, only, float(pace), library_path())


def run_stage(plan: Plan, options: Options, folder: Path) -> Json:
    started, limit = time.monotonic(), plan.limit * options.pace
    print(f"== {plan.number} {plan.name}, for at most {limit:.0f} s", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        stage = Stage(options, Path(scratch), started + (1 - PACKING_SHARE) * limit)
        stage.logs.mkdir()
        try:
            plan.work(stage)
        except Exception as error:  # the logs so far are worth more than the stage
            (stage.logs / "traceback.txt").write_text(traceback.format_exc())
            stage.note(f"check.sh itself failed: {error!r}", FAILED)
        record = {
            "status": stage.status,
            "seconds": time.monotonic() - started,
            "date": time.strftime("%Y-%m-%d %H:%M %Z"),
            "commit": (BUNDLE / "commit").read_text().strip(),
            "device": options.device,
            "card": stage.card,
            "lines": stage.lines,
            "figures": stage.figures,
        }
        stage.pack(plan.archive(folder), record)
    return record


def read_records(folder: Path) -> dict[str, Json]:
    records = {}
    for plan in PLANS:
        try:
            records[plan.name] = read_record(plan.archive(folder))
        except FileNotFoundError:
            pass
        except (OSError, EOFError, KeyError, ValueError, tarfile.TarError):
            print(f"{plan.archive(folder)} is damaged, and left out", file=sys.stderr)
    return records


def overview(records: dict[str, Json]) -> list[str]:
    rows = []
    for plan in PLANS:
        cells = [SKIPPED, "", "", ""]
        if record := records.get(plan.name):
            cells = [record["status"], f"{record['seconds']:.0f}", record["date"], record["commit"]]
        rows.append([f"{plan.number} {plan.name}", *cells])
    lines = table(["Stage", "Result", "Seconds", "Ended", "Commit"], rows)
    verdicts = records.get("train", {}).get("figures", {}).get("verdicts", {})
    if "sizes" in records.get("bench", {}).get("figures", {}):
        lines += comparison(records["bench"], records.get("peer"), verdicts)
    precisions = [
        [mode, *(verdicts.get(mode + graphs, SKIPPED) for graphs in ("", "+graphs"))]
        for mode in MODES[::2]
    ]
    return lines + table(["Accuracy against the CPU", "Graphs off", "Graphs on"], precisions)


def markdown(lines: list[str]) -> str:
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()


def write_summary(folder: Path) -> list[str]:
    """Returns its first part."""
    records = read_records(folder)
    lines = ["# nesy on this node", *(first := overview(records))]
    for plan in PLANS:
        if record := records.get(plan.name):
            lines += ["", f"## {plan.number} {plan.name}: {record['status']}", "", *record["lines"]]
    (folder / "summary.md").write_text(markdown(lines) + "\n", encoding="utf-8")
    return first


def main() -> int:
    if sys.argv[1:2] in (["-h"], ["--help"]):
        print(__doc__, end="")
        return 0
    folder = Path(sys.argv[1] if sys.argv[1:] else "nesy-check").absolute()
    if folder.name.startswith("-"):
        refuse(f"{folder.name}: the folder comes before the options of bench")
    plans, options = chosen_plans(), read_options()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for plan in plans:
            plan.archive(folder).unlink(missing_ok=True)
        summary = write_summary(folder)
    except OSError as error:
        refuse(f"{error.filename}: {error.strerror}")
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: interrupted.set())
    results = dict.fromkeys(plans, INCOMPLETE)
    for plan in plans:
        if interrupted.is_set():
            break
        record = run_stage(plan, options, folder)
        results[plan], summary = record["status"], write_summary(folder)
        print(markdown([*record["lines"], "", record["status"]]), end="\n\n", flush=True)
    print(markdown(summary), end="\n\n")
    others = [f"{plan.name}: {status}" for plan, status in results.items() if status != PASSED]
    verdict = "; ".join(others) or ("all passed" if plans else "no stage ran")
    print(f"{verdict}; the output is in {folder}")
    return int(FAILED in results.values() or INCOMPLETE in results.values())


if __name__ == "__main__":
    sys.exit(main())
