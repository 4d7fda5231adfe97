"""Makes Python import the workspace's code where it would have imported the user's checkout.

`borrow` copies this file into the workspace and appends a call of `main`. The copy runs whenever an
interpreter starts there, so it uses no other module of this package and keeps its imports few.
"""

from __future__ import annotations

import os
import sys
from importlib import machinery
from importlib.machinery import FileFinder, ModuleSpec, PathFinder

TYPE_CHECKING = False  # Type checkers take this as true, and `typing` is slow to import.
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from types import ModuleType

    from _typeshed.importlib import MetaPathFinderProtocol


class Settings:
    """Where the user's code is, and what replaces it.

    Attributes:
        workspace: The workspace's folder.
        moves: Each folder of the user's code, with its counterpart in the workspace.
        hidden: The modules of the project's installed copies, and of dropped packages.
        hidden_in: The folders that hold those modules.
        hidden_metadata: The metadata of the project's installs, and of dropped packages.
        roots: The workspace's source folders for each project, by its normalized name.
    """

    def __init__(
        self,
        workspace: str,
        moves: list[tuple[str, str]],
        hidden: list[str],
        hidden_in: list[str],
        hidden_metadata: list[str],
        roots: dict[str, list[str]],
    ) -> None:
        self.workspace = workspace
        self.moves = moves
        self.hidden = hidden
        self.hidden_in = hidden_in
        self.hidden_metadata = hidden_metadata
        self.roots = roots

    def in_workspace(self, path: str) -> str:
        """The counterpart of a path in the user's code. Any other path is returned as it is."""
        real = os.path.realpath(path)
        is_installed = {"site-packages", "dist-packages"} & set(real.split(os.sep))
        is_python_itself = is_within(real, os.path.realpath(sys.base_prefix) + "/lib")
        if not (is_installed or is_python_itself or is_within(real, self.workspace)):
            for theirs, ours in self.moves:
                if is_within(real, theirs):
                    return ours + real[len(theirs) :]
        return path


def main(settings: Settings) -> None:
    """Runs once from the virtualenv's `.pth` file, and in any interpreter as `sitecustomize`."""
    sys.path[:] = map(settings.in_workspace, sys.path)
    redirect_editable_hooks(settings)
    if __name__ == "sitecustomize":
        if not is_within(os.path.realpath(sys.prefix), settings.workspace):
            put_sources_before_copies(settings)
        run_next_sitecustomize()
    elif settings.hidden_metadata:
        hide_modules(settings)
        hide_metadata(settings)


def is_within(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder + os.sep)


class RedirectingFinder:
    """Wraps the import hook of an editable install."""

    def __init__(self, finder: MetaPathFinderProtocol, settings: Settings) -> None:
        self.finder = finder
        self.settings = settings

    def __getattr__(self, name: str) -> object:
        return getattr(self.finder, name)

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = self.finder.find_spec(name, path, target)
        if spec is None or spec.origin is None or not spec.has_location:
            return spec
        origin = self.settings.in_workspace(spec.origin)
        if origin == spec.origin:
            return spec
        from importlib.util import spec_from_file_location

        return spec_from_file_location(name, origin) if os.path.exists(origin) else None


def redirect_editable_hooks(settings: Settings) -> None:
    for index, finder in enumerate(sys.meta_path):
        module_name = getattr(finder, "__module__", "")
        if "editable" in module_name.lower():
            sys.meta_path[index] = RedirectingFinder(finder, settings)
            # setuptools keeps the folders of namespace packages apart from its finder.
            module = sys.modules[module_name]
            for folders in getattr(module, "NAMESPACES", {}).values():
                folders[:] = map(settings.in_workspace, folders)
            mapping = getattr(module, "MAPPING", {})
            mapping.update({name: settings.in_workspace(path) for name, path in mapping.items()})


class HidingFinder(FileFinder):
    """Finds the modules of one folder, but for the hidden ones.

    `pkgutil` and `pkg_resources` look into a folder only if its finder is a `FileFinder`.
    """

    def __init__(self, folder: str, hidden: list[str]) -> None:
        super().__init__(
            folder,
            (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
            (machinery.SourceFileLoader, machinery.SOURCE_SUFFIXES),
            (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
        )
        self.hidden = hidden

    def find_spec(self, fullname: str, target: ModuleType | None = None) -> ModuleSpec | None:
        return None if fullname in self.hidden else super().find_spec(fullname, target)


def hide_modules(settings: Settings) -> None:
    """Hides modules in each folder that holds one or holds its namespace."""

    def hook(folder: str) -> HidingFinder:
        if folder not in settings.hidden_in:
            raise ImportError(folder)
        return HidingFinder(folder, settings.hidden)

    sys.path_hooks.insert(0, hook)
    for folder in settings.hidden_in:
        sys.path_importer_cache.pop(folder, None)


def hide_metadata(settings: Settings) -> None:
    """Hides packages from `importlib.metadata`, which Python 3.7 lacks."""
    find_all = getattr(PathFinder, "find_distributions", None)
    if find_all is None:
        return

    def find_visible(*args: object, **kwargs: object) -> Iterator[object]:
        for distribution in find_all(*args, **kwargs):
            if str(getattr(distribution, "_path", "")) not in settings.hidden_metadata:
                yield distribution

    PathFinder.find_distributions = staticmethod(find_visible)  # type: ignore[assignment,method-assign]


def put_sources_before_copies(settings: Settings) -> None:
    """For an interpreter that is not the workspace's, and has a copy of the checkout installed."""
    import glob

    for index, folder in enumerate(sys.path):
        for name, roots in settings.roots.items():
            for path in glob.glob(f"{glob.escape(folder)}/{name}-*/direct_url.json"):
                with open(path) as file:
                    origin = file.read()
                if any(theirs in origin for theirs, _ in settings.moves):
                    sys.path[index:index] = roots
                    return


def run_next_sitecustomize() -> None:
    """Runs the `sitecustomize` that Python would have found without this one."""
    here = os.path.dirname(os.path.realpath(__file__))
    elsewhere = [folder for folder in sys.path if os.path.realpath(folder) != here]
    spec = PathFinder.find_spec(__name__, elsewhere)
    if spec and spec.loader:
        from importlib.util import module_from_spec

        spec.loader.exec_module(module_from_spec(spec))
