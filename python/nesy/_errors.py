"""An exception for each status of the library."""


class NesyError(Exception):
    """nesy has failed. `status` is what the program would exit with."""

    __module__ = "nesy"
    status = 1


class BadInput(NesyError, ValueError):
    """An argument, a config or data is wrong."""

    __module__ = "nesy"
    status = 2


class Stopped(NesyError):
    """Training has stopped on request, with a checkpoint. `resume=True` continues it."""

    __module__ = "nesy"
    status = 75


def error_for(status: int, message: str) -> NesyError:
    kinds = {kind.status: kind for kind in (BadInput, Stopped)}
    return kinds.get(status, NesyError)(message)
