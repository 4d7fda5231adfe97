"""The metadata of installed packages. Python 3.7 has no `importlib.metadata`."""

from __future__ import annotations

import configparser
import csv
import json
import os
import re
from dataclasses import dataclass
from urllib.parse import unquote, urlparse

from .files import read


def normalize(name: str) -> str:
    """A package's name, as the name of its metadata folder spells it."""
    return re.sub(r"[-_.]+", "_", name).lower()


@dataclass(frozen=True)
class Origin:
    """The folder that a package was installed from."""

    folder: str
    is_editable: bool


@dataclass(frozen=True)
class Distribution:
    name: str
    metadata: str

    def origin(self) -> Origin | None:
        if self.metadata.endswith(".egg-link"):
            lines = [*read(self.metadata).splitlines(), "."]
            return Origin(os.path.realpath(os.path.join(*lines[:2])), is_editable=True)
        record = json.loads(self._read("direct_url.json") or "{}")
        if "dir_info" not in record:
            return None
        folder = os.path.realpath(unquote(urlparse(record["url"]).path))
        return Origin(folder, is_editable=record["dir_info"].get("editable", False))

    def modules(self) -> set[str]:
        """Its outermost modules and packages, past any namespace."""
        files = [row[0] for row in csv.reader(self._read("RECORD").splitlines()) if row]
        if not files:
            return set(self._read("top_level.txt").split())
        code = [it for it in files if it.endswith((".py", ".so")) and not it.startswith("..")]
        packages = {os.path.dirname(path) for path in code if path.endswith("/__init__.py")}
        modules = set()
        for parts in (path.split("/") for path in code):
            depths = (n for n in range(1, len(parts)) if "/".join(parts[:n]) in packages)
            outermost = parts[: next(depths, len(parts))]
            modules.add(".".join(part.split(".")[0] for part in outermost))
        return modules

    def console_scripts(self) -> dict[str, str]:
        parser = _EntryPointsParser(delimiters="=", interpolation=None, strict=False)
        try:
            parser.read_string(self._read("entry_points.txt"))
            return dict(parser["console_scripts"])
        except (configparser.Error, KeyError):
            return {}

    def _read(self, name: str) -> str:
        return read(os.path.join(self.metadata, name))


def find_distributions(folders: list[str]) -> list[Distribution]:
    """The packages in `folders`. Of two with one name, the one that Python imports is last."""
    found = []
    for folder in reversed(folders):
        for entry in sorted(os.listdir(folder)):
            stem, extension = os.path.splitext(entry)
            if extension in (".dist-info", ".egg-info", ".egg-link"):
                name = normalize(stem.split("-")[0])
                found.append(Distribution(name, metadata=os.path.join(folder, entry)))
    return found


class _EntryPointsParser(configparser.ConfigParser):
    def optionxform(self, optionstr: str) -> str:
        """Keeps the case of a program's name."""
        return optionstr
