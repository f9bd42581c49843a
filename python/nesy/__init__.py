"""Train, audit and apply nesy's neurosymbolic models. docs/guide/python.md has examples."""

from nesy._commands import audit, check, train
from nesy._errors import BadInput, NesyError, Stopped
from nesy._examples import Examples
from nesy._library import request_stop, version
from nesy._result import Result
from nesy._run import Labels, Run, load
from nesy._scenes import Scene
from nesy._session import rank

__version__ = version()
__all__ = [
    "BadInput",
    "Examples",
    "Labels",
    "NesyError",
    "Result",
    "Run",
    "Scene",
    "Stopped",
    "audit",
    "check",
    "load",
    "rank",
    "request_stop",
    "train",
]
