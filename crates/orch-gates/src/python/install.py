# Installs into the workspace's virtualenv what a project declares and the user's environment lacks.
import tempfile
from importlib.util import find_spec

OFFLINE = re.compile(r"NewConnectionError|NameResolutionError|ProxyError|ConnectTimeoutError")
BACKEND_MISSING = re.compile(r"(?i)installing (build|backend) dependencies.*error")


class Failed(Exception):
    def __init__(self, output):
        self.output = output
        self.is_offline = bool(OFFLINE.search(output) or os.environ.get("PIP_NO_INDEX"))


def pip(*arguments):
    if not find_spec("pip"):
        print("This Python has no pip. Install it, as with `apt install python3-venv`.")
        raise Failed("NewConnectionError")
    options = ["--disable-pip-version-check", "--no-input", "--retries", "1"]
    # The user's settings for pip must not send a package anywhere else.
    command = [PYTHON, "-m", "pip", "install", "--no-user", *options, *arguments]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    output = done.stdout.decode(errors="replace")
    print("$ pip install", *arguments, "\n" + output, flush=True)
    if done.returncode:
        raise Failed(output)


def lines_of(path, seen=()):
    """A requirements file with those that it includes, and without the project itself."""
    if not os.path.isfile(path):
        sys.exit("error: the requirements file %s does not exist" % path)
    for line in read(path).replace("\\\n", " ").splitlines():
        line = re.sub(r"(^|\s)#.*", "", line).strip()
        other = re.match(r"(-r|--requirement|-c|--constraint)[ =]*([^:]+)$", line)
        itself = re.match(r"(?:(?:-e|--editable)[ =]*)?\./?(?:\[(.*)\])?$", line)
        if other:
            named = os.path.abspath(os.path.join(os.path.dirname(path), other.group(2)))
            if other.group(1) in ("-c", "--constraint"):
                yield "-c " + shlex.quote(named)
            elif named not in seen:
                yield from lines_of(named, (*seen, named))
        elif itself:
            for extra in (itself.group(1) or "").split(","):
                yield from project["extras"].get(extra.strip(), [])
        elif line:
            yield line


def is_installed(requirement):
    """Whether some version of it is. Only pip can say whether that is the right one."""
    name = normal(re.match(r"[\w.-]*", requirement).group())
    entries = (it for folder in sys.path if os.path.isdir(folder) for it in os.listdir(folder))
    return any(it.endswith("-info") and normal(it.split("-")[0]) == name for it in entries)


def install(requirements, is_essential):
    if not requirements or (not find_spec("pip") and all(map(is_installed, requirements))):
        return
    with tempfile.NamedTemporaryFile("w", suffix=".txt", encoding="utf-8") as file:
        file.write("\n".join(requirements))
        file.flush()
        try:
            pip("-r", file.name)
        except Failed as failure:
            if is_essential or not failure.is_offline:
                raise
            print("The package index is out of reach. The tests may not need these packages.")


def install_project():
    user_has_it = os.path.normpath(project["dir"]) in json.loads(read(HOME + "/installed.json"))
    has_backend = find_spec("pip") and all(map(is_installed, project["build_requires"]))
    if user_has_it and project["is_plain"] and not has_backend:
        return
    extras = ",".join(project["test_extras"])
    target = ["--no-deps", "-e", "."] if project["is_static"] else ["-e", ".[%s]" % extras]
    if has_backend:
        try:
            return pip("--no-build-isolation", *target)
        except Failed:
            print("The installed build tools may be too old. Trying again with fresh ones.")
    try:
        pip(*target)
    except Failed as failure:
        if failure.is_offline and (BACKEND_MISSING.search(failure.output) or not find_spec("pip")):
            print("The project cannot be built offline, so it is imported from its sources.")
            link(project)
        elif user_has_it or project["is_package"]:
            raise


for name in ("PIP_PREFIX", "PIP_ROOT", "PIP_TARGET"):
    os.environ.pop(name, None)
project = SETTINGS["project"]
os.chdir(project["dir"] or ".")
try:
    for group in project["requirements"]:
        from_files = [line for path in group["files"] for line in lines_of(path)]
        install(from_files + group["packages"], group["is_essential"])
    if project["build_requires"]:
        install_project()
except Failed:
    sys.exit("error: pip could not install what the project declares")
