//! The pages in Chromium, and SARIF against its schema.

#[path = "../../../../crates/orch-report/tests/it/sample.rs"]
mod sample;

use std::{fs, path::Path, process::Command};

use orch_core::review::{Link, Review};
use orch_report::{html, sarif};
use orch_testkit::cli::World;
use serde_json::{Value, json};

use crate::{given, tool};

/// What a script of `tests/real/reports` says about `report`.
fn examine(script: &str, before: &[&Path], name: &str, report: &str) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join(name);
    fs::write(&file, report).unwrap();
    let output = Command::new(tool("node"))
        .env("NODE_PATH", given("ORCH_TEST_TOOLS").join("reports/node_modules"))
        .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("reports").join(script))
        .args(before)
        .arg(file)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

/// Opens `page`, whose findings have these sorted severities; `security` warnings are of that kind.
#[track_caller]
fn check_page(page: &str, verdict: &str, severities: &[&str], security: usize) {
    let warnings: Vec<_> = severities.iter().filter(|&&it| it == "warning").collect();
    let expected = json!({
        "problems": [], "verdict": verdict, "all": severities, "warnings": warnings,
        "securityWarnings": vec!["warning"; security], "next": "security", "again": severities,
        "hasDarkLook": true, "fitsAPhone": true,
    });
    assert_eq!(examine("browse.cjs", &[&tool("chromium")], "report.html", page), expected);
}

fn schema_errors(log: &str) -> Value {
    examine("validate.cjs", &[], "review.sarif", log)
}

#[test]
fn a_review_works_in_chromium_whatever_its_text() {
    let hostile = (sample::poisoned(&sample::review()), sample::poisoned_diff());
    for (review, diff) in [(sample::review(), sample::diff()), hostile] {
        let page = html::review(&review, &[(None, &diff)]);
        let severities = ["critical", "info", "info", "warning", "warning"];
        check_page(&page, "Changes requested", &severities, 1);
    }
}

#[test]
fn a_session_works_in_chromium_whatever_its_text() {
    for session in [sample::session(), sample::poisoned(&sample::session())] {
        let page = html::session(&session, |_| Some(sample::HOSTILE.to_owned()));
        let severities = ["critical", "critical", "warning", "warning"];
        check_page(&page, "Ready for a person to merge", &severities, 2);
    }
}

#[test]
fn orch_reports_on_twenty_thousand_lines() {
    let world = World::new(given("ORCH_TEST_BINARY"));
    let line = |number| format!("limits[{number}] = read(\"limit {number}\")");
    let lines: Vec<_> = (1..=20_000).map(line).collect();
    world.repo.write("limits.py", lines.join("\n"));
    let finding = json!({
        "path": "limits.py", "quote": line(19_000), "severity": "warning", "kind": "security",
        "message": "The limit is read unchecked.", "suggestion": "limits[19000] = 0",
    });
    world.reviewer("reader", &json!({"summary": "Limits.", "rating": 6, "findings": [finding]}));

    let page = world.orch(["review", "--format", "html"]).exits(0).stdout;
    assert_eq!(page.matches("<ins").count(), 20_000 + 1, "every line, and the suggestion");
    check_page(&page, "Passed with comments", &["warning"], 1);
    let log = world.orch(["show", "--format", "sarif"]).exits(0).stdout;
    assert!(log.contains("\"startLine\": 19000"), "{log}");
    assert_eq!(schema_errors(&log), json!([]));
}

#[test]
fn orch_reports_on_a_session() {
    let world = World::new(given("ORCH_TEST_BINARY"));
    let finding = json!({
        "path": "key.txt", "quote": "hunter2", "severity": "warning", "kind": "security",
        "message": "This looks like a password.",
    });
    world.agent_with(
        "writer",
        "vendor = 'writer'\nroles = ['implement']",
        "echo hunter2 > key.txt",
    );
    world.reviewer("reader", &json!({"summary": "A key.", "rating": 8, "findings": [finding]}));
    let plan = world.scratch("plans").join("plan.toml");
    fs::write(&plan, "[[tasks]]\nid = 'key'\nprompt = 'Add a key.'").unwrap();
    world.orch(["run", "--test", "cat key.txt a.txt", "--plan", plan.to_str().unwrap()]).exits(0);

    let page = world.orch(["show", "--format", "html"]).exits(0).stdout;
    assert!(page.contains(">hunter2\n"), "the gate's log is missing from {page}");
    check_page(&page, "Done", &["warning"], 1);
}

#[test]
fn sarif_fits_the_schema() {
    let mut linked = sample::review();
    linked.links.push(Link { pr: "shop/api#2".to_owned(), base: None, head: None });
    linked.findings[1].pr = Some("shop/api#2".to_owned());
    linked.findings[0].suggestion = Some(String::new());
    for review in [sample::review(), sample::poisoned(&sample::review()), linked, Review::default()]
    {
        assert_eq!(schema_errors(&sarif::review(&review)), json!([]));
    }
    let broken = sarif::review(&sample::review()).replace("\"note\"", "\"info\"");
    assert_eq!(schema_errors(&broken)[0]["dataPath"], ".runs[0].results[0].level");
}
