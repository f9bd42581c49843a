"""The digit classifier, its autoencoder and the pair term."""

import functools
import math

import torch
from timing import as_asked, fastest
from torch import nn
from torch.nn import functional

SYMBOLS = 5
BATCH = 64
LAYOUTS = {"NCHW": torch.contiguous_format, "channels-last": torch.channels_last}


@functools.cache
def world_sums():
    return (torch.arange(SYMBOLS)[:, None] + torch.arange(SYMBOLS)).flatten()


class HalfDropout(nn.Module):
    """nn.Dropout(0.5) from random bytes: on a CPU its own mask takes a third of the step."""

    def forward(self, x):
        if not self.training or x.is_cuda:
            return functional.dropout(x, 0.5, self.training)
        words = torch.randint(-(2**63), 2**63 - 1, (x.numel() // 8,))
        mask = words.view(torch.uint8).bitwise_and(2).float()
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


def bench_step(args):
    def make_step(layout):
        model = make_classifier().to(memory_format=layout)
        optimizer = torch.optim.Adam(model.parameters(), fused=True)
        x = torch.rand(2 * BATCH, 1, 28, 28).to(memory_format=layout)
        r = torch.randn(2 * BATCH, SYMBOLS).mul(3).softmax(1)
        sums = torch.randint(2 * SYMBOLS - 1, (BATCH,))

        def loss():
            log_q = model(x).log_softmax(1)
            semantic = -world_log_probabilities(log_q, sums).logsumexp(1).mean()
            return semantic + pair_term(log_q.exp(), r, 0.25)

        loss = as_asked(loss, args)
        return lambda: update(optimizer, loss())

    best = fastest({name: make_step(layout) for name, layout in LAYOUTS.items()}, 20)
    return best | {"pictures_per_s": 2 * BATCH / best["seconds"]}


def bench_autoencoder(args):
    def make_step(layout):
        model = make_autoencoder(16).to(memory_format=layout)
        optimizer = torch.optim.Adam(model.parameters(), fused=True)
        x = torch.rand(BATCH, 1, 28, 28).to(memory_format=layout)
        loss = as_asked(lambda: functional.mse_loss(model(x), x), args)
        return lambda: update(optimizer, loss())

    best = fastest({name: make_step(layout) for name, layout in LAYOUTS.items()}, 20)
    return best | {"pictures_per_s": BATCH / best["seconds"]}


def bench_pair(args):
    q = torch.randn(args.instances, SYMBOLS).mul(3).softmax(1).requires_grad_()
    r = torch.randn(args.instances, SYMBOLS).mul(3).softmax(1)
    term = as_asked(pair_term, args)
    return fastest({"whole matrix": lambda: term(q, r, 0.25, args.mode).backward()}, 1)
