"""The ranks that work together, and their log."""

import atexit
import functools
import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import byref, c_int, c_void_p
from typing import Literal, Protocol

from nesy._errors import BadInput
from nesy._library import Log, call, call_for_handle, lib


class Communicator(Protocol):
    """As mpi4py has it."""

    def py2f(self) -> int: ...


Ranks = Communicator | Literal["world", "self"]


class _StandardError(logging.Handler):
    """Looks the stream up each time, since notebooks replace it."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr, flush=True)


logger = logging.getLogger("nesy")
logger.addHandler(_StandardError())
logger.propagate = False
if logger.level == logging.NOTSET:
    logger.setLevel(logging.INFO)


def _log_line(line: bytes, _data: object) -> None:
    text = line.decode()
    logger.log(logging.WARNING if text.startswith("warning: ") else logging.INFO, "%s", text)


_log = Log(_log_line)


class Session:
    def __init__(self, function: Callable[..., int], *arguments: object) -> None:
        self.handle = call_for_handle(function, *arguments)
        self._process = os.getpid()
        lib.nesy_session_set_log(self.handle, _log, None)
        rank, size = c_int(), c_int()
        lib.nesy_session_place(self.handle, byref(rank), byref(size))
        self.rank = rank.value

    def close(self) -> None:
        if os.getpid() == self._process:  # a forked child is no rank
            lib.nesy_session_close(self.handle)
        self.handle = c_void_p()

    @contextmanager
    def together(self) -> Iterator[None]:
        """For work in Python between collective calls: if one rank fails, all do."""
        try:
            yield
        except Exception as error:
            message = str(error) if isinstance(error, BadInput) else repr(error)
            lib.nesy_session_agree(self.handle, message.encode(errors="replace"))
            raise
        call(lib.nesy_session_agree, self.handle, None)


@functools.cache
def alone() -> Session:
    return Session(lib.nesy_session_open)


@functools.cache
def _world() -> Session:
    """MPI starts once in a process, so this session lasts until the exit."""
    session = Session(lib.nesy_session_open_launched)
    atexit.register(session.close)
    return session


@contextmanager
def open_session(comm: Ranks) -> Iterator[Session]:
    mpi4py = sys.modules.get("mpi4py.MPI")
    if isinstance(comm, str) and comm == "self":
        yield alone()
        return
    if not isinstance(comm, str) and hasattr(comm, "py2f"):
        session = Session(lib.nesy_session_open_fortran, comm.py2f())
    elif comm != "world":
        raise BadInput(f'comm is {comm!r}; expected "world", "self" or a communicator of mpi4py')
    elif mpi4py and mpi4py.Is_initialized() and _world.cache_info().currsize == 0:
        session = Session(lib.nesy_session_open_launched)
    else:
        yield _world()
        return
    try:
        yield session
    finally:
        session.close()


def rank() -> int:
    """This process's rank under mpirun or srun, or 0. It starts MPI, so all ranks call it, or
    `train`, before they part ways."""
    mpi4py = sys.modules.get("mpi4py.MPI")
    return int(mpi4py.COMM_WORLD.rank) if mpi4py and mpi4py.Is_initialized() else _world().rank
