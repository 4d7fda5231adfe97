use std::{fs, time::Duration};

use orch_core::policy::{Policy, Strictness};
use orch_engine::settings::{
    Layer, Settings, SettingsError, parse_plan, plan_to_toml, project_layer,
};
use tempfile::TempDir;

/// The message for a project's file, followed by the advice if there is any.
fn complaint(text: &str) -> String {
    match Layer::project("orch.toml", text).unwrap_err() {
        ref error @ SettingsError::Invalid { help: Some(ref help), .. } => {
            format!("{error} | {help}")
        }
        error => error.to_string(),
    }
}

fn policy(text: &str) -> Policy {
    Settings::default().policy(Some(&Layer::project("orch.toml", text).unwrap()))
}

#[test]
fn later_layers_win_key_by_key() {
    let folder = TempDir::new().unwrap();
    let [user, named] = ["user.toml", "named.toml"].map(|name| folder.path().join(name));
    let users = "gates = { integration_gate_policy = 'strict', retries = 1, deny = ['a', 'b'] }
                 workspace.env = { A = '1', B = '1' }";
    fs::write(&user, users).unwrap();
    fs::write(&named, "\n[gates]\nretries = 3").unwrap();
    let settings = Settings::load(Some(&user), Some("Advisory"), Some(&named)).unwrap();
    assert_eq!(settings.policy(None).gates.integration_gate_policy, Strictness::Advisory);

    let projects = "gates = { integration_gate_policy = 'strict', retries = 2, deny = ['c'] }
                    workspace.env.B = '2'";
    let project = Layer::project("orch.toml", projects).unwrap();
    let Policy { gates, workspace, .. } = settings.policy(Some(&project));
    assert_eq!((gates.integration_gate_policy, gates.retries), (Strictness::Strict, 3));
    assert_eq!((gates.deny, gates.timeout), (vec!["c".to_owned()], Duration::from_secs(1800)));
    assert_eq!(workspace.env.values().collect::<Vec<_>>(), ["1", "2"]);

    let origin =
        |key| settings.origin(Some(&project), &["gates", key]).map(|place| place.to_string());
    assert_eq!(origin("retries"), Some(format!("{}:3", named.display())));
    assert_eq!((origin("deny"), origin("timeout")), (Some("orch.toml:1".into()), None));
}

#[test]
fn a_file_saved_on_windows_means_the_same() {
    let text = "[gates]\nintegration_test_command = '''\nmake\nmake test\n'''\n";
    let windows = format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n"));
    assert_eq!(policy(&windows), policy(text));
    assert_eq!(policy(text).gates.integration_test_command.unwrap(), "make\nmake test\n");
}

#[test]
fn an_unknown_key_shows_its_line_and_the_nearest_key() {
    for (text, expected) in [
        (
            "[session]\n\nmax_paralel = 2",
            "orch.toml:3: unknown key `max_paralel` in [session] | did you mean `max_parallel`?",
        ),
        (
            "[session]\nMax-Parallel = 2",
            "orch.toml:2: unknown key `Max-Parallel` in [session] | did you mean `max_parallel`?",
        ),
        ("[Gates]", "orch.toml:1: unknown key `Gates` | did you mean `gates`?"),
        (
            "[gates]\ntest_command = 'x'",
            "orch.toml:2: unknown key `test_command` in [gates] | did you mean `integration_test_command`?",
        ),
        (
            "[session]\nretries = 1",
            "orch.toml:2: unknown key `retries` in [session] | `retries` belongs in [gates]",
        ),
        (
            "[workspace]\nzzz = 1",
            "orch.toml:2: unknown key `zzz` in [workspace] | the keys here are copy, env, setup, teardown",
        ),
    ] {
        assert_eq!(complaint(text), expected);
    }
    let error =
        Layer::user("config.toml", "[agents.a]\nadapter = 'codex'\nmodle = 'x'").unwrap_err();
    assert_eq!(error.to_string(), "config.toml:3: unknown key `modle` in [agents.a]");
}

