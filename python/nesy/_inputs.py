"""Arrays as the pixels and feature vectors that the library takes."""

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nesy._errors import BadInput
from nesy._library import FLOAT32, UINT8, UINT16, Image

Array = NDArray[Any]
Inputs = ArrayLike | Sequence[Any]

CHANNELS = (1, 3)
OVERSHOOT = 1e-3  # that rounding may leave outside 0 to 1
BLOCK = 1 << 22  # numbers that are converted at a time


def as_array(given: object, name: str) -> Array:
    if isinstance(given, np.ma.MaskedArray) and np.ma.is_masked(given):
        raise BadInput(f"{name}: has masked values; fill them in")
    try:
        array = np.asarray(given)
    except (RuntimeError, TypeError, ValueError) as cause:
        raise BadInput(f"{name}: does not convert to an array: {cause}") from None
    if array.dtype.kind not in "buif":
        raise BadInput(f"{name}: holds values of type {array.dtype}; expected numbers")
    return array


def _as_items(given: object) -> object:
    """An array or a column of objects stands for their list."""
    holds_objects = getattr(getattr(given, "dtype", None), "kind", "") == "O"
    return np.asarray(given).tolist() if holds_objects else given


def as_vectors(array: Array) -> Array:
    with np.errstate(over="ignore"):  # the library names what is not finite
        return np.ascontiguousarray(array, np.float32)


def _scale(array: Array, name: str) -> int:
    """What brings the values to 0 to 255. Only the type decides, so all calls read them alike."""
    low, high = (array.min(), array.max()) if array.size else (0, 0)
    if array.dtype.kind in "bf":
        if low >= -OVERSHOOT and high <= 1 + OVERSHOOT:
            return 255
        cure = "floats must run from 0 to 1, so divide them by their white and do not normalise"
    elif low >= 0 and high == 1:
        cure = "whole numbers run to 255, so all would be black; give booleans"
    elif low >= 0 and high <= 255:
        return 1
    else:
        cure = "whole numbers must run from 0 to 255, unless they are uint16"
    raise BadInput(f"{name}: its {array.dtype} pixels run from {low:g} to {high:g}; {cure}")


