"""Makes the workspace's virtualenv, which sees the packages of the interpreter that runs this."""

from __future__ import annotations

import glob
import os
import pkgutil
import re
import shlex
import site
import sys
import sysconfig
import venv
import zipfile
from typing import Any, Iterator

from . import redirect
from .distributions import Distribution, find_distributions, normalize
from .files import read, write
from .project import Project
from .workspace import Workspace

REDIRECT_MODULE = "_orch_redirect"


def main(settings: dict[str, Any]) -> None:
    workspace = Workspace(os.getcwd(), settings["folder"])
    projects = [Project.from_json(fields) for fields in settings["projects"]]
    folders = site_folders()
    distributions = find_distributions(folders)

    write(os.path.join(workspace.folder, ".gitignore"), "*\n")
    if not os.path.exists(workspace.python):
        venv.EnvBuilder(symlinks=True, clear=True).create(workspace.venv)
    redirects = replace_user_installs(workspace, settings["checkout"], projects, distributions)
    write_redirect(workspace, redirects)
    borrow_packages(workspace, folders)
    borrow_entry_points(workspace, distributions)
    borrow_other_programs(workspace)
    provide_pip(workspace, folders)
    for alias in settings["aliases"]:
        add_alias(workspace, alias)
    print("The workspace's virtualenv borrows the packages of", sys.executable)


def site_folders() -> list[str]:
    """The folders that hold this interpreter's packages, in the order in which it searches them."""
    known = set(site.getsitepackages())
    if site.ENABLE_USER_SITE:
        known.add(site.getusersitepackages())
    return [folder for folder in sys.path if folder in known]


def replace_user_installs(
    workspace: Workspace,
    checkout: str | None,
    projects: list[Project],
    distributions: list[Distribution],
) -> redirect.Settings:
    """Links each project that the user has installed, and plans how to avoid their install."""
    by_name = {normalize(project.name): project for project in projects}
    moves = [(checkout, workspace.root)] if checkout else []
    hidden, hidden_in, installed = set(), set(), []
    for distribution in distributions:
        origin = distribution.origin()
        project = by_name.get(distribution.name)
        if not project and checkout and origin and redirect.is_within(origin.folder, checkout):
            project = Project(os.path.relpath(origin.folder, checkout), distribution.name, ["src"])
        if not project or not os.path.isdir(workspace.folder_of(project)):
            continue
        if origin and origin.is_editable:
            # It may be of another clone, or of the main worktree.
            moves.append((origin.folder, workspace.folder_of(project)))
        else:
            site_folder = os.path.dirname(distribution.metadata)
            for module in distribution.modules():
                hidden.add(module)
                hidden_in.add(os.path.join(site_folder, *module.split(".")[:-1]))
        workspace.link(project)
        installed.append(project)
    workspace.record_user_installs(installed)
    return redirect.Settings(
        workspace=workspace.root,
        moves=moves,
        hidden=sorted(hidden),
        hidden_in=sorted(hidden_in),
        roots={name: workspace.source_roots(project) for name, project in by_name.items()},
    )


def write_redirect(workspace: Workspace, settings: redirect.Settings) -> None:
    """Writes a copy of `redirect.py` for the virtualenv, and one for every other interpreter."""
    source = pkgutil.get_data("orch_python", "redirect.py")
    assert source is not None
    module = f"{source.decode()}\n\nmain(Settings(**{vars(settings)!r}))\n"
    write(os.path.join(workspace.site_packages, f"{REDIRECT_MODULE}.py"), module)
    write(os.path.join(workspace.folder, "startup", "sitecustomize.py"), module)


def borrow_packages(workspace: Workspace, folders: list[str]) -> None:
    lines = folders + [line for folder in folders for line in pth_lines(folder)]
    lines = [line for line in lines if "_virtualenv" not in line.split()]
    lines.append(f"import {REDIRECT_MODULE}")
    # These files are read in the order of their names, and the workspace's own installs come first.
    write(os.path.join(workspace.site_packages, "~orch_borrowed.pth"), "\n".join(lines) + "\n")


def pth_lines(folder: str) -> Iterator[str]:
    """The lines of the `.pth` files in `folder`, changed to mean the same in any other folder."""
    for path in sorted(glob.glob(glob.escape(folder) + "/*.pth")):
        for line in read(path).splitlines():
            if line.startswith(("import ", "import\t")):
                yield line.replace("sys._getframe(1).f_locals['sitedir']", repr(folder))
            elif line.strip() and not line.startswith("#"):
                yield os.path.join(folder, line.rstrip())


def borrow_entry_points(workspace: Workspace, distributions: list[Distribution]) -> None:
    """Gives the programs of the borrowed packages counterparts that run in the virtualenv."""
    entry_points = {}
    for distribution in distributions:
        entry_points.update(distribution.console_scripts())
    for name in ("pip", "pip3", f"pip3.{sys.version_info.minor}"):
        entry_points[name] = "pip._internal.cli.main:main"
    for name, target in entry_points.items():
        if not workspace.has_program(name):
            workspace.write_entry_point(name, target)


def borrow_other_programs(workspace: Workspace) -> None:
    """Wraps the rest of the environment's programs, unless they are on PATH already."""
    folder = sysconfig.get_path("scripts")
    if folder in os.environ["PATH"].split(os.pathsep) or not os.path.isdir(folder):
        return
    for name in os.listdir(folder):
        path = os.path.join(folder, name)
        if workspace.has_program(name) or not (os.path.isfile(path) and os.access(path, os.X_OK)):
            continue
        with open(path, "rb") as file:
            is_python = re.match(rb"#!.*python", file.read(256))
        command = " ".join(map(shlex.quote, [workspace.python, path] if is_python else [path]))
        # Not a symlink, through which an installer could overwrite the user's file.
        write(workspace.program(name), f'#!/bin/sh\nexec {command} "$@"\n', 0o755)


def provide_pip(workspace: Workspace, folders: list[str]) -> None:
    """Environments that uv made have no pip. Unpacking Python's own is quicker than `ensurepip`."""
    if any(os.path.isdir(f"{folder}/pip") for folder in [*folders, workspace.site_packages]):
        return
    bundled = os.path.join(sysconfig.get_path("stdlib"), "ensurepip", "_bundled")
    of_system = sysconfig.get_config_var("WHEEL_PKG_DIR") or "/usr/share/python-wheels"
    wheels = glob.glob(f"{bundled}/pip-*.whl") + glob.glob(f"{of_system}/pip-*.whl")
    if wheels:
        with zipfile.ZipFile(wheels[0]) as wheel:
            wheel.extractall(workspace.site_packages)


def add_alias(workspace: Workspace, alias: str) -> None:
    """Links a path such as `.venv`, which the test command names, to the virtualenv."""
    parent = os.path.dirname(alias) or "."
    if not os.path.lexists(alias) and os.path.isdir(parent):
        os.symlink(os.path.relpath(workspace.venv, parent), alias)
