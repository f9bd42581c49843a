"""Labelled arrays, written as the manifests and .npy files that nesy reads."""

import csv
import hashlib
import io
import math
import operator
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nesy._config import Config
from nesy._errors import BadInput
from nesy._inputs import Array, Inputs, Stacks, example_objects
from nesy._library import call_for_text
from nesy._result import Result

# For each concept, its value in some pictures. A picture is (example, object), or its number
# among all of `data`.
ConceptLabels = Mapping[str, Mapping[Any, Any]]

KEYS = {
    "data": "data.train",
    "validation": "data.validation",
    "test": "data.test",
    "concept_labels": "data.concept_labels",
}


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


def _as_list(values: Any, name: str) -> list[Any]:
    values = values.tolist() if hasattr(values, "tolist") else values
    if not isinstance(values, Sequence) or isinstance(values, str):
        raise BadInput(f"{name}: is a {type(values).__name__}; expected an array or a list")
    return list(values)


def _cell(value: Any) -> str:
    value = value.tolist() if hasattr(value, "tolist") else value
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, list | tuple):
        cells = [_cell(member) for member in value]
        return cells[0] if len(cells) == 1 else f"[{', '.join(cells)}]"
    if isinstance(value, bool) or (isinstance(value, float) and value.is_integer()):
        return str(int(value))
    return value.decode() if isinstance(value, bytes) else str(value)


