"""Makes Python import the workspace's code where it would have imported the user's checkout.

`borrow` copies this file into the workspace and appends a call of `main`. The copy runs whenever an
interpreter starts there, so it uses no other module of this package and keeps its imports few.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False  # Type checkers take this as true, and `typing` is slow to import.
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import ModuleType

    from _typeshed.importlib import MetaPathFinderProtocol, PathEntryFinderProtocol


class Settings:
    """Where the user's code is, and what replaces it.

    Attributes:
        workspace: The workspace's folder.
        moves: Each folder of the user's code, with its counterpart in the workspace.
        hidden: The modules of the project's installed copies.
        hidden_in: The folders that hold those modules.
        roots: The workspace's source folders for each project, by its normalized name.
    """

    def __init__(
        self,
        workspace: str,
        moves: list[tuple[str, str]],
        hidden: list[str],
        hidden_in: list[str],
        roots: dict[str, list[str]],
    ) -> None:
        self.workspace = workspace
        self.moves = moves
        self.hidden = hidden
        self.hidden_in = hidden_in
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
    elif settings.hidden:
        hide_copies(settings)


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


class HidingFinder:
    """Finds the modules of one folder, but for the hidden ones."""

    def __init__(self, finder: PathEntryFinderProtocol, hidden: list[str]) -> None:
        self.finder = finder
        self.hidden = hidden

    def __getattr__(self, name: str) -> object:
        return getattr(self.finder, name)

    def find_spec(self, name: str, target: ModuleType | None = None) -> ModuleSpec | None:
        return None if name in self.hidden else self.finder.find_spec(name, target)


def hide_copies(settings: Settings) -> None:
    """Hides the project's installed copy, in each folder that holds one or holds its namespace."""
    import pkgutil

    other_hooks = list(sys.path_hooks)

    def hook(folder: str) -> HidingFinder:
        if folder in settings.hidden_in:
            for other_hook in other_hooks:
                try:
                    return HidingFinder(other_hook(folder), settings.hidden)
                except ImportError:
                    pass
        raise ImportError(folder)

    # `pkgutil.iter_modules` chooses by the finder's class, through a function that has no stub.
    list_modules = pkgutil.iter_importer_modules  # type: ignore[attr-defined]
    list_modules.register(HidingFinder, lambda it, prefix="": list_modules(it.finder, prefix))
    sys.path_hooks.insert(0, hook)
    for folder in settings.hidden_in:
        sys.path_importer_cache.pop(folder, None)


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
