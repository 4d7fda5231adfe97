//! Agents that fail, stall, cost too much or misbehave, and people who step in.

use orch_testkit::cli::wait_until;

use super::*;

/// Says that it has begun, and goes on only once the test allows it.
const HELD: &str = "echo >$SHARED/begun; until [ -f $SHARED/go ]; do sleep 0.05; done";

#[test]
fn a_second_failure_moves_the_turn_to_another_agent() {
    let world = crew("echo Out of order >&2; exit 3");
    world.agent_with("spare", "vendor = 'spares'\nroles = ['implement']", WRITE);

    let session = run(&world, "x", &[]).json(0);

    assert_eq!(
        (column(&session["tasks"], "author"), world.prompts("writer").len()),
        ("spare".into(), 2)
    );
    assert_has(&warnings(&session, "agent_failed"), "Out of order");
    assert_eq!(session["usage"]["calls"], 4);
    assert_eq!(session["spending"]["by_agent"]["writer"]["calls"], 2);
}

#[test]
fn the_files_of_a_turn_that_crashed_are_there_for_the_next() {
    let world = crew("echo $CALL >>x.txt; [ $CALL = 2 ]");
    let session = run(&world, "x", &[]).json(0);
    assert_eq!(file(&world, &session, "x.txt"), "1\n2");
}

#[test]
fn a_silent_agent_is_stopped_unless_it_is_changing_files() {
    let world = crew(
        "case $CALL in 1) sleep 600;; *) for n in $(seq 25); do echo $n >x.txt; sleep 0.2; done;; esac",
    );
    world.repo.write("orch.toml", "[session]\nstall_timeout = '3s'");

    let session = run(&world, "x", &[]).json(0);

    assert_eq!((file(&world, &session, "x.txt"), world.prompts("writer").len()), ("25".into(), 2));
}

#[test]
fn work_is_captured_whatever_the_agent_does_with_git() {
    let world = crew(&format!(
        "case $ORCH_TASK in x) git switch -qc mine;; esac; {WRITE}; git add .; git commit -qm Mine; touch later"
    ));
    let session = run(&world, "x y", &["--jobs", "1"]).json(0);
    assert_eq!(files(&world, &session), "a.txt later x.txt y.txt");
}

#[test]
fn a_rebase_left_half_done_fails_the_turn_and_the_next_starts_clean() {
    let world = crew(&format!(
        "if [ $CALL = 1 ]; then echo 1 >a.txt; git commit -qam 1; git rebase -q --exec false HEAD~1 || true
         else git status >$SHARED/status; {WRITE}; fi"
    ));

    let session = run(&world, "x", &[]).json(0);

    assert_has(&warnings(&session, "agent_failed"), "rebase");
    assert!(!shared(&world, "status").contains("rebase"), "{}", shared(&world, "status"));
}

#[test]
fn a_budget_in_dollars_says_which_agents_it_cannot_count() {
    let world = crew(WRITE);
    world.repo.write("orch.toml", "[session]\nmax_cost_usd = 1");
    assert_has(&run(&world, "x", &[]).exits(0).stderr, "cannot count writer, critic");
}

#[test]
fn the_notify_command_hears_when_a_person_is_needed_and_when_it_ends() {
    let plan = say(&json!({"tasks": [{"id": "x", "prompt": "Do it."}]}));
    let world = crew(&format!("if [ $ORCH_ROLE = plan ]; then\n{plan}\nelse {WRITE}; fi"));
    let heard = world.scratch("shared").join("heard");
    world.settings(&format!(
        "[notify]\ncommand = ['sh', '-c', '{{ cat; echo \"$0\"; }} >>{}']",
        heard.display()
    ));

    world.orch(["run", "$(touch injected)"]).exits(3);
    world.orch(["approve"]).exits(0);

    let heard = shared(&world, "heard");
    let [asked, _, ended, message] = heard.lines().collect::<Vec<_>>()[..] else {
        panic!("{heard}")
    };
    let events: Value = [asked, ended].map(|line| line.parse::<Value>().unwrap()).into();
    assert_eq!(column(&events, "status"), "awaiting_approval done");
    assert_has(message, "is done: $(touch injected)");
}

#[test]
fn ctrl_c_interrupts_and_resume_goes_on_from_the_files() {
    let world = crew(&format!("echo $CALL >>x.txt; {HELD}"));
    let orch = run(&world, "x", &[]).spawn();
    wait_until("the turn has begun", || !shared(&world, "begun").is_empty());
    orch.signal("INT");
    orch.exits(130);
    assert_eq!(world.orch(["show"]).json(0)["status"], "interrupted");

    fs::write(world.scratch("shared").join("go"), "").unwrap();
    let session = world.orch(["resume"]).json(0);
    assert_eq!(file(&world, &session, "x.txt"), "1\n2");
}

#[test]
fn another_terminal_can_comment_on_a_detached_session_and_cancel_it() {
    let world = crew(HELD);
    let id = text(&run(&world, "x", &["--detach"]).json(0)["id"]).to_owned();
    wait_until("the turn has begun", || !shared(&world, "begun").is_empty());

    assert_eq!(world.orch(["comment", &id, "-m", "Take care"]).json(0)["status"], "running");
    let cancelled = world.orch(["cancel", &id, "--format", "json"]).spawn().wait();

    assert_eq!(cancelled.json()["status"], "cancelled");
    assert_eq!(column(&world.orch(["list"]).json(0)["items"], "status"), "cancelled");
    assert_eq!(super::crashes::survivors(&world), "");
    world.orch(["resume"]).exits(2);
}

#[test]
fn a_comment_that_comes_as_the_driver_leaves_is_acted_on() {
    let world = crew("echo $ORCH_ROLE >x.txt");
    // The gates on the base never end, so they are stopped last, and their teardown holds the driver.
    let folder = world.scratch("shared").display().to_string();
    let gate = format!("test -f x.txt || {{ touch {folder}/base; sleep 600; }}");
    let teardown = format!(
        "test -f x.txt || {{ echo >{folder}/leaving; until [ -f {folder}/go ]; do sleep 0.05; done; }}"
    );
    world.repo.write("orch.toml", format!("workspace.teardown = '{teardown}'"));
    let wait = "until [ -f $SHARED/base ]; do sleep 0.05; done";
    world.rescript("critic", &format!("{wait}\n{}", say(&approval())));
    let orch = run(&world, "x", &["--test", &gate, "--format", "json"]).spawn();
    wait_until("the driver is leaving", || !shared(&world, "leaving").is_empty());

    world.orch(["comment", "-m", "Once more"]).exits(0);
    fs::write(world.scratch("shared").join("go"), "").unwrap();

    assert_eq!(file(&world, &orch.exits(0).json(), "x.txt"), "repair");
}

#[test]
fn one_model_under_two_vendors_does_not_review_itself() {
    for name in ["gpt-5", "OpenAI/GPT-5"] {
        let world = crate::world();
        world.agent_with("writer", "model = 'gpt-5'", WRITE);
        world.agent_with("critic", &format!("model = '{name}'"), &say(&approval()));
        run(&world, "x", &[]).exits(2);
        assert!(world.prompts("writer").is_empty());
    }
}
