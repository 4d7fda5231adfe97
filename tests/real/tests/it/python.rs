//! Python as people have it. In each set-up the gates must test the work, not the user's checkout.

use std::{env, fs, os::unix::fs::symlink, path::PathBuf};

use orch_testkit::{
    cli::{Invocation, World, approval},
    repo::TestRepo,
};
use serde_json::json;

use crate::{given, tool};

const PYPROJECT: &str = "[build-system]\nrequires = ['setuptools']\n\
                         build-backend = 'setuptools.build_meta'\n\
                         [project]\nname = 'shop'\nversion = '1'\n";
const DEV_EXTRA: &str = "[project.optional-dependencies]\ndev = ['pytest']\n";

/// A project whose test fails until `shop.PRICE` is 2, and a user whose only index is a folder.
struct Shop {
    world: World,
    package: &'static str,
}

impl Shop {
    fn new(package: &'static str, files: &[(&str, &str)]) -> Self {
        let source = format!("{package}/__init__.py");
        let common = [
            (source.as_str(), "PRICE = 1\n"),
            ("tests/test_shop.py", "import shop\ndef test_price():\n    assert shop.PRICE == 2\n"),
            (".gitignore", "__pycache__\n*.egg-info\n/build\n.venv\n"),
        ];
        let repo = TestRepo::with_files(common.into_iter().chain(files.iter().copied()));
        let mut world = World::with_repo(given("ORCH_TEST_BINARY"), repo);
        let wheels = given("ORCH_TEST_TOOLS").join("wheels");
        world.env("PIP_NO_INDEX", "1").env("PIP_FIND_LINKS", &wheels);
        world.env("UV_OFFLINE", "1").env("UV_FIND_LINKS", &wheels);
        world.allow(tool("python3.12")).allow(tool("uv"));
        symlink(tool("python3.12"), world.scratch("bin").join("python3")).unwrap();
        world.agent_with("writer", "vendor = 'writers'\nroles = ['implement']", "");
        world.reviewer("critic", &approval());
        Self { world, package }
    }

    fn sh(&self, script: &str) {
        let output = self.world.command("sh").args(["-ec", script]).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }

    /// Makes and activates a virtualenv in the checkout, and installs `packages` there.
    fn activate(&mut self, packages: &str) -> PathBuf {
        self.sh(&format!("uv venv; uv pip install {packages}"));
        let venv = self.world.repo.path().join(".venv");
        let path = env::join_paths([venv.join("bin"), self.world.scratch("bin")]).unwrap();
        self.world.env("VIRTUAL_ENV", &venv).env("PATH", path);
        venv
    }

    /// Makes `python3` the oldest Python that orch supports. `python3.12` stays on `PATH`.
    fn use_an_old_python(&self) {
        let python3 = self.world.scratch("bin").join("python3");
        fs::remove_file(&python3).unwrap();
        symlink(tool("python3.7"), python3).unwrap();
    }

    fn lose_the_index(&mut self) {
        self.world.env("PIP_FIND_LINKS", "");
    }

    fn session(&self, test: &str, work: &str) -> Invocation {
        self.world.rescript("writer", &format!("INIT={}/__init__.py\n{work}", self.package));
        let plan = self.world.scratch("plans").join("plan.json");
        fs::write(&plan, json!({"tasks": [{"id": "a", "prompt": "Do it."}]}).to_string()).unwrap();
        self.world.orch(["run", "--plan", plan.to_str().unwrap(), "--test", test])
    }

    #[track_caller]
    fn passes(&self, test: &str, work: &str) {
        let outcome = self.session(test, work).exits(0);
        assert!(outcome.stdout.contains("passed"), "{}", outcome.stdout);
    }

    #[track_caller]
    fn fails(&self, test: &str, work: &str) {
        self.fails_with(test, work, "No module named");
    }

    #[track_caller]
    fn fails_with(&self, test: &str, work: &str, error: &str) {
        let calls = self.world.prompts("writer").len();
        assert_ne!(self.session(test, work).spawn().wait().code, Some(0));
        let repair = &self.world.prompts("writer")[calls + 1];
        assert!(repair.contains(error), "{repair}");
    }

