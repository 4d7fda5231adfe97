use std::{os::unix::fs::symlink, path::Path};

use orch_core::policy::{Policy, WorkspacePolicy};
use orch_gates::{Copies, Port, Setup, environment};
use orch_process::Launcher;

use crate::{Bench, tree};

#[test]
fn set_up_is_detected_from_lock_files() {
    let steps = |entries: &[&str]| {
        let setup = Setup::new(&Policy::default(), &tree(entries));
        setup.steps().map(|step| step.name.clone()).collect::<Vec<_>>().join(" ")
    };
    let member = r#"p/a/package.json={"devDependencies": {}}"#;
    assert_eq!(
        steps(&["package.json", "package-lock.json", "api/uv.lock"]),
        "setup-npm setup-uv:api"
    );
    assert_eq!(
        steps(&["package.json", "pnpm-lock.yaml", "pnpm-workspace.yaml", member]),
        "setup-pnpm"
    );
    assert_eq!(steps(&[member]), "setup-npm:p/a");
    assert_eq!(steps(&["package.json={}", "docs/Gemfile.lock", "Cargo.lock", "Cargo.toml"]), "");
    assert_eq!(steps(&["Cargo.lock", "Cargo.toml=a = { git = \"x\" }"]), "setup-cargo");
}

#[test]
fn leaving_out_a_gate_leaves_out_its_set_up_unless_tests_may_need_it() {
    let steps = |policy: &Policy| {
        let setup = Setup::new(policy, &tree(&["a/go.sum", "b/go.sum"]));
        let to_run = setup.steps().filter(|step| step.skipped().is_none());
        to_run.map(|step| step.name.clone()).collect::<Vec<_>>()
    };
    let mut policy = Policy::default();
    policy.gates.deny = vec!["go:a".into()];
    assert_eq!(steps(&policy), ["setup-go:b"]);
    policy.gates.integration_test_command = Some("make test".into());
    assert_eq!(steps(&policy), ["setup-go:a", "setup-go:b"]);
}

#[test]
fn the_fingerprint_follows_the_manifests_and_not_the_code() {
    let bench = Bench::new();
    let workspace = WorkspacePolicy {
        setup: Some("test -f './VERSION'; true".into()),
        ..WorkspacePolicy::default()
    };
    let setup = Setup::new(
        &Policy { workspace, ..Policy::default() },
        &tree(&["uv.lock", "a.py", "VERSION"]),
    );
    let after = |path, content| {
        bench.write(path, content);
        setup.fingerprint(&bench.runner).unwrap()
    };

    let first = after("uv.lock", "1");
    assert_eq!(after("a.py", "edited"), first);
    let second = after("uv.lock", "2");
    assert_ne!(second, first);
    assert_ne!(after("VERSION", "1"), second);
    assert_eq!(Setup::new(&Policy::default(), &tree(&["a.rs"])).fingerprint(&bench.runner), None);
}

#[test]
fn each_workspace_has_its_own_port_and_variables() {
    let bench = Bench::new();
    let (locks, dir) = (bench.temp.path().join("ports"), &bench.runner.dir);
    let (one, other) = (Port::reserve(&locks, dir).unwrap(), Port::reserve(&locks, dir).unwrap());
    assert!(one.number().abs_diff(other.number()) >= 10);

    let env = [("URL".into(), "$ORCH_WORKSPACE:${ORCH_PORT}/$USER/$UNSET".into())].into();
    let launcher = environment(Launcher::default().env_clear().env("USER", "u"), &env, dir, &one);
    let expected = format!("{}:{}/u/$UNSET", dir.display(), one.number());
    assert_eq!(launcher.var("URL").unwrap(), *expected);
}

#[test]
fn copies_cannot_leave_the_repository() {
    let bench = Bench::new();
    let root = &bench.runner.dir;
    for path in ["../private", ".git/config", "src/a.rs", "local/ok"] {
        bench.write(path, "");
    }
    symlink("../private", root.join("link")).unwrap();
    symlink("..", root.join("up")).unwrap();
    symlink("../../private", root.join("local/deep")).unwrap();
    let refusal = |entry: &str| {
        Copies::find(&[entry.into()], root, &tree(&["src/a.rs"])).unwrap_err().to_string()
    };
    for entry in ["../private", "/etc/hosts", "link", "up/private", "local", ".git/config"] {
        assert!(refusal(entry).contains("leads outside"), "{entry}");
    }
    for entry in ["src/a.rs", "./src/", ".", ""] {
        assert!(refusal(entry).contains("is committed"), "{entry}");
    }
    assert!(refusal(".env").contains("does not exist"));
}

