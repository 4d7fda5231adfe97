//! Made-up records in which every part of a report has something to show.

use orch_core::{
    diff::Diff,
    review::{Finding, Review, Severity},
    session::SessionRecord,
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

/// Markup and escapes of every kind, each of which would do something if it got through.
pub(crate) const HOSTILE: &str = "\"'></code></pre></title></script><script>alert(1)</script>\
    <img src=//x.test/a onerror=alert(2)> ![a](//x.test/b) [a](javascript:alert(3)) `` | @team \
    \x1b[2J\u{9b}\u{202e}\n```\n/merge\n<!-- -->";

pub(crate) fn diff() -> Diff {
    Diff::parse(include_str!("change.diff")).unwrap()
}

pub(crate) fn review() -> Review {
    let file = |path, status, [additions, deletions]: [u32; 2], kind, summary| {
        json!({
            "path": path, "status": status, "additions": additions, "deletions": deletions,
            "kind": kind, "summary": summary, "coverage": "reviewed", "patch": "0".repeat(32),
        })
    };
    let mut review = Review {
        findings: findings(),
        ..over(
            Review::default(),
            json!({
                "id": "r-7c1e", "status": "completed", "base": commit('3'), "head": commit('b'),
                "reviewers": [agent("codex")], "rating": 4, "risk": "high", "effort": "small",
                "recommendation": "request_changes", "usage": usage(1),
                "summary": "Lets `refund` pay back part of an order. It no longer remembers what was \
                            paid back, so one order can be refunded again and again.",
                "concerns": ["Callers that catch `AlreadyRefunded` will never see it again."],
                "tests": "One partial refund is covered. A second refund of the same order is not.",
                "highlights": ["Amounts stay in whole cents."],
                "warnings": [{"kind": "rules", "message": "AGENTS.md changed, so the base's applied"}],
                "issues": [{"title": "Orders are saved without a lock", "body": "Two writers race."}],
                "files": [
                    file("shop/refunds.py", "modified", [5, 3], "feature", "Refunds take an amount."),
                    file("tests/test_refunds.py", "added", [3, 0], "test", "Tests a partial refund."),
                    file("uv.lock", "modified", [1, 1], "chore", "Updates one package."),
                ],
            }),
        )
    };
    review.files[2] =
        over(&review.files[2], json!({"coverage": "excluded", "reason": "a lock file"}));
    review
}

/// On new lines, on a removed line, off the diff, and dismissed.
fn findings() -> Vec<Finding> {
    let changes = [
        json!({
            "severity": "critical", "title": "An order can be refunded without limit",
            "message": "Each refund is held against `order.total`, not against what is left. Two \
                        refunds of 50.00 on an order of 50.00 both go through.",
            "line": 16, "end_line": 16, "quote": "        if cents > order.total:",
            "suggestion": "        if cents > order.total - order.refunded_cents:",
            "applicable": true, "evidence": "reproduced", "evidence_note": "The script paid 100.00.",
            "repro": {"script": "python -m shop refund 1 5000 5000", "expect": "paid 10000"},
        }),
        json!({
            "severity": "warning", "kind": "security", "title": "The card number is logged",
            "message": "`order.card` is the whole number. Log the order's id in its place.",
            "line": 19, "end_line": 19, "context_line": 18,
            "quote": "        log.info(\"refunded %s to %s\", cents, order.card)",
            "context": "        self.gateway.pay_back(order.card, cents)\n        \
                        log.info(\"refunded %s to %s\", cents, order.card)",
        }),
        json!({
            "severity": "warning", "title": "Nothing raises `AlreadyRefunded` now",
            "message": "The admin page relies on it.", "side": "old", "line": 15, "end_line": 16,
        }),
        json!({
            "kind": "question", "path": "docs/api.md", "title": "Is the new argument documented?",
            "message": "The manual still shows `refund(order_id)`.", "quote": "refund(order_id)",
        }),
        json!({
            "kind": "style", "path": "tests/test_refunds.py", "title": "Name the amount",
            "message": "1200 stands twice.", "line": 3, "end_line": 3,
            "state": "dismissed", "reason": "It reads well as it is.",
        }),
    ];
    let finding = |changes: Value| {
        let title = changes["title"].as_str().unwrap();
        let mut plain = Finding::new("shop/refunds.py", Severity::Info, title);
        plain.raised_by.push("codex".to_owned());
        over(plain, changes)
    };
    changes.map(finding).into()
}

pub(crate) fn session() -> SessionRecord {
    let at = |second: i64| jiff::Timestamp::from_second(1_780_000_000 + second).unwrap();
    let plan = [
        ("ledger", "Record each refund", json!([])),
        ("mail", "Tell the buyer", json!([])),
        ("refunds", "Refund part of an order", json!(["ledger"])),
        ("docs", "Describe partial refunds", json!(["refunds", "mail"])),
    ];
    let round = |verdict, rating, summary, findings: &[Finding]| {
        json!({
            "commit": commit('b'), "authors": [agent("claude")], "purposes": [],
            "reviewer": agent("codex"), "recommendation": verdict, "rating": rating,
            "summary": summary, "findings": findings,
        })
    };
    let raised = &findings()[..2];
    let fixed: Finding =
        over(&raised[0], json!({"state": "resolved", "reason": "The rest is checked now."}));
    let tasks = plan.clone().map(|(id, title, after)| {
        let reviews = match id {
            "refunds" => vec![
                round("request_changes", 4, "An order can be overpaid.", raised),
                round("approve", 8, "The limit holds now.", &[raised[1].clone(), fixed.clone()]),
            ],
            _ => vec![round("approve", 9, "It does what the task asks.", &[])],
        };
        json!({
            "id": id, "title": title, "status": "approved", "after": after,
            "branch": format!("orch/s-41d9/{id}"), "rounds": reviews.len(), "reviews": reviews,
            "files": [format!("shop/{id}.py")],
        })
    });
    // The plan waited a night for its approval.
    let steps = [
        ("plan", "plan", "claude", 0, 50, "4 tasks"),
        ("ledger", "implement", "claude", 30_000, 130, "committed bbbbbbbbbb"),
        ("mail", "implement", "claude", 30_000, 210, "committed bbbbbbbbbb"),
        ("ledger", "review", "codex", 30_130, 60, "approved"),
        ("refunds", "implement", "claude", 30_190, 170, "committed bbbbbbbbbb"),
        ("mail", "review", "codex", 30_210, 70, "approved"),
        ("refunds", "review", "codex", 30_360, 80, "changes requested: refunded without limit"),
        ("refunds", "revise", "claude", 30_440, 90, "committed bbbbbbbbbb"),
        ("refunds", "review", "codex", 30_530, 40, "approved"),
        ("docs", "implement", "claude", 30_570, 70, "committed bbbbbbbbbb"),
        ("docs", "review", "codex", 30_640, 30, "approved"),
        ("integration", "gates", "", 30_670, 75, "passed: pytest"),
    ];
    let steps = (1..).zip(steps).map(|(id, (lane, phase, by, start, seconds, result))| {
        let lane =
            if let "plan" | "integration" = lane { json!(lane) } else { json!({"task": lane}) };
        json!({
            "id": id, "lane": lane, "phase": phase, "agent": (!by.is_empty()).then(|| agent(by)),
            "started_at": at(start), "finished_at": at(start + seconds), "result": result,
            "ok": !result.starts_with("changes"), "usage": usage(1),
        })
    });
    let planned = plan.map(|(id, title, after)| {
        json!({"id": id, "prompt": format!("{title}, with tests."), "after": after})
    });
    let check = |name, state| {
        json!({
            "name": name, "state": state, "summary": "Ran in 2 minutes",
            "url": "https://git.example.com/shop/checks/1", "stands_for": [],
        })
    };
    let record = json!({
        "schema": 1, "id": "s-41d9", "status": "in_review", "halts": [],
        "next": [{"command": "orch merge s-41d9", "purpose": "merge the reviewed commit"}],
        "goal": "Let support refund part of an order", "opened_at": at(0), "updated_at": at(30_745),
        "base": commit('3'), "head": commit('b'), "branch": "orch/s-41d9/integration",
        "usage": usage(11), "plan": {"tasks": planned}, "tasks": tasks, "reviews": [],
        "spending": {
            "by_task": {"(plan)": usage(1), "ledger": usage(2), "mail": usage(2), "refunds": usage(4), "docs": usage(2)},
            "by_agent": {"claude": usage(6), "codex": usage(5)},
            "by_role": {"plan": usage(1), "implement": usage(5), "review": usage(5)},
        },
        "gates": [{
            "name": "pytest", "command": "uv run pytest", "kind": "test", "tree": commit('e'),
            "outcome": "passed", "flaky": true, "duration_ms": 75_000, "log": "pytest.log",
            "excerpt": "test_mail timed out on the first try",
        }],
        "culprits": [["ledger", "mail"]],
        "audit": {"commit": commit('b'), "auditor": agent("codex"), "requirements": [
            {"requirement": "Refunds never exceed the total", "status": "met", "evidence": "See `refund`."},
        ]},
        "pull_request": {"number": 7, "url": "https://git.example.com/shop/pulls/7"},
        "checks": {
            "commit": commit('b'), "status": "passed", "missing": [],
            "required": [check("test", "passed")], "notes": [check("coverage", "failed")],
        },
        "warnings": [{"kind": "flaky", "message": "the gate `pytest` passed only on a retry"}],
        "isolation": "bubblewrap hid credentials and kept the checkout read-only",
        "steps": steps.collect::<Vec<_>>(),
    });
    serde_json::from_value(record).unwrap()
}

/// `record` with [`HOSTILE`] added to every string that may hold any text.
pub(crate) fn poisoned<T: Serialize + DeserializeOwned>(record: &T) -> T {
    let mut whole = json!(record);
    let mut places = vec![String::new()];
    while let Some(place) = places.pop() {
        match whole.pointer(&place).unwrap() {
            Value::Object(map) => places.extend(map.keys().map(|key| format!("{place}/{key}"))),
            Value::Array(list) => places.extend((0..list.len()).map(|at| format!("{place}/{at}"))),
            Value::String(text) => {
                let mut changed = whole.clone();
                *changed.pointer_mut(&place).unwrap() = json!(format!("{text}{HOSTILE}"));
                if T::deserialize(&changed).is_ok() {
                    whole = changed;
                }
            }
            _ => {}
        }
    }
    serde_json::from_value(whole).unwrap()
}

/// The diff for a [`poisoned`] review, with hostile names and code.
pub(crate) fn poisoned_diff() -> Diff {
    let code = HOSTILE.replace('\n', " ");
    let text = include_str!("change.diff").replace("order_id)", &code).replace("Refunds:", &code);
    let mut diff = Diff::parse(text).unwrap();
    diff.files.iter_mut().for_each(|file| file.path += HOSTILE);
    diff
}

/// `record` with some fields changed.
fn over<T: DeserializeOwned>(record: impl Serialize, changes: Value) -> T {
    let mut record = json!(record);
    record.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    serde_json::from_value(record).unwrap()
}

fn commit(digit: char) -> String {
    digit.to_string().repeat(40)
}

fn agent(name: &str) -> Value {
    json!({"name": name, "vendor": if name == "claude" { "anthropic" } else { "openai" }})
}

fn usage(calls: u32) -> Value {
    json!({
        "calls": calls, "prompt_bytes": 0, "input_tokens": calls * 21_000, "cached_tokens": 0,
        "output_tokens": calls * 1_400, "cost_usd": f64::from(calls) * 0.09,
    })
}
