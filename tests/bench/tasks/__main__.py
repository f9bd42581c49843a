"""Trains the default recipe on tasks of the kinds that users bring, and prints Markdown tables.

Finished runs in --out are not trained again, so empty it after a change to nesy.
"""

import argparse
import json
import re
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean

from verdicts import answer, estimates, misnamed
from write import TASKS, write_all

ROOT = Path(__file__).resolve().parents[3]
SEEDS, TUNING_SEEDS = (1, 2, 3, 4), (101, 102)
PLAIN = ["method.name=semantic", "egp.mode=off", "egp.align=false"]
VARIANTS = {
    "default": [],
    "plain": PLAIN,
    "ceiling": PLAIN,
    "no search": ["egp.search=false"],
    "no warm start": ["egp.warm_start=0"],
    "no label prior": ["search.label_prior=false"],
    "EGP term alone": ["search.label_prior=false", "egp.warm_start=0"],
    "no EGP term": ["egp.mode=off"],
    "softensg": ["method.name=softensg"],
    "a2g": ["method.name=a2g"],
}
# The labels of the first four cannot identify the concepts.
FIGURES = dict(evenodd="acc_z_renamed", sudoku="acc_z_renamed", coarse="acc_y", drive="acc_y")
FIGURES |= dict(any="f1_z", count="f1_z")
ABLATED = [
    *("fashion-half", "fashion-evenodd", "cifar10-half"),
    *("mnist-noisy", "mnist-count", "mnist-sudoku", "vectors-repeats"),
]
ANSWERED, MOST_ROUNDS = ("fashion-coarse", "fashion-evenodd", "mnist-sudoku"), 3
INTERVAL = ("value", "low", "high")
# name: config and settings
SHIPPED = {
    "MNLogic": ["mnlogic.cfg"],
    "ObjectMath": ["objectmath.cfg"],
    "ObjectMath without the cutout": ["objectmath.cfg", "egp.proxy.cutout=0"],
    "ObjectMath by the search, without a cutout": [
        "objectmath.cfg",
        "egp.search=true",
        "egp.proxy.encoder=n2d",
    ],
    "Kand-Logic": ["kand-logic.cfg"],
    "Kand-Logic with ten random extra labels": ["kand-logic.cfg", "data.random_extra_labels=true"],
}


def figure_of(task):
    return FIGURES.get(task.split("-")[1], "acc_z")


def print_row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def print_header(*cells):
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def spread(values):
    return f"{mean(values):.3f} ({min(values):.3f})"


def tally(words):
    return ", ".join(f"{count} {word}" for word, count in Counter(words).most_common())


