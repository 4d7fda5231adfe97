//! From a goal to an approved plan.

use super::*;

/// Plans `x`, and `y` too once somebody has asked for it.
fn planner() -> World {
    let task = |id| json!({"id": id, "prompt": "Do it.", "paths": ["src/lib.rs"]});
    let (one, two) = (json!({"tasks": [task("x")]}), json!({"tasks": [task("x"), task("y")]}));
    let (one, two) = (say(&one), say(&two));
    crew(&format!(
        "if [ $ORCH_ROLE != plan ]; then {WRITE}\nelif grep -q 'Add y' $PROMPT; then\n{two}\nelse\n{one}\nfi"
    ))
}

#[test]
fn a_plan_waits_for_approval_and_can_be_changed_by_a_comment() {
    let world = planner();
    let session = world.orch(["run", "Make it work"]).json(3);
    assert_eq!(session["status"], "awaiting_approval");
    assert_eq!(column(&session["tasks"], "id"), "x");

    let session = world.orch(["comment", "-m", "Add y"]).json(3);
    assert_eq!(column(&session["tasks"], "id"), "x y");
    assert_has(&warnings(&session, "overlap"), "`x` and `y` share src/lib.rs");
    assert_eq!(world.prompts("writer").len(), 2, "nothing is written before the approval");

    let session = world.orch(["approve"]).json(0);
    assert_eq!(files(&world, &session), "a.txt x.txt y.txt");
    world.orch(["approve"]).exits(2);
}

#[test]
fn a_person_may_approve_a_plan_of_their_own() {
    let world = planner();
    world.orch(["run", "Make it work"]).exits(3);
    let plan = world.scratch("plans").join("mine.toml");
    fs::write(&plan, "[[tasks]]\nid = 'mine'\nprompt = 'Do this instead.'").unwrap();

    let session = world.orch(["approve", "--plan", plan.to_str().unwrap()]).json(0);

    assert_eq!(files(&world, &session), "a.txt mine.txt");
}

#[test]
fn an_invalid_plan_goes_back_with_the_error() {
    let looped = say(&json!({"tasks": [{"id": "x", "prompt": "Do it.", "after": ["nobody"]}]}));
    let sound = say(&json!({"tasks": [{"id": "x", "prompt": "Do it."}]}));
    let world = crew(&format!("case $CALL in\n1)\n{looped}\n;; 2)\n{sound}\n;; *) {WRITE};; esac"));

    assert_eq!(world.orch(["run", "Make it work", "--yes"]).json(0)["status"], "done");
    assert_has(&world.prompts("writer")[1], "nobody");
}

#[test]
fn what_cannot_work_is_refused_before_any_call() {
    let world = crew(WRITE);
    let refusal = |args: &[&str]| world.orch(args).exits(2).stderr;
    assert_has(&refusal(&["run", " "]), "empty");
    assert_has(&refusal(&["run", "Go", "--base", "nowhere"]), "nowhere");
    assert_has(&refusal(&["run", "Go", "--audit", "missing.md"]), "missing.md");
    assert_has(&refusal(&["run", "Go", "--push"]), "no remote");
    assert_has(&run(&world, "x:y y:x", &[]).exits(2).stderr, "x");
    world.repo.write("orch.toml", "[session]\naudit = true");
    assert_has(&refusal(&["run", "Go"]), "specification");
    world
        .repo
        .write("orch.toml", "[session]\naudit = true\nspec = '../home/.config/orch/config.toml'");
    assert_has(&refusal(&["run", "Go"]), "repository");
    world.repo.write("orch.toml", "[gates]\ndeny = ['carg']");
    assert_has(&refusal(&["run", "Go"]), "carg");

    world.repo.remove("orch.toml").git(["branch", "orch"]);
    assert_has(&refusal(&["run", "Go"]), "git branch -m");

    assert!(world.prompts("writer").is_empty());
    assert_eq!(world.orch(["list"]).json(0)["items"], json!([]));
}

#[test]
fn no_model_may_review_its_own_code() {
    let world = crate::world();
    world.agent_with("writer", "vendor = 'acme'\nmodel = 'big'", WRITE);
    world.agent_with("twin", "vendor = 'acme'", &say(&approval()));
    assert_has(&run(&world, "x", &[]).exits(2).stderr, "its own code");

    world.agent_with(
        "other",
        "vendor = 'acme'\nmodel = 'small'\nroles = ['review']",
        &say(&approval()),
    );
    assert_eq!(column(&run(&world, "x", &[]).json(0)["tasks"], "reviewer"), "other");
}
