//! What a test command must do to pass, and which programs it finds.

use std::env;

use super::{WRITE, assert_has, crew, run, text};

#[test]
fn a_test_command_that_ran_no_test_is_unverified_and_buys_no_repair() {
    let world = crew(WRITE);
    let command = "echo 'no tests ran in 0.01s'; exit 5";
    run(&world, "a", &["--test", command]).exits(4);
    assert_eq!(world.prompts("writer").len(), 1);

    world.repo.write("orch.toml", format!("[gates]\nintegration_test_command = \"{command}\""));
    let gate = &world.orch(["gates"]).json(4)["gates"][0];
    assert_eq!((text(&gate["outcome"]), text(&gate["problem"])), ("unverified", "no_tests"));
    assert_has(text(&gate["reason"]), "pytest said \"no tests ran in 0.01s\"; add a test");
}

#[test]
fn a_path_entry_in_the_checkout_leads_to_the_workspace() {
    let mut world = crew("echo 'test -f a.txt' >bin/check");
    world.repo.write_script("bin/check", "false").commit("Add a check");
    world.repo.write_script("bin/uncommitted", "true");
    let path = env::join_paths([world.repo.path().join("bin"), world.scratch("bin")]).unwrap();
    world.env("PATH", path);

    let refusal = run(&world, "a", &["--test", "uncommitted"]).exits(4);
    assert_has(&refusal.stderr, "`uncommitted` is not installed");
    assert!(world.prompts("writer").is_empty());
    run(&world, "a", &["--test", "check"]).exits(0);
}
