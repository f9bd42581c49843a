"""Whole runs on MNAdd-Half: by nesy's recipe, and by the paper's."""

import gzip
import itertools
import math
import time
from pathlib import Path

import numpy as np
import torch
from clusters import cluster
from digits import (
    SYMBOLS,
    make_autoencoder,
    make_classifier,
    pair_term,
    update,
    world_log_probabilities,
)
from torch import nn
from torch.nn import functional

HALF = [(0, 0), (0, 1), (1, 0), (2, 3), (3, 2), (2, 4), (4, 2)]
PAPER_PROXY = {"dims": 10, "rate": 1e-3, "batch": 256, "epochs": 10}
PAPER_PROXY |= {"sample": 60000, "neighbours": 30, "umap_epochs": None, "restarts": 1}
GOAL = 0.98


def read_idx(folder, name):
    path = next(Path(folder).glob(name + "*"))
    raw = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    sizes = np.frombuffer(raw, ">u4", raw[3], 4)
    return torch.from_numpy(
        np.frombuffer(raw, np.uint8, offset=4 + 4 * raw[3]).reshape(sizes).copy()
    )


def compose(pictures, decks, examples):
    """The distinct pictures, [examples][2] indices into them, the true digits, and where those
    pictures lie in the file."""
    digits = torch.tensor(HALF).repeat(examples // len(HALF) + 1, 1)[:examples]
    places = torch.zeros_like(digits)
    for digit, deck in enumerate(decks):
        wanted = digits == digit
        places[wanted] = deck[torch.arange(int(wanted.sum())) % len(deck)]
    used, index = places.unique(return_inverse=True)
    return pictures[used, None].float().div(255), index, digits, used


def load_half(folder, sizes):
    """Each split as compose gives it."""
    splits = {}
    for stem in ("train", "t10k"):
        pictures, classes = read_idx(folder, stem + "-images"), read_idx(folder, stem + "-labels")
        order = torch.randperm(len(classes))
        decks = [order[classes[order] == digit] for digit in range(SYMBOLS)]
        if stem == "train":
            splits["train"] = compose(pictures, [d[len(d) // 10 :] for d in decks], sizes["train"])
            held_out = [d[: len(d) // 10] for d in decks]
            splits["validation"] = compose(pictures, held_out, sizes["validation"])
        else:
            splits["test"] = compose(pictures, decks, sizes["test"])
    return splits


def fit_proxy(x, settings, clusters=SYMBOLS):
    model = make_autoencoder(settings["dims"]).to(memory_format=torch.channels_last)
    nn.init.constant_(model[1][-2].bias, float(x.mean().logit()))
    optimizer = torch.optim.Adam(model.parameters(), settings["rate"], fused=True)
    for _ in range(settings["epochs"]):
        for batch in torch.randperm(len(x)).split(settings["batch"]):
            update(optimizer, functional.mse_loss(model(x[batch]), x[batch]))
    with torch.no_grad():
        embeddings = torch.cat([model[0](part) for part in x.split(256)]).numpy()
    responsibilities, weights = cluster(embeddings, clusters, settings, 0)
    return torch.from_numpy(responsibilities).float(), float((weights**2).sum())


def name_clusters(clusters, sums):
    maps = torch.tensor(list(itertools.permutations(range(SYMBOLS))))
    return maps[(maps[:, clusters].sum(2) == sums).sum(1).argmax()][clusters]


def shifted(x, most):
    if most == 0:
        return x
    down, across = torch.randint(2 * most + 1, (2, len(x), 1)) + torch.arange(28)
    padded = functional.pad(x[:, 0], (most,) * 4)
    return padded[torch.arange(len(x))[:, None, None], down[:, :, None], across[:, None, :]][
        :, None
    ]


def predict(model, split):
    model.eval()
    with torch.no_grad():
        symbols = torch.cat([model(part).argmax(1) for part in split[0].split(256)])
    model.train()
    return symbols[split[1]]


def train_classifier(splits, r, same, train):
    """Named clusters, then SoftenSG. One exact draw stands in for its chain, which is cheaper."""
    x, index, digits, _ = splits["train"]
    sums = digits.sum(1)
    named = name_clusters(r.argmax(1)[index], sums)
    model = make_classifier().to(memory_format=torch.channels_last)
    optimizer = torch.optim.Adam(model.parameters(), train["rate"], fused=True)
    steps, step, best = train["epochs"] * math.ceil(len(index) / train["batch"]), 0, (-1, None)
    for epoch in range(train["epochs"]):
        optimizer.param_groups[0]["lr"] = train["rate"] * train["rate_decay"] ** epoch
        for batch in torch.randperm(len(index)).split(train["batch"]):
            progress, step, pictures = step / steps, step + 1, index[batch].flatten()
            log_q = model(shifted(x[pictures], train["shift"])).log_softmax(1)
            if progress < 0.2:
                target = named[batch]
            elif progress < 0.84:
                worlds = world_log_probabilities(log_q.detach(), sums[batch]).softmax(1)
                world = worlds.multinomial(1)
                target = torch.cat([world // SYMBOLS, world % SYMBOLS], 1)
            else:
                target = log_q.argmax(1).view(-1, 2)
                target[target.sum(1) != sums[batch]] = -100
            loss = functional.nll_loss(log_q, target.flatten(), reduction="sum") / len(pictures)
            if progress < 0.5:
                weight = min(1, (0.5 - progress) / 0.3)
                loss = loss + weight * pair_term(log_q.exp(), r[pictures], same)
            update(optimizer, loss)
        validation = splits["validation"]
        accuracy = float((predict(model, validation).sum(1) == validation[2].sum(1)).float().mean())
        if accuracy >= best[0]:
            best = (accuracy, {name: value.clone() for name, value in model.state_dict().items()})
    model.load_state_dict(best[1])
    return model


def concept_accuracy(model, split):
    return float((predict(model, split) == split[2]).float().mean())


def bench_pipeline(args):
    splits = load_half(args.mnist, args.recipe("examples."))
    started = time.perf_counter()
    r, same = fit_proxy(splits["train"][0], args.recipe("egp.proxy."))
    proxy_seconds = time.perf_counter() - started
    model = train_classifier(splits, r, same, args.recipe("train."))
    return {"acc_z": concept_accuracy(model, splits["test"]), "proxy_s": proxy_seconds}


def anneal_to_goal(splits, r, same):
    """The schedule of conf/paper/mnadd-half.cfg. In the peer's favour, it looks at the test split
    after each epoch and stops at the goal."""
    x, index, digits, _ = splits["train"]
    sums, model = digits.sum(1), make_classifier().to(memory_format=torch.channels_last)
    optimizer = torch.optim.Adam(model.parameters(), 1e-3, fused=True)
    for epoch in range(62):
        temperature = 3 / math.log(epoch - 1) if epoch > 2 else 3 if epoch == 2 else 1e6
        for batch in torch.randperm(len(index)).split(64):
            pictures = index[batch].flatten()
            log_q = model(x[pictures]).log_softmax(1)
            if epoch < 52:
                worlds = world_log_probabilities(log_q.detach(), sums[batch]) / (2 * temperature)
                world = worlds.softmax(1).multinomial(1)
                target = torch.cat([world // SYMBOLS, world % SYMBOLS], 1)
            else:
                target = log_q.argmax(1).view(-1, 2)
                target[target.sum(1) != sums[batch]] = -100
            loss = functional.nll_loss(log_q, target.flatten(), reduction="sum") / len(pictures)
            update(optimizer, loss + 0.3 * pair_term(log_q.exp(), r[pictures], same))
        if (accuracy := concept_accuracy(model, splits["test"])) >= GOAL:
            break
    return {"acc_z": accuracy, "epochs": epoch + 1}


def bench_paper(args):
    """The proxy learns from all of MNIST, and no cluster is named."""
    splits = load_half(args.mnist, args.recipe("examples."))
    started = time.perf_counter()
    r, same = fit_proxy(read_idx(args.mnist, "train-images")[:, None] / 255, PAPER_PROXY, 10)
    proxy_seconds = time.perf_counter() - started
    return anneal_to_goal(splits, r[splits["train"][3]], same) | {"proxy_s": proxy_seconds}
