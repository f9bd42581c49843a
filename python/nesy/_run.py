"""A finished run."""

import functools
import json
import re
import weakref
from collections.abc import Sequence
from ctypes import c_void_p
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nesy._array_files import ArrayFiles
from nesy._config import Config, Overrides, assignments
from nesy._errors import BadInput
from nesy._examples import Data
from nesy._inputs import Array, Inputs, example_objects, lone_objects
from nesy._library import (
    StrPath,
    call,
    call_for_handle,
    call_for_json,
    call_for_text,
    check_status,
    close_predictor,
    lib,
)
from nesy._result import Result, call_for_result
from nesy._scenes import Scene, Scenes
from nesy._session import alone

if TYPE_CHECKING:
    from nesy.torch import Classifier

EXAMPLES_AT_ONCE = 4096  # bounds the JSON of a call


class Labels(NamedTuple):
    """labels: [examples] whole numbers, or else texts, with None where the concepts give none.
    probabilities: [examples] of those labels, summed over all assignments."""

    labels: Array
    probabilities: NDArray[np.float64]


class Run:
    """A run folder with its model, from `train` or `load`. Nothing here needs the other ranks.

    folder: its absolute path.
    metrics: its metrics.json; empty if it has none.
    """

    __module__ = "nesy"

    def __init__(self, folder: StrPath, metrics: str, overrides: Overrides | None = None) -> None:
        self.folder = Path(folder).absolute()
        self.metrics: dict[str, Any] = json.loads(metrics)
        self._metrics_text = metrics
        self._overrides = assignments(overrides)

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return f"<nesy.Run {self.folder}{f', {self.verdict}' if self.verdict else ''}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Run, (self.folder, self._metrics_text, self._overrides)

    def _repr_html_(self) -> str | None:
        config = self._config()
        return call_for_text(lib.nesy_run_html, config.handle) if self.metrics else None

    def _config(self, overrides: Overrides | None = None) -> Config:
        texts = self._overrides + assignments(overrides)
        config = Config(alone(), self.folder, texts, is_run=True)
        if json.loads(_read_metrics(self.folder)) != json.loads(self._metrics_text):
            raise BadInput(f"{self.folder}: holds another run now; load it again")
        return config

    @functools.cached_property
    def _predictor(self) -> c_void_p:
        config = self._config()
        predictor = call_for_handle(lib.nesy_predictor_open, config.handle)
        weakref.finalize(self, close_predictor, predictor).atexit = False
        return predictor

    @functools.cached_property
    def _description(self) -> dict[str, Any]:
        return call_for_json(lib.nesy_predictor_describe, self._predictor)

    def _grounding(self) -> dict[str, Any]:
        if self._description["family"] != "grounding":
            raise BadInput(f"{self.folder}: is a NeuroRule run; it has predict_graphs and rules")
        return self._description

    @property
    def verdict(self) -> str | None:
        """Of grounding: "identified", "ambiguous" or "unreliable"."""
        verdict: str | None = (self.metrics.get("naming") or {}).get("verdict")
        return verdict

    @property
    def questions(self) -> list[tuple[str, int]]:
        """The concept labels that the verdict asks for, as (concept, picture). Pictures are
        numbered through all of the training data, example by example."""
        asked = (self.metrics.get("naming") or {}).get("to_label", [])
        return [(question["concept"], question["picture"]) for question in asked]

    @property
    def concepts(self) -> dict[str, list[str]]:
        """The names of each concept's values, in the order of `predict`'s columns."""
        return {name: list(values) for name, values in self._grounding()["concepts"].items()}

    def predict(self, inputs: Inputs) -> dict[str, NDArray[np.float32]]:
        """Each concept's probabilities, as [pictures, values].

        inputs: [pictures, height, width], with or without an axis of channels, or a list of
            pictures of any sizes; or [vectors, features] for a model of feature vectors.
        """
        objects = lone_objects(inputs, self._grounding())
        sizes = [len(values) for values in self.concepts.values()]
        rows = np.empty((len(objects), sum(sizes)), np.float32)
        predict = lib.nesy_predict_probabilities
        call(predict, self._predictor, objects.images(), len(objects), rows.ctypes.data)
        columns = np.split(rows, np.cumsum(sizes)[:-1], axis=1)
        return {name: part.copy() for name, part in zip(self.concepts, columns, strict=True)}

    def predict_labels(self, inputs: Inputs) -> Labels:
        """The label of each example in [examples, objects, ...], or in a list of examples."""
        objects, counts = example_objects(inputs, self._grounding()["max_objects"], "inputs")
        images, starts = objects.images(), np.cumsum(counts) - counts
        labels: list[str | None] = []
        probabilities = []
        # A call takes neighbours with one number of objects.
        ends = {*np.flatnonzero(np.diff(counts)) + 1, *range(0, len(counts), EXAMPLES_AT_ONCE)}
        bounds = sorted(ends | {len(counts)})
        for first, end in zip(bounds, bounds[1:], strict=False):
            size = int(counts[first])
            arguments = images[starts[first]], int(end - first) * size, size
            try:
                found = call_for_json(lib.nesy_predict, self._predictor, *arguments)
            except BadInput as error:
                raise BadInput(f"inputs[{first}:{end}]: {error}") from None
            labels += [example.get("label") for example in found["examples"]]
            probabilities += [example.get("label_probability") for example in found["examples"]]
        return Labels(_label_array(labels), np.array(probabilities, float))

    def to_torch(self) -> "Classifier":
        """`predict` as a torch.nn.Module on the CPU, with its own copy of the weights."""
        from nesy.torch import from_predictor

        self.predict([])  # warns of the verdict
        return from_predictor(lib, self._predictor, check_status)

    def predict_graphs(self, scenes: Sequence[Scene], top: int = 20) -> list[dict[str, Any]]:
        """NeuroRule: each scene's entities and `top` triplets, as `nesy predict` prints them."""
        given = Scenes(scenes)
        arguments = self._predictor, given.array, len(scenes), top
        return list(call_for_json(lib.nesy_predict_graphs, *arguments)["graphs"])

    def rules(self) -> Result:
        """NeuroRule: the learned rules."""
        return call_for_result(lib.nesy_predictor_rules, self._predictor)

    def audit(self, overrides: Overrides | None = None) -> Result:
        """The verdict in full, with the model's own shortcuts. It reads the run's data again."""
        config = self._config(overrides)
        return call_for_result(lib.nesy_audit, config.handle, False)

    def evaluate(self, test: Data | None = None, overrides: Overrides | None = None) -> Result:
        """Scores the model again, on its own held-out data or with these examples as the test."""
        config = self._config(overrides)
        return ArrayFiles(config, test=test).result(config, lib.nesy_evaluate)


def _label_array(labels: list[str | None]) -> Array:
    if not all(label is None or re.fullmatch(r"0|-?[1-9][0-9]*", label) for label in labels):
        return np.array(labels)
    numbers = [None if label is None else int(label) for label in labels]
    fit = all(number is not None and abs(number) < 2**63 for number in numbers)
    return np.array(numbers, np.int64 if fit else object)


def _read_metrics(folder: Path) -> str:
    try:
        text = (folder / "metrics.json").read_text("utf-8", "replace")
        json.loads(text)
    except FileNotFoundError:
        return "{}"  # a model predicts without them
    except (OSError, ValueError) as cause:
        raise BadInput(f"{folder / 'metrics.json'}: {cause}") from None
    return text


def load(folder: StrPath, overrides: Overrides | None = None) -> Run:
    """Opens a finished run, which the program or this package has written.

    overrides: settings for its predictions, such as {"device": "cpu"} or {"rules.file": path}.
    """
    Config(alone(), folder, overrides, is_run=True)  # says what is wrong with it
    return Run(folder, _read_metrics(Path(folder)), overrides)