def _csv(columns: Mapping[str, Sequence[object]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows(zip(*columns.values(), strict=True))
    return text.getvalue().encode()


def _check_names(names: Mapping[str, Any], known: list[str], argument: str) -> None:
    """A manifest's reader would pass over a column that it does not know."""
    if not isinstance(names, Mapping):
        raise BadInput(f"{argument}: expected a dict with some of the keys {', '.join(known)}")
    for name in names:
        if name not in known:
            raise BadInput(f"{argument}: has {name!r}; expected one of {', '.join(known)}")


def _member_names(config: Config, key: str) -> list[str]:
    return re.findall(r"([-\w]+) =", re.sub(r'"(\\.|[^"\\])*"', "", config.get(key)))


class _Split:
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
        self.files = [
            f"{name}{f'-{place}' if place else ''}{'.pictures' * (array.ndim > 2)}.npy"
            for place, array in enumerate(self.objects.arrays)
        ]
        self.columns: dict[str, Sequence[object]] = {
            "example": np.repeat(np.arange(len(self.counts)), self.counts).tolist(),
            "image": [self.files[place] for place in self.objects.places],
            "row": self.objects.rows.tolist(),
        }
        labels = examples.labels
        labels = labels if isinstance(labels, Mapping) else {"label": labels}
        further = _member_names(config, "knowledge.extra_labels")
        _check_names(labels, ["label", *further], f"{name}.labels")
        for column, values in labels.items():
            self._add_labels(column, _as_list(values, f"{name}.labels"))
        truth = {} if examples.true_concepts is None else examples.true_concepts
        _check_names(truth, _member_names(config, "knowledge.concepts"), f"{name}.true_concepts")
        for concept, values in truth.items():
            self._add_truth(concept, values)

    def _add_labels(self, column: str, values: list[Any]) -> None:
        if len(values) != len(self.counts):
            raise BadInput(f"{self.name}: has {len(self.counts)} examples and {len(values)} labels")
        cells = [""] * len(self.objects)
        for start, value in zip(self.starts, values, strict=True):
            cells[start] = _cell(value)
        self.columns[column] = cells

    def _add_truth(self, concept: str, given: Any) -> None:
        name = f"{self.name}.true_concepts[{concept!r}]"
        rows = [_as_list(row, name) if np.ndim(row) > 0 else [row] for row in _as_list(given, name)]
        if [len(row) for row in rows] != self.counts.tolist():
            raise BadInput(f"{name}: expected a value for each object, as [examples, objects]")
        self.columns[concept] = [_cell(value) for row in rows for value in row]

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


class ArrayFiles:
    """The files for a call's arrays. `name` follows from their contents."""

    def __init__(
        self, config: Config, concept_labels: ConceptLabels | None = None, **splits: Data | None
    ) -> None:
        given = {name: split for name, split in splits.items() if split is not None}
        if given and config.get("family") != '"grounding"':
            raise BadInput("arrays are for grounding; NeuroRule reads the files of its config")
        if given and "row" in _member_names(config, "knowledge.concepts"):
            raise BadInput("with arrays, no concept may be called row; rename it")
        self._splits = {name: _Split(name, split, config) for name, split in given.items()}
        self._files: dict[str, bytes | Array] = {}
        self._labelled: list[int] = []
        for name, split in self._splits.items():
            self._files[f"{name}.csv"] = _csv(split.columns)
            self._files.update(zip(split.files, split.objects.arrays, strict=True))
        if concept_labels is not None:
            self._add_concept_labels(concept_labels, config)
        digest = hashlib.sha256()
        for name, content in self._files.items():
            digest.update(f"{name} {np.shape(content)} {len(content)}".encode())
            digest.update(content if isinstance(content, bytes) else content.data)
        self.name = f"arrays-{digest.hexdigest()[:16]}"

    def __bool__(self) -> bool:
        return bool(self._files)

    def _add_concept_labels(self, labels: ConceptLabels, config: Config) -> None:
        if "data" not in self._splits:
            raise BadInput("concept_labels: needs data; for files, set data.concept_labels")
        data = self._splits["data"]
        _check_names(labels, _member_names(config, "knowledge.concepts"), "concept_labels")
        cells = {}
        for concept, values in labels.items():
            if not isinstance(values, Mapping):
                raise BadInput(f"concept_labels[{concept!r}]: expected a dict of picture: value")
            cells[concept] = {data.picture_number(key): _cell(values[key]) for key in values}
        self._labelled = sorted({picture for values in cells.values() for picture in values})
        columns = {key: [data.columns[key][i] for i in self._labelled] for key in ("image", "row")}
        for concept, own in cells.items():
            columns[concept] = [own.get(picture, "") for picture in self._labelled]
        if self._labelled:
            self._files["concept_labels.csv"] = _csv(columns)

    def write(self, parent: Path) -> None:
        """The folder appears whole."""
        if (parent / self.name).is_dir():
            return
        partial = parent / f"{self.name}.{os.getpid()}"
        partial.mkdir(parents=True, exist_ok=True)
        try:
            for name, content in self._files.items():
                if isinstance(content, bytes):
                    (partial / name).write_bytes(content)
                else:
                    np.save(partial / name, content)
            partial.rename(parent / self.name)
        finally:
            shutil.rmtree(partial, ignore_errors=True)

    def configure(self, config: Config, parent: Path) -> None:
        if "data" in self._splits:
            config.set("data.format", "manifest")
        for name, key in KEYS.items():
            if f"{name}.csv" in self._files:
                config.set(key, parent / self.name / f"{name}.csv")

    def result(self, config: Config, function: Callable[..., int], *arguments: object) -> Result:
        """Of a function of the config that needs the files only while it runs."""

        def command(form: int) -> str:
            with tempfile.TemporaryDirectory(prefix="nesy-") as parent, self.naming_places():
                self.write(Path(parent))
                self.configure(config, Path(parent))
                return call_for_text(function, config.handle, *arguments, form)

        return Result(command)

    @contextmanager
    def naming_places(self) -> Iterator[None]:
        """An error then names the argument and the example, in place of the file and the row."""

        def place(found: re.Match[str]) -> str:
            name, row = found["name"], found["row"]
            if row is None:
                return name
            at = int(row) - 2  # rows count from 1, with the header
            if name == "concept_labels":
                return f"{name}: {self._splits['data'].place(self._labelled[at])}"
            return f"{name}: {self._splits[name].place(at)}"

        try:
            yield
        except BadInput as error:
            folder = rf"/(?:(?!: |; ).)*?/{self.name}/"
            file = rf"(?P<name>{'|'.join(KEYS)})[-.\w]*\.(?:csv|npy)(?:: row (?P<row>\d+))?"
            error.args = (re.sub(folder + file, place, str(error)),)
            raise


def remove_unused(run: Path, pattern: str) -> None:
    """Removes those folders of arrays in a run folder that its configs do not name."""
    configs = (run / "config.cfg", run / "replaced-run" / "config.cfg")
    named = b"".join(path.read_bytes() for path in configs if path.exists())
    for folder in run.glob(pattern):
        is_ours = re.fullmatch(r"arrays-[0-9a-f]{16}(\.\d+)?", folder.name)
        if is_ours and folder.name.encode() not in named:
            shutil.rmtree(folder, ignore_errors=True)