#[test]
fn a_wrong_value_shows_its_line() {
    for (text, expected) in [
        ("[gates]\nintegration_gate_policy = 'Strict'", "expected `strict` or `advisory`"),
        ("[gates]\nintegration_test_command = ' '", "`integration_test_command` is empty"),
        ("[gates]\ntimeout = '0s'", "`timeout` must be more than zero"),
        ("[session]\nmax_parallel = 0", "nonzero"),
        ("[session]\nmax_cost_usd = nan", "must be more than zero"),
        ("[session]\nspec = '/etc/passwd'", "must stay inside the repository"),
        ("[workspace]\ncopy = ['a/../../.ssh']", "must stay inside the repository"),
        ("[review]\nexclude = ['a[']", "has a bad glob `a[`"),
        ("[review]\nverify = yes", "quoted"),
    ] {
        let complaint = complaint(text);
        assert!(
            complaint.starts_with("orch.toml:2: ") && complaint.contains(expected),
            "{complaint}"
        );
    }
}

#[test]
fn a_project_cannot_choose_programs_or_hosts() {
    for table in ["agents", "executor", "forges", "notify", "sandbox"] {
        let expected = format!("orch.toml:1: a project may not set [{table}]");
        assert!(complaint(&format!("[{table}]")).starts_with(&expected));
    }
}

#[test]
fn a_projects_file_has_its_exact_name_and_is_inside_the_repository() {
    let folder = TempDir::new().unwrap();
    let root = folder.path().join("repo");
    fs::create_dir(&root).unwrap();
    assert!(project_layer(&root).unwrap().is_none());

    fs::write(root.join("Orch.toml"), "").unwrap();
    assert!(project_layer(&root).unwrap_err().to_string().contains("lower case"));

    fs::rename(root.join("Orch.toml"), folder.path().join("outside")).unwrap();
    std::os::unix::fs::symlink("../outside", root.join("orch.toml")).unwrap();
    assert!(project_layer(&root).unwrap_err().to_string().contains("outside the repository"));
}

#[test]
fn a_plan_means_the_same_however_it_is_saved() {
    let toml = "goal = 'g'\n[[tasks]]\nid = 'a'\nprompt = '''\none\ntwo'''\n";
    let plan = parse_plan("plan", toml).unwrap();
    assert_eq!(plan.tasks[0].prompt, "one\ntwo");
    for same in [
        format!("\u{feff}{}", toml.trim_end().replace('\n', "\r\n")),
        "\u{feff}\r\n{\"goal\": \"g\", \"tasks\": [{\"id\": \"a\", \"prompt\": \"one\\ntwo\"}]}"
            .into(),
        plan_to_toml(&plan),
    ] {
        assert_eq!(parse_plan("plan", &same).unwrap(), plan);
    }
}

#[test]
fn a_wrong_plan_shows_its_line_or_names_its_tasks() {
    let task = |id: &str, more: &str| format!("[[tasks]]\nid = '{id}'\nprompt = 'p'\n{more}\n");
    for (text, expected) in [
        (task("a", "") + &task("b", "afterr = ['a']"), "plan:8: unknown key `afterr` in task `b`"),
        (
            "{\"tasks\": [\n{\"id\": \"path\",\n\"path\": []}]}".into(),
            "plan:3: unknown key `path` in task `path`",
        ),
        (
            "{\"tasks\": [\n{\"id\": 7}]}".into(),
            "plan:2: invalid type: integer `7`, expected a string",
        ),
        (task("a b", ""), "plan:2: \"a b\" is not a task id"),
        (
            task("a", "after = ['b']") + &task("b", "after = ['a']"),
            "plan: these tasks wait for each other: a -> b -> a",
        ),
    ] {
        let message = parse_plan("plan", &text).unwrap_err().to_string();
        assert!(message.starts_with(expected), "{message}");
    }
}
