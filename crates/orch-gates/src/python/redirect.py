# Makes a Python process import the workspace's code where it would have imported the user's checkout.
# It is written into the workspace with SETTINGS before it, and runs when any interpreter starts there.
import glob
import os
import sys
from importlib.machinery import PathFinder


def is_within(path, folder):
    return (path + os.sep).startswith(folder + os.sep)


def in_workspace(path):
    """The workspace's counterpart of a path in the user's code. Any other path is returned as it is."""
    real = os.path.realpath(path)
    is_installed = {"site-packages", "dist-packages"} & set(real.split(os.sep))
    is_python_itself = is_within(real, os.path.realpath(sys.base_prefix) + "/lib")
    if not (is_installed or is_python_itself or is_within(real, SETTINGS["workspace"])):
        for theirs, ours in SETTINGS["moves"]:
            if is_within(real, theirs):
                return ours + real[len(theirs) :]
    return path


class Redirected:
    """Wraps the import hook of an editable install."""

    def __init__(self, finder):
        self.finder = finder

    def __getattr__(self, name):
        return getattr(self.finder, name)

    def find_spec(self, name, path=None, target=None):
        spec = self.finder.find_spec(name, path, target)
        if spec is None or not spec.has_location or in_workspace(spec.origin) == spec.origin:
            return spec
        from importlib.util import spec_from_file_location

        origin = in_workspace(spec.origin)
        return spec_from_file_location(name, origin) if os.path.exists(origin) else None


class WithoutProject:
    """Finds the modules of one folder, but for those of an installed copy of the project."""

    def __init__(self, finder):
        self.finder = finder

    def __getattr__(self, name):
        return getattr(self.finder, name)

    def find_spec(self, name, target=None):
        return None if name in SETTINGS["hidden"] else self.finder.find_spec(name, target)


def redirect_hooks():
    for index, finder in enumerate(sys.meta_path):
        module = getattr(finder, "__module__", "")
        if "editable" in module.lower() and not isinstance(finder, Redirected):
            sys.meta_path[index] = Redirected(finder)
            # setuptools keeps the folders of namespace packages apart from its finder.
            for folders in getattr(sys.modules[module], "NAMESPACES", {}).values():
                folders[:] = map(in_workspace, folders)
            mapping = getattr(sys.modules[module], "MAPPING", {})
            mapping.update({name: in_workspace(path) for name, path in mapping.items()})


def hide_copies():
    """Hides the project's installed copy, in each folder that holds one or holds its namespace."""
    others = list(sys.path_hooks)

    def hook(folder):
        if folder in SETTINGS["hidden_in"]:
            for other in others:
                try:
                    return WithoutProject(other(folder))
                except ImportError:
                    pass
        raise ImportError(folder)

    if SETTINGS["hidden"]:
        import pkgutil

        listing = pkgutil.iter_importer_modules
        listing.register(WithoutProject, lambda it, prefix="": listing(it.finder, prefix))
        sys.path_hooks.insert(0, hook)
        for folder in SETTINGS["hidden_in"]:
            sys.path_importer_cache.pop(folder, None)


def outrank_copies():
    """In an interpreter that is not the workspace's, puts the work before a copy of the checkout."""
    for index, folder in enumerate(sys.path):
        for name, roots in SETTINGS["roots"].items():
            for record in glob.glob(glob.escape(folder) + "/" + name + "-*/direct_url.json"):
                with open(record) as text:
                    origin = text.read()
                if any(theirs in origin for theirs, _ in SETTINGS["moves"]):
                    sys.path[index:index] = roots
                    return


def run_next_sitecustomize():
    here = os.path.dirname(os.path.realpath(__file__))
    spec = PathFinder.find_spec(__name__, [it for it in sys.path if os.path.realpath(it) != here])
    if spec:
        from importlib.util import module_from_spec

        spec.loader.exec_module(module_from_spec(spec))


sys.path[:] = map(in_workspace, sys.path)
redirect_hooks()
if __name__ == "sitecustomize":
    if not is_within(os.path.realpath(sys.prefix), SETTINGS["workspace"]):
        outrank_copies()
    run_next_sitecustomize()
else:
    hide_copies()
