"""Makes the workspace's virtualenv, which sees the packages of the interpreter that runs this."""

from __future__ import annotations

import glob
import json
import os
import pkgutil
import re
import shlex
import shutil
import site
import sys
import sysconfig
import zipfile
from typing import Any, Iterator

from . import redirect
from .dependencies import Declared, find_dropped, names
from .distributions import Distribution, find_distributions, normalize, scripts_of
from .files import read, write
from .markers import pip_wheels
from .project import Project
from .user_installs import UserInstall, find_user_installs
from .workspace import Workspace

REDIRECT_MODULE = "_orch_redirect"


def main(settings: dict[str, Any]) -> None:
    workspace = Workspace(os.getcwd(), settings["folder"])
    projects = [Project.from_json(fields) for fields in settings["projects"]]
    checkout = settings["checkout"]
    in_checkout = {at: Declared(**it) for at, it in settings["in_checkout"].items()}
    in_workspace = [Declared(**it) for it in settings["in_workspace"].values()]
    folders = site_folders()
    distributions = find_distributions(folders)

    installs = find_user_installs(workspace, checkout, projects, in_checkout, distributions)
    own = [install.distribution for install in installs]
    declared = names(it for theirs in in_checkout.values() for it in theirs.requirements)
    declared = declared.union(*(install.declared(in_checkout) for install in installs))
    others = [it for it in distributions if it not in own]
    installed = [it for theirs in in_checkout.values() for it in theirs.installed]
    dropped = find_dropped(declared, installed, in_workspace, settings["tools"], others)

    hidden = [it.metadata for it in own + dropped]
    workspace.create(json.dumps([settings["projects"], settings["in_workspace"], hidden]))
    for install in installs:
        workspace.link(install.project)
    workspace.record_user_installs([install.project for install in installs])
    workspace.record_dropped({it.name for it in dropped})
    write_redirect(workspace, plan_redirect(workspace, checkout, projects, installs, dropped))
    borrow_packages(workspace, folders, {path for it in dropped for path in it.pth_files()})
    borrow_entry_points(workspace, [it for it in others if it not in dropped])
    withheld = {name for it in own + dropped for name in it.programs()}
    borrow_other_programs(workspace, withheld)
    mask_programs(workspace, withheld)
    provide_pip(workspace, folders)
    for alias in settings["aliases"]:
        add_alias(workspace, alias)
    print("The workspace's virtualenv borrows the packages of", sys.executable)
    for distribution in dropped:
        print(f"It leaves out {distribution.name}, which the project no longer requires.")


def site_folders() -> list[str]:
    """The folders that hold this interpreter's packages, in the order in which it searches them."""
    known = set(site.getsitepackages())
    if site.ENABLE_USER_SITE:
        known.add(site.getusersitepackages())
    return [folder for folder in sys.path if folder in known]


def plan_redirect(
    workspace: Workspace,
    checkout: str | None,
    projects: list[Project],
    installs: list[UserInstall],
    dropped: list[Distribution],
) -> redirect.Settings:
    """Plans how to avoid the user's installs of the projects, and the dropped packages."""
    moves = [(checkout, workspace.root)] if checkout else []
    copies = list(dropped)
    for install in installs:
        origin = install.distribution.origin()
        if origin and origin.is_editable:
            # It may be of another clone, or of the main worktree.
            moves.append((origin.folder, workspace.folder_of(install.project)))
        else:
            copies.append(install.distribution)
    modules = [(it.folder, module) for it in copies for module in it.modules()]
    return redirect.Settings(
        workspace=workspace.root,
        moves=moves,
        hidden=sorted({module for _, module in modules}),
        hidden_in=sorted({os.path.join(at, *module.split(".")[:-1]) for at, module in modules}),
        hidden_metadata=[it.metadata for it in dropped + [it.distribution for it in installs]],
        roots={normalize(it.name): workspace.source_roots(it) for it in projects},
    )


