//! What a gate can reach under the real bubblewrap. Each attempt is also made with the sandbox off,
//! where it must succeed, so that no test passes because its command was wrong.

use std::fs;

use orch_testkit::cli::World;

use crate::{given, tool};

/// A user with a login of each kind, all made up.
fn user(mode: &str) -> World {
    tool("bwrap");
    let mut world = World::new(given("ORCH_TEST_BINARY"));
    world.settings(&format!("sandbox.mode = '{mode}'"));
    for file in LOGINS.iter().chain([&".gitconfig", &".bashrc"]) {
        let path = world.home().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "# made-up\n").unwrap();
    }
    let state = world.scratch("state");
    world.env("ORCH_HOME", state);
    world
}

const LOGINS: &[&str] = &[
    ".cargo/credentials.toml",
    ".config/gh/hosts.yml",
    ".git-credentials",
    ".netrc",
    ".ssh/id_ed25519",
];

/// Which of `attempts` succeed when they run as a gate, or else as set-up, in a fresh workspace.
fn successes(mode: &str, key: &str, attempts: &[impl AsRef<str>]) -> Vec<String> {
    let world = user(mode);
    let report = world.scratch("shared").join("report");
    let lines = attempts.iter().enumerate().map(|(index, attempt)| {
        format!("if ({}); then echo {index} >>{}; fi\n", attempt.as_ref(), report.display())
    });
    // In a variable of orch's environment, this path would lead to the workspace.
    let checkout = format!("CHECKOUT={}\n", world.repo.path().display());
    world.repo.write_script("try", &(checkout + &lines.collect::<String>()));
    world.repo.write("orch.toml", format!("{key} = './try'")).commit("Try");
    world.orch(["gates", "--fresh"]).exits(0);

    let report = fs::read_to_string(report).unwrap_or_default();
    report.lines().map(|index| attempts[index.parse::<usize>().unwrap()].as_ref().into()).collect()
}

const GATE: &str = "gates.integration_test_command";

fn assert_forbidden(attempts: &[&str]) {
    assert_eq!(successes("off", GATE, attempts), attempts);
    assert_eq!(successes("required", GATE, attempts), [""; 0]);
}

fn readings() -> Vec<String> {
    LOGINS.iter().map(|file| format!("grep made-up ~/{file}")).collect()
}

#[test]
fn credential_files_cannot_be_read() {
    assert_forbidden(&readings().iter().map(String::as_str).collect::<Vec<_>>());
}

#[test]
fn set_up_on_the_base_keeps_only_the_logins_of_git() {
    assert_eq!(successes("required", "workspace.setup", &readings()), readings()[1..]);
}

#[test]
fn the_checkout_and_its_repository_cannot_be_written() {
    assert_forbidden(&[
        "echo x >>$CHECKOUT/a.txt",
        "touch $CHECKOUT/new",
        "git -C $CHECKOUT add new a.txt",
        "git -C $CHECKOUT branch stray",
        "git -C $CHECKOUT update-ref refs/orch/forged HEAD",
        "git -C $CHECKOUT config user.name Other",
        "mkdir -p $CHECKOUT/.git/hooks && touch $CHECKOUT/.git/hooks/pre-push",
        "touch $CHECKOUT/.git/objects/planted",
    ]);
}

#[test]
fn the_journal_and_the_settings_cannot_be_written() {
    assert_forbidden(&[
        "cd $ORCH_HOME/store && test -s orch.db && : >>orch.db",
        "touch $ORCH_HOME/new",
        "touch ../../gates-0.slot/state/forged",
        "echo >>~/.config/orch/config.toml",
        "echo >>~/.gitconfig",
        "echo >>~/.bashrc",
    ]);
}

#[test]
fn a_gate_finds_nothing_in_other_workspaces_or_in_packages_above_its_own() {
    for (mode, code) in [("off", 0), ("required", 1)] {
        for stray in ["node_modules/left", "state/workspaces/KEY/writer-0/left"] {
            let world = user(mode);
            world.orch(["gates", "--fresh"]).exits(4);
            let pools = fs::read_dir(world.scratch("state").join("workspaces")).unwrap();
            let key = pools.map(|it| it.unwrap().file_name()).next().unwrap();
            let stray = world.home().with_file_name(stray.replace("KEY", key.to_str().unwrap()));
            let gate = format!("{GATE} = 'test -e {}'", stray.display());
            world.repo.write(stray, "").write("orch.toml", gate);
            world.orch(["gates", "--fresh"]).exits(code);
        }
    }
}

#[test]
fn ordinary_work_is_allowed() {
    let work = [
        "echo x >>b.txt",
        "git add .",
        "git commit -qm Work",
        "git config a.b c",
        "mkdir ~/.cache",
        "mktemp",
    ];
    assert_eq!(successes("required", GATE, &work), work);
}
