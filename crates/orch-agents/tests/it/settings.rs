//! From a table, or from `PATH`, to agents.

use std::{fs, os::unix::fs::symlink};

use orch_agents::{AgentSettings, Duty, Identity, Role, discover};
use orch_core::agent::Independence;

use crate::{launcher, request};

fn table(text: &str) -> AgentSettings {
    toml::from_str(text).unwrap()
}

fn found(programs: &[&str]) -> Vec<Identity> {
    let bin = tempfile::tempdir().unwrap();
    programs.iter().for_each(|name| symlink("/bin/sh", bin.path().join(name)).unwrap());
    let agents = discover(bin.path().as_os_str());
    agents.iter().map(|(name, settings)| settings.build(name).unwrap().identity()).collect()
}

#[test]
fn each_cli_on_the_path_is_an_agent() {
    assert_eq!(found(&["vim"]), []);
    assert_eq!(found(&["codex"]), [Identity::new("codex", "openai")]);
    assert_eq!(
        found(&["gemini", "claude"]),
        [Identity::new("claude", "anthropic"), Identity::new("gemini", "google")]
    );
}

#[test]
fn a_lone_claude_is_two_agents_that_can_review_each_other() {
    let [first, second] = &found(&["claude"])[..] else { panic!("expected two agents") };
    assert_eq!(first.independence_from(second), Independence::Model);
}

#[tokio::test]
async fn a_table_gives_an_agent_its_arguments_variables_roles_and_instructions() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "\u{feff}Be brief.\r\n").unwrap();
    let mut settings = table(
        r#"adapter = "command"
           command = ["sh", "-c", "echo $0 $MOOD $MY_TOKEN"]
           args = ["extra"]
           env = { MOOD = "calm", MY_TOKEN = "0123456789" }
           roles = ["review"]"#,
    );
    settings.instructions = Some(file.path().into());

    let agent = settings.build("mine").unwrap();
    assert_eq!(agent.identity(), Identity::new("mine", "mine"));
    assert_eq!((agent.duties(), agent.instructions()), (vec![Duty::Review], Some("Be brief.\n")));
    assert_eq!(agent.run(request(Role::Review, "")).await.unwrap().text, "extra calm [masked]");
}

#[test]
fn a_table_that_makes_no_sense_is_refused() {
    for (text, expected) in [
        (r#"adapter = "command""#, "agents.a needs `command`"),
        ("adapter = 'codex'\nbase_url = 'http://x'", "agents.a.base_url means nothing"),
        ("adapter = 'openai'\nargs = ['-v']", "agents.a.args means nothing"),
        ("adapter = 'codex'\nroles = []", "agents.a.roles is empty"),
        ("adapter = 'codex'\ninstructions = '/no/file'", "cannot read /no/file"),
    ] {
        let error = table(text).build("a").err().unwrap().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[tokio::test]
async fn health_tells_the_version_and_the_login() {
    let script = "case $1 in --version) echo codex-cli 0.9.1;; *) exit 1;; esac";
    let codex = table(&format!("adapter = 'codex'\ncommand = ['sh', '-c', '{script}', 'codex']"));

    let health = codex.health(&launcher()).await;
    assert_eq!((health.version.as_deref(), health.logged_in), (Some("0.9.1"), Some(false)));
    assert!(health.problem.unwrap().contains("codex login"));
    assert!(health.notes[0].contains("older than"));

    let health = codex.health(&launcher().env("CODEX_API_KEY", "key")).await;
    assert_eq!((health.logged_in, health.problem), (Some(true), None));

    let missing = table("adapter = 'gemini'").health(&launcher().env("PATH", "/nowhere")).await;
    assert!(missing.problem.unwrap().starts_with("`gemini` was not found. Install it with"));
}
