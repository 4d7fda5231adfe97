"""Installs what a project declares and the user's environment lacks. It runs in the virtualenv."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from typing import Any, Iterator

from .dependencies import needed_by
from .distributions import Distribution, find_distributions, normalize
from .files import read
from .markers import applies_here
from .project import Project, Requirements
from .workspace import Workspace

OFFLINE = re.compile(r"NewConnectionError|NameResolutionError|ProxyError|ConnectTimeoutError")
BACKEND_MISSING = re.compile(r"(?i)installing (build|backend) dependencies.*error")

COMMENT = re.compile(r"(^|\s)#.*")
OTHER_FILE = re.compile(r"(?P<option>-r|--requirement|-c|--constraint)[ =]*(?P<path>[^:]+)")
PROJECT_ITSELF = re.compile(r"(?:(?:-e|--editable)[ =]*)?\./?(?:\[(?P<extras>.*)\])?")


class PipError(Exception):
    def __init__(self, *, is_offline: bool, lacks_build_tools: bool) -> None:
        super().__init__()
        self.is_offline = is_offline
        self.lacks_build_tools = lacks_build_tools


def main(settings: dict[str, Any]) -> None:
    workspace = Workspace(os.getcwd(), settings["folder"])
    project = Project.from_json(settings["project"])
    for name in ("PIP_PREFIX", "PIP_ROOT", "PIP_TARGET"):
        os.environ.pop(name, None)
    os.chdir(workspace.folder_of(project))
    try:
        for requirements in project.requirements:
            install_requirements(workspace, project, requirements)
        if project.build_requires:
            install_project(workspace, project)
        install_hidden_requirements(workspace)
    except PipError:
        sys.exit("error: pip could not install what the project declares")


def install_requirements(workspace: Workspace, project: Project, group: Requirements) -> None:
    lines = [line for path in group.files for line in requirement_lines(path, project)]
    lines += group.packages
    if not lines or (not has_pip() and are_installed(lines)):
        return
    with tempfile.NamedTemporaryFile("w", suffix=".txt", encoding="utf-8") as file:
        file.write("\n".join(lines))
        file.flush()
        try:
            pip_install(workspace, "-r", file.name)
        except PipError as error:
            if group.is_essential or not error.is_offline:
                raise
            print("The package index is out of reach. The tests may not need these packages.")


def install_project(workspace: Workspace, project: Project) -> None:
    is_linked = workspace.user_has_installed(project)
    has_backend = has_pip() and are_installed(project.build_requires)
    if is_linked and project.is_plain and not has_backend:
        return
    extras = ",".join(project.test_extras)
    target = ["--no-deps", "-e", "."] if project.is_static else ["-e", f".[{extras}]"]
    if has_backend:
        try:
            pip_install(workspace, "--no-build-isolation", *target)
            return
        except PipError:
            print("The installed build tools may be too old. Trying again with fresh ones.")
    try:
        pip_install(workspace, *target)
    except PipError as error:
        if error.is_offline and error.lacks_build_tools:
            print("The project cannot be built offline, so it is imported from its sources.")
            if not is_linked:
                workspace.link(project)
        elif is_linked or project.is_package:
            raise


def install_hidden_requirements(workspace: Workspace) -> None:
    """A new package may need a dropped one, which pip before Python 3.11 takes as installed."""
    added = {it.name for it in find_distributions([workspace.site_packages])}
    hidden = workspace.dropped() - added
    missing = hidden and hidden & needed_by(added, installed_distributions(), applies_here)
    if missing:
        pip_install(workspace, "--ignore-installed", "--no-deps", *sorted(missing))


def requirement_lines(path: str, project: Project, seen: tuple[str, ...] = ()) -> Iterator[str]:
    """A requirements file with those that it includes, and without the project itself."""
    if not os.path.isfile(path):
        sys.exit(f"error: the requirements file {path} does not exist")
    for raw_line in read(path).replace("\\\n", " ").splitlines():
        line = COMMENT.sub("", raw_line).strip()
        other = OTHER_FILE.fullmatch(line)
        itself = PROJECT_ITSELF.fullmatch(line)
        if other:
            named = os.path.abspath(os.path.join(os.path.dirname(path), other["path"]))
            if other["option"] in ("-c", "--constraint"):
                yield f"-c {shlex.quote(named)}"
            elif named not in seen:
                yield from requirement_lines(named, project, (*seen, named))
        elif itself:
            for extra in (itself["extras"] or "").split(","):
                yield from project.extras.get(extra.strip(), [])
        elif line:
            yield line


def are_installed(requirements: list[str]) -> bool:
    """Whether some version of each is. Only pip can say whether that is the right one."""
    installed = {distribution.name for distribution in installed_distributions()}
    names = (re.split(r"[^\w.-]", requirement)[0] for requirement in requirements)
    return all(normalize(name) in installed for name in names)


def installed_distributions() -> list[Distribution]:
    return find_distributions([folder for folder in sys.path if os.path.isdir(folder)])


def has_pip() -> bool:
    return find_spec("pip") is not None


def pip_install(workspace: Workspace, *arguments: str) -> None:
    if not has_pip():
        print("This Python has no pip. Install it, as with `apt install python3-venv`.")
        raise PipError(is_offline=True, lacks_build_tools=True)
    options = ["--disable-pip-version-check", "--no-input", "--retries", "1"]
    # The user's settings for pip must not send a package anywhere else.
    command = [workspace.python, "-m", "pip", "install", "--no-user", *options, *arguments]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    output = done.stdout.decode(errors="replace")
    print("$ pip install", *arguments, f"\n{output}", flush=True)
    if done.returncode:
        raise PipError(
            is_offline=bool(OFFLINE.search(output) or os.environ.get("PIP_NO_INDEX")),
            lacks_build_tools=bool(BACKEND_MISSING.search(output)),
        )
