//! Every changed line reaches a reviewer, at a small cost in bytes.

use std::collections::HashSet;

use orch_review::*;

use crate::support::*;

fn many_files(files: usize, lines: usize) -> String {
    let file = |n| adding(&format!("src/m{}/f{n}.py", n / 20), &numbered(&format!("v{n}"), lines));
    (0..files).map(file).collect()
}

#[track_caller]
fn assert_all_sent(diff: &str, prompts: &[String]) {
    let rows = prompts.iter().flat_map(|prompt| prompt.lines());
    let sent: HashSet<_> = rows.map(|row| row.trim_start_matches(char::is_numeric)).collect();
    let added = diff.lines().filter(|row| row.starts_with('+') && !row.starts_with("+++"));
    assert_eq!(added.filter(|row| !sent.contains(row)).count(), 0);
}

fn bytes_sent(agent: &Script) -> usize {
    let bytes =
        |call: &Request| call.prompt.len() + call.schema.as_ref().unwrap().to_string().len();
    agent.requests().iter().map(bytes).sum()
}

#[tokio::test]
async fn large_changes_are_sent_whole_and_cheaply() {
    let short_lines: String = (0..20_000).map(|n| format!("x{n} = 1\n")).collect();
    for (diff, ratio) in [
        (many_files(200, 100), 1.4),
        (many_files(1, 20_000), 1.4),
        (adding("a.py", &short_lines), 1.4),
        (many_files(20, 100), 1.6),
        (many_files(301, 1), 1.6),
    ] {
        let agent = Script::approving();
        let review = agent.review(patch(&*diff)).await;

        assert!(review.passes());
        assert_all_sent(&diff, &agent.prompts());
        let sent = bytes_sent(&agent) as f64 / diff.len() as f64;
        assert!(sent <= ratio, "{sent} times {} bytes", diff.len());
        assert!(agent.prompts().iter().all(|prompt| prompt.len() < 132_000));
    }
}

#[tokio::test]
async fn the_fixed_cost_of_a_call_is_small() {
    let agent = Script::approving();
    agent.review(patch(adding("a.py", "x"))).await;
    assert!(bytes_sent(&agent) < 7200, "{}", bytes_sent(&agent));
}

#[tokio::test]
async fn parts_start_alike_and_know_every_file() {
    let agent = Script::approving().instructed("Be brief.");
    let review = agent.review(patch(many_files(100, 100)).description("Add modules")).await;

    let prompts = agent.prompts();
    let start = |prompt: &String| prompt.split_once("# The diff").unwrap().0.to_owned();
    assert_eq!(prompts.iter().map(start).collect::<HashSet<_>>().len(), 1);
    assert!(prompts.len() > 1 && prompts[0].starts_with("Be brief.\n\n# How to review"));
    assert!((0..100).all(|n| start(&prompts[0]).contains(&format!("f{n}.py"))));
    assert_eq!((review.summary.as_str(), review.files.len()), ("A change.", 100));
}

#[tokio::test]
async fn a_test_goes_with_the_file_that_it_tests() {
    let paths = ["src/pay.py", "src/zone.py", "tests/test_pay.py", "tests/test_zone.py"];
    let diff = paths.map(|path| adding(path, &numbered("v", 100))).concat();
    let settings = Settings { part_bytes: 6000, ..Settings::default() };
    let reviewer = Script::approving().reviewer().settings(settings);

    let parts = reviewer.dry_run(&patch(diff)).await.unwrap().parts;
    let parts: Vec<_> = parts.into_iter().map(|part| part.paths).collect();
    assert_eq!(parts, [[paths[0], paths[2]], [paths[1], paths[3]]]);
}

#[tokio::test]
async fn a_dry_run_makes_no_call_and_knows_the_size() {
    let (agent, change) = (Script::approving().instructed("Hi."), patch(many_files(100, 100)));
    let preview = agent.reviewer().dry_run(&change).await.unwrap();
    assert_eq!(agent.prompts().len(), 0);

    let usage = agent.review(change).await.usage;
    assert_eq!((preview.calls, preview.prompt_bytes), (usage.calls as _, usage.prompt_bytes as _));
}

#[tokio::test]
async fn a_part_that_overflows_is_split_again() {
    let agent = Script::new(|request| match request.prompt.len() {
        ..20_000 => says(&report(8, [])),
        _ => fails(FailureKind::ContextOverflow),
    });
    let diff = many_files(1, 3000) + &adding("b.py", "small");
    assert!(agent.review(patch(&*diff)).await.passes());

    let read: Vec<_> = agent.prompts().into_iter().filter(|p| p.len() < 20_000).collect();
    assert_all_sent(&diff, &read);
}

#[tokio::test]
async fn a_context_too_small_for_anything_costs_few_calls() {
    let agent = Script::new(|_| fails(FailureKind::ContextOverflow));
    let review = agent.review(patch(many_files(100, 100))).await;
    assert_eq!(review.status, ReviewStatus::Incomplete);
    assert!(review.files.iter().all(|file| file.coverage == Coverage::Failed));
    assert!(agent.prompts().len() < 15, "{}", agent.prompts().len());
}

#[tokio::test]
async fn a_change_past_the_limit_is_refused_before_any_call() {
    let agent = Script::approving();
    let reviewer = agent.reviewer().settings(Settings { max_parts: 2, ..Settings::default() });
    let diff = adding("a.log", &numbered("v", 15_000)) + &adding("b.py", "x");

    let error = reviewer.review(patch(diff)).await.unwrap_err();
    assert!(error.is_refusal() && error.to_string().contains("the largest is a.log"), "{error}");
    assert_eq!(agent.prompts().len(), 0);
}

#[tokio::test]
async fn only_the_hunk_of_a_large_file_is_sent_and_a_long_line_is_cut() {
    let large = numbered("v", 120_000);
    let repo = branched([("large.py", &large)]);
    repo.write("large.py", large.replace("v_500 =", "edited ="))
        .write("one.txt", "é".repeat(1 << 20));
    let agent = Script::approving();
    let review = agent.review(committed(&repo).await).await;

    let prompt = agent.only_prompt();
    assert!(prompt.len() < 20_000 && prompt.contains("500+edited =") && prompt.contains("é [cut]"));
    assert_eq!(file(&review, "one.txt").reason.as_deref(), Some("1 line cut at 10000 bytes"));
}