def as_pixels(array: Array, name: str) -> Array:
    """[pictures, height, width, channels] of uint8 or uint16, from 3 or 4 axes."""
    if array.ndim == 3:
        array = array[..., None]
    elif array.shape[3] not in CHANNELS and array.shape[1] in CHANNELS:
        array = np.moveaxis(array, 1, 3)
    if array.shape[3] not in CHANNELS or 0 in array.shape[1:]:
        raise BadInput(
            f"{name}: a picture has the shape {array.shape[1:]}; expected [height, width], with "
            "or without an axis of 1 or 3 channels"
        )
    if array.dtype.kind == "u" and array.itemsize == 2:
        return np.ascontiguousarray(array, np.uint16)
    scale = _scale(array, name)
    if scale == 1:
        return np.ascontiguousarray(array, np.uint8)
    step = max(1, BLOCK // int(np.prod(array.shape[1:])))
    pixels = np.empty(array.shape, np.uint8)
    for first in range(0, len(array), step):
        block = slice(first, first + step)
        pixels[block] = np.rint(array[block].astype(np.float32) * scale)
    return pixels


class Stacks:
    """Objects as a few arrays, each of one shape and type. Object i is row `rows[i]` of
    `arrays[places[i]]`."""

    def __init__(self, objects: Array | list[Array], name: str) -> None:
        if isinstance(objects, np.ndarray):
            self.places, self.rows = np.zeros(len(objects), int), np.arange(len(objects))
            self.arrays = [self._converted(objects, name)]
            return
        members: dict[tuple[tuple[int, ...], str], list[int]] = {}
        for number, array in enumerate(objects):
            members.setdefault((array.shape, array.dtype.str), []).append(number)
        self.places, self.rows = np.zeros((2, len(objects)), int)
        self.arrays = []
        for place, numbers in enumerate(members.values()):
            self.places[numbers], self.rows[numbers] = place, range(len(numbers))
            self.arrays.append(self._converted(np.stack([objects[i] for i in numbers]), name))

    @staticmethod
    def _converted(array: Array, name: str) -> Array:
        if not 2 <= array.ndim <= 4:
            raise BadInput(
                f"{name}: an object has the shape {array.shape[1:]}; expected a vector or a picture"
            )
        return as_vectors(array) if array.ndim == 2 else as_pixels(array, name)

    def __len__(self) -> int:
        return len(self.rows)

    def images(self) -> ctypes.Array[Image]:
        """They point into `arrays`, so keep this object while they are in use."""
        images = (Image * len(self))()
        fields = np.frombuffer(memoryview(images), np.dtype(Image))
        layouts = [
            (
                array.ctypes.data,
                array[:1].nbytes,
                {1: UINT8, 2: UINT16, 4: FLOAT32}[array.itemsize],
                *((1, 1, array.shape[1]) if array.ndim == 2 else array.shape[1:]),
            )
            for array in self.arrays
        ]
        address, step, *rest = np.array(layouts, np.int64).reshape(-1, 6)[self.places].T
        fields["data"] = address + self.rows * step
        fields["type"], fields["height"], fields["width"], fields["channels"] = rest
        return images


def lone_objects(inputs: Inputs, model: dict[str, Any]) -> Stacks:
    """Of [objects, ...] or a list, for a model as nesy_predictor_describe has it."""
    objects: Array | list[Array]
    if isinstance(items := _as_items(inputs), list | tuple):
        objects = [as_array(item, f"inputs[{number}]") for number, item in enumerate(items)]
        shapes = {(len(objects), *item.shape) for item in objects}
    else:
        objects = as_array(inputs, "inputs")
        shapes = {objects.shape}
    for shape in shapes:
        _check_lone_shape(shape, model)
    return Stacks(objects, "inputs")


def _check_lone_shape(shape: tuple[int, ...], model: dict[str, Any]) -> None:
    taken = model["input"]
    if taken["features"]:
        if shape[1:] != (taken["channels"],):
            raise BadInput(
                f"inputs: has the shape {shape}; expected [vectors, {taken['channels']}]"
            )
        return
    expected = "[pictures, height, width] or [pictures, height, width, channels]"
    is_one_picture = len(shape) == 3 and shape[2] in CHANNELS and taken["width"] > 3
    is_one_picture |= len(shape) == 3 and shape[0] == taken["channels"] == 3
    if len(shape) not in (3, 4, 5) or is_one_picture:
        raise BadInput(f"inputs: has the shape {shape}; expected {expected}")
    # Three grey pictures an example would pass for one with its colours first.
    could_be_examples = taken["channels"] == 1 and model["min_objects"] <= 3 <= model["max_objects"]
    first_channels = (1,) if could_be_examples else CHANNELS
    if len(shape) == 5 or (
        len(shape) == 4 and shape[3] not in CHANNELS and shape[1] not in first_channels
    ):
        raise BadInput(
            f"inputs: has the shape {shape}; expected {expected}. If these are examples, join "
            "their first two axes, or use predict_labels"
        )


def example_objects(inputs: Inputs, most: int, name: str) -> tuple[Stacks, Array]:
    """The objects of [examples, objects, ...] or of a list of examples, and each example's count.
    Where an example has one object, that axis may be missing."""
    if isinstance(inputs, tuple):
        raise BadInput(
            f"{name}: is a tuple; give a list of examples, or numpy.stack(objects, axis=1) for an "
            "array of each object"
        )
    if isinstance(items := _as_items(inputs), list):
        examples = [_objects_of(item, most, f"{name}[{i}]") for i, item in enumerate(items)]
        objects = [item for example in examples for item in example]
        return Stacks(objects, name), np.array([len(example) for example in examples], int)
    array = as_array(inputs, name)
    if most == 1 and (array.ndim == 2 or array.shape[1:2] != (1,)) and array.ndim > 1:
        array = array[:, None]
    if array.ndim < 3 or not 1 <= array.shape[1] <= most:
        raise BadInput(
            f"{name}: has the shape {array.shape}; expected [examples, {most}, ...], with a vector "
            f"or a picture for each of the {most} objects of knowledge.objects"
        )
    flat = array.reshape(len(array) * array.shape[1], *array.shape[2:])
    return Stacks(flat, name), np.full(len(array), array.shape[1])


def _objects_of(example: object, most: int, name: str) -> list[Array]:
    if most > 1 and isinstance(example, list | tuple):
        objects = [as_array(item, f"{name}[{i}]") for i, item in enumerate(example)]
    else:
        array = as_array(example, name)
        is_lone = array.ndim < 2 or (most == 1 and len(array) != 1)
        objects = [array] if is_lone else list(array)
    if not 1 <= len(objects) <= most:
        raise BadInput(f"{name}: has {len(objects)} objects; knowledge.objects is {most}")
    return objects
