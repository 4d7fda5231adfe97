//! A finding lands on the lines that it quotes.

use serde_json::{Value, json};

use crate::support::*;

const DIFF: &str = "\
--- a/a/pay.py
+++ b/a/pay.py
@@ -10,6 +10,6 @@ def pay():
     total = 0
-    check(user)
+    for item in items:
 
         total += item.price
     log(total)
     return total
@@ -50,3 +50,4 @@ def refund():
     log(total)
+    send(total)
+    log(total)
-    return total
 }
";

/// Where `claim` lands, and the suggestion that could be applied there.
async fn place(claim: Value) -> String {
    let claim = with(json!({"path": "a/pay.py", "severity": "info", "message": "m"}), claim);
    let review = Script::saying(report(8, [claim])).review(patch(DIFF)).await;
    let finding = &review.findings[0];
    let fix = match (&finding.suggestion, finding.applicable) {
        (Some(text), true) => format!(" {text:?}"),
        (Some(_), false) => " shown".into(),
        (None, _) => String::new(),
    };
    format!("{} {:?}{fix}", finding.location().replace("a/pay.py", ""), finding.side)
}

#[tokio::test]
async fn the_quote_decides() {
    for (claim, expected) in [
        (json!({"quote": "    send(total)", "line": 31}), ":51 New"),
        (json!({"quote": "log(total)", "line": 20}), ":14 New"),
        (json!({"quote": "log(total)", "line": 400}), ":52 New"),
        (json!({"quote": "log(total)"}), ":52 New"),
        (json!({"quote": "check(user)", "suggestion": "x"}), ":11 Old shown"),
        (json!({"quote": "return total", "side": "old", "line": 51}), ":51 Old"),
        (json!({"quote": "total = 0", "side": "old"}), ":10 New"),
        (json!({"quote": "item.price", "suggestion": "item.cost"}), ":13 New shown"),
        (json!({"quote": "51+    send(total)", "suggestion": "x"}), ":51 New shown"),
        (json!({"quote": "for item in items:\r\ntotal += item.price\n"}), ":11-13 New"),
        (
            json!({"quote": "return total\nlog(total)\nsend(total)", "suggestion": "x"}),
            ":50-51 New",
        ),
        (json!({"quote": "invented()\n}", "line": 11, "suggestion": "x"}), " New shown"),
        (json!({"quote": ["send(total)", "log(total)"]}), ":51-52 New"),
        (json!({"quote": "send(total)", "path": "b/a/pay.py"}), ":51 New"),
        (json!({"quote": "send(total)", "path": "/tmp/checkout/a/pay.py"}), ":51 New"),
        (json!({"quote": "send(total)", "path": "other.py"}), "other.py New"),
    ] {
        assert_eq!(place(claim.clone()).await, expected, "{claim}");
    }
}

#[tokio::test]
async fn without_a_quote_a_line_counts_inside_a_hunk() {
    for (claim, expected) in [
        (json!({"line": 51, "suggestion": "    x"}), r#":51 New "    x""#),
        (json!({"line": 11, "side": "old"}), ":11 Old"),
        (json!({"line": 14, "end_line": 51, "suggestion": "x"}), ":14-15 New"),
        (json!({"line": 14, "end_line": 2}), ":14 New"),
        (json!({"line": 30, "suggestion": "x"}), " New shown"),
        (json!({"line": -1}), " New"),
        (json!({"line": 1e30}), " New"),
        (json!({}), " New"),
    ] {
        assert_eq!(place(claim.clone()).await, expected, "{claim}");
    }
}

#[tokio::test]
async fn a_suggestion_gets_the_indentation_that_its_quote_lost() {
    for (quote, suggestion, expected) in [
        ("    send(total)", "    a\n    b\n", r#":51 New "    a\n    b""#),
        ("send(total)", "a\nb", r#":51 New "    a\n    b""#),
        ("send(total)", "    a", r#":51 New "    a""#),
        ("send(total)\n    log(total)", "a\n    b", r#":51-52 New "    a\n    b""#),
        ("send(total)\nlog(total)", "if a:\n    b", r#":51-52 New "    if a:\n        b""#),
        ("send(total)", "if a:\n    b", ":51 New shown"),
        ("```\n    send(total)\n```", "```python\n    a\n```\n", r#":51 New "    a""#),
        ("send(total)", "send(total)", ":51 New"),
    ] {
        assert_eq!(place(json!({"quote": quote, "suggestion": suggestion})).await, expected);
    }
}

#[tokio::test]
async fn a_finding_has_context_from_its_own_hunk() {
    let agent = Script::saying(report(8, [claim("a/pay.py", "info", "send(total)")]));
    let finding = agent.review(patch(DIFF)).await.findings.remove(0);
    let expected = "    log(total)\n    send(total)\n    log(total)\n}";
    assert_eq!((finding.context.as_deref(), finding.context_line), (Some(expected), Some(50)));
}

#[tokio::test]
async fn the_same_words_on_two_lines_are_two_findings() {
    let at = |line| with(claim("a/pay.py", "info", "log(total)"), json!({"line": line}));
    let review = Script::saying(report(8, [at(14), at(52), at(52)])).review(patch(DIFF)).await;
    assert!(matches!(&review.findings[..], [one, other] if one.id != other.id));
}
