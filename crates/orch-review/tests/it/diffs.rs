//! The diff parser, against real `git diff`.

use std::{collections::BTreeMap, ffi::OsStr, os::unix::ffi::OsStrExt};

use bstr::ByteSlice;
use orch_core::diff::{FileDiff, RowKind, path_bytes};
use orch_review::*;
use orch_testkit::repo::TestRepo;
use proptest::prelude::*;

use crate::support::*;

type Tree = BTreeMap<Vec<u8>, Vec<u8>>;

fn tree() -> impl Strategy<Value = Tree> {
    let mut names: Vec<&[u8]> = vec![b"a/x", b"b/x", b"a b", b"x b/x", b"t\tab", b"n\nl", b"\"q\""];
    names.extend([&b"back\\slash"[..], b"end ", b"-- x", b"dev/null", "日本/語".as_bytes()]);
    // The file systems of macOS hold only UTF-8.
    names.extend(cfg!(target_os = "linux").then_some(&b"caf\xe9"[..]));
    let mut pieces: Vec<&[u8]> = vec![b"-- a/x\n", b"++ b/x\n", b"@@ -1 +1 @@\n", b"\n", b"- \n"];
    pieces.extend([&b"diff --git a/x b/x\n"[..], b"\\ No newline\n", b"crlf\r\n", b"\r", b"\xff"]);
    pieces.extend([&b"1\n2\n3\n4\n5\n6\n7\n8\n"[..], b"\xEF\xBB\xBF", b"Binary files differ\n"]);
    let text = prop::collection::vec(prop::sample::select(pieces), 0..10).prop_map(|p| p.concat());
    let content = prop_oneof![9 => text, 1 => Just(b"\0binary".to_vec())];
    prop::collection::btree_map(prop::sample::select(names).prop_map(Vec::from), content, 0..10)
}

fn commit(repo: &TestRepo, old: &Tree, new: &Tree) {
    old.keys().for_each(|name| _ = repo.remove(OsStr::from_bytes(name)));
    new.iter().for_each(|(name, content)| _ = repo.write(OsStr::from_bytes(name), content));
    repo.git(["add", "-A"]);
    repo.git(["commit", "-q", "--allow-empty", "-m", "Next"]);
}

/// `old` with the patch applied, by the rows' numbers and bytes.
fn patched(old: &[u8], file: &FileDiff) -> Vec<u8> {
    let old: Vec<_> = old.lines_with_terminator().collect();
    let (mut new, mut next) = (Vec::new(), 0);
    for row in file.rows() {
        let at = row.old_line as usize - 1;
        new.extend(old[next..at].iter().map(|line| line.to_vec()));
        let line = [row.bytes, if row.no_newline { b"" } else { b"\n" }].concat();
        next = at + usize::from(row.kind != RowKind::Added);
        assert!(row.kind == RowKind::Added || old[at] == line);
        assert_eq!(row.new_line as usize, new.len() + 1);
        new.extend((row.kind != RowKind::Removed).then_some(line));
    }
    [new.concat(), old[next..].concat()].concat()
}

proptest! {
    #![proptest_config(seeded(25))]

    #[test]
    fn a_parsed_diff_turns_the_old_tree_into_the_new(
        old in tree(),
        new in tree(),
        moves: bool,
        style in prop::sample::select(vec!["-U3", "-U0", "--no-prefix", "--binary"]),
        quotes: bool,
    ) {
        let mut new = new;
        if let Some((_, content)) = old.first_key_value().filter(|_| moves) {
            new.insert(b"moved to/\"here".to_vec(), [content, &b"more\n"[..]].concat());
        }
        let repo = TestRepo::new();
        commit(&repo, &Tree::new(), &old);
        commit(&repo, &old, &new);
        let output = repo.scratch("out").join("diff");
        let (quotes, to) = (format!("core.quotePath={quotes}"), format!("--output={}", output.display()));
        repo.git(["-c", &quotes, "diff", "-M", style, &to, "HEAD~", "HEAD"]);

        let mut result = old.clone();
        for file in Diff::parse(std::fs::read(output).unwrap()).unwrap().files {
            let path = path_bytes(&file.path).to_vec();
            let source = file.old_path.as_deref().map_or(path.clone(), |old| path_bytes(old).into());
            let before = result.remove(&source);
            prop_assert_eq!(before.is_none(), file.status == FileStatus::Added);
            if file.status != FileStatus::Deleted {
                let text = || patched(&before.unwrap_or_default(), &file);
                result.insert(path.clone(), if file.binary { new[&path].clone() } else { text() });
            }
        }
        prop_assert_eq!(result, new);
    }
}

#[test]
fn a_damaged_diff_is_refused() {
    let whole = adding("a.py", "one\ntwo");
    for (text, error) in [
        ("hello", "this is not a unified diff"),
        (whole.trim_end_matches("+two\n"), "the diff is damaged at line 5: a hunk is shorter"),
        (&format!("{whole}+three\n"), "the diff is damaged at line 6: a hunk is longer"),
        ("diff --git a/x b/x\nindex 1..2 100644\n", "the diff is damaged at line 3"),
        ("--- a/\n+++ b/\n@@ -1 +1 @@\n-a\n+b\n", "the diff is damaged at line 3: the patch names"),
        (
            "diff --git a/ b/\nnew file mode 100644\n",
            "the diff is damaged at line 3: the patch above",
        ),
        ("diff --cc a.py\n", "this is the combined diff"),
    ] {
        let found = Diff::parse(text).unwrap_err().to_string();
        assert!(found.starts_with(error), "{found}");
    }
}
