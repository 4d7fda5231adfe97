"""A workspace, and the files that set-up keeps in it."""

from __future__ import annotations

import glob
import json
import os
import shlex

from .distributions import normalize
from .files import read, write
from .project import Project


class Workspace:
    def __init__(self, root: str, folder: str) -> None:
        self.root = root
        self.folder = os.path.join(root, folder)
        self.venv = os.path.join(self.folder, "venv")
        self.python = self.program("python")
        self._user_installs = os.path.join(self.folder, "installed.json")

    @property
    def site_packages(self) -> str:
        return glob.glob(glob.escape(self.venv) + "/lib/*/site-packages")[0]

    def program(self, name: str) -> str:
        return os.path.join(self.venv, "bin", name)

    def has_program(self, name: str) -> bool:
        return os.path.lexists(self.program(name))

    def folder_of(self, project: Project) -> str:
        return os.path.normpath(os.path.join(self.root, project.dir))

    def source_roots(self, project: Project) -> list[str]:
        """The folders from which a project's packages are imported."""
        top = self.folder_of(project)
        roots = [os.path.normpath(os.path.join(top, root)) for root in project.roots]
        return [root for root in roots if os.path.isdir(root)] or [top]

    def link(self, project: Project) -> None:
        """Does what an editable install would, for a project that needs no build."""
        path = os.path.join(self.site_packages, f"__orch_{normalize(project.name)}.pth")
        write(path, "".join(f"{root}\n" for root in self.source_roots(project)))
        for name, target in project.scripts.items():
            self.write_entry_point(name, target)

    def write_entry_point(self, name: str, target: str) -> None:
        """Writes a program that calls `target`, which has the form `module:function [extras]`."""
        module, _, function = target.split("[")[0].replace(" ", "").partition(":")
        # Both sh and Python read this. A `#!` line could not hold a long path, or one with a space.
        script = (
            "#!/bin/sh\n"
            f"'''exec' {shlex.quote(self.python)} \"$0\" \"$@\"\n"
            "' '''\n"
            "import sys\n"
            f"from {module} import {function.split('.')[0]}\n"
            "if __name__ == '__main__':\n"
            f"    sys.exit({function}())\n"
        )
        write(self.program(name), script, 0o755)

    def record_user_installs(self, projects: list[Project]) -> None:
        """Tells the later steps which projects the user's environment has."""
        write(self._user_installs, json.dumps([os.path.normpath(it.dir) for it in projects]))

    def user_has_installed(self, project: Project) -> bool:
        return os.path.normpath(project.dir) in json.loads(read(self._user_installs))
