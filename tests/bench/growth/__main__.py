"""Measures commands and readers on one thread, at a usual size and at ten times that.

Prints a Markdown table. Fails if data are lost, or if time or memory grows faster than the data.
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

import picture_files as pictures
import scene_files as scenes
from picture_files import ROOT

MOST_TIME, MOST_MEMORY = 16, 10  # times the usual; sorting and caches add a little to the time
DIGITS = 'knowledge = { objects = 2; concepts = { digit = 10; }; label = "digit[0] + digit[1]"; };'


class Trial:
    """Runs nesy in one folder, and keeps the cost of each run."""

    def __init__(self, nesy, folder):
        self.nesy, self.folder, self.costs = nesy, folder, {}

    def run(self, title, *arguments):
        # Through GNU time, since a child of this process would start with its peak memory.
        usage = self.folder / "usage"
        command = ["time", "-f", "%U %S %M", "-o", usage, self.nesy, *arguments, "--json"]
        environment = os.environ | {"XDG_CACHE_HOME": str(self.folder / "cache")}
        done = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True)
        if done.returncode:
            raise SystemExit(f"{title}: {done.stderr.decode()}")
        user, system, kilobytes = map(float, usage.read_text().split())
        self.costs[title] = user + system, kilobytes * 1024 / 1e6
        return done.stdout

    def configure(self, text, base=None):
        include = f'@include "{ROOT / "conf" / base}"\n' if base else ""
        (self.folder / "base.cfg").write_text(f"{include}{text}\nthreads = 1;\n")
        return "base.cfg"


def grounding(trial, examples):
    pictures.write_idx(trial.folder, 10 * examples)
    sizes = f"train_examples = {examples}; validation_examples = {examples // 10};"
    config = trial.configure(
        f'data = {{ dir = "."; {sizes} test_examples = {examples // 2}; }};'
        "train = { epochs = 1; };",
        "mnadd-half.cfg",
    )
    trial.run("IDX, with ten pictures for each", "check", config)
    trial.run("`train`, Half, with the search", "train", config, "--out", "run")
    paper = ("--out", "paper", "--set", "egp.proxy.epochs=1")
    trial.run("`train`, Half, with the paper's proxy and naming", "train", config, *paper)
    trial.run("`eval`, half as many", "eval", "run")
    trial.run("`audit`", "audit", "run")
    (new := trial.folder / "new").mkdir()
    pictures.write_pictures(new, examples)
    trial.run("`predict`, as many PNG files", "predict", "run", "new")


def neurorule(trial, count):
    sizes = f"train_scenes = {count}; validation_scenes = {count // 10};"
    config = trial.configure(
        f"data = {{ {sizes} test_scenes = {count}; }}; train = {{ epochs = 4; }};",
        "neurorule-planted.cfg",
    )
    trial.run("`train`, NeuroRule on planted scenes", "train", config, "--out", "run")
    trial.run("`eval`, NeuroRule", "eval", "run")


def expect(title, found, written):
    if found != written:
        raise SystemExit(f"{title}: {written:,} were written, and {found:,} read")


def picture_reader(title, write, text, base=None, rows_an_example=1):
    def measure(trial, count):
        write(trial.folder, count)
        report = json.loads(trial.run(title, "check", trial.configure(text, base)))
        examples = sum(report[split]["examples"] for split in ("train", "validation", "test"))
        expect(title, examples * rows_an_example, count)

    return measure


def scene_reader(title, write, data_format, more=""):
    def measure(trial, images):
        write(trial.folder, images)
        config = trial.configure(
            f'family = "neurorule"; data = {{ format = "{data_format}"; dir = "."; {more} }};'
        )
        report = json.loads(trial.run(title, "check", config))
        trial.run("the same, from the cache", "check", config)
        relations = sum(split["relations"] for split in report["splits"].values())
        expect(title, relations, images * scenes.RELATIONS)

    return measure


MANIFEST = f'data = {{ format = "manifest"; train = "train.csv"; }}; {DIGITS}'
VOC = 'data = { format = "voc"; train = "."; label_from = "folder"; };'
LISTS = 'data = { train = "lists.csv"; };'
DETECTIONS = 'detections = "detections.json"; features = "features.npy";'
FACADES = "monumai-generated.cfg"

# name: usual size, its unit, and what is measured
CASES = {
    "grounding": (6000, "examples", grounding),
    "neurorule": (2000, "scenes", neurorule),
    "manifest": (
        100_000,
        "rows",
        picture_reader("Manifest of PNG boxes", pictures.write_manifest, MANIFEST, None, 2),
    ),
    "npy": (
        100_000,
        "rows",
        picture_reader("Manifest of .npy rows", pictures.write_features, MANIFEST, None, 2),
    ),
    "voc": (1500, "files", picture_reader("Pascal VOC", pictures.write_voc, VOC, FACADES)),
    "lists": (
        1000,
        "facades",
        picture_reader("Element lists, drawn", pictures.write_element_lists, LISTS, FACADES),
    ),
    "coco": (20_000, "images", scene_reader("COCO", scenes.write_coco, "coco")),
    "vrd": (5000, "images", scene_reader("VRD", scenes.write_vrd, "vrd")),
    "psg": (36_000, "images", scene_reader("PSG", scenes.write_psg, "psg")),
    "genome": (
        19_000,
        "images",
        scene_reader("Visual Genome", scenes.write_visual_genome, "visual_genome"),
    ),
    "vg150": (108_000, "images", scene_reader("VG150", scenes.write_vg150, "vg150")),
    "detections": (
        5000,
        "images",
        scene_reader("Detections with features", scenes.write_detections, "coco", DETECTIONS),
    ),
}


def costs_of(nesy, measure, size):
    """And the MB of the input files."""
    with tempfile.TemporaryDirectory() as scratch:
        measure(trial := Trial(nesy, folder := Path(scratch)), size)
        files = [*folder.glob("*"), *folder.glob("G/*")]
        return trial.costs, sum(file.stat().st_size for file in files if file.is_file()) / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nesy", type=Path, default=ROOT / "build/nesy")
    parser.add_argument("--only", default="", help=f"a pattern for {', '.join(CASES)}")
    args = parser.parse_args()
    print("| Work | Usual size | Files at 10×, MB | CPU s | at 10× | Peak MB | at 10× |")
    print("| --- " * 7 + "|")
    faults = []
    for size, unit, measure in (CASES[name] for name in CASES if re.search(args.only, name)):
        usual, _ = costs_of(args.nesy.resolve(), measure, size)
        tenfold, megabytes = costs_of(args.nesy.resolve(), measure, 10 * size)
        about = f"{size:,} {unit} | {megabytes:,.0f}"
        for title, (seconds, peak) in usual.items():
            longer, higher = tenfold[title]
            figures = f"{seconds:.2f} | {longer:.1f} | {peak:,.0f} | {higher:,.0f}"
            print(f"| {title} | {about} | {figures} |", flush=True)
            about = "|"
            if longer > MOST_TIME * max(seconds, 0.1) or higher > MOST_MEMORY * peak:
                faults.append(title)
    if faults:
        raise SystemExit(f"these grow faster than their data: {'; '.join(faults)}")


if __name__ == "__main__":
    main()
