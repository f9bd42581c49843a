"""A grounding classifier as a PyTorch module, from the list of ops that libnesy gives."""

import ctypes
import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from nesy._torch_input import Input
from nesy._torch_ops import OPS

__all__ = ["Classifier", "from_predictor"]

_INPUT = 1  # nodes are numbered from 1, and 0 stands for an operand that is left out


@dataclass(frozen=True)
class _Step:
    node: int
    op: str
    inputs: tuple[int, ...]
    options: dict[str, float]
    shape: tuple[int, ...]  # for one picture


class Classifier(torch.nn.Module):
    """What `Run.predict` computes, preprocessing included. `Run.to_torch` builds it.

    Weights have the names and shapes of the run's model.safetensors. There is no dropout and
    batch norms keep their statistics, so `train()` changes nothing.

    `concepts` has each concept's value names, in the order of its probabilities, and `verdict`
    says whether the run's labels identify them.
    """

    def __init__(self, description: dict[str, Any], network: dict[str, Any], arrays: int) -> None:
        """From the results of nesy_predictor_describe and nesy_predictor_network. It copies the
        values at the address `arrays`."""
        super().__init__()
        self.concepts: dict[str, list[str]] = description["concepts"]
        self.verdict: str = description["verdict"]
        shape = {
            key: description["input"][key] for key in ("height", "width", "channels", "features")
        }
        self._input = Input(**shape, levels=tuple(network["levels"]))
        self._outputs: dict[str, int] = network["outputs"]
        self._arrays: dict[int, str] = {}
        self._steps: list[_Step] = []
        for number, node in enumerate(network["nodes"], 1):
            if "offset" in node:
                self._arrays[number] = node["name"]
                self._register(node, arrays + node["offset"])
            elif number != _INPUT:
                inputs, sizes = tuple(node["inputs"]), tuple(node["shape"])
                self._steps.append(_Step(number, node["op"], inputs, node["options"], sizes))
        self._last_reader = {node: step.node for step in self._steps for node in step.inputs}
        self.eval()

    def _register(self, node: dict[str, Any], address: int) -> None:
        values = torch.empty(node["shape"], dtype=getattr(torch, node["type"]), device="cpu")
        ctypes.memmove(values.data_ptr(), address, math.prod(node["shape"]) * values.element_size())
        *path, name = node["name"].split(".")
        owner: torch.nn.Module = self
        for part in path:
            if not hasattr(owner, part):
                owner.add_module(part, torch.nn.Module())
            owner = owner.get_submodule(part)
        if node["op"] == "parameter":
            owner.register_parameter(name, torch.nn.Parameter(values))
        else:
            owner.register_buffer(name, values, persistent=node["op"] == "buffer")

    def _array(self, node: int) -> Any:
        value = self
        for part in self._arrays[node].split("."):
            value = getattr(value, part)
        return value

    def log_probabilities(self, x: Tensor) -> dict[str, Tensor]:
        """The logarithm of `forward`, without underflow: for a loss."""
        values: dict[int, Any] = {node: self._array(node) for node in self._arrays}
        dtype = next(array.dtype for array in values.values() if array.is_floating_point())
        values |= {0: None, _INPUT: self._input.prepare(x).to(dtype)[:, None]}
        for step in self._steps:
            first, *rest = (values[node] for node in step.inputs)
            first = first[None] if step.inputs[0] in self._arrays else first
            y = OPS[step.op](first, *rest, **step.options)
            same = y.shape[1:] == step.shape
            values[step.node] = y if same else y.reshape(y.shape[0], *step.shape)
            for node in step.inputs:
                if self._last_reader[node] == step.node:
                    values[node] = None
        return {concept: values[node][:, 0] for concept, node in self._outputs.items()}

    def forward(self, x: Tensor) -> dict[str, Tensor]:
        """Each concept's probabilities, [pictures, values].

        x is [pictures, features], or pictures of any size: [pictures, height, width], or that with
        1 or 3 channels last or else second. Pixels are uint8, uint16, or floats from 0 to 1, which
        are rounded to 8 bits and get a gradient as if they were not.
        """
        return {concept: log_q.exp() for concept, log_q in self.log_probabilities(x).items()}


def from_predictor(
    library: ctypes.CDLL, predictor: ctypes.c_void_p, check: Callable[[int], None]
) -> Classifier:
    """The module of an open nesy_predictor. `check` raises on a bad status."""
    results = description, network, arrays = [ctypes.c_void_p() for _ in range(3)]
    # Indexing gives new function objects, which have none of the caller's argtypes.
    describe, trace, free = (
        library[f"nesy_{name}"] for name in ("predictor_describe", "predictor_network", "free")
    )
    free.restype = None
    try:
        check(trace(predictor, ctypes.byref(network), ctypes.byref(arrays)))
        check(describe(predictor, ctypes.byref(description)))
        return Classifier(
            json.loads(ctypes.string_at(description)),
            json.loads(ctypes.string_at(network)),
            arrays.value or 0,
        )
    finally:
        for result in results:
            free(result)
