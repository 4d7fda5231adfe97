//! Diffs that no setting can bend.

use crate::*;

fn numbered(lines: usize) -> String {
    (0..lines).map(|line| format!("line {line}\n\n")).collect()
}

async fn text(repo: &Repo, base: &CommitId, head: &CommitId) -> String {
    String::from_utf8_lossy(&repo.diff(base, head).await.unwrap()).into_owned()
}

#[tokio::test]
async fn no_setting_or_attribute_changes_a_diff() {
    let user = sample();
    user.write("old.txt", numbered(20))
        .write("é.txt", numbered(3))
        .write("pic.webp", b"RIFF\0\x01");
    let base = id(user.commit("Before"));
    user.git(["mv", "old.txt", "new.txt"]);
    user.write("é.txt", numbered(4)).write("pic.webp", b"RIFF\0\x02").remove("a.txt");
    user.write(".gitattributes", "*.txt -diff\n*.webp diff\n").write_script("src/b.txt", "");
    let head = id(user.commit("After"));
    let plain = text(&open(&user).await, &base, &head).await;

    for expected in [
        "rename from old.txt\nrename to new.txt\n",
        "--- a/a.txt\n+++ /dev/null\n@@ -1 +0,0 @@\n-a\n",
        "old mode 100644\nnew mode 100755\n",
        " line 2\n \n+line 3\n",
        "Binary files a/pic.webp and b/pic.webp differ\n",
    ] {
        assert!(plain.contains(expected), "{expected:?} is not in {plain}");
    }

    let attributes = user.path().join(".git/info/attributes");
    user.write(&attributes, "* -diff\n");
    let config = format!(
        "[diff]\nnoprefix\nrenames=false\nexternal=false\ncontext=0\nsuppressBlankEmpty\n\
         [diff \"default\"]\nbinary\n[color]\nui=always\n[attr]\ntree={head}\n\
         [core]\nquotePath=false\nabbrev=5\nbigFileThreshold=1\nattributesFile={}\n",
        attributes.display()
    );
    let launcher = with_global_config(&user, &config).env("GIT_DIFF_OPTS", "-u0");
    assert_eq!(text(&open_with(user.path(), launcher).await, &base, &head).await, plain);
}

#[tokio::test]
async fn a_submodule_cannot_hide_its_own_bump() {
    let user = sample();
    user.write(".gitmodules", "[submodule \"sub\"]\npath = sub\nurl = ./sub\nignore = all\n");
    user.config("submodule.sub.ignore", "all").git(["add", ".gitmodules"]);
    let [base, head] = ["1", "2"].map(|digit| {
        user.git([
            "update-index",
            "--add",
            "--cacheinfo",
            &format!("160000,{},sub", digit.repeat(40)),
        ]);
        user.git(["commit", "-q", "--allow-empty", "-m", "Bump"]);
        id(user.head())
    });
    let repo = open(&user).await;

    assert!(text(&repo, &base, &head).await.contains("+Subproject commit 2222"));
    assert_eq!(repo.changed_paths(&base, &head).await.unwrap(), ["sub"]);
}

#[tokio::test]
async fn paths_are_literal_and_bytes_are_kept() {
    let user = sample();
    let base = id(user.head());
    let head =
        id(user.write("[a].txt", b"caf\xe9\r\nend").write("a.txt", "other\n").commit("Change"));

    let patch = open(&user).await.diff_paths(&base, &head, &["[a].txt"]).await.unwrap();
    assert!(patch.starts_with(b"diff --git a/[a].txt"));
    assert!(patch.ends_with(b"+caf\xe9\r\n+end\n\\ No newline at end of file\n"));
}

#[tokio::test]
async fn a_partial_clone_fetches_what_a_diff_or_a_workspace_needs() {
    let origin = sample();
    let base = id(origin.config("uploadpack.allowFilter", "true").head());
    let head = id(origin.write("a.txt", "changed\n").commit("Change"));
    let user = origin.clone_as("partial", &["--filter=blob:none", "--no-checkout"]);
    assert!(user.git(["rev-list", "--objects", "--missing=print", "HEAD"]).contains('?'));
    let before = user.fingerprint();

    let pool = pool(&user).await;
    assert!(text(pool.repo(), &base, &head).await.ends_with("-a\n+changed\n"));
    assert_eq!(work(&pool, &user).await.1.read("src/b.txt"), "b\n");
    assert_eq!(user.fingerprint(), before);
}
