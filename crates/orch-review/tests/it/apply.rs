//! Applying a suggestion changes the quoted lines, or nothing.

use std::{fs, os::unix::fs::PermissionsExt};

use orch_review::*;
use proptest::prelude::*;
use serde_json::json;

use crate::support::*;

/// What a review of the new file `text` makes of each quote and suggestion.
async fn findings<const N: usize>(text: &str, fixes: [(&str, &str); N]) -> Vec<Finding> {
    let fix = |(quote, fix)| with(claim("a.py", "warning", quote), json!({"suggestion": fix}));
    Script::saying(report(6, fixes.map(fix))).review(patch(adding("a.py", text))).await.findings
}

/// The outcomes, and the file afterwards.
fn applied(content: &str, findings: &[Finding]) -> (String, String) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.py"), content).unwrap();
    let results = format!("{:?}", apply(folder.path(), findings));
    (results, fs::read_to_string(folder.path().join("a.py")).unwrap())
}

#[tokio::test]
async fn awkward_files_are_reviewed_anchored_and_applied() {
    type Bytes = &'static [u8];
    let cases: [(&str, Bytes, &str, &str, Bytes); 7] = [
        ("é/pay.py", b"a\nbad\n", "bad", "good", b"a\ngood\n"),
        ("a b.py", b"a\nb\nc\nd\n", "a\nb\nc", "x\ny\nz", b"x\ny\nz\nd\n"),
        ("crlf.py", b"a\r\nbad\r\nc\r\n", "bad", "x\ny", b"a\r\nx\r\ny\r\nc\r\n"),
        ("end.py", b"a\r\nbad", "bad", "x\ny\n", b"a\r\nx\r\ny"),
        ("bom.py", b"\xEF\xBB\xBFbad\n", "bad", "good", b"\xEF\xBB\xBFgood\n"),
        ("l1.py", b"#\xe9\nf(\xe8)\n", "f(\u{FFFD})", "g(\u{FFFD})", b"#\xe9\ng(\xe8)\n"),
        ("l2.py", b"f('caf\xe9')\n", "f('café')", "g('café')", b"g('caf\xe9')\n"),
    ];
    let repo = branched([("README", "")]);
    let claims = cases.map(|(path, content, quote, suggestion, _)| {
        repo.write(path, content);
        with(claim(path, "warning", quote), json!({"line": 1, "suggestion": suggestion}))
    });
    fs::set_permissions(repo.path().join("crlf.py"), fs::Permissions::from_mode(0o751)).unwrap();
    let review = Script::saying(report(6, claims)).review(committed(&repo).await).await;

    let results = apply(repo.path(), &review.findings);
    assert!(results.iter().all(Result::is_ok), "{results:?}");
    for (path, .., expected) in cases {
        assert_eq!(fs::read(repo.path().join(path)).unwrap(), expected, "{path}");
    }
    let mode = fs::metadata(repo.path().join("crlf.py")).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o751);
}

#[tokio::test]
async fn an_edited_file_is_placed_again_or_left_alone() {
    let text = "def a():\n  one()\n  bad()\n  two()\n";
    let twin = format!("{}def b():\n  three()\n  bad()\n  four()\n", "#\n".repeat(12));
    let found = findings(text, [("  bad()", "  good()")]).await;
    let fixed = text.replace("bad", "good");
    for (content, outcome, expected) in [
        (format!("import x\n{text}"), "[Ok(())]", Some(format!("import x\n{fixed}"))),
        (format!("{twin}{text}"), "[Ok(())]", Some(format!("{twin}{fixed}"))),
        (text.replace("bad()", "bad(1)"), "[Err(Stale)]", None),
        (text.replace("  bad", "    bad"), "[Err(Stale)]", None),
        (format!("{fixed}{twin}"), "[Err(Stale)]", None),
        (format!("\n{text}{text}"), "[Err(Ambiguous)]", None),
    ] {
        assert_eq!(applied(&content, &found), (outcome.into(), expected.unwrap_or(content)));
    }
}

