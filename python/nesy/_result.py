"""A command's result, for programs and for people."""

import json
from collections.abc import Callable
from typing import Any

from nesy._library import JSON_AND_TEXT, call_for_text


class Result(dict[str, Any]):
    """What the command prints with --json. `str` and `print` give what it prints without."""

    __module__ = "nesy"
    _text = ""

    def __str__(self) -> str:
        return self._text


def call_for_result(function: Callable[..., int], *arguments: object) -> Result:
    both = call_for_text(function, *arguments, JSON_AND_TEXT)
    fields, end = json.JSONDecoder().raw_decode(both)
    result = Result(fields)
    result._text = both[end:].removeprefix("\n")
    return result