    /// A right change passes, and the user's own copy does not stand in for a package that is gone.
    #[track_caller]
    fn tests_the_work(&self, test: &str) {
        self.passes(test, RAISE);
        let rename = "echo 'import shop\ndef test_it(): pass' >tests/test_shop.py
                      mv ${INIT%/*} ${INIT%/*}s";
        self.fails(test, rename);
    }
}

const RAISE: &str = "echo 'PRICE = 2' >$INIT";

#[test]
fn an_active_virtualenv_with_the_project_in_it_needs_no_index() {
    // setuptools writes a path for a `src` layout, and an import hook for a flat one.
    for (package, install) in [("src/shop", "-e ."), ("shop", "-e ."), ("src/shop", ".")] {
        let mut shop = Shop::new(package, &[("pyproject.toml", PYPROJECT)]);
        shop.activate(&format!("pytest {install}"));
        shop.lose_the_index();
        shop.tests_the_work("pytest");
    }
}

#[test]
fn an_install_for_the_user_does_not_stand_in_for_the_work() {
    let mut shop = Shop::new("src/shop", &[("pyproject.toml", PYPROJECT)]);
    shop.sh("python3 -m pip install --user pytest -e .");
    shop.lose_the_index();
    shop.tests_the_work("python3 -m pytest");
    shop.tests_the_work(&format!("{} -m pytest", tool("python3.12").display()));
}

#[test]
fn a_test_command_may_name_the_virtualenv() {
    let shop = Shop::new("shop", &[("pyproject.toml", PYPROJECT)]);
    shop.sh("uv venv; uv pip install pytest -e .");
    shop.passes(". .venv/bin/activate && pytest", RAISE);
    shop.tests_the_work(&format!("{}/.venv/bin/pytest", shop.world.repo.path().display()));
}

#[test]
fn what_the_project_declares_is_installed() {
    let manifest = format!("{PYPROJECT}{DEV_EXTRA}");
    Shop::new("src/shop", &[("pyproject.toml", &manifest)]).tests_the_work("pytest");

    let script =
        "import setuptools\nsetuptools.setup(name='shop', extras_require={'test': ['pytest']})";
    Shop::new("src/shop", &[("setup.py", script)]).passes("pytest", RAISE);

    let files = [("requirements.txt", ""), ("requirements-dev.txt", "-r requirements.txt\npytest")];
    Shop::new("shop", &files).passes("python -m pytest", RAISE);
}

#[test]
fn a_package_that_an_agent_installs_counts_only_once_it_is_declared() {
    let mut shop = Shop::new("shop", &[("requirements.txt", "pytest\n")]);
    let venv = shop.activate("pytest pip");
    let work = "pip install -q six || exit 1; echo 'import six; PRICE = 2' >$INIT";
    shop.fails("python -m pytest", work);
    shop.passes("python -m pytest", &format!("{work}; echo six >>requirements.txt"));
    assert!(!venv.join("lib/python3.12/site-packages/six.py").exists());
}

const ENTRY_POINTS: &str = "[project.scripts]\nshop-cli = 'shop:main'\n\
                            [project.entry-points.tills]\nfront = 'shop:main'\n";

#[test]
fn scripts_and_metadata_come_from_the_workspaces_manifest() {
    let test = "import subprocess, importlib.metadata as m\n\
                def test_script(): subprocess.run(['shop-cli'], check=True)\n\
                def test_plugin(): [it] = m.entry_points(group='tills'); it.load()\n";
    let manifest = format!("{PYPROJECT}{ENTRY_POINTS}");
    let files = [("pyproject.toml", manifest.as_str()), ("tests/test_cli.py", test)];
    let rename = "mv src/shop src/store; sed -i 's/shop\\([^-]\\|$\\)/store\\1/' *.toml tests/*.py";
    let main = "echo 'PRICE = 2\ndef main(): pass' >$INIT";
    // With setuptools at hand the project is built, and without it only linked.
    for packages in ["pytest -e .", "pytest setuptools ."] {
        let mut shop = Shop::new("src/shop", &files);
        shop.activate(packages);
        shop.lose_the_index();
        let without = |line| format!("{main}; sed -i /^{line}/d pyproject.toml");
        shop.fails_with("pytest", &without("shop-cli"), "FileNotFoundError");
        shop.fails_with("pytest", &without("front"), "not enough values");
        shop.passes("pytest", &format!("{main}; {rename}"));
    }
}

#[test]
fn a_removed_script_is_not_found_on_the_users_path() {
    let manifest = format!("{PYPROJECT}{ENTRY_POINTS}");
    let mut shop = Shop::new("src/shop", &[("pyproject.toml", &manifest)]);
    shop.sh("python3 -m pip install --user -e . && ln -s ~/.local/bin/shop-cli \"${PATH%%:*}\"");
    shop.lose_the_index();
    let test = "python3 -c 'import os; assert not os.system(\"shop-cli\")'";
    let work = "echo 'def main(): pass' >$INIT; sed -i /^shop-cli/d pyproject.toml";
    shop.fails_with(test, work, "no longer declares this program");
}

#[test]
fn a_dropped_dependency_is_not_borrowed() {
    const IMPORT: &str = "echo 'import six; PRICE = 2' >$INIT";
    let work = |file| format!("{IMPORT}; sed -i /six/d {file}");
    let manifest = format!("{PYPROJECT}dependencies = ['six']\n");
    let script = "import setuptools\nsetuptools.setup(name='shop',\ninstall_requires=['six'],\n)";
    for (file, text, install) in [
        ("pyproject.toml", manifest.as_str(), "-e ."),
        ("setup.py", script, "-e ."),
        ("requirements.txt", "six\n", "six"),
    ] {
        let mut shop = Shop::new("shop", &[(file, text)]);
        shop.activate(&format!("pytest {install}"));
        shop.lose_the_index();
        shop.fails("python -m pytest", &work(file));
        shop.passes("python -m pytest", IMPORT);
    }
}

#[test]
fn a_dependency_that_set_up_would_no_longer_install_is_not_borrowed() {
    let work = |change: &str| format!("echo 'import six; PRICE = 2' >$INIT; {change}");
    let test = "python -m pytest";
    let mut shop = Shop::new("shop", &[("requirements.txt", "six\n")]);
    shop.activate("pytest six");
    shop.lose_the_index();
    shop.fails(test, &work("echo >requirements.txt; echo six >requirements-docs.txt"));
    shop.fails(test, &work("echo 'six; python_version < \"3\"' >requirements.txt"));
    shop.passes(test, &work("echo 'six; python_version > \"3\"' >requirements.txt"));

    let manifest = format!("{PYPROJECT}dependencies = ['six']\n");
    let mut shop = Shop::new("shop", &[("pyproject.toml", &manifest)]);
    shop.activate("pytest -e .");
    shop.lose_the_index();
    let to_extra = |name| work(&format!("sed -i 's/^dependencies/optional-&.{name}/' *.toml"));
    shop.fails(test, &to_extra("old"));
    shop.passes(test, &to_extra("test"));
}

#[test]
fn the_test_runner_outlives_its_declaration() {
    let mut shop = Shop::new("shop", &[("requirements.txt", "pytest\npluggy\n")]);
    shop.activate("pytest");
    shop.lose_the_index();
    shop.passes("python -m pytest", &format!("{RAISE}; echo >requirements.txt"));
}

#[test]
fn uv_installs_an_extra_for_the_tests() {
    let shop = Shop::new("src/shop", &[("pyproject.toml", &format!("{PYPROJECT}{DEV_EXTRA}"))]);
    shop.sh("uv lock");
    shop.world.repo.commit("Lock");
    shop.passes("uv run pytest", RAISE);
    shop.tests_the_work("pytest");
}

#[test]
fn a_missing_runner_is_refused_with_lines_that_work() {
    for (lock, test) in [("true", "python3 -m pytest"), ("uv lock", "uv run pytest")] {
        let shop = Shop::new("src/shop", &[("pyproject.toml", PYPROJECT)]);
        shop.sh(&format!("{lock}; touch NEWS"));
        shop.world.repo.commit("Prepare");
        let refusal = shop.session(test, RAISE).exits(4).stderr;
        assert!(shop.world.prompts("writer").is_empty());

        let lines = &refusal[refusal.find("[workspace]").expect(&refusal)..];
        shop.world.repo.write("orch.toml", lines);
        shop.passes(test, RAISE);
    }
}

#[test]
fn the_projects_files_do_not_replace_the_modules_of_set_up() {
    let trap = "raise SystemExit('imported from the project')";
    let traps = ["json.py", "orch_python.py", "subprocess.py", "venv.py"].map(|path| (path, trap));
    let files = [&traps[..], &[("requirements.txt", "pytest\n")]].concat();
    let work = format!("{RAISE}; echo 'import sys; sys.path.append(\".\")' >tests/conftest.py");
    Shop::new("shop", &files).passes("pytest", &work);
}

#[test]
fn the_oldest_supported_python_tests_the_work() {
    let shop = Shop::new("src/shop", &[("pyproject.toml", PYPROJECT)]);
    shop.use_an_old_python();
    shop.sh("python3 -m pip install --user --no-build-isolation -e .");
    let check = "assert (sys.version_info[1], shop.PRICE) == (7, 2)";
    shop.tests_the_work(&format!("python3 -c 'import shop, sys; {check}'"));
}

#[test]
fn a_newer_python_replaces_one_that_is_too_old() {
    let manifest = format!("{PYPROJECT}requires-python = '>=3.10'\n{DEV_EXTRA}");
    let shop = Shop::new("src/shop", &[("pyproject.toml", &manifest)]);
    shop.use_an_old_python();
    shop.passes("python3 -m pytest", "echo '(PRICE := 2)' >$INIT");
}

#[test]
fn a_python_that_is_too_old_verifies_nothing() {
    let manifest = format!("{PYPROJECT}requires-python = '>=3.99,<4'");
    for file in [("pyproject.toml", manifest.as_str()), (".python-version", "3.99.1\n")] {
        let shop = Shop::new("shop", &[file, ("new.py", "syntax of the future")]);
        for flags in [&["gates"][..], &["gates", "--fresh"]] {
            let gate = &shop.world.orch(flags).json(4)["gates"][0];
            assert_eq!(gate["outcome"], "unverified");
            assert!(gate["reason"].as_str().unwrap().contains("3.99"), "{gate}");
        }
        shop.session("pytest", RAISE).exits(4);
        assert!(shop.world.prompts("writer").is_empty());
    }
}