#[tokio::test]
async fn neighbours_are_applied_together_and_an_overlap_is_refused() {
    let text = "a1\nb2\nc3\n";
    let found = findings(text, [("a1", "x\ny"), ("b2", "z"), ("b2\nc3", "lost")]).await;
    assert_eq!(
        applied(text, &found),
        ("[Ok(()), Ok(()), Err(Overlap)]".into(), "x\ny\nz\nc3\n".into())
    );
}

#[tokio::test]
async fn nothing_outside_the_working_copy_is_touched() {
    let folder = tempfile::tempdir().unwrap();
    let (root, outside) = (folder.path().join("root"), folder.path().join("a.py"));
    fs::create_dir_all(root.join(".git")).unwrap();
    fs::write(&outside, "bad\n").unwrap();
    fs::write(root.join(".git/config"), "bad\n").unwrap();
    fs::write(root.join("latin.py"), b"bad\n\xe9\n").unwrap();
    std::os::unix::fs::symlink(&outside, root.join("link.py")).unwrap();
    std::os::unix::fs::symlink(folder.path(), root.join("up")).unwrap();
    let found = findings("bad", [("bad", "gööd")]).await.remove(0);
    let at = |path: &str| Finding { path: path.into(), ..found.clone() };

    for (finding, expected) in [
        (at("../a.py"), "UnsafePath"),
        (at(outside.to_str().unwrap()), "UnsafePath"),
        (at("link.py"), "UnsafePath"),
        (at("up/a.py"), "UnsafePath"),
        (at(".git/config"), "UnsafePath"),
        (at("gone.py"), "MissingFile"),
        (at("latin.py"), "Encoding"),
        (Finding { line: None, ..found.clone() }, "NoLine"),
        (Finding { applicable: false, ..found.clone() }, "NotApplicable"),
        (Finding { suggestion: None, ..found.clone() }, "NoSuggestion"),
        (Finding { state: FindingState::Dismissed, ..found.clone() }, "NotOpen"),
    ] {
        assert_eq!(format!("{:?}", apply(&root, [&finding])), format!("[Err({expected})]"));
    }
    assert_eq!(fs::read_to_string(outside).unwrap(), "bad\n");
}

fn line() -> impl Strategy<Value = Vec<u8>> {
    let texts: &[&[u8]] = &[b"a", b"  a", b"}", b"", b"\xff\xfe b", b"\tc ", b"d\re", b"-- x"];
    let ends: &[&[u8]] = &[b"\n", b"\r\n"];
    (prop::sample::select(texts), prop::sample::select(ends)).prop_map(|(a, b)| [a, b].concat())
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn only_the_quoted_lines_change(
        above in prop::collection::vec(line(), 0..8),
        quoted in prop::collection::vec(line(), 1..4),
        below in prop::collection::vec(line(), 0..8),
    ) {
        let lines = [&above[..], &quoted, &below].concat();
        let header = format!("--- /dev/null\n+++ b/a.py\n@@ -0,0 +1,{} @@\n", lines.len());
        let rows = lines.iter().flat_map(|line| [b"+", &line[..]].concat());
        let (line, end_line) = (above.len() + 1, above.len() + quoted.len());
        let place = json!({"line": line, "end_line": end_line, "suggestion": "NEW"});
        let agent = Script::saying(report(6, [with(claim("a.py", "info", ""), place)]));
        let change = patch(header.bytes().chain(rows).collect::<Vec<_>>());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        let review = runtime.block_on(agent.review(change));

        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("a.py"), lines.concat()).unwrap();
        prop_assert!(apply(folder.path(), &review.findings)[0].is_ok());
        let end: &[u8] = if quoted.concat().ends_with(b"\r\n") { b"\r\n" } else { b"\n" };
        let expected = [&above.concat()[..], b"NEW", end, &below.concat()].concat();
        prop_assert_eq!(fs::read(folder.path().join("a.py")).unwrap(), expected);
    }
}
