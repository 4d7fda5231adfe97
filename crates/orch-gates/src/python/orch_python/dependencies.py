"""Finds the borrowed packages that the project used to declare, and no longer needs."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Callable, Iterable

from .distributions import Distribution, normalize
from .markers import EXTRA_MARKER, applies_here

REQUIREMENT = re.compile(r"\s*(?P<name>\w[\w.-]*)\s*(?:\[(?P<extras>[^]]*)\])?")


@dataclass(frozen=True)
class Declared:
    """What the manifests of one folder say. `declared.rs` describes each field."""

    name: str
    requirements: list[str]
    installed: list[str]
    words: list[str]


def names(requirements: Iterable[str]) -> set[str]:
    matches = map(REQUIREMENT.match, requirements)
    return {normalize(match["name"]) for match in matches if match}


def needed_by(
    requirements: Iterable[str],
    distributions: list[Distribution],
    applies: Callable[[str], bool] = lambda _: True,
) -> set[str]:
    """The packages that `requirements` name, and all that those require, where it `applies`."""
    by_name = {distribution.name: distribution for distribution in distributions}
    seen: set[tuple[str, str]] = set()
    pending = list(requirements)
    while pending:
        requirement = pending.pop()
        match = REQUIREMENT.match(requirement)
        if not match or not applies(requirement):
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
    declared: set[str],
    installed: list[str],
    now: list[Declared],
    tools: list[str],
    borrowed: list[Distribution],
) -> list[Distribution]:
    """The packages that were `declared` and no longer are, or `installed` and no longer are."""
    kept = [*tools, *(word for it in now for word in it.words)]
    # pytest loads every plugin that it finds, so one that stays must go on working.
    plugins = {it.name for it in borrowed if "pytest11" in it.entry_points()}
    wanted = [line for it in now for line in it.requirements]
    undeclared = declared - needed_by([*wanted, *kept, *(plugins - declared)], borrowed)

    before = needed_by(installed, borrowed, applies_here)
    unrelated = {it.name for it in borrowed} - before - undeclared
    wanted = [line for it in now for line in it.installed]
    after = needed_by([*wanted, *kept, *(plugins & unrelated)], borrowed, applies_here)
    # An indirect dependency stays if one of the user's other packages, such as a linter, needs it.
    shared = needed_by(unrelated, borrowed, applies_here) - names(installed)
    dropped = undeclared | (before - after - shared)
    return [it for it in borrowed if it.name in dropped]
