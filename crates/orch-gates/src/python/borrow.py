# Makes the workspace's virtualenv, which sees the packages of the interpreter that runs this.
import configparser, csv, shutil, site, venv, zipfile
from urllib.parse import unquote, urlparse


def switch_to_newer_python():
    """Runs this again with the oldest Python on PATH that suits the project, if there is one."""
    for minor in range(SETTINGS["minimum"][1], SETTINGS["minimum"][1] + 20):
        python = shutil.which("python3.%d" % minor)
        check = "import sys; sys.exit(sys.version_info < (3, %d))" % minor
        if python and subprocess.call([python, "-c", check], stderr=subprocess.DEVNULL) == 0:
            os.environ["ORCH_PYTHON_SETTINGS"] = TEXT
            os.execv(python, [python, "-c", SETTINGS["script"]])


def site_folders():
    user = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
    known = set(site.getsitepackages() + user)
    return [folder for folder in sys.path if folder in known]


def distributions(folders):
    """The name and the metadata folder of each installed package, the one that wins last."""
    for folder in reversed(folders):
        for entry in sorted(os.listdir(folder)):
            stem, kind = os.path.splitext(entry)
            if kind in (".dist-info", ".egg-info", ".egg-link"):
                yield normal(stem.split("-")[0]), os.path.join(folder, entry)


def origin_of(metadata):
    """The folder that a package was installed from, if any, and whether it is editable."""
    if metadata.endswith(".egg-link"):
        lines = read(metadata).splitlines() + ["."]
        return os.path.realpath(os.path.join(lines[0], lines[1])), True
    record = json.loads(read(metadata + "/direct_url.json") or "{}")
    if "dir_info" not in record:
        return None, False
    folder = os.path.realpath(unquote(urlparse(record["url"]).path))
    return folder, record["dir_info"].get("editable", False)


def modules_of(metadata):
    """The outermost modules and packages that a package installed, past any namespace."""
    files = [row[0] for row in csv.reader(read(metadata + "/RECORD").splitlines()) if row]
    code = [it for it in files if it.endswith((".py", ".so")) and not it.startswith("..")]
    packages = {os.path.dirname(it) for it in code if it.endswith("/__init__.py")}
    modules = set() if files else set(read(metadata + "/top_level.txt").split())
    for parts in (it.split("/") for it in code):
        depths = (n for n in range(1, len(parts)) if "/".join(parts[:n]) in packages)
        modules.add(".".join(it.split(".")[0] for it in parts[: next(depths, len(parts))]))
    return modules


def plan_redirects(folders):
    """Finds the user's installs of this repository. Returns the settings of `redirect.py`."""
    checkout = SETTINGS["checkout"]
    moves = [(checkout, WORKSPACE)] if checkout else []
    hidden, hidden_in, installed = set(), set(), []
    projects = {normal(it["name"]): it for it in SETTINGS["projects"]}
    for name, metadata in distributions(folders):
        origin, is_editable = origin_of(metadata)
        project = projects.get(name)
        if not project and checkout and origin and (origin + "/").startswith(checkout + "/"):
            folder = os.path.relpath(origin, checkout)
            project = {"name": name, "dir": folder, "roots": ["src"], "scripts": {}}
        if not project or not os.path.isdir(os.path.join(WORKSPACE, project["dir"])):
            continue
        installed.append(os.path.normpath(project["dir"]))
        if is_editable:
            # It may be of another clone, or of the main worktree.
            moves.append((origin, os.path.normpath(os.path.join(WORKSPACE, project["dir"]))))
        else:
            for module in modules_of(metadata):
                hidden.add(module)
                hidden_in.add(os.path.join(os.path.dirname(metadata), *module.split(".")[:-1]))
        link(project)
    write(os.path.join(HOME, "installed.json"), json.dumps(installed))
    return {
        "workspace": WORKSPACE,
        "moves": moves,
        "hidden": sorted(hidden),
        "hidden_in": sorted(hidden_in),
        "roots": {name: source_roots(project) for name, project in projects.items()},
    }


