"""The user's installs of the workspace's projects."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace

from .dependencies import Declared, names
from .distributions import Distribution, normalize
from .files import read
from .project import Project
from .redirect import is_within
from .workspace import Workspace

MANIFESTS = ("pyproject.toml", "setup.cfg", "setup.py")


@dataclass(frozen=True)
class UserInstall:
    distribution: Distribution
    project: Project

    def declared(self, in_checkout: dict[str, Declared]) -> set[str]:
        """The packages that it requires, as far as the workspace would show that it still does."""
        required = names(self.distribution.requirements())
        if self.project.is_static:
            return required
        # A build script may take its requirements from anywhere.
        theirs = in_checkout.get(self.project.dir)
        return required & names(theirs.words if theirs else [])


def find_user_installs(
    workspace: Workspace,
    checkout: str | None,
    projects: list[Project],
    in_checkout: dict[str, Declared],
    distributions: list[Distribution],
) -> list[UserInstall]:
    """Knows a project by its name, by its name in the checkout, or by its folder there."""
    by_dir = {project.dir: project for project in projects}
    by_name = {normalize(it.name): by_dir[at] for at, it in in_checkout.items() if at in by_dir}
    by_name.update({normalize(project.name): project for project in projects})
    installs = []
    for distribution in distributions:
        origin = distribution.origin()
        project = by_name.get(distribution.name)
        if not project and checkout and origin and is_within(origin.folder, checkout):
            folder = origin.folder[len(checkout) + 1 :]
            project = by_dir.get(folder) or Project(folder, distribution.name, ["src"])
        if project and os.path.isdir(workspace.folder_of(project)):
            project = complete(project, distribution, workspace, checkout)
            installs.append(UserInstall(distribution, project))
    return installs


def complete(
    project: Project, distribution: Distribution, workspace: Workspace, checkout: str | None
) -> Project:
    """Fills in from the user's install what only a build could tell."""
    project = replace(
        project,
        name=project.name or distribution.name,
        version=project.version or distribution.version(),
    )
    paths = [os.path.join(project.dir, name) for name in MANIFESTS]
    is_unchanged = checkout and all(
        read(os.path.join(checkout, path)) == read(os.path.join(workspace.root, path))
        for path in paths
    )
    if project.entry_points is None and is_unchanged:
        return replace(project, name=distribution.name, entry_points=distribution.entry_points())
    return project
