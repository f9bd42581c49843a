"""A config in the library, and Python's values in libconfig's syntax."""

import os
import re
import weakref
from collections.abc import Mapping, Sequence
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


def _nested(group: Settings, into: dict[str, Any]) -> dict[str, Any]:
    """With "a.b" as the member b of the group a."""
    for key, value in group.items():
        name, dot, rest = str(key).partition(".")
        value = {rest: value} if dot else value
        if isinstance(value, Mapping):
            value = _nested(value, into[name] if isinstance(into.get(name), dict) else {})
        into[name] = value
    return into


def _members(prefix: str, group: Settings) -> str:
    members = []
    for name, value in _nested(group, {}).items():
        if not re.fullmatch(r"[A-Za-z][-\w]*", name, re.ASCII):
            raise BadInput(
                f"{prefix}{name}: is no name; expected a letter, then letters, digits or _"
            )
        members.append(f"{name} = {_literal(prefix + name, value)};")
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
        return "{ " + _members(f"{key}.", value) + " }"
    if isinstance(value, list | tuple | range):
        return f"({', '.join(_literal(key, member) for member in value)})"
    raise BadInput(f"{key}: is {value!r}; expected a number, a text, a path, a list or a dict")


def _assignment(key: str, value: object) -> str:
    if isinstance(value, str) and not value.startswith(('"', " ")):
        return f"{key}={value}"  # as after --set, so "5" will do for a number
    return f"{key}={_literal(key, value)}"


def assignments(overrides: Overrides | None) -> list[str]:
    if isinstance(overrides, Mapping):
        return [_assignment(key, value) for key, value in overrides.items()]
    texts = [] if overrides is None else [overrides] if isinstance(overrides, str) else overrides
    if not isinstance(texts, list | tuple) or not all(isinstance(text, str) for text in texts):
        raise BadInput('overrides: expected a dict, or "KEY=VALUE" texts; examples are one tuple')
    return list(texts)


class Config:
    """Collective. From a config file, from settings alone, or with `is_run` from a run folder."""

    def __init__(
        self,
        session: Session,
        source: StrPath | Settings,
        overrides: Overrides | None = None,
        is_run: bool = False,
    ) -> None:
        self.is_from_file = not isinstance(source, Mapping)
        with session.together():
            if isinstance(source, Mapping):
                load, given = lib.nesy_config_parse, c_text(_members("", source))
            else:
                load = lib.nesy_config_load_run if is_run else lib.nesy_config_load
                given = c_text(source)
            texts = self._assignments = [c_text(text) for text in assignments(overrides)]
        array = (c_char_p * (len(texts) + 1))(*texts)
        self.handle = call_for_handle(load, session.handle, given, array)
        weakref.finalize(self, lib.nesy_config_free, self.handle).atexit = False

    def get(self, key: str) -> str:
        return call_for_text(lib.nesy_config_get, self.handle, c_text(key))

    def set(self, key: str, value: object) -> None:
        call(lib.nesy_config_set, self.handle, c_text(key), c_text(_literal(key, value)))

    def clear_unless_overridden(self, keys: Sequence[str]) -> None:
        for key in keys:
            self.set(key, "")
        for text in self._assignments:
            name, _, value = text.partition(b"=")
            call(lib.nesy_config_set, self.handle, name, value)
