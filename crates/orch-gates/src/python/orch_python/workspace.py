"""A workspace, and the files that set-up keeps in it."""

from __future__ import annotations

import glob
import json
import os
import shlex
import shutil
import venv

from .distributions import normalize, scripts_of
from .files import read, write
from .project import Project


class Workspace:
    def __init__(self, root: str, folder: str) -> None:
        self.root = root
        self.folder = os.path.join(root, folder)
        self.venv = os.path.join(self.folder, "venv")
        self.python = self.program("python")
        self._user_installs = os.path.join(self.folder, "installed.json")
        self._dropped = os.path.join(self.folder, "dropped.json")
        self.metadata = os.path.join(self.folder, "metadata")

    def create(self, inputs: str) -> None:
        """Makes the virtualenv. One that was made from other `inputs` is made again."""
        record = os.path.join(self.folder, "inputs.json")
        write(os.path.join(self.folder, ".gitignore"), "*\n")
        if not os.path.exists(self.python) or read(record) != inputs:
            venv.EnvBuilder(symlinks=True, clear=True).create(self.venv)
            shutil.rmtree(self.metadata, ignore_errors=True)
            os.makedirs(self.metadata)
            write(record, inputs)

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
        for name, target in scripts_of(project.entry_points or {}).items():
            self.write_entry_point(name, target)
        if project.name:
            self._write_metadata(project)

    def _write_metadata(self, project: Project) -> None:
        """It lies outside the virtualenv, so that a real install comes first."""
        version = project.version or "0"
        folder = os.path.join(self.metadata, f"{normalize(project.name)}-{version}.dist-info")
        headers = ["Metadata-Version: 2.1", f"Name: {project.name}", f"Version: {version}"]
        headers.append(f"Summary: {project.summary}")
        for group in project.requirements:
            headers += [f"Requires-Dist: {it}" for it in group.packages if group.is_essential]
        write(os.path.join(folder, "METADATA"), "\n".join(headers) + "\n")
        lines = []
        for name, entries in (project.entry_points or {}).items():
            lines += [f"[{name}]", *(f"{key} = {target}" for key, target in entries.items())]
        write(os.path.join(folder, "entry_points.txt"), "\n".join(lines) + "\n")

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

    def record_dropped(self, names: set[str]) -> None:
        """Tells the later steps which of the user's packages are hidden."""
        write(self._dropped, json.dumps(sorted(names)))

    def dropped(self) -> set[str]:
        return set(json.loads(read(self._dropped)))

    def user_has_installed(self, project: Project) -> bool:
        return os.path.normpath(project.dir) in json.loads(read(self._user_installs))
