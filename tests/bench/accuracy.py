"""Trains the shipped configs over fixed seeds on two ranks, and prints a Markdown table."""

import argparse
import statistics
import tempfile
from collections import Counter

from machine import ROOT, describe, print_header, print_row, run_nesy

PLAIN = ["egp.mode=off", "egp.align=false"]

# name: config, whether on full MNIST, settings, seeds
CELLS = {
    "Half, sample": ("mnadd-half.cfg", False, [], 8),
    "Half, sample, search and EGP term off": ("mnadd-half.cfg", False, PLAIN, 8),
    "Half, MNIST": ("mnadd-half.cfg", True, [], 4),
    "Half, MNIST, every digit": ("mnadd-half-full.cfg", True, [], 4),
}


def spread(runs, split, metric):
    values = [run[split][metric] for run in runs]
    return f"{statistics.mean(values):.3f} ± {statistics.stdev(values):.3f}"


def measure(nesy, mnist, name):
    config, full, settings, seeds = CELLS[name]
    runs = []
    for seed in range(1, seeds + 1):
        with tempfile.TemporaryDirectory() as run:
            sets = [*settings, f"seed={seed}", *([f"data.dir={mnist}"] if full else [])]
            runs.append(run_nesy(nesy, 2, ["train", ROOT / "conf" / config, "--out", run], sets))
    verdicts = Counter(run["naming"]["verdict"] for run in runs)
    print_row(
        name,
        spread(runs, "test", "acc_y"),
        *(" ".join(f"{run[split]['acc_z']:.3f}" for run in runs) for split in ("test", "ood1")),
        ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items()),
        f"{statistics.median(run['wall_s'] for run in runs):.0f}",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nesy", required=True)
    parser.add_argument("--mnist", required=True, help="the folder of full MNIST")
    parser.add_argument("--only", choices=CELLS, action="append")
    args = parser.parse_args()
    print_header(
        "Run", "test acc_y", "test acc_z by seed", "ood1 acc_z by seed", "Verdict", "Seconds"
    )
    for name in args.only or CELLS:
        measure(args.nesy, args.mnist, name)
    print(f"\n{describe()}.")


if __name__ == "__main__":
    main()
