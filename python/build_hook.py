"""For pip: builds the library and the program with make, and puts them into the wheel."""

import os
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

NATIVE_FILES = ("nesy", "libnesy.so.0", "libnesy-cuda.so", "libnesy-hdf5.so")


def _make(root: Path) -> None:
    more = [] if shutil.which("make") else ["make:make"]
    if subprocess.run([root / "tools/setup.sh", "--check", *more]).returncode != 0:
        raise SystemExit("nesy cannot be built without the packages above")
    jobs = os.environ.get("JOBS") or len(os.sched_getaffinity(0))
    if subprocess.run(["make", "-C", root, "BUILD=build", f"-j{jobs}", "all"]).returncode != 0:
        raise SystemExit("make has failed; its messages are above")


class BuildHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        self.scratch = tempfile.TemporaryDirectory()
        if self.target_name == "sdist":
            if not (root / "COMMIT").exists():
                commit = Path(self.scratch.name, "COMMIT")
                commit.write_bytes(subprocess.check_output(root / "tools/commit.sh"))
                build_data["force_include"][str(commit)] = "COMMIT"
            return
        _make(root)
        # ctypes needs no particular Python.
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data.update(pure_python=False, tag=f"py3-none-{platform}")
        for name in NATIVE_FILES:
            if version != "editable" and (root / "build" / name).exists():
                build_data["force_include"][str(root / "build" / name)] = f"nesy/native/{name}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
