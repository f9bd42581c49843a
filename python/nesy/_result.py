"""A command's result, for programs and for people."""

import functools
import json
from collections.abc import Callable
from typing import Any

from nesy._library import JSON, TEXT


class Result(dict[str, Any]):
    """What the command prints with --json. `str` and `print` give its text, for which the command
    runs once more."""

    __module__ = "nesy"

    def __init__(self, command: Callable[[int], str]) -> None:
        super().__init__(json.loads(command(JSON)))
        self._text = functools.cache(lambda: command(TEXT))

    def __str__(self) -> str:
        return self._text()

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)
