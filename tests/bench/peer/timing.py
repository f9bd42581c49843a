"""Times work in each way that PyTorch offers, and keeps the fastest."""

import statistics
import time

import torch


def on_gpu():
    return torch.get_default_device().type == "cuda"


def median_seconds(work, repeats):
    """Of five rounds, after one to warm up."""
    rounds = []
    for _ in range(6):
        started = time.perf_counter()
        for _ in range(repeats):
            work()
        if on_gpu():
            torch.cuda.synchronize()
        rounds.append((time.perf_counter() - started) / repeats)
    return statistics.median(rounds[1:])


def fastest(ways, repeats):
    """Of {name: work}."""
    seconds = {name: median_seconds(work, repeats) for name, work in ways.items()}
    best = min(seconds, key=seconds.get)
    return {"seconds": seconds[best], "way": best, "ways": seconds}


def as_asked(function, args):
    return torch.compile(function, dynamic=False) if args.compile else function
