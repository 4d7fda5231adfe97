"""What a project declares. `project.rs` reads it, and describes each field."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Requirements:
    files: list[str]
    packages: list[str]
    is_essential: bool


@dataclass(frozen=True)
class Project:
    dir: str
    name: str
    roots: list[str]
    version: str = ""
    summary: str = ""
    entry_points: dict[str, dict[str, str]] | None = None
    extras: dict[str, list[str]] = field(default_factory=dict)
    test_extras: list[str] = field(default_factory=list)
    requirements: list[Requirements] = field(default_factory=list)
    build_requires: list[str] = field(default_factory=list)
    is_package: bool = False
    is_static: bool = False
    is_plain: bool = False

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Project:
        requirements = [Requirements(**group) for group in fields["requirements"]]
        return cls(**{**fields, "requirements": requirements})
