"""Runs a set-up step of the `orch_python` package, whose sources come as JSON on stdin.

orch starts this with `python -c`. It also runs on Python 3.6, so as to find a newer one.
"""

# Imports must follow the change to `sys.path`, and Python 3.6 has no postponed annotations.
# ruff: noqa: E402, FA100

import sys

# With `-c`, the project's own files would come before the standard library.
while "" in sys.path:
    sys.path.remove("")

import json
import shutil
import subprocess
from importlib import import_module
from importlib.abc import SourceLoader
from importlib.machinery import ModuleSpec
from typing import Dict, Optional

OLDEST_SUPPORTED = 7  # Python 3.7


class MemoryImporter(SourceLoader):
    """Imports modules from a map of file names to sources."""

    def __init__(self, sources: Dict[str, str]) -> None:
        self.sources = sources

    def find_spec(
        self, name: str, path: object = None, target: object = None
    ) -> Optional[ModuleSpec]:
        filename = self.get_filename(name)
        if filename not in self.sources:
            return None
        spec = ModuleSpec(name, self, origin=filename, is_package=self.is_package(name))
        spec.has_location = True  # `pkgutil.get_data` needs a `__file__`.
        return spec

    def get_filename(self, name: str) -> str:
        stem = name.replace(".", "/")
        package = f"{stem}/__init__.py"
        return package if package in self.sources else f"{stem}.py"

    def get_data(self, path: str) -> bytes:
        return self.sources[path].encode()


def find_python(minimum: int) -> Optional[str]:
    """The oldest `python3.N` on PATH that works, where N is at least `minimum`."""
    for minor in range(minimum, minimum + 20):
        python = shutil.which(f"python3.{minor}")
        check = f"import sys; sys.exit(sys.version_info < (3, {minor}))"
        if python and subprocess.call([python, "-c", check], stderr=subprocess.DEVNULL) == 0:
            return python
    return None


def main() -> None:
    text = sys.stdin.buffer.read()
    request = json.loads(text)
    sources = request["sources"]

    minimum = max(request["minimum"] or 0, OLDEST_SUPPORTED)
    newer = find_python(minimum) if sys.version_info < (3, minimum) else None
    if newer:
        sys.exit(subprocess.run([newer, "-c", sources["loader.py"]], input=text).returncode)
    # A Python that is only too old for the project goes on, and its gates are unverified.
    if sys.version_info < (3, OLDEST_SUPPORTED):
        sys.exit(f"error: {sys.executable} is too old. Install Python 3.{minimum} or later.")

    sys.meta_path.insert(0, MemoryImporter(sources))
    import_module(f"orch_python.{request['step']}").main(request["settings"])


if __name__ == "__main__":
    main()
