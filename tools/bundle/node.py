"""The first stage: what the node has, and whether nesy starts on it."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import os
import platform
import re
import sys
from pathlib import Path

from stage import BUNDLE, Stage

PLUGIN = BUNDLE / "bin/libnesy-cuda.so"


def cuda_major() -> str:
    found = re.search(rb"libcublas\.so\.(\d+)", PLUGIN.read_bytes())
    return found[1].decode() if found else ""


def wheel_roots() -> list[Path]:
    """The folders into which pip puts NVIDIA's packages."""
    spec = importlib.util.find_spec("nvidia")
    return [Path(root) for root in (spec and spec.submodule_search_locations) or []]


def library_path() -> str:
    """The user's, then the folders of PyTorch's NVIDIA wheels if those are for the plug-in's CUDA.
    They win over the toolkit, so that nesy and the peer use the same libraries."""
    wheels = [folder for root in wheel_roots() for folder in sorted(root.glob("*/lib"))]
    cublas = f"libcublas.so.{cuda_major()}"
    fit = any((folder / cublas).exists() for folder in wheels)
    folders = [os.environ.get("LD_LIBRARY_PATH", ""), *map(str, wheels if fit else [])]
    return ":".join(filter(None, folders))


def version_of(package: str) -> str:
    try:
        return f"{package} {importlib.metadata.version(package)}"
    except importlib.metadata.PackageNotFoundError:
        return f"no {package}"


def check_libraries(stage: Stage) -> None:
    environment = {"LD_LIBRARY_PATH": stage.options.libraries}
    listed = stage.run("ldd", ["ldd", PLUGIN], environment=environment)
    if missing := re.findall(r"(lib(?:cu|nccl|nv)\S+) => not found", listed.output):
        stage.note(
            f"The plug-in lacks {', '.join(missing)}. Put them on LD_LIBRARY_PATH, or give python3"
            f" a PyTorch for CUDA {cuda_major()}"
        )
    # cuDNN loads this by itself, and only once it plans an attention.
    nvrtc = f"libnvrtc.so.{cuda_major()}"
    load = [sys.executable, "-c", f"import ctypes; ctypes.CDLL({nvrtc!r})"]
    if stage.run("nvrtc", load, environment=environment).problem:
        stage.note(f"{nvrtc} is not on the library path, and cuDNN's fused attention needs it")


def check_node(stage: Stage) -> None:
    glibc, needed = (
        os.confstr("CS_GNU_LIBC_VERSION"),
        (BUNDLE / "glibc/version").read_text().strip(),
    )
    stage.note(f"Linux {platform.release()}, {len(os.sched_getaffinity(0))} cores")
    stage.note(f"The node has {glibc}; with less than {needed}, nesy runs on the bundle's own")
    packages = ", ".join(map(version_of, ("torch", "transformers", "triton")))
    stage.note(f"Python {platform.python_version()}, {packages}")
    if stage.options.on_gpu:
        stage.run("nvidia-smi", ["nvidia-smi", "-q"], 10)
        fields = "--query-gpu=name,memory.total,driver_version"
        cards = stage.run("cards", ["nvidia-smi", fields, "--format=csv,noheader"], 10)
        stage.note(f"nvidia-smi: {cards.problem or '; '.join(cards.output.splitlines())}")
        check_libraries(stage)
    started = stage.nesy("start", ["selftest", "--only", "gemm", "--json"])
    if started.problem:
        stage.note_problems({"A first product": started.problem})
    else:
        stage.card = started.json()["device_detail"]
        stage.note(f"A first product is right on {stage.card}")
