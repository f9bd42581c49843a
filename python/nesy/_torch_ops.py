"""The ops of libnesy's tape (src/tensor/trace.h), in PyTorch.

libnesy traces one picture, so every result has one more axis here, in front: the pictures, or 1
where it depends on weights alone. The caller gives each result its shape. Weights have no such
axis, and keep nesy's layout: images are NHWC, and filters [out, height, width, in].
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

OPS: dict[str, Callable[..., Tensor]] = {
    "gelu": F.gelu,
    "relu": torch.relu,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
}


def _op(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    OPS[function.__name__] = function
    return function


def _matrix(x: Tensor) -> Tensor:
    return x.flatten(2)


def _nchw(x: Tensor) -> Tensor:
    return x.flatten(0, 1).permute(0, 3, 1, 2)


def _nhwc(y: Tensor, like: Tensor) -> Tensor:
    return torch.unflatten(y.permute(0, 2, 3, 1), 0, like.shape[:2])


@_op
def reshape(x: Tensor) -> Tensor:
    return x


@_op
def zeros(x: Tensor, *, columns: int) -> Tensor:
    return x.new_zeros(x.shape[0], x.shape[1], columns)


@_op
def slice_columns(x: Tensor, *, first: int, count: int) -> Tensor:
    return _matrix(x)[:, :, first : first + count]


@_op
def join_columns(*parts: Tensor) -> Tensor:
    return torch.cat([_matrix(part) for part in parts], 2)


@_op
def spread_rows(x: Tensor, sources: Tensor) -> Tensor:
    """The source -1 gives zeros."""
    return F.pad(_matrix(x), (0, 0, 1, 0)).index_select(1, sources + 1)


@_op
def add(x: Tensor, y: Tensor) -> Tensor:
    """y repeats over the rows of x."""
    return x.reshape(x.shape[0], x.shape[1] // y.shape[1], *y.shape[1:]) + y[:, None]


@_op
def add_bias(x: Tensor, bias: Tensor) -> Tensor:
    return x + bias


@_op
def linear(
    x: Tensor, weight: Tensor, bias: Tensor | None, residual: Tensor | None, *, relu: int
) -> Tensor:
    y = F.linear(_matrix(x), weight.flatten(1), bias)
    y = y if residual is None else y + _matrix(residual)
    return y.relu() if relu else y


@_op
def conv(x: Tensor, weight: Tensor, bias: Tensor | None, *, stride: int, pad: int) -> Tensor:
    return _nhwc(F.conv2d(_nchw(x), weight.permute(0, 3, 1, 2), bias, stride, pad), x)


@_op
def max_pool(x: Tensor, *, kernel: int, stride: int, pad: int) -> Tensor:
    return _nhwc(F.max_pool2d(_nchw(x), kernel, stride, pad), x)


@_op
def mean_pool(x: Tensor) -> Tensor:
    return x.mean((2, 3))


@_op
def resample(x: Tensor, weights: Tensor, *, axis: int) -> Tensor:
    return F.linear(x.transpose(axis + 1, 4), weights).transpose(axis + 1, 4)


@_op
def standardise_colours(
    x: Tensor, mean: Tensor, deviation: Tensor, *, height: int, width: int
) -> Tensor:
    y = (x.clamp(0, 1) - mean) / deviation
    return F.pad(y, (0, 0, 0, width - x.shape[3], 0, height - x.shape[2]))


@_op
def standardise_columns(x: Tensor, mean: Tensor | None, scale: Tensor) -> Tensor:
    return (_matrix(x) if mean is None else _matrix(x) - mean) * scale


@_op
def batch_norm(
    x: Tensor, gain: Tensor, bias: Tensor, mean: Tensor, variance: Tensor, *, epsilon: float
) -> Tensor:
    return _nhwc(F.batch_norm(_nchw(x), mean, variance, gain, bias, eps=epsilon), x)


@_op
def layer_norm(x: Tensor, gain: Tensor, bias: Tensor, *, epsilon: float) -> Tensor:
    return F.layer_norm(_matrix(x), gain.shape, gain, bias, epsilon)


@_op
def offset_bias(table: Tensor, rows: Tensor) -> Tensor:
    return table.index_select(1, rows).transpose(1, 2)


@_op
def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    bias: Tensor | None,
    regions: Tensor | None,
    *,
    groups: int,
    heads: int,
    other_region: float,
) -> Tensor:
    def by_head(x: Tensor) -> Tensor:
        """[pictures, groups, heads, tokens, a head's size]"""
        sizes = groups, x.shape[1] // groups, heads, x.shape[2] // heads
        return x.reshape(x.shape[0], *sizes).transpose(2, 3)

    scores = by_head(q) @ by_head(k).transpose(3, 4) * (q.shape[2] // heads) ** -0.5
    if bias is not None:
        scores = scores + bias[:, None]
    if regions is not None:
        apart = regions[:, None, :, None] != regions[:, None, None, :]
        scores = scores + other_region * apart.to(scores.dtype)
    return torch.matmul(scores.softmax(4), by_head(v)).transpose(2, 3)


@_op
def prototype_logits(x: Tensor, prototypes: Tensor) -> Tensor:
    return -(x[:, :, None] - prototypes).square().sum(3)


@_op
def log_softmax(x: Tensor) -> Tensor:
    return _matrix(x).log_softmax(2)