def borrow_packages(folders, redirects):
    lines = list(folders)
    for folder in folders:
        for path in sorted(glob.glob(glob.escape(folder) + "/*.pth")):
            for line in read(path).splitlines():
                if line.startswith(("import ", "import\t")):
                    # Some of these lines look up the folder that their file is in.
                    lines.append(line.replace("sys._getframe(1).f_locals['sitedir']", repr(folder)))
                elif line.strip() and not line.startswith("#"):
                    lines.append(os.path.join(folder, line.rstrip()))
    lines = [line for line in lines if "_virtualenv" not in line.split()]
    lines.append("import _orch_redirect")
    # These files are read in the order of their names, and the workspace's own installs come first.
    write(os.path.join(site_packages(), "~orch_borrowed.pth"), "\n".join(lines) + "\n")
    module = "SETTINGS = %r\n%s" % (redirects, SETTINGS["redirect"])
    write(os.path.join(site_packages(), "_orch_redirect.py"), module)
    write(os.path.join(HOME, "startup", "sitecustomize.py"), module)


def borrow_programs(folders):
    """Gives each of the environment's programs a counterpart that runs in the virtualenv."""
    entry_points = {}
    for _, metadata in distributions(folders):
        parser = configparser.ConfigParser(delimiters="=", interpolation=None, strict=False)
        parser.optionxform = str
        try:
            parser.read_string(read(metadata + "/entry_points.txt"))
            entry_points.update(parser["console_scripts"])
        except (configparser.Error, KeyError):
            pass
    pip = "pip._internal.cli.main:main"
    entry_points.update({name: pip for name in ("pip", "pip3", "pip3.%d" % sys.version_info[1])})
    is_new = lambda name: not os.path.lexists(os.path.join(VENV, "bin", name))
    for name in filter(is_new, entry_points):
        write_entry_point(name, entry_points[name])

    programs = sysconfig.get_path("scripts")
    if programs not in os.environ["PATH"].split(os.pathsep) and os.path.isdir(programs):
        for name in filter(is_new, os.listdir(programs)):
            path = os.path.join(programs, name)
            if os.path.isfile(path) and os.access(path, os.X_OK):
                with open(path, "rb") as file:
                    is_python = re.match(rb"#!.*python", file.read(256))
                # Not a symlink, through which an installer could overwrite the user's file.
                words = [PYTHON, path] if is_python else [path]
                text = '#!/bin/sh\nexec %s "$@"\n' % " ".join(map(shlex.quote, words))
                write(os.path.join(VENV, "bin", name), text, 0o755)


def provide_pip(folders):
    """Environments that uv made have no pip. Unpacking Python's own is quicker than `ensurepip`."""
    if not any(os.path.isdir(it + "/pip") for it in folders + [site_packages()]):
        bundled = sysconfig.get_path("stdlib") + "/ensurepip/_bundled"
        places = [bundled, sysconfig.get_config_var("WHEEL_PKG_DIR") or "/usr/share/python-wheels"]
        for wheel in [it for place in places for it in glob.glob(place + "/pip-*.whl")][:1]:
            zipfile.ZipFile(wheel).extractall(site_packages())


if list(sys.version_info[:2]) < SETTINGS["minimum"]:
    switch_to_newer_python()
write(os.path.join(HOME, ".gitignore"), "*\n")
if not os.path.exists(PYTHON):
    venv.EnvBuilder(symlinks=True, clear=True).create(VENV)
folders = site_folders()
borrow_packages(folders, plan_redirects(folders))
borrow_programs(folders)
provide_pip(folders)
for alias in SETTINGS["aliases"]:
    if not os.path.lexists(alias) and os.path.isdir(os.path.dirname(alias) or "."):
        os.symlink(os.path.relpath(VENV, os.path.dirname(alias) or "."), alias)
print("The workspace's virtualenv borrows the packages of", sys.executable)
