"""Trains the sweeps of conf/sweeps/paper side by side, and records each finished run."""

import argparse
import csv
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
SWEEPS = ROOT / "conf/sweeps/paper"
RESULTS = ROOT / "results/paper"
FIELDS = [
    *(f"{split}.acc_{of}" for split in ("test", "ood1", "ood2") for of in "yz"),
    *("test.acc_z_renamed", "test.f1_y", "test.f1_z", "validation.acc_y", "validation.label_loss"),
    *("proxy.direct_term", "proxy.pm_term", "proxy.purity"),
    *("train.steps", "train.kept_step", "ranks", "threads", "device_detail"),
]

Record = dict[str, Any]


@dataclass
class Cell:
    sweep: str
    index: int
    folder: str
    command: list[str]


def records_path(sweep: str) -> Path:
    return RESULTS / "runs" / f"{sweep}.jsonl"


def read_records(sweep: str) -> list[Record]:
    path = records_path(sweep)
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def save_record(sweep: str, record: Record) -> None:
    others = [old for old in read_records(sweep) if old["run"] != record["run"]]
    lines = [json.dumps(each) for each in sorted([*others, record], key=lambda r: str(r["run"]))]
    draft = records_path(sweep).with_suffix(".tmp")
    draft.parent.mkdir(parents=True, exist_ok=True)
    draft.write_text("\n".join(lines) + "\n")
    draft.replace(records_path(sweep))


def column(path: Path, name: str) -> list[float | None]:
    """Of the classifier's epochs."""
    with path.open() as file:
        rows = [
            row
            for row in csv.DictReader(file)
            if "validation_loss" not in row or row["validation_loss"]
        ]
    return [round(float(row[name]), 4) if row[name] else None for row in rows]


def record_of(cell: Cell, run: Path) -> Record:
    metrics = json.loads((run / "metrics.json").read_text())
    training = (run / "config.cfg").read_text().split("\ntrain = {")[1]
    record: Record = {"run": cell.folder, "epochs": int(re.findall(r"epochs = (\d+)", training)[0])}
    for field in FIELDS:
        value = metrics
        for part in field.split("."):
            value = (value or {}).get(part)
        if value is not None:
            record[field] = round(value, 4) if isinstance(value, float) else value
    record["device_detail"] = record["device_detail"].split(";")[0]
    if metrics["environment"]["hosts"] == [socket.gethostname()]:
        names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        record["processor"] = names[0] if names else ""
    if cell.sweep.startswith("figure"):
        record["confusion"] = metrics["test"]["confusion"]
    if (run / "trace.csv").exists():
        record |= {name: column(run / "log.csv", name) for name in ("loss", "pair_term")}
        record |= {
            name: column(run / "trace.csv", name) for name in ("direct", "pm", "inferred_acc_z")
        }
    if cell.sweep == "figure5" and cell.index == 0:
        shutil.copy(run / "symbols.png", RESULTS / "figure5.png")
    return record


def cells_of(sweep: str, args: argparse.Namespace) -> list[Cell]:
    file = SWEEPS / f"{sweep}.cfg"
    settings = ["threads=1", f"egp.cache={args.out / 'cache'}"]
    if "data/mnist" in file.read_text():
        settings.append(f"data.dir={args.mnist}")
    if "monumai" in file.read_text():
        settings.append(f"data.train={args.monumai}")
    command = [str(args.nesy), "sweep", str(file), "--out", str(args.out / sweep)]
    command += [word for setting in settings for word in ("--set", setting)]
    listing = subprocess.run([*command, "--list", "--json"], stdout=subprocess.PIPE, check=True)
    kept = {record["run"] for record in read_records(sweep)} if args.keep else set()
    return [
        Cell(sweep, cell["index"], cell["folder"], command)
        for cell in json.loads(listing.stdout)["cells"]
        if cell["folder"] not in kept and re.search(args.only, f"{sweep}/{cell['folder']}")
    ]


def finish(cell: Cell, out: Path, lock: threading.Lock) -> bool:
    done = subprocess.run(
        [*cell.command, "--index", str(cell.index)], capture_output=True, text=True
    )
    run = out / cell.sweep / cell.folder
    with lock:
        if not (run / "metrics.json").exists() or done.returncode != 0:
            print(f"{cell.sweep}/{cell.folder}: {done.stderr.splitlines()[-1:]}", flush=True)
            return False
        save_record(cell.sweep, record_of(cell, run))
        print(f"{cell.sweep}/{cell.folder}", flush=True)
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweeps", nargs="*", help="such as table1; all of them by default")
    parser.add_argument("--nesy", type=Path, default=ROOT / "build/nesy")
    parser.add_argument("--out", type=Path, default=ROOT / "runs/paper", help="for the runs")
    parser.add_argument("--mnist", type=Path, default=ROOT / "data/mnist")
    parser.add_argument("--monumai", default="", help="element lists; without, they are drawn")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--only", default="", help="a pattern for the runs' folders")
    parser.add_argument("--keep", action="store_true", help="skip runs that are already recorded")
    args = parser.parse_args()
    sweeps = args.sweeps or sorted(path.stem for path in SWEEPS.glob("*.cfg"))
    cells = [cell for sweep in sweeps for cell in cells_of(sweep, args)]
    lock = threading.Lock()
    with ThreadPoolExecutor(args.jobs) as pool:
        finished = list(pool.map(lambda cell: finish(cell, args.out, lock), cells))
    if not all(finished):
        sys.exit(f"{finished.count(False)} runs did not finish; the same command resumes them")


if __name__ == "__main__":
    main()
