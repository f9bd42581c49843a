"""UMAP and a Gaussian mixture, by umap-learn and scikit-learn."""

import time
import warnings

import numpy as np
import torch


def cluster(embeddings, clusters, settings, seed):
    from sklearn.mixture import GaussianMixture
    from umap import UMAP

    warnings.simplefilter("ignore", FutureWarning)

    sample = np.random.default_rng(seed).permutation(len(embeddings))[: settings["sample"]]
    reducer = UMAP(
        n_neighbors=settings["neighbours"],
        n_components=5,
        min_dist=0,
        metric="cosine",
        n_epochs=settings["umap_epochs"],
        n_jobs=torch.get_num_threads(),
    )
    layout = np.zeros((len(embeddings), 5))
    layout[sample] = reducer.fit_transform(embeddings[sample])
    rest = np.setdiff1d(np.arange(len(embeddings)), sample)
    if len(rest):
        layout[rest] = reducer.transform(embeddings[rest])
    mixture = GaussianMixture(clusters, n_init=settings["restarts"], random_state=seed)
    return mixture.fit(layout[sample]).predict_proba(layout), mixture.weights_


def purity(responsibilities, truth):
    clusters = responsibilities.argmax(1)
    return sum(np.bincount(truth[clusters == c]).max() for c in set(clusters)) / len(truth)


def bench_warm_up(_):
    """Numba compiles umap-learn in its first run, and caches a part of that."""
    settings = {"sample": 4500, "neighbours": 30, "umap_epochs": 12, "restarts": 1}
    cluster(np.random.default_rng(0).random((9000, 16), np.float32), 10, settings, 0)
    return {}


def bench_clusters(args):
    """Fitted to a sample as large as nesy's, which is faster than fitting all points."""
    from safetensors.numpy import load_file

    arrays, settings = load_file(args.embeddings), args.recipe("egp.proxy.")
    points, clusters = arrays["responsibilities"].shape
    bench_warm_up(args)
    started = time.perf_counter()
    responsibilities, _ = cluster(arrays["embeddings"], clusters, settings, 0)
    return {
        "seconds": time.perf_counter() - started,
        "points": points,
        "purity": purity(responsibilities, arrays["truth"]),
        "given_purity": purity(arrays["responsibilities"], arrays["truth"]),
    }
