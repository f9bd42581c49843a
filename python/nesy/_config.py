"""A config in the library, and Python's values in libconfig's syntax."""

import os
import re
import weakref
from collections.abc import Iterable, Mapping, Sequence
from ctypes import c_char_p
from typing import Any

import numpy as np

from nesy._errors import BadInput
from nesy._library import StrPath, c_text, call, call_for_handle, call_for_text, lib
from nesy._session import Session

Settings = Mapping[str, Any]
Overrides = Settings | Sequence[str]  # or "KEY=VALUE" texts, as after --set


def _quoted(text: str) -> str:
    return '"' + re.sub(r'[\x00-\x1f"\\]', lambda found: f"\\x{ord(found[0]):02x}", text) + '"'


def _members(key: str, group: Settings) -> str:
    members = []
    for name, value in group.items():
        if not re.fullmatch(r"[A-Za-z][-\w]*", str(name), re.ASCII):
            raise BadInput(
                f"{key}: {name!r} is no name; expected a letter, then letters, digits or _"
            )
        members.append(f"{name} = {_literal(f'{key}.{name}', value)};")
    return " ".join(members)


def _literal(key: str, value: object) -> str:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, str | os.PathLike):
        return _quoted(os.fsdecode(c_text(value)))
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return repr(value)
    if isinstance(value, Mapping):
        return f"{{ {_members(key, value)} }}"
    if isinstance(value, list | tuple | range):
        return f"({', '.join(_literal(key, member) for member in value)})"
    raise BadInput(f"{key}: is {value!r}; expected a number, a text, a path, a list or a dict")


def _assignments(settings: Settings, prefix: str = "") -> Iterable[str]:
    for name, value in settings.items():
        key = f"{prefix}{name}"
        if isinstance(value, Mapping) and any("." in str(member) for member in value):
            yield from _assignments(value, f"{key}.")
        elif isinstance(value, str) and not value.startswith(('"', " ")):
            yield f"{key}={value}"  # as after --set, so "5" will do for a number
        else:
            yield f"{key}={_literal(key, value)}"


def assignments(*sources: Overrides | None) -> list[bytes]:
    texts: list[str] = []
    for source in sources:
        if isinstance(source, Mapping):
            texts += _assignments(source)
        elif source is not None:
            texts += [source] if isinstance(source, str) else source
    return [c_text(text) for text in texts]


class Config:
    """Collective. From a config file, from settings alone, or with `is_run` from a run folder."""

    def __init__(
        self,
        session: Session,
        source: StrPath | Settings,
        overrides: Overrides | None = None,
        is_run: bool = False,
    ) -> None:
        with session.together():
            settings = source if isinstance(source, Mapping) else None
            path = [] if isinstance(source, Mapping) else [c_text(source)]
            texts = assignments(settings, overrides)
        load = lib.nesy_config_load_run if is_run else lib.nesy_config_load
        self.handle = call_for_handle(
            load if path else lib.nesy_config_new,
            session.handle,
            *path,
            (c_char_p * (len(texts) + 1))(*texts),
        )
        weakref.finalize(self, lib.nesy_config_free, self.handle).atexit = False

    def get(self, key: str) -> str:
        return call_for_text(lib.nesy_config_get, self.handle, c_text(key))

    def set(self, key: str, value: object) -> None:
        call(lib.nesy_config_set, self.handle, c_text(key), c_text(_literal(key, value)))
