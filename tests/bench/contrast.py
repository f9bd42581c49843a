"""Prints the table of results/default-recipe.md on pictures of low contrast."""

import argparse
import gzip
import logging
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import nesy

SAMPLE = Path(__file__).resolve().parents[2] / "data/mnist-sample"
TASK = {"knowledge": {"concepts": {"digit": 10}, "label": "digit[0] + digit[1]"}, "threads": 1}
GREYS = [(0, 255), (0, 64), (0, 16), (110, 140), (240, 200)]  # of the paper and the ink
SEEDS = range(1, 5)


def read(split, paper, ink):
    """The sample's pictures in a random order, faded, and their digits."""
    pictures = gzip.decompress((SAMPLE / f"{split}-images-idx3-ubyte.gz").read_bytes())
    digits = gzip.decompress((SAMPLE / f"{split}-labels-idx1-ubyte.gz").read_bytes())
    levels = np.rint(np.linspace(paper, ink, 256)).astype(np.uint8)
    faded = levels[np.frombuffer(pictures, np.uint8, offset=16)].reshape(-1, 28, 28)
    order = np.random.default_rng(0).permutation(len(faded))
    return faded[order], np.frombuffer(digits, np.uint8, offset=8)[order]


def accuracy(greys, standardise, seed):
    logging.getLogger("nesy").setLevel("ERROR")
    pictures, digits = read("train", *greys)
    data = pictures.reshape(-1, 2, 28, 28), digits.reshape(-1, 2).sum(axis=1)
    with tempfile.TemporaryDirectory() as folder:
        settings = {"seed": seed, "model.standardise": standardise, "data.cache": f"{folder}/cache"}
        run = nesy.train(TASK, f"{folder}/run", settings, data=data)
        pictures, digits = read("t10k", *greys)
        return (run.predict(pictures)["digit"].argmax(axis=1) == digits).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1)
    print("| Background | Strokes | Default | `model.standardise = false` |\n" + "| --- " * 4 + "|")
    with ProcessPoolExecutor(parser.parse_args().jobs) as pool:
        for greys in GREYS:
            cells = []
            for standardise in (True, False):
                runs = [pool.submit(accuracy, greys, standardise, seed) for seed in SEEDS]
                found = [run.result() for run in runs]
                cells.append(f"{np.mean(found):.3f} ({min(found):.3f})")
            print("|", " | ".join(map(str, [*greys, *cells])), "|", flush=True)


if __name__ == "__main__":
    main()
