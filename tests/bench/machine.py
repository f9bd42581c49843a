"""Starts nesy for the measuring scripts, and describes the machine."""

import json
import os
import re
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def run_json(command, extra_environment=None):
    """The JSON that a command prints, with its wall-clock seconds and the peak memory of its
    largest process."""
    environment = os.environ | {
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        **(extra_environment or {}),
    }
    started = time.perf_counter()
    done = subprocess.run(
        ["time", "-f", "\n%M", *map(str, command)], env=environment, capture_output=True, text=True
    )
    seconds = time.perf_counter() - started
    if done.returncode:
        raise SystemExit(f"{command} failed:\n{done.stderr}")
    megabytes = int(done.stderr.split()[-1]) / 1024
    return json.loads(done.stdout) | {"wall_s": seconds, "peak_memory_mb": megabytes}


def run_nesy(nesy, ranks, arguments, settings):
    """One thread a rank."""
    launcher = ["mpirun", "-np", ranks] if ranks > 1 else []
    sets = [
        word for setting in ["threads=1", "device=cpu", *settings] for word in ("--set", setting)
    ]
    return run_json([*launcher, nesy, *arguments, "--json", *sets])


def describe():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{model.group(1) if model else 'unknown processor'}, {os.cpu_count()} cores"


def print_row(*cells):
    print("| " + " | ".join(str(cell) for cell in cells) + " |", flush=True)


def print_header(*cells):
    print_row(*cells)
    print_row(*["---"] * len(cells))
