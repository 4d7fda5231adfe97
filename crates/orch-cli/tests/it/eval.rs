//! Scoring reviewers on labelled changes.

use std::fs;

use orch_testkit::cli::{Invocation, World, approval, say};
use serde_json::{Value, json};

use crate::{fault, objection, world};

/// Three changes: one with two defects, a clean one, and the later fix.
fn labelled() -> World {
    let world = world();
    let start = world.repo.head();
    let lines: String = (1..=40).map(|number| format!("line {number}\n")).collect();
    let faulty = world.repo.write("b.txt", lines).commit("Add lines");
    let clean = world.repo.write("c.txt", "fine\n").commit("Add something fine");
    world.repo.write("b.txt", "mended\n").commit("Mend the secret defect");
    let repo = world.repo.path().file_name().unwrap().to_str().unwrap();
    let cases = format!(
        "case\trepo\tbase\thead\tpath\tline\tend_line\tdefect\n\
         faulty\t{repo}\t{start}\t{faulty}\tb.txt\t10\t11\tA secret defect.\n\
         faulty\t{repo}\t{start}\t{faulty}\tb.txt\t30\t30\tAnother secret defect.\n\
         clean\t{repo}\t{faulty}\t{clean}\n"
    );
    fs::write(world.repo.path().join("../cases.tsv"), cases).unwrap();
    world
}

/// Script that objects to these lines of the faulty change, and approves of the clean one.
fn objecting_to(lines: &[u32]) -> String {
    let on = |number| fault("b.txt", &format!("line {number}"), json!({}));
    let answer = say(&objection(lines.iter().map(on)));
    format!("if [ -f c.txt ]; then\n{}\nelse\n{answer}\nfi", say(&approval()))
}

fn eval(world: &World, flags: &[&str]) -> Invocation {
    world.orch([&["eval", "../cases.tsv"], flags].concat())
}

fn counts(scores: &Value) -> Value {
    ["defects", "findings", "matched", "false_alarms"].map(|key| scores[key].clone()).into()
}

#[test]
fn a_right_reviewer_scores_well_and_a_wrong_one_badly() {
    let world = labelled();
    world.agent("right", &objecting_to(&[14, 27])).agent("wrong", &objecting_to(&[15, 26]));
    world.agent("wordy", &objecting_to(&[9, 10, 11, 12])).agent("mute", &say(&approval()));
    world.agent("jumpy", &say(&objection([fault("c.txt", "fine", json!({}))])));
    let scores = |name| eval(&world, &["--reviewer", name]).json(0);

    let right = scores("right");
    assert_eq!((counts(&right), &right["f1"]), (json!([2, 2, 2, 0]), &json!(1.0)));
    let wordy = scores("wordy");
    assert_eq!((&wordy["recall"], &wordy["precision"]), (&json!(0.5), &json!(0.25)));
    for (name, expected) in
        [("wrong", [2, 2, 0, 0]), ("mute", [2, 0, 0, 0]), ("jumpy", [2, 2, 0, 1])]
    {
        let scores = scores(name);
        assert_eq!((counts(&scores), &scores["f1"]), (json!(expected), &json!(0.0)), "{name}");
    }
    assert!(eval(&world, &["--reviewer", "wordy"]).exits(0).stdout.contains("1 of 4 findings"));
}

#[test]
fn the_judge_has_the_last_word_on_a_match() {
    let world = labelled();
    world.agent("critic", &objecting_to(&[10, 30]));
    let verdict = "if grep -q Another $PROMPT; then same=false; else same=true; fi";
    world.agent(
        "judge",
        &format!("[ $ORCH_ROLE = judge ] || exit 1; {verdict}; echo {{\\\"same\\\": $same}}"),
    );

    let scores = eval(&world, &["--reviewer", "critic", "--judge", "judge"]).json(0);

    assert_eq!(counts(&scores), json!([2, 2, 1, 0]));
}

#[test]
fn a_failed_case_is_a_miss_and_the_next_run_pays_only_for_it() {
    let world = labelled();
    world.agent("critic", &format!("[ -f c.txt ] || exit 1\n{}", say(&approval())));
    let scores = eval(&world, &[]).json(4);
    assert_eq!((counts(&scores), &scores["failed"]), (json!([2, 0, 0, 0]), &json!(["faulty"])));

    let calls = world.rescript("critic", &objecting_to(&[10])).prompts("critic").len();
    let scores = eval(&world, &[]).json(0);
    assert_eq!((&scores["matched"], &scores["usage"]["calls"]), (&json!(1), &json!(2)));
    assert_eq!(world.prompts("critic").len(), calls + 1);

    eval(&world, &["--full"]).exits(0);
    assert_eq!(world.prompts("critic").len(), calls + 3);
}

#[test]
fn the_reviewer_sees_todays_skill_but_no_label_and_no_later_commit() {
    let world = labelled();
    let look = "git cat-file --batch-all-objects --batch >$SHARED/objects-$CALL";
    world.agent("critic", &format!("{look}\n{}", say(&approval())));
    eval(&world, &[]).exits(0);
    world.repo.write("orch.toml", "review.skills = ['ours.md']").write("ours.md", "Mind the gap.");
    eval(&world, &[]).exits(0);

    let prompts = world.prompts("critic");
    let has_skill: Vec<_> = prompts.iter().map(|prompt| prompt.contains("Mind the gap.")).collect();
    assert_eq!(has_skill, [false, false, true, true]);
    for (call, prompt) in (1..).zip(prompts) {
        let objects = fs::read(world.scratch("shared").join(format!("objects-{call}"))).unwrap();
        let objects = String::from_utf8_lossy(&objects);
        assert!(objects.contains("line 40") && !objects.contains("mended"));
        assert!(!prompt.contains("secret defect") && !objects.contains("secret defect"));
    }
}
