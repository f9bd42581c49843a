"""Concept accuracy with the global and the local exchange, as one batch is spread over ranks."""

import argparse
import json
import statistics
from pathlib import Path

from machine import ROOT, describe, print_header, print_row, run_nesy

SEEDS = range(5, 21)
SUCCESS = 0.9


def accuracy(args, ranks, exchange, seed):
    run = args.out / f"steps{args.steps}" / f"{exchange}{ranks}" / str(seed)
    if not (run / "metrics.json").exists():
        sets = [f"data.dir={args.mnist}", f"egp.cache={args.out / 'proxies'}", f"seed={seed}"]
        sets += [f"egp.exchange={exchange}", f"train.max_steps={args.steps}", "threads=1"]
        config = ROOT / "conf/paper/mnadd-half.cfg"
        run_nesy(args.nesy, ranks, ["train", config, "--out", run, "--resume"], sets)
    return json.loads((run / "metrics.json").read_text())["test"]["acc_z"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nesy", required=True)
    parser.add_argument("--mnist", required=True, help="the folder of full MNIST")
    parser.add_argument("--out", required=True, type=Path, help="finished runs there are kept")
    parser.add_argument("--steps", default=690, type=int, help="0 for the whole recipe")
    parser.add_argument("--ranks", default=[1, 2, 4, 8, 16, 32], type=int, nargs="+")
    args = parser.parse_args()
    alone = {seed: accuracy(args, 1, "global", seed) > SUCCESS for seed in SEEDS}
    print_header("Exchange", "Ranks", "test acc_z", "Succeeded", "Ended as on one rank")
    for ranks in args.ranks:
        for exchange in ("global", "local") if ranks > 1 else ("global",):
            found = {seed: accuracy(args, ranks, exchange, seed) for seed in SEEDS}
            values = found.values()
            print_row(
                exchange,
                ranks,
                f"{statistics.mean(values):.3f} ± {statistics.stdev(values):.3f}",
                f"{sum(value > SUCCESS for value in values)} of {len(SEEDS)}",
                sum((found[seed] > SUCCESS) == alone[seed] for seed in SEEDS),
            )
    print(f"\n{describe()}.")


if __name__ == "__main__":
    main()
