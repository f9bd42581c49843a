"""What works on a config: train, audit and check."""

import os
import signal
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from nesy._array_files import ArrayFiles, ConceptLabels, remove_unused
from nesy._config import Config, Overrides, Settings
from nesy._errors import BadInput
from nesy._examples import Data
from nesy._library import JSON, NEW, OVERWRITE, RESUME, StrPath, c_text, call_for_text, lib
from nesy._result import Result
from nesy._run import Run
from nesy._session import Ranks, Session, alone, open_session

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1)


def train(
    config: StrPath | Settings,
    out: StrPath = "run",
    overrides: Overrides | None = None,
    *,
    data: Data | None = None,
    validation: Data | None = None,
    test: Data | None = None,
    concept_labels: ConceptLabels | None = None,
    resume: bool = False,
    overwrite: bool = False,
    comm: Ranks = "world",
) -> Run:
    """Trains, scores, and writes the run folder `out`.

    config: a config file, or its settings as a dict.
    overrides: further settings, such as {"train.epochs": 5}.
    data, validation, test: (inputs, labels) or Examples, in place of the config's files. `out`
        keeps a copy.
    concept_labels: concept values that training may use, as {concept: {picture: value}}.
    resume, overwrite: continue or replace the run in `out`. With neither, one there is refused.
    comm: the ranks that train together, each with the same arguments: "world" for all that mpirun
        or srun has started, "self", or a communicator of mpi4py.

    Ctrl-C saves a checkpoint, and then raises KeyboardInterrupt.
    """
    with open_session(comm) as session:
        keys = Config(session, config, overrides)
        with session.together():
            if resume and overwrite:
                raise BadInput("give resume or overwrite, not both")
            if not c_text(out):
                raise BadInput("out is empty; expected the run's folder")
            files = ArrayFiles(keys, concept_labels, data=data, validation=validation, test=test)
            if data is None and _names_no_data(keys):
                raise BadInput("there is no data; give data=(inputs, labels), or name its files")
        mode = RESUME if resume else OVERWRITE if overwrite else NEW
        with _kept_in_run(files, Path(out), keys, session):
            arguments = keys.handle, c_text(out), mode, JSON
            metrics = call_for_text(lib.nesy_train, *arguments, held=STOP_SIGNALS)
        return Run(out, metrics)


def _names_no_data(keys: Config) -> bool:
    return keys.get("data.format") == '"mnist"' and keys.get("data.dir") == '""'


@contextmanager
def _kept_in_run(files: ArrayFiles, run: Path, keys: Config, session: Session) -> Iterator[None]:
    """The arrays stay for as long as a run in the folder needs them, to resume or be scored."""
    is_first = session.rank == 0
    # Only rank 0 looks, since NFS would remember on the others that they were missing.
    is_new_run = is_first and not os.path.exists(run)
    are_new = is_first and not os.path.exists(run / files.name)
    try:
        with session.together():
            if files and is_first:
                files.write(run)
        with session.together():
            if files and not (run / files.name).is_dir():
                raise BadInput(
                    f"the arrays differ from those of rank 0, or this rank does not share {run}; "
                    "each rank gives all of the data"
                )
            files.configure(keys, run)
        with files.naming_places():
            yield
    except BaseException:
        if are_new:  # others may be those of a job that holds the folder
            remove_unused(run, files.name)
        if is_new_run:
            with suppress(OSError):
                run.rmdir()
        raise
    if is_first:
        remove_unused(run, "arrays-*")


def audit(
    config: StrPath | Settings | Run,
    overrides: Overrides | None = None,
    *,
    data: Data | None = None,
    concept_labels: ConceptLabels | None = None,
    all_worlds: bool = False,
) -> Result:
    """Counts a task's reasoning shortcuts, and says what would remove them. With `all_worlds` it
    reads no data, and takes every combination of values as seen. For a run, it is `Run.audit`."""
    is_run = not isinstance(config, Mapping) and Path(config).is_dir()
    keys = Config(alone(), config, overrides, is_run)
    return ArrayFiles(keys, concept_labels, data=data).result(keys, lib.nesy_audit, all_worlds)


def check(
    config: StrPath | Settings,
    overrides: Overrides | None = None,
    *,
    data: Data | None = None,
    validation: Data | None = None,
    test: Data | None = None,
    concept_labels: ConceptLabels | None = None,
) -> Result:
    """Reads the config and all of its data, as training would, and says what it found."""
    keys = Config(alone(), config, overrides)
    files = ArrayFiles(keys, concept_labels, data=data, validation=validation, test=test)
    return files.result(keys, lib.nesy_check)
