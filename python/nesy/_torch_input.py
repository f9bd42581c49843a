"""From a caller's tensor to the network's input.

The module must take pictures of any size without libnesy, so the integer arithmetic of
src/io/images/levels.c and resize.c is restated here. The tests hold the two to the same pixels.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from nesy._errors import BadInput
from nesy._inputs import CHANNELS, OVERSHOOT


def _is_eager() -> bool:
    """An exported program cannot branch on its input's values."""
    return not torch.compiler.is_compiling()


def _with_gradient(rounded: Tensor, exact: Tensor) -> Tensor:
    """Rounding passes the gradient straight through."""
    return rounded.detach() + (exact - exact.detach())


def _divide(sums: Tensor, total: int) -> Tensor:
    """Of whole numbers, to the nearest; halves go up."""
    return _with_gradient(((sums + total // 2) / total).floor(), sums / total)


def _resize_weights(old: int, new: int, device: torch.device) -> tuple[Tensor, int]:
    """Whole numbers [new, old] and a row's sum: by area to shrink, and linear to grow."""
    source = torch.arange(old, dtype=torch.float64, device=device)
    target = torch.arange(new, dtype=torch.float64, device=device)[:, None]
    if old >= new:
        end = torch.minimum((target + 1) * old, (source + 1) * new)
        return (end - torch.maximum(target * old, source * new)).clamp(min=0), old
    centre = ((2 * target + 1) * old - new).clamp(0, 2 * new * (old - 1))
    return (2 * new - (centre - 2 * new * source).abs()).clamp(min=0), 2 * new


def _resize(x: Tensor, height: int, width: int) -> Tensor:
    if x.shape[1] == height and x.shape[2] == width:
        return x
    rows, row_total = _resize_weights(x.shape[1], height, x.device)
    columns, column_total = _resize_weights(x.shape[2], width, x.device)
    sums = rows @ x.permute(0, 3, 1, 2).double() @ columns.T  # exact below 2^53
    return _divide(sums, row_total * column_total).float().permute(0, 2, 3, 1)


def _convert(x: Tensor, channels: int) -> Tensor:
    if x.shape[3] <= channels:
        return x.expand(-1, -1, -1, channels)
    red, green, blue = torch.split(x, 1, 3)
    return _divide(77 * red + 150 * green + 29 * blue, 256)


def _channels_last(x: Tensor, width: int) -> Tensor:
    is_one_picture = x.dim() == 3 and x.shape[2] in CHANNELS and width > 3
    y = x[..., None] if x.dim() == 3 else x
    if y.dim() == 4 and y.shape[3] not in CHANNELS:
        y = y.permute(0, 2, 3, 1)
    if is_one_picture or y.dim() != 4 or y.shape[3] not in CHANNELS or 0 in y.shape[1:]:
        raise BadInput(
            f"the shape is {list(x.shape)}; expected [pictures, height, width], or that with "
            "1 or 3 channels last or second"
        )
    return y


@dataclass(frozen=True)
class Input:
    """What a model was trained on. Feature vectors are 1 x 1 x channels."""

    height: int
    width: int
    channels: int
    features: bool
    levels: tuple[int, ...]  # the 16-bit samples of black and white, or none

    def prepare(self, x: Tensor) -> Tensor:
        """[pictures, height, width, channels], with pixels from 0 to 1."""
        if not isinstance(x, Tensor):
            raise BadInput(f"expected a tensor, not {type(x).__name__}; see torch.from_numpy")
        if self.features:
            if x.dim() != 2 or x.shape[1] != self.channels:
                raise BadInput(
                    f"the shape is {list(x.shape)}; the model takes feature vectors, "
                    f"[pictures, {self.channels}]"
                )
            return x[:, None, None]
        x = _resize(self._eight_bits(_channels_last(x, self.width)), self.height, self.width)
        return _convert(x, self.channels) * (1 / 255)

    def _eight_bits(self, x: Tensor) -> Tensor:
        """Whole numbers from 0 to 255, as floats."""
        if x.dtype == torch.uint8:
            return x.float()
        if x.dtype == torch.uint16:
            return self._apply_levels(x.int()).float()
        if not x.is_floating_point():
            raise BadInput(f"pixels are uint8, uint16 or floats from 0 to 1, not {x.dtype}")
        if _is_eager() and not ((x >= -OVERSHOOT) & (x <= 1 + OVERSHOOT)).all():
            raise BadInput("float pixels must be from 0 to 1; the module standardises them")
        scaled = x.float().clamp(0, 1) * 255
        return _with_gradient(scaled.round(), scaled)

    def _apply_levels(self, x: Tensor) -> Tensor:
        if not self.levels and _is_eager():
            least, most = x.amin((1, 2, 3)), x.amax((1, 2, 3))
            if ((most > least) & (most < 2**15)).any():
                raise BadInput(
                    "a picture uses only part of its 16 bits, but the training pictures have 8; "
                    "load the run with data.levels = [black, white]"
                )
        black, white = self.levels or (0, 2**16)
        return ((x - black).clamp(min=0) * 256 // (white - black)).clamp(max=255)