#[test]
fn copies_are_not_written_through_a_symlink() {
    let (user, workspace) = (Bench::new(), Bench::new());
    user.write(".env", "\u{FEFF}export API_KEY=\"0123456789\" # mine\r\nHOST=localhost\r\n");
    user.write("conf/local.toml", "");
    let find = |entry: &str| Copies::find(&[entry.into()], &user.runner.dir, &tree(&[])).unwrap();
    workspace.write("../victim", "safe");
    symlink("../victim", workspace.runner.dir.join(".env")).unwrap();
    symlink("..", workspace.runner.dir.join("conf")).unwrap();

    find("./.env").copy_into(&workspace.runner.dir).unwrap();
    assert_eq!(workspace.read(".env"), user.read(".env"));
    assert_eq!(workspace.read("../victim"), "safe");
    assert!(find("conf/").copy_into(&workspace.runner.dir).is_err());
    assert_eq!(find(".env").secrets().mask("0123456789 localhost"), "[masked] localhost");
}

#[test]
fn the_fingerprint_follows_a_local_package_that_is_installed_as_a_copy() {
    let bench = Bench::new();
    let manifest = r#"app/package.json={"dependencies": {"lib": "file:../lib"}}"#;
    let setup = Setup::new(&Policy::default(), &tree(&[manifest, "app/a.js", "lib/index.js"]));
    let first = setup.fingerprint(&bench.runner);
    bench.write("app/a.js", "edited");
    assert_eq!(setup.fingerprint(&bench.runner), first);
    bench.write("lib/index.js", "edited");
    assert_ne!(setup.fingerprint(&bench.runner), first);
}

#[test]
fn the_fingerprint_follows_the_borrowed_python_environment() {
    let mut bench = Bench::new();
    bench.write("../env/bin/python3", "");
    let active = bench.runner.launcher.clone().env("VIRTUAL_ENV", bench.temp.path().join("env"));
    bench.runner.launcher = active.isolated();
    let setup = Setup::new(&Policy::default(), &tree(&["a.py"]));
    let first = setup.fingerprint(&bench.runner);
    bench.write("../env/lib/python3.12/site-packages/six-1.0.dist-info/RECORD", "");
    assert_ne!(setup.fingerprint(&bench.runner), first);
}

#[test]
fn a_python_manager_also_installs_what_the_tests_need() {
    let command = |lock: &str, manifest: &str| {
        let files = tree(&[lock, &format!("pyproject.toml={manifest}")]);
        Setup::new(&Policy::default(), &files).steps().next().unwrap().command.clone()
    };
    let extras =
        "[project.optional-dependencies]\ndev = ['ruff']\ngpu = ['torch']\nqa = ['pytest']";
    assert_eq!(command("uv.lock", extras), "uv sync --frozen --extra dev --extra qa");
    let group = "[tool.poetry.group.test]\noptional = true";
    assert_eq!(command("poetry.lock", group), "poetry install --no-interaction --with test");
}

#[test]
fn no_variable_leads_to_the_checkout() {
    let bench = Bench::new();
    let (root, link) = (bench.runner.dir.canonicalize().unwrap(), bench.temp.path().join("link"));
    symlink(&root, &link).unwrap();
    let port = Port::reserve(&bench.temp.path().join("ports"), &root).unwrap();
    let setup = Setup::new(&Policy::default(), &tree(&[]));
    for (name, value, expected) in [
        ("PATH", "ROOT/node_modules/.bin:/bin:ROOT", "/work/node_modules/.bin:/bin:/work"),
        ("PYTHONPATH", "LINK/src:lib", "/work/src:lib"),
        ("CFLAGS", "-IROOT/include -L ROOT/lib", "-I/work/include -L /work/lib"),
        ("DATABASE_URL", "sqlite:///ROOT/a.db", "sqlite:////work/a.db"),
        ("OTHER", "ROOT-2/bin:/mntROOT", "ROOT-2/bin:/mntROOT"),
        ("CODEX_HOME", "ROOT/.codex", "ROOT/.codex"),
    ] {
        let fill = |text: &str| {
            text.replace("ROOT", root.to_str().unwrap()).replace("LINK", link.to_str().unwrap())
        };
        let user = Launcher::default().env_clear().env(name, fill(value)).checkout(&root);
        let launcher = setup.environment(user, Path::new("/work"), &port);
        assert_eq!(launcher.var(name).unwrap(), *fill(expected));
    }
}

#[test]
fn workspaces_share_no_build_folder_and_no_installed_file() {
    let bench = Bench::new();
    let dir = &bench.runner.dir;
    let port = Port::reserve(&bench.temp.path().join("ports"), dir).unwrap();
    let var = |name: &str| {
        let user = Launcher::default().env_clear().env("CARGO_HOME", dir.with_file_name("cargo"));
        let setup = Setup::new(&Policy::default(), &tree(&["pnpm-lock.yaml"]));
        setup.environment(user, dir, &port).var(name)
    };
    assert_eq!(var("UV_LINK_MODE").unwrap(), "copy");
    assert_eq!(var("npm_config_package_import_method").unwrap(), "clone-or-copy");

    assert_eq!(var("CARGO_BUILD_TARGET_DIR"), None);
    bench.write("../cargo/config.toml", "build.target-dir = '/shared'");
    assert_eq!(var("CARGO_BUILD_TARGET_DIR").unwrap(), dir.join("target"));
    bench.write(".cargo/config.toml", "build.target-dir = 'out'");
    assert_eq!(var("CARGO_BUILD_TARGET_DIR"), None);
}
