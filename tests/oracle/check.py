"""Checks nesy against independent libraries, and exits with 1 if it falls short.

- On the same embeddings, its clusters are as pure as umap-learn's with scikit-learn's, within 0.02.
- PyTorch, given a model file through the safetensors library, scores it as nesy does.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load_file

sys.path.extend(str(Path(__file__).resolve().parents[1] / to) for to in ("bench", "bench/peer"))
from clusters import cluster, purity
from digits import make_classifier
from machine import ROOT, print_header, print_row, run_json, run_nesy
from pipeline import read_idx

HALF = ROOT / "conf" / "mnadd-half.cfg"
SAMPLE = ROOT / "data" / "mnist-sample"


def clusters_are_as_pure(build, scratch, title, config, settings):
    run_json([build / "cluster-file", config, scratch / "clusters", *settings])
    arrays = load_file(scratch / "clusters")
    points, clusters = arrays["responsibilities"].shape
    defaults = {"sample": points, "neighbours": 30, "umap_epochs": None, "restarts": 20}
    reference, _ = cluster(arrays["embeddings"], clusters, defaults, 0)
    ours, theirs = (purity(r, arrays["truth"]) for r in (arrays["responsibilities"], reference))
    print_row(title, points, f"{ours:.3f}", f"{theirs:.3f}")
    return ours >= theirs - 0.02


def pytorch_reads_the_model(build, scratch):
    # 500 examples of [d, d] show each of the sample's 500 test digits twice.
    settings = ["train.max_steps=30", "egp.mode=off", "egp.align=false", "data.test_examples=500"]
    settings += ["data.ood1=([0, 0], [1, 1], [2, 2], [3, 3], [4, 4])", "data.combinations=()"]
    metrics = run_nesy(build / "nesy", 1, ["train", HALF, "--out", scratch / "run"], settings)
    arrays = load_file(scratch / "run" / "model.safetensors")
    model = make_classifier().eval()
    with torch.no_grad():
        for i, layer in enumerate(m for m in model if hasattr(m, "weight")):
            weight = torch.from_numpy(arrays[f"layers.{i}.weight"])
            nhwc = weight if weight.ndim == 4 else weight.view(-1, 3, 3, 128)
            layer.weight.copy_(nhwc.permute(0, 3, 1, 2).reshape(layer.weight.shape))
            layer.bias.copy_(torch.from_numpy(arrays[f"layers.{i}.bias"]))
        digits = read_idx(SAMPLE, "t10k-labels")
        pictures = read_idx(SAMPLE, "t10k-images")[digits < 5, None] / 255
        confusion = np.zeros((5, 5), int)
        np.add.at(confusion, (digits[digits < 5].numpy(), model(pictures).argmax(1).numpy()), 2)
    same = confusion.tolist() == metrics["ood1"]["confusion"]
    print(f"\nPyTorch gives the saved model {'the same' if same else 'ANOTHER'} confusion matrix.")
    return same


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--mnist", required=True, help="the folder of full MNIST")
    args = parser.parse_args()
    full = [f"data.dir={args.mnist}"]
    cases = [
        ("Half, sample", HALF, []),
        ("Half, MNIST", HALF, full),
        ("EvenOdd, MNIST", ROOT / "conf" / "mnadd-evenodd.cfg", full),
    ]
    print_header("Embeddings", "Points", "nesy", "umap-learn and scikit-learn")
    with tempfile.TemporaryDirectory() as scratch:
        passed = [clusters_are_as_pure(args.build, Path(scratch), *case) for case in cases]
        passed.append(pytorch_reads_the_model(args.build, Path(scratch)))
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
