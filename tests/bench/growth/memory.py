"""The peak resident memory of the largest rank, with large data and after resuming."""

import argparse
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import picture_files as pictures
from picture_files import ROOT

HALF = [(0, 0), (0, 1), (1, 0), (2, 3), (3, 2), (2, 4), (4, 2)]
KNOWLEDGE = (
    'knowledge = { objects = 2; concepts = { digit = 5; }; label = "digit[0] + digit[1]"; };'
)
MANIFEST = f'data = {{ format = "manifest"; train = "train.csv"; }}; {KNOWLEDGE}'


def write_sums(folder, rows, columns, cells_of):
    """Returns each row's digit."""
    digits = np.resize(HALF, (rows // 2, 2))
    with (folder / "train.csv").open("w") as out:
        print(f"example,label,digit,{columns}", file=out)
        for row, digit in enumerate(digits.flat):
            print(f"e{row // 2},{digits[row // 2].sum()},{digit},{cells_of(row)}", file=out)
    return digits.ravel()


def write_vectors(folder, rows):
    digits = write_sums(folder, rows, "image,row", lambda row: f"features.npy,{row}")
    draw = np.random.default_rng(1).standard_normal
    vectors = draw((rows, 512), np.float32)
    vectors += 0.3 * draw((5, 512), np.float32)[digits]
    np.save(folder / "features.npy", vectors)
    return MANIFEST


def write_sheets(folder, rows):
    """Digits with noise, a thousand to a PNG file."""

    def box(row):
        return f"{row // 1000}.png,0,{row % 1000 * 28},28,{row % 1000 * 28 + 28}"

    digits = write_sums(folder, rows, "image,x1,y1,x2,y2", box)
    images, labels = pictures.read_sample("train-images"), pictures.read_sample("train-labels")
    of_digit = np.array([np.flatnonzero(labels == digit)[:100] for digit in range(5)])
    draw = np.random.default_rng(1).integers
    for file, own in enumerate(digits.reshape(-1, 1000)):
        sheet = images[of_digit[own, draw(100, size=1000)]].reshape(-1, 28)
        sheet ^= draw(4, size=sheet.shape, dtype=np.uint8)
        pictures.Image.fromarray(sheet).save(folder / f"{file}.png", compress_level=1)
    return MANIFEST


def write_idx(folder, count):
    pictures.write_idx(folder, count)
    data = f'format = "mnist"; dir = "."; train_examples = {count // 2};'
    return f"data = {{ {data} }}; {KNOWLEDGE.replace('= 5', '= 10')}"


def train(nesy, folder, ranks, settings):
    """Through GNU time, which gives the peak of the largest process below it."""
    sets = [word for setting in ["threads=1", *settings] for word in ("--set", setting)]
    command = ["time", "-f", "%M", "-o", "peak", "mpirun", "-np", str(ranks), nesy, "train"]
    done = subprocess.run(
        [*command, "base.cfg", "--out", "run", "--resume", "--json", *sets],
        cwd=folder,
        env=os.environ | {"XDG_CACHE_HOME": str(folder / "cache")},
        capture_output=True,
    )
    if done.returncode:
        raise SystemExit(done.stderr.decode())
    return int((folder / "peak").read_text()) * 1024 / 1e6, json.loads(done.stdout)


ONE_EPOCH = ["train.epochs=1", "train.batch=256"]
PROXY = [*ONE_EPOCH, "egp.search=false"]
WIDE = [*ONE_EPOCH, "model.hidden=[4096, 4096]", "train.max_steps=3"]

# name: what writes the data, its pictures, the ranks, and the settings of each start
CASES = {
    "vectors, search": (write_vectors, 60_000, 8, [ONE_EPOCH]),
    "vectors, paper's proxy": (write_vectors, 60_000, 8, [PROXY]),
    "vectors, wide network, then resumed": (
        write_vectors,
        6000,
        2,
        [WIDE, [*WIDE, "train.max_steps=6"]],
    ),
    "million vectors, paper's proxy": (write_vectors, 1_000_000, 4, [PROXY]),
    "million boxes of PNG files, search": (write_sheets, 1_000_000, 4, [ONE_EPOCH]),
    "million in an IDX file, search": (write_idx, 1_000_000, 4, [ONE_EPOCH]),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nesy", type=Path, default=ROOT / "build/nesy")
    parser.add_argument("--only", default="", help=f"a pattern for {'; '.join(CASES)}")
    args = parser.parse_args()
    print("| Data and recipe | Pictures | Ranks | Peak MB | test acc_z |\n" + "| --- " * 5 + "|")
    for name in filter(re.compile(args.only).search, CASES):
        write, count, ranks, starts = CASES[name]
        with tempfile.TemporaryDirectory() as scratch:
            (Path(scratch) / "base.cfg").write_text(write(Path(scratch), count))
            runs = [train(args.nesy.resolve(), Path(scratch), ranks, sets) for sets in starts]
        peaks = ", then ".join(f"{peak:,.0f}" for peak, _ in runs)
        accuracy = runs[-1][1]["test"]["acc_z"]
        print(f"| {name} | {count:,} | {ranks} | {peaks} | {accuracy:.3f} |", flush=True)


if __name__ == "__main__":
    main()
