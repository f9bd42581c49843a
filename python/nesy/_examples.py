"""Labelled arrays as the columns of a manifest."""

import csv
import hashlib
import io
import math
import operator
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from nesy._config import Config
from nesy._errors import BadInput
from nesy._inputs import Array, Inputs, Stacks, example_objects

DARKEST_WHITE = 8


class Examples(NamedTuple):
    """A tuple (inputs, labels) will do in its place.

    inputs: [examples, objects, ...] with a picture or a vector for each object, or a list.
    labels: [examples] numbers, booleans, names or lists; or a dict with "label" and the further
        label columns of the knowledge.
    true_concepts: for each concept [examples, objects], for scoring only. None or NaN is unknown.
    """

    inputs: Inputs
    labels: Any
    true_concepts: Mapping[str, Any] | None = None


Data = Examples | tuple[Inputs, Any] | tuple[Inputs, Any, Mapping[str, Any]]


def _check_precision(array: Array, name: str) -> None:
    if array.dtype.kind == "f" and (abs(array) > 2.0 ** (np.finfo(array.dtype).nmant + 1)).any():
        raise BadInput(f"{name}: {array.dtype} has rounded such numbers; give integers or texts")


def _as_list(values: Any, name: str) -> list[Any]:
    if hasattr(values, "__array__"):
        array = np.asanyarray(values)
        _check_precision(array, name)
        values = array.tolist()
    if not isinstance(values, Sequence) or isinstance(values, str):
        raise BadInput(f"{name}: is a {type(values).__name__}; expected an array or a list")
    return list(values)


def cell(value: Any) -> str:
    if isinstance(value, float | np.floating) and abs(float(value)) > 2**11:
        _check_precision(np.asarray(value), f"the label {value}")
    value = value.tolist() if hasattr(value, "tolist") else value
    is_missing = value is None or type(value).__name__ == "NAType"  # of pandas
    if is_missing or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, list | tuple):
        cells = [cell(member) for member in value]
        return cells[0] if len(cells) == 1 else f"[{', '.join(cells)}]"
    if isinstance(value, bool) or (isinstance(value, float) and value.is_integer()):
        return str(int(value))
    return value.decode() if isinstance(value, bytes) else str(value)


def csv_bytes(columns: Mapping[str, Sequence[object]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows(zip(*columns.values(), strict=True))
    return text.getvalue().encode()


def check_names(names: Mapping[str, Any], known: list[str], argument: str) -> None:
    """A manifest's reader would pass over a column that it does not know."""
    if not isinstance(names, Mapping):
        raise BadInput(f"{argument}: expected a dict with some of the keys {', '.join(known)}")
    for name in names:
        if name not in known:
            raise BadInput(f"{argument}: has {name!r}; expected one of {', '.join(known)}")


def member_names(config: Config, key: str) -> list[str]:
    return re.findall(r"([-\w]+) =", re.sub(r'"(\\.|[^"\\])*"', "", config.get(key)))


def digest_of(*parts: bytes | memoryview) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()[:16]


def _check_scale(arrays: list[Array], name: str) -> None:
    """Little is left of pixels that were divided by 255 twice, once they are rounded to 8 bits."""
    brightest = max(a.max() if a.ndim > 2 and a.itemsize == 1 else 255 for a in arrays)
    if brightest < DARKEST_WHITE:
        raise BadInput(
            f"{name}: no pixel is above {brightest} of 255; divide the pictures by their white, "
            "here and to predict"
        )


class Split:
    def __init__(self, name: str, given: Data, config: Config) -> None:
        if not isinstance(given, tuple | list) or len(given) not in (2, 3):
            raise BadInput(f"{name}: expected (inputs, labels) or nesy.Examples")
        examples = Examples(*given)
        self.name = name
        self.objects: Stacks
        self.objects, self.counts = example_objects(
            examples.inputs, int(config.get("knowledge.objects")), f"{name}.inputs"
        )
        if len(self.counts) == 0:
            raise BadInput(f"{name}: has no examples")
        self.starts = np.cumsum(self.counts) - self.counts
        # So a file of concept labels for other arrays cannot match these.
        self.files = [
            f"{name}-{digest_of(repr(array.shape).encode(), array.data)}"
            f"{'.pictures' * (array.ndim > 2)}.npy"
            for array in self.objects.arrays
        ]
        _check_scale(self.objects.arrays, f"{name}.inputs")
        self.columns: dict[str, Sequence[object]] = {
            "example": np.repeat(np.arange(len(self.counts)), self.counts).tolist(),
            "image": [self.files[place] for place in self.objects.places],
            "row": self.objects.rows.tolist(),
        }
        labels = examples.labels
        labels = labels if isinstance(labels, Mapping) else {"label": labels}
        further = member_names(config, "knowledge.extra_labels")
        check_names(labels, ["label", *further], f"{name}.labels")
        if "label" not in labels:
            raise BadInput(f"{name}.labels: lacks 'label'")
        for column, values in labels.items():
            self._add_labels(column, _as_list(values, f"{name}.labels"))
        truth = {} if examples.true_concepts is None else examples.true_concepts
        check_names(truth, member_names(config, "knowledge.concepts"), f"{name}.true_concepts")
        for concept, values in truth.items():
            self._add_truth(concept, values)

    def _add_labels(self, column: str, values: list[Any]) -> None:
        if len(values) != len(self.counts):
            raise BadInput(f"{self.name}: has {len(self.counts)} examples and {len(values)} labels")
        cells = [""] * len(self.objects)
        for start, value in zip(self.starts, values, strict=True):
            cells[start] = cell(value)
        self.columns[column] = cells

    def _add_truth(self, concept: str, given: Any) -> None:
        name = f"{self.name}.true_concepts[{concept!r}]"
        rows = [_as_list(row, name) if np.ndim(row) > 0 else [row] for row in _as_list(given, name)]
        if [len(row) for row in rows] != self.counts.tolist():
            raise BadInput(f"{name}: expected a value for each object, as [examples, objects]")
        self.columns[concept] = [cell(value) for row in rows for value in row]

    def picture_number(self, picture: Any) -> int:
        try:
            if not isinstance(picture, tuple):
                return range(len(self.objects))[operator.index(picture)]
            example, place = picture
            return int(self.starts[example]) + range(self.counts[example])[operator.index(place)]
        except (IndexError, TypeError, ValueError):
            raise BadInput(
                f"concept_labels: {picture!r} is no picture of data; expected (example, object), "
                f"or a number below {len(self.objects)}"
            ) from None

    def place(self, picture: int) -> str:
        example = int(np.searchsorted(self.starts, picture, "right")) - 1
        return f"example {example}, object {picture - self.starts[example]}"
