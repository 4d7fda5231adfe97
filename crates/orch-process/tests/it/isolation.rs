//! The environment's part. What needs bubblewrap is among the real-part tests.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use orch_process::{IsolationLevel, Launcher, Sandbox, SandboxMode, SandboxUnavailable};

fn user(home: &Path) -> Launcher {
    let path = std::env::var_os("PATH").unwrap();
    Launcher::default()
        .env_clear()
        .env("PATH", path)
        .env("HOME", home)
        .env("GIT_CONFIG_NOSYSTEM", "1")
}

async fn stdout(launcher: &Launcher, script: &str) -> String {
    let command = launcher.shell(script).current_dir(launcher.var("HOME").unwrap());
    String::from_utf8(command.output().await.unwrap().stdout).unwrap()
}

#[tokio::test]
async fn tokens_and_pointers_to_the_checkout_are_dropped_and_model_keys_stay() {
    let home = tempfile::tempdir().unwrap();
    let dropped = [
        "GH_TOKEN",
        "GITHUB_TOKEN",
        "MY_FORGE",
        "SSH_AUTH_SOCK",
        "GIT_ASKPASS",
        "GH_CONFIG_DIR",
        "TEMPORAL_API_KEY",
        "GIT_DIR",
        "GIT_INDEX_FILE",
        "VIRTUAL_ENV",
        "CARGO_TARGET_DIR",
    ];
    let launcher = user(home.path())
        .envs(dropped.map(|name| (name, format!("private-{name}"))))
        .env("MODEL_API_KEY", "model-key-1")
        .without_tokens(["MY_FORGE"])
        .isolated();

    let seen = stdout(&launcher, "env").await;
    assert!(!seen.contains("private-"), "{seen}");
    assert!(seen.contains("MODEL_API_KEY=model-key-1") && seen.contains("ORCH_ISOLATED=1"));
    assert_eq!(
        launcher.known_secrets().mask("private-MY_FORGE private-GH_TOKEN model-key-1"),
        "[masked] [masked] [masked]"
    );
}

#[test]
fn an_active_virtualenv_leaves_the_path() {
    let vars = [("VIRTUAL_ENV", "/code/.venv"), ("PATH", "/code/.venv/bin:/usr/bin")];
    assert_eq!(Launcher::default().envs(vars).isolated().var("PATH").unwrap(), "/usr/bin");
}

#[tokio::test]
async fn git_cannot_log_in_except_for_set_up() {
    let home = tempfile::tempdir().unwrap();
    let ask = "printf 'url=https://git.example.com\\n\\n' | git credential fill";
    let helper = "helper = \"!f() { echo username=u; echo password=stored; }; f\"";
    write_program(&home.path().join("ask"), "echo stored");
    for config in [
        format!("[credential]\n{helper}"),
        format!("[credential \"https://git.example.com\"]\n{helper}"),
        "[core]\naskPass = ./ask".into(),
    ] {
        fs::write(home.path().join(".gitconfig"), &config).unwrap();
        let set_up = user(home.path()).isolated_with_git_credentials();
        assert!(stdout(&set_up, ask).await.contains("password=stored"), "{config}");
        assert_eq!(stdout(&user(home.path()).isolated(), ask).await, "", "{config}");
    }
}

#[tokio::test]
async fn git_settings_in_the_environment_are_kept_unless_they_log_in() {
    let home = tempfile::tempdir().unwrap();
    let launcher = user(home.path()).envs([
        ("GIT_CONFIG_COUNT", "3"),
        ("GIT_CONFIG_KEY_0", "user.name"),
        ("GIT_CONFIG_VALUE_0", "Kept"),
        ("GIT_CONFIG_KEY_1", "http.https://git.example.com/.extraheader"),
        ("GIT_CONFIG_VALUE_1", "Authorization: private"),
        ("GIT_CONFIG_KEY_2", "url.https://private@git.example.com/.insteadOf"),
        ("GIT_CONFIG_VALUE_2", "https://git.example.com/"),
    ]);
    let seen = stdout(&launcher.isolated(), "git config --list").await;
    assert!(seen.contains("user.name=Kept") && seen.contains("gc.auto=0"), "{seen}");
    assert!(!seen.contains("private"), "{seen}");
}

#[tokio::test]
async fn without_working_bubblewrap_auto_says_why_and_required_refuses() {
    let bin = tempfile::tempdir().unwrap();
    let launcher = Launcher::default().env("PATH", bin.path());
    let refusal = Sandbox::probe(SandboxMode::Required, &launcher).await.unwrap_err();
    assert_eq!(refusal, SandboxUnavailable::NotInstalled);

    write_program(&bin.path().join("bwrap"), "echo 'no user namespaces' >&2; exit 1");
    let sandbox = Sandbox::probe(SandboxMode::Auto, &launcher).await.unwrap();
    assert_eq!(sandbox.level(), IsolationLevel::Environment);
    assert!(matches!(sandbox.unavailable(), Some(SandboxUnavailable::Broken(_))));
    assert!(launcher.sandbox(sandbox).shell(":").run().await.unwrap().success());
}

fn write_program(path: &Path, script: &str) {
    fs::write(path, format!("#!/bin/sh\n{script}\n")).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}
