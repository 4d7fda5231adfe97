"""Finds the borrowed packages that the project used to declare, and no longer needs."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Iterable

from .distributions import Distribution, normalize

REQUIREMENT = re.compile(r"\s*(?P<name>\w[\w.-]*)\s*(?:\[(?P<extras>[^]]*)\])?")
EXTRA_MARKER = re.compile(r"""\bextra\s*==\s*["']([^"']+)""")


@dataclass(frozen=True)
class Declared:
    """What the manifests of one folder say. `declared.rs` describes each field."""

    name: str
    requirements: list[str]
    words: list[str]


def names(requirements: Iterable[str]) -> set[str]:
    matches = map(REQUIREMENT.match, requirements)
    return {normalize(match["name"]) for match in matches if match}


def needed_by(requirements: Iterable[str], distributions: list[Distribution]) -> set[str]:
    """The packages that `requirements` name, and all that those require, on any platform."""
    by_name = {distribution.name: distribution for distribution in distributions}
    seen: set[tuple[str, str]] = set()
    pending = list(requirements)
    while pending:
        match = REQUIREMENT.match(pending.pop())
        if not match:
            continue
        name = normalize(match["name"])
        for extra in {"", *map(normalize, re.findall(r"[\w.-]+", match["extras"] or ""))}:
            if (name, extra) not in seen and name in by_name:
                pending += [it for it in by_name[name].requirements() if extra in extras_of(it)]
            seen.add((name, extra))
    return {name for name, _ in seen}


def extras_of(requirement: str) -> list[str]:
    """The extras that ask for a requirement. The empty one stands for the package itself."""
    return [normalize(extra) for extra in EXTRA_MARKER.findall(requirement)] or [""]


def find_dropped(
    before: set[str], now: list[Declared], tools: list[str], borrowed: list[Distribution]
) -> list[Distribution]:
    """The packages named in `before` that neither the manifests nor the test `tools` need."""
    wanted = [it for declared in now for it in declared.requirements + declared.words]
    # pytest loads every plugin that it finds, so one that stays must go on working.
    plugins = [it.name for it in borrowed if "pytest11" in it.entry_points()]
    needed = needed_by([*wanted, *tools, *(set(plugins) - before)], borrowed)
    return [it for it in borrowed if it.name in before - needed]
