# What both of orch's Python set-up steps start with. Their settings come as JSON on stdin.
# All of it runs on Python 3.6, with nothing but the standard library.
import sys

# With `-c`, the project's own files could stand in for the standard library's.
sys.path[:] = [folder for folder in sys.path if folder]

import glob, json, os, re, shlex, subprocess, sysconfig

TEXT = os.environ.pop("ORCH_PYTHON_SETTINGS", None) or sys.stdin.buffer.read().decode()
SETTINGS = json.loads(TEXT)
WORKSPACE = os.getcwd()
HOME = os.path.join(WORKSPACE, SETTINGS["folder"])
VENV = os.path.join(HOME, "venv")
PYTHON = os.path.join(VENV, "bin", "python")


def read(path):
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def write(path, text, mode=0o644):
    """Leaves a file alone if it has this text, so that a second run changes nothing."""
    if read(path) != text:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "w", encoding="utf-8") as file:
            file.write(text)
        os.chmod(path, mode)


def normal(name):
    return re.sub(r"[-_.]+", "_", name).lower()


def site_packages():
    return glob.glob(glob.escape(VENV) + "/lib/*/site-packages")[0]


def source_roots(project):
    """The folders from which a project's packages are imported."""
    top = os.path.normpath(os.path.join(WORKSPACE, project["dir"]))
    roots = [os.path.normpath(os.path.join(top, root)) for root in project["roots"]]
    return [root for root in roots if os.path.isdir(root)] or [top]


def write_python_script(name, body):
    # A `#!` line could not hold a long path, or one with a space.
    start = "#!/bin/sh\n'''exec' %s \"$0\" \"$@\"\n' '''\n" % shlex.quote(PYTHON)
    write(os.path.join(VENV, "bin", name), start + body, 0o755)


def write_entry_point(name, target):
    module, _, function = target.split("[")[0].replace(" ", "").partition(":")
    body = "import sys\nfrom %s import %s\nif __name__ == '__main__':\n    sys.exit(%s())\n"
    write_python_script(name, body % (module, function.split(".")[0], function))


def link(project):
    """Does what an editable install would, for a project that needs no build."""
    path = os.path.join(site_packages(), "__orch_%s.pth" % normal(project["name"]))
    write(path, "".join(root + "\n" for root in source_roots(project)))
    for name, target in project["scripts"].items():
        write_entry_point(name, target)


