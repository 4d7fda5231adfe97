"""Evaluates environment markers, with the `packaging` library that pip carries."""

from __future__ import annotations

import glob
import os
import re
import sys
import sysconfig
from functools import lru_cache
from importlib import import_module
from typing import Any

EXTRA_MARKER = re.compile(r"""\bextra\s*==\s*["']([^"']+)""")
# In a requirements file, options such as `--hash` may follow the marker.
MARKER = re.compile(r";(.*?)(?:\s--|\\|$)")


def applies_here(requirement: str) -> bool:
    """Whether its marker holds for this interpreter. One that cannot be evaluated does."""
    marker = MARKER.search(requirement)
    library = marker and marker_library()
    if not marker or not library:
        return True
    extras = EXTRA_MARKER.findall(requirement) or [""]
    try:
        return any(library.Marker(marker[1].strip()).evaluate({"extra": it}) for it in extras)
    except ValueError:
        return True


@lru_cache(maxsize=None)
def marker_library() -> Any:
    path = list(sys.path)
    sys.path += pip_wheels()
    try:
        return import_module("pip._vendor.packaging.markers")
    except ImportError:
        return None
    finally:
        sys.path[:] = path


def pip_wheels() -> list[str]:
    """The copies of pip that come with this Python."""
    bundled = os.path.join(sysconfig.get_path("stdlib"), "ensurepip", "_bundled")
    of_system = sysconfig.get_config_var("WHEEL_PKG_DIR") or "/usr/share/python-wheels"
    return glob.glob(f"{bundled}/pip-*.whl") + glob.glob(f"{of_system}/pip-*.whl")
