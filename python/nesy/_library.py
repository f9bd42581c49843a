"""libnesy through ctypes. src/api/nesy.h has each function's contract."""

import ctypes
import json
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from ctypes import POINTER, byref, c_char_p, c_float, c_int, c_int64, c_void_p
from pathlib import Path
from typing import Any

from nesy._errors import BadInput, error_for

StrPath = str | os.PathLike[str]
Signals = tuple[signal.Signals, ...]

CTRL_C = (signal.SIGINT,)
JSON, JSON_AND_TEXT = 0, 3
NEW, RESUME, OVERWRITE = 0, 1, 2
UINT8, UINT16, FLOAT32 = 0, 1, 2

Log = ctypes.CFUNCTYPE(None, c_char_p, c_void_p)


class Image(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("type", c_int),
        ("height", c_int),
        ("width", c_int),
        ("channels", c_int),
    )


class Entity(ctypes.Structure):
    _fields_ = (
        ("class_name", c_char_p),
        ("box", c_float * 4),
        ("score", c_float),
        ("features", c_void_p),
    )


class Scene(ctypes.Structure):
    _fields_ = (
        ("width", c_int),
        ("height", c_int),
        ("entity_count", c_int),
        ("feature_count", c_int),
        ("entities", POINTER(Entity)),
        ("image", POINTER(Image)),
    )


_OUT = POINTER(c_void_p)
_SIGNATURES: dict[str, tuple[Any, ...]] = {  # the result, then the arguments
    "error": (c_char_p,),
    "version": (c_char_p,),
    "free": (None, c_void_p),
    "session_open": (c_int, _OUT),
    "session_open_fortran": (c_int, _OUT, c_int),
    "session_open_launched": (c_int, _OUT),
    "session_place": (None, c_void_p, POINTER(c_int), POINTER(c_int)),
    "session_agree": (c_int, c_void_p, c_char_p),
    "session_close": (None, c_void_p),
    "session_set_log": (None, c_void_p, Log, c_void_p),
    "request_stop": (None,),
    "hold_signal": (None, c_int),
    "release_signals": (None, POINTER(c_int)),
    "config_load": (c_int, _OUT, c_void_p, c_char_p, POINTER(c_char_p)),
    "config_parse": (c_int, _OUT, c_void_p, c_char_p, POINTER(c_char_p)),
    "config_load_run": (c_int, _OUT, c_void_p, c_char_p, POINTER(c_char_p)),
    "config_set": (c_int, c_void_p, c_char_p, c_char_p),
    "config_get": (c_int, c_void_p, c_char_p, _OUT),
    "config_free": (None, c_void_p),
    "train": (c_int, c_void_p, c_char_p, c_int, c_int, _OUT),
    "evaluate": (c_int, c_void_p, c_int, _OUT),
    "check": (c_int, c_void_p, c_int, _OUT),
    "audit": (c_int, c_void_p, c_int, c_int, _OUT),
    "run_html": (c_int, c_void_p, _OUT),
    "predictor_open": (c_int, _OUT, c_void_p),
    "predictor_close": (None, c_void_p),
    "predictor_describe": (c_int, c_void_p, _OUT),
    "predictor_rules": (c_int, c_void_p, c_int, _OUT),
    "predict": (c_int, c_void_p, POINTER(Image), c_int64, c_int, _OUT),
    "predict_probabilities": (c_int, c_void_p, POINTER(Image), c_int64, c_void_p),
    "predict_graphs": (c_int, c_void_p, POINTER(Scene), c_int64, c_int, _OUT),
}

# A wheel has the library inside the package; an editable install uses the checkout's build.
_PACKAGE = Path(__file__).resolve().parent
NATIVE = _PACKAGE / "native" if (_PACKAGE / "native").is_dir() else _PACKAGE.parents[1] / "build"

try:
    lib = ctypes.CDLL(str(NATIVE / "libnesy.so.0"))
except OSError as cause:
    raise ImportError(
        f"libnesy does not load: {cause}. It needs the system packages or modules that it was "
        "built with"
    ) from None
for _name, (_result, *_arguments) in _SIGNATURES.items():
    _function = getattr(lib, f"nesy_{_name}")
    _function.restype, _function.argtypes = _result, _arguments


def version() -> str:
    return str(lib.nesy_version().decode())


def request_stop() -> None:
    """From any thread: the training that is under way, or else the next, raises Stopped."""
    lib.nesy_request_stop()


def c_text(text: StrPath) -> bytes:
    if not isinstance(text, str | os.PathLike):
        raise BadInput(f"expected a text or a path, not {type(text).__name__}; name the arguments")
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise BadInput(f"{os.fspath(text)!r}: holds a NUL")
    return encoded


def check_status(status: int) -> None:
    if status != 0:
        raise error_for(status, lib.nesy_error().decode())


@contextmanager
def _holding(numbers: Signals) -> Iterator[None]:
    """Python's handlers cannot run during a call. These signals stop the work at its next
    checkpoint, and then reach their handlers."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    arrived = c_int()
    try:
        for number in numbers:
            lib.nesy_hold_signal(number)
        yield
    finally:
        lib.nesy_release_signals(byref(arrived))
        # SIGUSR1 only asks to stop, but by default it would end the process.
        is_request = arrived.value == signal.SIGUSR1
        if arrived.value and not (is_request and signal.getsignal(arrived.value) is signal.SIG_DFL):
            signal.raise_signal(arrived.value)


# A predictor may be collected while a call logs, and closing it there would deadlock.
_calls: list[None] = []
_unused_predictors: list[c_void_p] = []


def _close_unused() -> None:
    with suppress(IndexError):
        while not _calls:
            lib.nesy_predictor_close(_unused_predictors.pop())


def close_predictor(predictor: c_void_p) -> None:
    _unused_predictors.append(predictor)
    _close_unused()


def call(function: Callable[..., int], *arguments: object, held: Signals = CTRL_C) -> None:
    with _holding(held):
        _calls.append(None)
        try:
            check_status(function(*arguments))
        finally:
            _calls.pop()
            _close_unused()


def call_for_handle(function: Callable[..., int], *arguments: object) -> c_void_p:
    handle = c_void_p()
    call(function, byref(handle), *arguments)
    return handle


def call_for_text(function: Callable[..., int], *arguments: object, held: Signals = CTRL_C) -> str:
    result = c_void_p()
    try:
        call(function, *arguments, byref(result), held=held)
        return ctypes.string_at(result).decode(errors="replace")
    finally:
        lib.nesy_free(result)


def call_for_json(function: Callable[..., int], *arguments: object) -> dict[str, Any]:
    return dict(json.loads(call_for_text(function, *arguments)))
