"""The work of `nesy bench` and `nesy train` as a careful PyTorch script would do it.

Each subcommand prints one JSON object. compare.py runs them beside nesy.
"""

import argparse
import functools
import gzip
import itertools
import json
import math
import resource
import statistics
import time
import warnings
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

SYMBOLS = 5
BATCH = 64
HALF = [(0, 0), (0, 1), (1, 0), (2, 3), (3, 2), (2, 4), (4, 2)]

# 1,000 rules: each head has five of each shape, which are pair, chain-2, chain-3 and chain-4.
PREDICATES, CLASSES, ENTITIES, RULES_A_SHAPE, TAU = 50, 150, 32, 5, 0.1
ATOMS, GUARDS = (2, 2, 3, 4), (2, 3, 4, 5)


@functools.cache
def world_sums():
    return (torch.arange(SYMBOLS)[:, None] + torch.arange(SYMBOLS)).flatten()


def on_gpu():
    return torch.get_default_device().type == "cuda"


class HalfDropout(nn.Module):
    """nn.Dropout(0.5) from random bytes: on a CPU its own mask takes a third of the step."""

    def forward(self, x):
        if not self.training or x.is_cuda:
            return functional.dropout(x, 0.5, self.training)
        words = torch.empty(x.numel() // 8, dtype=torch.int64).random_(-(2**63), None)
        mask = words.view(torch.uint8).bitwise_and_(2).float()
        return x * mask.as_strided(x.shape, x.stride())


def make_classifier():
    return nn.Sequential(
        *(nn.Conv2d(1, 32, 4, 2, 1), nn.ReLU(True), HalfDropout()),
        *(nn.Conv2d(32, 64, 4, 2, 1), nn.ReLU(True), HalfDropout()),
        *(nn.Conv2d(64, 128, 4, 2, 1), nn.ReLU(True), nn.Flatten(), nn.Linear(1152, SYMBOLS)),
    )


def make_autoencoder(dims):
    encoder = nn.Sequential(
        *(nn.Conv2d(1, 16, 3, 2, 1), nn.ReLU(True), nn.Conv2d(16, 32, 3, 2, 1), nn.ReLU(True)),
        *(nn.Conv2d(32, 64, 3, 2, 1), nn.ReLU(True), nn.Flatten(), nn.Linear(1024, dims)),
    )
    decoder = nn.Sequential(
        *(nn.Linear(dims, 1024), nn.ReLU(True), nn.Unflatten(1, (64, 4, 4))),
        *(nn.ConvTranspose2d(64, 32, 3, 2, 1), nn.ReLU(True)),
        *(nn.ConvTranspose2d(32, 16, 3, 2, 1, 1), nn.ReLU(True)),
        *(nn.ConvTranspose2d(16, 1, 3, 2, 1, 1), nn.Sigmoid()),
    )
    return nn.Sequential(encoder, decoder)


def world_log_probabilities(log_q, sums):
    """ln q(z) for the 25 assignments of each example, -inf where the sum is wrong."""
    joint = (log_q[0::2, :, None] + log_q[1::2, None, :]).flatten(1)
    return joint.masked_fill(sums[:, None] != world_sums(), -math.inf)


def pair_term(q, r, same, mode="direct"):
    s = (r @ r.T).clamp_(1e-3, 1 - 1e-3)
    pairs = len(q) * (len(q) - 1)
    if mode == "direct":
        w = s.logit_().sub_(math.log(same / (1 - same))).fill_diagonal_(0)
        return -(q * (w @ q)).sum() / pairs
    losses = functional.binary_cross_entropy((q @ q.T).clamp(1e-5, 1 - 1e-5), s, reduction="none")
    return (losses.sum() - losses.diagonal().sum()) / pairs


def update(optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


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


def fastest_layout(make_step, pictures):
    rates = {}
    for layout in (torch.contiguous_format, torch.channels_last):
        rates[str(layout)] = pictures / median_seconds(make_step(layout), 20)
    best = max(rates, key=rates.get)
    return {"pictures_per_s": rates[best], "layout": best}


def bench_step(_):
    def make_step(layout):
        model = make_classifier().to(memory_format=layout)
        optimizer = torch.optim.Adam(model.parameters(), fused=True)
        x = torch.rand(2 * BATCH, 1, 28, 28).to(memory_format=layout)
        r = torch.randn(2 * BATCH, SYMBOLS).mul(3).softmax(1)
        sums = torch.randint(2 * SYMBOLS - 1, (BATCH,))

        def step():
            log_q = model(x).log_softmax(1)
            semantic = -world_log_probabilities(log_q, sums).logsumexp(1).mean()
            update(optimizer, semantic + pair_term(log_q.exp(), r, 0.25))

        return step

    return fastest_layout(make_step, 2 * BATCH)


def bench_autoencoder(_):
    def make_step(layout):
        model = make_autoencoder(16).to(memory_format=layout)
        optimizer = torch.optim.Adam(model.parameters(), fused=True)
        x = torch.rand(BATCH, 1, 28, 28).to(memory_format=layout)
        return lambda: update(optimizer, functional.mse_loss(model(x), x))

    return fastest_layout(make_step, BATCH)


def bench_pair(args):
    q = torch.randn(args.instances, SYMBOLS).mul(3).softmax(1).requires_grad_()
    r = torch.randn(args.instances, SYMBOLS).mul(3).softmax(1)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    seconds = median_seconds(lambda: pair_term(q, r, 0.25, args.mode).backward(), 1)
    grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    megabytes = torch.cuda.max_memory_allocated() / 2**20 if on_gpu() else grown / 1024
    return {"seconds": seconds, "extra_memory_mb": megabytes}


class Power(torch.autograd.Function):
    """x^(1/tau), from float32 to float64. Through exp and log it is much faster than pow."""

    @staticmethod
    def forward(context, x):
        y = x.log().div_(TAU).double().exp_()
        context.save_for_backward(x, y)
        return y

    @staticmethod
    def backward(context, gradient):
        x, y = context.saved_tensors
        return gradient.mul_(y).float().div_(x).div_(TAU)  # nothing else reads that gradient


class Root(torch.autograd.Function):
    """x^tau, from float64 to float32."""

    @staticmethod
    def forward(context, x):
        x = x + 1e-300
        y = x.log().float().mul_(TAU).exp_()
        context.save_for_backward(x, y)
        return y

    @staticmethod
    def backward(context, gradient):
        x, y = context.saved_tensors
        return (gradient * y).mul_(TAU).double().div_(x)


def make_rules():
    """Slots are ordered by shape, then place in the body, then head, so that none is gathered."""
    rules = PREDICATES * RULES_A_SHAPE
    neutral = 2 * PREDICATES
    heads = torch.arange(rules) // RULES_A_SHAPE
    atoms = torch.randn(sum(ATOMS), rules, neutral + 1) / 2
    # No body may read its own head for the same pair.
    pair, chain_2, chain_3, chain_4 = atoms.split(ATOMS)
    for slot in (*pair, chain_3[0], chain_4[0]):
        slot[torch.arange(rules), heads] = -math.inf
    for slot in (*chain_2, chain_3[0], chain_4[0]):
        slot[:, neutral] = -math.inf
    guards = torch.zeros(sum(GUARDS), rules, CLASSES + 1)
    guards[..., -1] = math.log(CLASSES) + 1
    weights = torch.randn(len(ATOMS), PREDICATES, 1, RULES_A_SHAPE)
    truth = torch.randn(PREDICATES, ENTITIES, ENTITIES).sub(2).sigmoid()
    return [atoms, guards, weights, torch.full((PREDICATES, 1, 1), -3.0), truth]


def fast_chain(atoms, guards, distinct):
    """Stays among the powers from hop to hop, and takes one root."""
    paths, *rest = (Power.apply(a * u[:, None]) for a, u in zip(atoms, guards[1:], strict=True))
    for atom in rest:
        paths = (paths * distinct) @ atom
    return Root.apply(paths) * guards[0][:, :, None]


def plain_chain(atoms, guards, distinct):
    """The definition, vectorised and left to autograd. Its powers need float64."""
    body = guards[0][:, :, None] * atoms[0] * guards[1][:, None]
    for atom, guard in zip(atoms[1:], guards[2:], strict=True):
        paths = (body * distinct) ** (1 / TAU) @ atom.double() ** (1 / TAU)
        body = ((paths + 1e-300) ** TAU).to(guard.dtype) * guard[:, None]
    return body


def rule_logits(inputs, classes, chain):
    """rho[P][N][N] of the soft rules."""
    atom_logits, guard_logits, weights, biases, truth = inputs
    size = truth.shape[1:]
    identity = torch.eye(size[0], dtype=truth.dtype)[None]
    distinct = 1 - identity
    truth = truth * distinct + 1e-30  # keeps the logarithms finite
    tables = [torch.cat([truth, truth.mT, n]).flatten(1) for n in (identity + distinct, identity)]
    # A product for each place in a body is a little faster than one product that is then split.
    atoms = [
        (shares @ tables[place >= ATOMS[0]]).view(-1, *size)
        for place, shares in enumerate(atom_logits.softmax(2))
    ]
    guards = list(guard_logits.softmax(2) @ functional.pad(classes, (0, 1), value=1).T)
    logits = 0
    for shape, shape_weights in enumerate(weights):
        a = atoms[sum(ATOMS[:shape]) :][: ATOMS[shape]]
        u = guards[sum(GUARDS[:shape]) :][: GUARDS[shape]]
        if shape == 0:
            bodies = u[0][:, :, None] * a[0] * a[1] * u[1][:, None]
        else:
            bodies = chain(a, u, distinct.double())
        logits = logits + shape_weights @ bodies.view(PREDICATES, RULES_A_SHAPE, -1)
    return (logits.view(-1, *size) + biases) * distinct


def bench_rules(args):
    inputs = make_rules()
    classes = torch.randn(ENTITIES, CLASSES).mul(3).softmax(1)
    upstream = torch.randn_like(inputs[-1])

    def step(chain, dtype):
        leaves = [x.to(dtype).detach().requires_grad_() for x in inputs]
        logits = rule_logits(leaves, classes.to(dtype), chain)
        return logits, *torch.autograd.grad(logits, leaves, upstream.to(dtype))

    fast, plain = step(fast_chain, torch.float32), step(plain_chain, torch.float64)
    for ours, exact in zip(fast, plain, strict=True):
        if not (ours - exact).abs().max() <= 1e-4 * exact.abs().max():
            raise SystemExit("the fast rules differ from their definition")
    chain = plain_chain if args.plain else fast_chain
    return {"step_ms": 1000 * median_seconds(lambda: step(chain, torch.float32), 4)}


def read_idx(folder, name):
    path = next(Path(folder).glob(name + "*"))
    raw = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    sizes = np.frombuffer(raw, ">u4", raw[3], 4)
    return torch.from_numpy(
        np.frombuffer(raw, np.uint8, offset=4 + 4 * raw[3]).reshape(sizes).copy()
    )


def compose(pictures, decks, examples):
    """The distinct pictures, [examples][2] indices into them, and the true digits."""
    digits = torch.tensor(HALF).repeat(examples // len(HALF) + 1, 1)[:examples]
    places = torch.zeros_like(digits)
    for digit, deck in enumerate(decks):
        wanted = digits == digit
        places[wanted] = deck[torch.arange(int(wanted.sum())) % len(deck)]
    used, index = places.unique(return_inverse=True)
    return pictures[used, None].float().div(255), index, digits


def load_half(folder, sizes):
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


def fit_proxy(x, settings):
    model = make_autoencoder(settings["dims"]).to(memory_format=torch.channels_last)
    nn.init.constant_(model[1][-2].bias, float(x.mean().logit()))
    optimizer = torch.optim.Adam(model.parameters(), settings["rate"], fused=True)
    for _ in range(settings["epochs"]):
        for batch in torch.randperm(len(x)).split(settings["batch"]):
            update(optimizer, functional.mse_loss(model(x[batch]), x[batch]))
    with torch.no_grad():
        embeddings = torch.cat([model[0](part) for part in x.split(256)]).numpy()
    responsibilities, weights = cluster(embeddings, SYMBOLS, settings, 0)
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
    x, index, digits = splits["train"]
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


def bench_pipeline(args):
    recipe = {key: json.loads(value) for key, value in (item.split("=") for item in args.recipe)}

    def group(prefix):
        return {k.removeprefix(prefix): v for k, v in recipe.items() if k.startswith(prefix)}

    splits = load_half(args.mnist, group("examples."))
    started = time.perf_counter()
    r, same = fit_proxy(splits["train"][0], group("egp.proxy."))
    fitted = time.perf_counter()
    model = train_classifier(splits, r, same, group("train."))
    accuracy = float((predict(model, splits["test"]) == splits["test"][2]).float().mean())
    return {"acc_z": accuracy, "proxy_s": fitted - started, "train_s": time.perf_counter() - fitted}


def main():
    work = {
        "step": bench_step,
        "autoencoder": bench_autoencoder,
        "pair": bench_pair,
        "rules": bench_rules,
        "pipeline": bench_pipeline,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=work)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--instances", type=int, default=8192)
    parser.add_argument("--mode", choices=["direct", "pm"], default="direct")
    parser.add_argument("--plain", action="store_true", help="rules: without tuned gradients")
    parser.add_argument("--mnist", help="pipeline: the folder of IDX files")
    parser.add_argument(
        "--recipe", nargs="*", help="pipeline: the numbers of nesy's config as KEY=VALUE"
    )
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    if args.device == "cuda":
        if args.work == "pipeline":
            parser.error("the pipeline runs on the CPU only, since umap-learn does")
        torch.set_default_device("cuda")
        torch.backends.cudnn.benchmark = True
        torch.backends.cudnn.allow_tf32 = False  # nesy computes in true float32
    torch.set_flush_denormal(True)
    torch.manual_seed(1)
    print(json.dumps(work[args.work](args) | {"torch": torch.__version__, "device": args.device}))


if __name__ == "__main__":
    main()