class Bench:
    def __init__(self, args):
        self.args, self.pool = args, ThreadPoolExecutor(args.jobs)

    def folder(self, name):
        return self.args.out / "runs" / re.sub(r"\W+", "-", name)

    def train(self, name, config, settings):
        run = self.folder(name)
        if not (run / "metrics.json").exists():
            sets = [word for setting in ["threads=1", *settings] for word in ("--set", setting)]
            command = [self.args.nesy, "train", config, "--out", run, "--overwrite", *sets]
            done = subprocess.run(command, capture_output=True, text=True)
            if done.returncode:
                raise SystemExit(f"{name} failed:\n{done.stderr}")
        return json.loads((run / "metrics.json").read_text())

    def runs(self, task, variants, seeds=SEEDS, name="", settings=()):
        """{variant: its metrics for each seed}. The variants take turns."""
        jobs = {variant: [] for variant in variants}
        for seed in seeds:
            for variant in variants:
                config = self.args.out / f"{task}{'-truth' * (variant == 'ceiling')}.cfg"
                keys = [*VARIANTS[variant], *settings, f"seed={seed}"]
                title = f"{task} {variant} {name} {seed}"
                jobs[variant].append(self.pool.submit(self.train, title, config, keys))
        return {variant: [job.result() for job in own] for variant, own in jobs.items()}

    def compare(self, tasks, name="", settings=()):
        columns = ("Default", "Plain", "Ceiling", "Chosen", "Verdict", "Seconds", "Plain's")
        print_header("Task", "Figure", *columns)
        seconds = Counter()
        for task in tasks:
            figure = figure_of(task)
            variants = ["default", "plain", *["ceiling"] * (figure != "acc_y")]
            runs = self.runs(task, variants, SEEDS, name, settings)
            scores = {v: spread([m["test"][figure] for m in runs[v]]) for v in variants}
            times = {v: mean(m["timing"]["total_s"] for m in runs[v]) for v in variants[:2]}
            seconds.update({} if task.startswith("vectors") else times)
            print_row(
                *(task, f"`{figure}`", scores["default"], scores["plain"]),
                scores.get("ceiling", ""),
                tally(m["search"]["chosen"] for m in runs["default"]),
                tally(m["naming"]["verdict"] for m in runs["default"]),
                *(f"{time:.1f}" for time in times.values()),
            )
        ratio = seconds["default"] / seconds["plain"]
        print(f"\nOver the picture tasks the default takes {ratio:.2f} times as long as plain.")

    def default(self):
        self.compare(TASKS)

    def verdicts(self):
        columns = ("Verdicts", "Misnamed", "Estimate", "On test", "Held")
        print_header("Task", "Recipe", *columns)
        every = []
        for task in TASKS:
            for variant, runs in self.runs(task, ["default", "plain"]).items():
                every += runs
                cells, given = ["", "", ""], estimates(runs)
                if given:
                    value, low, high = (mean(e[k] for e, _, _ in given) for k in INTERVAL)
                    renamed = ", renamed" * (given[0][0]["of"] != "acc_z")
                    cells = [
                        f"{value:.3f} ({low:.2f} to {high:.2f}){renamed}",
                        f"{mean(true for _, true, _ in given):.3f}",
                        f"{sum(held for _, _, held in given)} of {len(given)}",
                    ]
                namings = [m["naming"] for m in runs]
                words = (f"{n['verdict']} ({n['cause']})".replace(" (none)", "") for n in namings)
                print_row(
                    task, variant, tally(words), " ".join(str(misnamed(m)) for m in runs), *cells
                )
        identified = [m for m in every if m["naming"]["verdict"] == "identified"]
        wrong, held = sum(misnamed(m) > 0 for m in identified), [h for *_, h in estimates(every)]
        print(f"\n{len(identified)} of {len(every)} runs are identified, {wrong} of them wrongly.")
        print(f"{sum(held)} of {len(held)} intervals hold the test figure.")

    def answered(self, task, seed):
        """The metrics after each round of answers, until a run asks nothing."""
        title, config = f"{task} default  {seed}", self.args.out / f"{task}.cfg"
        rounds, keys = [], [f"seed={seed}"]
        while len(rounds) <= MOST_ROUNDS:
            rounds.append(self.train(title, config, keys))
            run = self.folder(title)
            if not (labels := answer(self.args.nesy, run, config.with_name(f"{task}-train.csv"))):
                break
            keys = [f"seed={seed}", f"data.concept_labels={labels}", f"train.init={run}"]
            title = f"{task} round {len(rounds)} {seed}"
        return rounds[1:]

    def loop(self):
        print_header("Task", "Seed", "Round", "Answers", "`acc_z`", "Estimate", "Verdict", "Asks")
        cases = [(task, seed) for task in ANSWERED for seed in SEEDS]
        jobs = [self.pool.submit(self.answered, *case) for case in cases]
        for (task, seed), job in zip(cases, jobs, strict=True):
            for number, m in enumerate(job.result(), 1):
                naming, estimate = m["naming"], m["naming"]["estimate"]
                interval = [estimate[key] for key in INTERVAL if key in estimate]
                print_row(
                    *(task, str(seed), str(number), str(naming["concept_labels"])),
                    f"{m['test']['acc_z']:.3f}",
                    "{:.3f} ({:.2f} to {:.2f})".format(*interval) if interval else "",
                    *(naming["verdict"], str(naming.get("labels_needed", 0))),
                )

    def dinov2(self):
        settings = [f"model.pretrained={self.args.dinov2}", "data.size=[168]"]
        self.compare([task for task in TASKS if task.startswith("cifar10")], "dinov2", settings)

    def ablation(self):
        variants = ["default", "no EGP term", "no warm start", "no label prior"]
        variants += ["EGP term alone", "no search", "plain"]
        print_header("Task", *(variant[0].upper() + variant[1:] for variant in variants))
        for task in ABLATED:
            runs = self.runs(task, variants).values()
            print_row(task, *(spread([m["test"][figure_of(task)] for m in own]) for own in runs))

    def methods(self):
        variants = ["default", "softensg", "a2g"]
        print_header("Task", "`semantic`", "`softensg`", "`a2g`")
        for task in ABLATED:
            runs = self.runs(task, variants, TUNING_SEEDS).values()
            print_row(task, *(f"{mean(m['validation']['acc_y'] for m in own):.3f}" for own in runs))

    def shipped(self):
        print_header("Task", "`acc_z` by seed", "`acc_z_renamed`", "Verdict")
        for name, (config, *keys) in SHIPPED.items():
            jobs = [
                self.pool.submit(
                    self.train, f"{name} {s}", ROOT / "conf" / config, [*keys, f"seed={s}"]
                )
                for s in SEEDS
            ]
            runs = [job.result() for job in jobs]
            print_row(
                name,
                " ".join(f"{m['test']['acc_z']:.3f}" for m in runs),
                spread([m["test"]["acc_z_renamed"] for m in runs]),
                tally(m["naming"]["verdict"] for m in runs),
            )


def main():
    parts = ["default", "verdicts", "loop", "dinov2", "ablation", "methods", "shipped"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nesy", required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--mnist", type=Path, required=True, help="a folder of IDX files")
    parser.add_argument("--fashion", type=Path, required=True, help="a folder of IDX files")
    parser.add_argument("--cifar10", type=Path, required=True, help="has SPLIT/CLASS/PICTURE")
    parser.add_argument("--dinov2", required=True, help="the folder of facebook/dinov2-small")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--only", default="", help=f"a pattern for {', '.join(parts)}")
    args = parser.parse_args()
    write_all(args.out, vars(args))
    bench = Bench(args)
    for part in parts:
        if re.search(args.only, part):
            getattr(bench, part)()


if __name__ == "__main__":
    main()