def write_redirect(workspace: Workspace, settings: redirect.Settings) -> None:
    """Writes a copy of `redirect.py` for the virtualenv, and one for every other interpreter."""
    source = pkgutil.get_data("orch_python", "redirect.py")
    assert source is not None
    module = f"{source.decode()}\n\nmain(Settings(**{vars(settings)!r}))\n"
    write(os.path.join(workspace.site_packages, f"{REDIRECT_MODULE}.py"), module)
    write(os.path.join(workspace.folder, "startup", "sitecustomize.py"), module)


def borrow_packages(workspace: Workspace, folders: list[str], left_out: set[str]) -> None:
    lines = [workspace.metadata, *folders]
    lines += [line for folder in folders for line in pth_lines(folder, left_out)]
    lines = [line for line in lines if "_virtualenv" not in line.split()]
    lines.append(f"import {REDIRECT_MODULE}")
    # These files are read in the order of their names, and the workspace's own installs come first.
    write(os.path.join(workspace.site_packages, "~orch_borrowed.pth"), "\n".join(lines) + "\n")


def pth_lines(folder: str, left_out: set[str]) -> Iterator[str]:
    """The lines of the `.pth` files in `folder`, changed to mean the same in any other folder."""
    for path in sorted(set(glob.glob(glob.escape(folder) + "/*.pth")) - left_out):
        for line in read(path).splitlines():
            if line.startswith(("import ", "import\t")):
                yield line.replace("sys._getframe(1).f_locals['sitedir']", repr(folder))
            elif line.strip() and not line.startswith("#"):
                yield os.path.join(folder, line.rstrip())


def borrow_entry_points(workspace: Workspace, distributions: list[Distribution]) -> None:
    """Gives the programs of the borrowed packages counterparts that run in the virtualenv."""
    entry_points = {}
    for distribution in distributions:
        entry_points.update(scripts_of(distribution.entry_points()))
    for name in ("pip", "pip3", f"pip3.{sys.version_info.minor}"):
        entry_points[name] = "pip._internal.cli.main:main"
    for name, target in entry_points.items():
        if not workspace.has_program(name):
            workspace.write_entry_point(name, target)


def borrow_other_programs(workspace: Workspace, withheld: set[str]) -> None:
    """Wraps the rest of the environment's programs, unless they are on PATH already."""
    folder = sysconfig.get_path("scripts")
    if folder in os.environ["PATH"].split(os.pathsep) or not os.path.isdir(folder):
        return
    for name in set(os.listdir(folder)) - withheld:
        path = os.path.join(folder, name)
        if workspace.has_program(name) or not (os.path.isfile(path) and os.access(path, os.X_OK)):
            continue
        with open(path, "rb") as file:
            is_python = re.match(rb"#!.*python", file.read(256))
        command = " ".join(map(shlex.quote, [workspace.python, path] if is_python else [path]))
        # Not a symlink, through which an installer could overwrite the user's file.
        write(workspace.program(name), f'#!/bin/sh\nexec {command} "$@"\n', 0o755)


def mask_programs(workspace: Workspace, withheld: set[str]) -> None:
    """Keeps PATH from leading to a withheld program. Installing one replaces its mask."""
    for name in withheld:
        # Entry points and their shims are scripts, unlike most system programs of the same name.
        if not workspace.has_program(name) and read(shutil.which(name) or "").startswith("#!"):
            message = shlex.quote(f"{name}: the project no longer declares this program")
            write(workspace.program(name), f"#!/bin/sh\necho {message} >&2\nexit 127\n", 0o755)


def provide_pip(workspace: Workspace, folders: list[str]) -> None:
    """Environments that uv made have no pip. Unpacking Python's own is quicker than `ensurepip`."""
    if any(os.path.isdir(f"{folder}/pip") for folder in [*folders, workspace.site_packages]):
        return
    wheels = pip_wheels()
    if wheels:
        with zipfile.ZipFile(wheels[0]) as wheel:
            wheel.extractall(workspace.site_packages)


def add_alias(workspace: Workspace, alias: str) -> None:
    """Links a path such as `.venv`, which the test command names, to the virtualenv."""
    parent = os.path.dirname(alias) or "."
    if not os.path.lexists(alias) and os.path.isdir(parent):
        os.symlink(os.path.relpath(workspace.venv, parent), alias)
