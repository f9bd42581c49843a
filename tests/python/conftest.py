"""The tests use the checkout's package and build/. NESY names another program."""

import gzip
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "python"))
os.environ["PYTHONPATH"] = str(ROOT / "python")
os.environ.setdefault("NESY", str(ROOT / "build/nesy"))


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def digits():
    """The sample's training pictures [4000, 28, 28] and their digits."""
    folder = ROOT / "data/mnist-sample"
    pictures = gzip.decompress((folder / "train-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((folder / "train-labels-idx1-ubyte.gz").read_bytes())
    return (
        np.frombuffer(pictures, np.uint8, offset=16).reshape(-1, 28, 28),
        np.frombuffer(labels, np.uint8, offset=8),
    )


@pytest.fixture(scope="session")
def pairs(digits):
    """150 pairs of zeros and ones: their pictures, whether they differ, and their digits."""
    pictures, values = digits
    chosen = np.random.default_rng(0).permutation(np.flatnonzero(values < 2))[:300].reshape(-1, 2)
    return pictures[chosen], values[chosen[:, 0]] != values[chosen[:, 1]], values[chosen]


@pytest.fixture(scope="session")
def task():
    return {
        "threads": 1,
        "knowledge": {"concepts": {"shape": ["ring", "stroke"]}, "label": "shape[0] != shape[1]"},
        "model.channels": [8, 16, 16],
        "train": {"epochs": 6, "batch": 16, "rate": 0.005},
    }


@pytest.fixture(scope="session")
def program():
    """Runs the program, and gives what it printed."""

    def run(*arguments):
        words = [os.environ["NESY"], *map(str, arguments)]
        return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout

    return run
