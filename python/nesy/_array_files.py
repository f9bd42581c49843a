"""The folder of manifests and .npy files in which nesy reads a call's arrays."""

import fcntl
import re
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from nesy._config import Config
from nesy._errors import BadInput
from nesy._examples import Data, Split, cell, check_names, csv_bytes, digest_of, member_names
from nesy._inputs import Array
from nesy._result import Result, call_for_result

# For each concept, its value in some pictures. A picture is (example, object), or its number
# among all of `data`.
ConceptLabels = Mapping[str, Mapping[Any, Any]]

KEYS = {
    "data": "data.train",
    "validation": "data.validation",
    "test": "data.test",
    "concept_labels": "data.concept_labels",
}


class ArrayFiles:
    """The files for a call's arrays. `name` follows from their contents."""

    def __init__(
        self, config: Config, concept_labels: ConceptLabels | None = None, **splits: Data | None
    ) -> None:
        given = {name: split for name, split in splits.items() if split is not None}
        if given and config.get("family") != '"grounding"':
            raise BadInput("arrays are for grounding; NeuroRule reads the files of its config")
        if given and "row" in member_names(config, "knowledge.concepts"):
            raise BadInput("with arrays, no concept may be called row; rename it")
        self._splits = {name: Split(name, split, config) for name, split in given.items()}
        self._files: dict[str, bytes | Array] = {}
        self._labelled: list[int] = []
        for name, split in self._splits.items():
            self._files[f"{name}.csv"] = csv_bytes(split.columns)
            self._files.update(zip(split.files, split.objects.arrays, strict=True))
        if concept_labels is not None:
            self._add_concept_labels(concept_labels, config)
        manifests = (content for content in self._files.values() if isinstance(content, bytes))
        self.name = f"arrays-{digest_of(*manifests)}"

    def __bool__(self) -> bool:
        return bool(self._files)

    def _add_concept_labels(self, labels: ConceptLabels, config: Config) -> None:
        if "data" not in self._splits:
            raise BadInput("concept_labels: needs data; for files, set data.concept_labels")
        data = self._splits["data"]
        check_names(labels, member_names(config, "knowledge.concepts"), "concept_labels")
        cells = {}
        for concept, values in labels.items():
            if not isinstance(values, Mapping):
                raise BadInput(f"concept_labels[{concept!r}]: expected a dict of picture: value")
            cells[concept] = {data.picture_number(key): cell(values[key]) for key in values}
        self._labelled = sorted({picture for values in cells.values() for picture in values})
        columns = {key: [data.columns[key][i] for i in self._labelled] for key in ("image", "row")}
        for concept, own in cells.items():
            columns[concept] = [own.get(picture, "") for picture in self._labelled]
        if self._labelled:
            self._files["concept_labels.csv"] = csv_bytes(columns)

    def write(self, parent: Path) -> None:
        """The folder appears whole."""
        if (parent / self.name).is_dir():
            return
        partial = parent / f"{self.name}.{uuid.uuid4().int}"
        partial.mkdir(parents=True)
        try:
            for name, content in self._files.items():
                if isinstance(content, bytes):
                    (partial / name).write_bytes(content)
                else:
                    np.save(partial / name, content)
            partial.rename(parent / self.name)
        except OSError:
            if not (parent / self.name).is_dir():  # or another job was faster
                raise
        finally:
            shutil.rmtree(partial, ignore_errors=True)

    def configure(self, config: Config, parent: Path) -> None:
        # A file's other splits and labels belong to its own data. A dict's were given in this call.
        if "data" in self._splits and config.is_from_file:
            config.clear_unless_overridden([*KEYS.values(), "data.ood1_file", "data.ood2_file"])
        if "data" in self._splits:
            config.set("data.format", "manifest")
        for name, key in KEYS.items():
            if f"{name}.csv" in self._files:
                config.set(key, parent / self.name / f"{name}.csv")

    def result(self, config: Config, function: Callable[..., int], *arguments: object) -> Result:
        """Of a function of the config that needs the files only while it runs."""
        with tempfile.TemporaryDirectory(prefix="nesy-") as parent, self.naming_places():
            self.write(Path(parent))
            self.configure(config, Path(parent))
            return call_for_result(function, config.handle, *arguments)

    @contextmanager
    def naming_places(self) -> Iterator[None]:
        """An error then names the argument and the example, in place of the file and the row."""

        def place(found: re.Match[str]) -> str:
            name, row = found["name"], found["row"]
            if row in (None, "1"):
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
    with suppress(FileNotFoundError, NotADirectoryError), (run / "log.csv").open() as log:
        try:
            fcntl.flock(log, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError:
            return  # another job may hold the folder, and not have written its config yet
    configs = (run / "config.cfg", run / "replaced-run" / "config.cfg")
    named = b"".join(path.read_bytes() for path in configs if path.exists())
    for folder in run.glob(pattern):
        is_ours = re.fullmatch(r"arrays-[0-9a-f]{16}(\.\d+)?", folder.name)
        if is_ours and folder.name.encode() not in named:
            shutil.rmtree(folder, ignore_errors=True)
