"""The metadata of installed packages. Python 3.7 has no `importlib.metadata`."""

from __future__ import annotations

import configparser
import csv
import glob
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

    @property
    def folder(self) -> str:
        return os.path.dirname(self.metadata)

    def version(self) -> str:
        return next(iter(self._headers("Version")), "")

    def requirements(self) -> list[str]:
        """What it requires, each with any marker, as in `six; extra == "old"`."""
        requirements, extra = self._headers("Requires-Dist"), ""
        for line in self._read("requires.txt").splitlines():
            if line.startswith("["):
                extra = line.strip("[]").split(":")[0]
            elif line:
                requirements.append(f"{line}; extra == '{extra}'" if extra else line)
        return requirements

    def programs(self) -> set[str]:
        files = [os.path.split(path) for path in self._files() if path.startswith("..")]
        installed = {name for folder, name in files if folder.endswith("/bin")}
        return installed.union(scripts_of(self.entry_points()))

    def pth_files(self) -> list[str]:
        return [os.path.join(self.folder, it) for it in self._files() if it.endswith(".pth")]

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
        files = self._files()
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

    def entry_points(self) -> dict[str, dict[str, str]]:
        parser = _EntryPointsParser(delimiters="=", interpolation=None, strict=False)
        try:
            parser.read_string(self._read("entry_points.txt"))
        except configparser.Error:
            return {}
        return {group: dict(parser[group]) for group in parser.sections()}

    def _files(self) -> list[str]:
        return [row[0] for row in csv.reader(self._read("RECORD").splitlines()) if row]

    def _headers(self, name: str) -> list[str]:
        headers = (self._read("METADATA") or self._read("PKG-INFO")).split("\n\n")[0]
        return re.findall(rf"(?m)^{name}: *(.*)", headers)

    def _read(self, name: str) -> str:
        folder = self.metadata
        if folder.endswith(".egg-link"):
            sources = glob.escape(read(folder).split("\n")[0])
            folder = next(glob.iglob(f"{sources}/*.egg-info"), folder)
        return read(os.path.join(folder, name))


def scripts_of(entry_points: dict[str, dict[str, str]]) -> dict[str, str]:
    """The entry points that are programs."""
    return {**entry_points.get("gui_scripts", {}), **entry_points.get("console_scripts", {})}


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
